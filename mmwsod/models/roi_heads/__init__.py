from mmwsod.models.roi_heads.branch import RefinementBranch
from mmwsod.models.roi_heads.committee import CommitteeMILHead
from mmwsod.models.roi_heads.drop_block import ConcreteDropBlock
from mmwsod.models.roi_heads.embedding import EmbeddingHead
from mmwsod.models.roi_heads.encoders import FlatEncoder, RegionEncoder, TwoFCEncoder
from mmwsod.models.roi_heads.mil_heads import ContrastMILHead, WSDDNHead
from mmwsod.models.roi_heads.region_means import MaskRingExtractor, RegionMeanExtractor
from mmwsod.models.roi_heads.roi_head import WSODRoIHead
from mmwsod.models.roi_heads.roi_pool import RoIPoolExtractor

__all__ = [
    "CommitteeMILHead",
    "ConcreteDropBlock",
    "ContrastMILHead",
    "EmbeddingHead",
    "FlatEncoder",
    "MaskRingExtractor",
    "RefinementBranch",
    "RegionEncoder",
    "RegionMeanExtractor",
    "RoIPoolExtractor",
    "TwoFCEncoder",
    "WSDDNHead",
    "WSODRoIHead",
]
