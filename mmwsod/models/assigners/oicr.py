"""OICR (Tang et al., CVPR 2017), the baseline of the FGSIM paper."""

import torch
from mmengine.structures import InstanceData
from torch import Tensor

from mmwsod.models.assigners.base import SeedAssigner, seeds_at
from mmwsod.registry import TASK_UTILS


@TASK_UTILS.register_module()
class OICRAssigner(SeedAssigner):
    """One seed for each tag: its top proposal."""

    def __init__(self, pos_iou_thr: float = 0.5, ignore_iou_thr: float = 0.1) -> None:
        super().__init__(pos_iou_thr, ignore_iou_thr)

    def select_seeds(self, proposals: InstanceData, classes: Tensor) -> InstanceData:
        scores = proposals.scores[:, classes]
        tops = []
        for column in scores.T:
            tops.append(column.argmax(dim=0, keepdim=True))  # Eq. 4
            scores.index_fill_(0, tops[-1], -1)  # one box is not the seed of two classes
        return seeds_at(proposals, torch.cat(tops), classes)
