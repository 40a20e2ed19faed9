from mmwsod.models.assigners.arms import ARMSAssigner
from mmwsod.models.assigners.base import PseudoLabels, SeedAssigner, seeds_at
from mmwsod.models.assigners.fgsim import FGSIMAssigner
from mmwsod.models.assigners.mist import MISTAssigner
from mmwsod.models.assigners.oicr import OICRAssigner
from mmwsod.models.assigners.pcl import PCLAssigner
from mmwsod.models.assigners.relative import RelativeAssigner
from mmwsod.models.assigners.ungrouping import UngroupingAssigner

__all__ = [
    "ARMSAssigner",
    "FGSIMAssigner",
    "MISTAssigner",
    "OICRAssigner",
    "PCLAssigner",
    "PseudoLabels",
    "RelativeAssigner",
    "SeedAssigner",
    "UngroupingAssigner",
    "seeds_at",
]
