from mmwsod.models.assigners.base import PseudoLabels, SeedAssigner, seeds_at
from mmwsod.models.assigners.fgsim import FGSIMAssigner
from mmwsod.models.assigners.oicr import OICRAssigner
from mmwsod.models.assigners.relative import RelativeAssigner

__all__ = [
    "FGSIMAssigner",
    "OICRAssigner",
    "PseudoLabels",
    "RelativeAssigner",
    "SeedAssigner",
    "seeds_at",
]
