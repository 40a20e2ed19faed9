from mmwsod.models.losses.contrastive import ContrastiveLoss
from mmwsod.models.losses.mil import MILLoss
from mmwsod.models.losses.refinement import BranchSamples, RefinementLoss
from mmwsod.models.losses.taf import TAFLoss

__all__ = ["BranchSamples", "ContrastiveLoss", "MILLoss", "RefinementLoss", "TAFLoss"]
