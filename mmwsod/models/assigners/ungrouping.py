"""The default recipe's seeds."""

from typing import Any

import torch
from mmengine.structures import InstanceData
from torch import Tensor

from mmwsod.models.assigners.relative import RelativeAssigner
from mmwsod.ops import box_areas, intersections
from mmwsod.registry import TASK_UTILS

_CANDIDATES, _MIN_SHARE_OF_TOP = 30, 0.05


@TASK_UTILS.register_module()
class UngroupingAssigner(RelativeAssigner):
    """Marks down a box that holds two separate candidates of its class: it is a group.

    Args:
        member_ratio: The share of the box's score that each of the two needs.
        penalty: What a group's score is multiplied by.
    """

    def __init__(self, member_ratio: float = 0.1, penalty: float = 0.1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.member_ratio, self.penalty = member_ratio, penalty

    def select_seeds(self, proposals: InstanceData, classes: Tensor) -> InstanceData:
        best, rows = proposals.scores.T[classes].topk(min(_CANDIDATES, len(proposals)), dim=1)
        boxes, serious = proposals.bboxes[rows], best >= _MIN_SHARE_OF_TOP * best[:, :1]
        # The axes are the tag, the box, and the box that may be its member.
        shared, areas = intersections(boxes, boxes), box_areas(boxes)[:, None]
        members = (shared > 0.8 * areas) & (areas < 0.55 * areas.mT) & serious[:, None]
        members &= best[:, None] >= self.member_ratio * best[..., None]
        apart = shared < 0.3 * torch.minimum(areas, areas.mT)
        groups = ((members.float() @ apart.float()) * members).any(dim=2) & serious

        marked = proposals.new()
        marked.scores = proposals.scores.index_put(
            (rows, classes[:, None]), torch.where(groups, self.penalty * best, best)
        )
        return super().select_seeds(marked, classes)
