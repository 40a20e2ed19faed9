from mmwsod.models.losses.bag import BagLoss
from mmwsod.models.losses.contrastive import ContrastiveLoss
from mmwsod.models.losses.csc import CSCLoss
from mmwsod.models.losses.lenient import LenientLoss
from mmwsod.models.losses.mil import MILLoss
from mmwsod.models.losses.refinement import BranchSamples, RefinementLoss
from mmwsod.models.losses.taf import TAFLoss

__all__ = [
    "BagLoss",
    "BranchSamples",
    "CSCLoss",
    "ContrastiveLoss",
    "LenientLoss",
    "MILLoss",
    "RefinementLoss",
    "TAFLoss",
]
