"""The aggregate-based region merging strategy: Section 2.3 of the ARMS paper."""

import torch
from mmengine.structures import InstanceData
from torch import Tensor

from mmwsod.errors import check_choice
from mmwsod.models.assigners.base import SeedAssigner
from mmwsod.ops import box_areas, intersections
from mmwsod.registry import TASK_UTILS


@TASK_UTILS.register_module()
class ARMSAssigner(SeedAssigner):
    """A seed is the top proposal, merged with those that cover it and score about as well.

    Args:
        region_thr: λ, the share of the centre that a proposal must cover to be considered.
        score_thr: τs, the relative difference under which two scores are alike.
        overlap_thr: τR, the share of the better box that the other must cover.
        hops: How many edges from the centre merging reaches. Each lets the box grow further.
        merge: ``enclose`` gives the box around the merged ones, as the paper's text and figure
            do. ``intersect`` gives their common part, as its Eq. 16 is printed.
        max_centres: The most seeds of one class. Further ones lie clear of the earlier ones.
    """

    def __init__(
        self,
        region_thr: float = 0.5,
        score_thr: float = 0.1,
        overlap_thr: float = 0.5,
        hops: int = 1,
        merge: str = "enclose",
        max_centres: int = 1,
        pos_iou_thr: float = 0.5,
        ignore_iou_thr: float = 0.0,
    ) -> None:
        super().__init__(pos_iou_thr, ignore_iou_thr)
        self.region_thr, self.score_thr, self.overlap_thr = region_thr, score_thr, overlap_thr
        self.hops, self.max_centres = hops, max_centres
        self.merge = check_choice("merge", merge, ("enclose", "intersect"))

    def select_seeds(self, proposals: InstanceData, classes: Tensor) -> InstanceData:
        seeds = []
        for label, scores in zip(classes, proposals.scores.T[classes], strict=True):
            boxes = proposals.bboxes
            for _ in range(self.max_centres):
                box, score = self._merge_around_top(boxes, scores)
                seeds.append((box, label, score))
                clear = intersections(box[None], boxes)[0] == 0
                boxes, scores = boxes[clear], scores[clear]
                if len(boxes) == 0:
                    break
        bboxes, labels, weights = (torch.stack(each) for each in zip(*seeds, strict=True))
        return InstanceData(bboxes=bboxes, labels=labels, scores=weights)

    def _merge_around_top(self, boxes: Tensor, scores: Tensor) -> tuple[Tensor, Tensor]:
        top = scores.argmax(dim=0, keepdim=True)  # Eq. 9
        region = _covered(boxes[top], boxes)[0] > self.region_thr  # Eq. 10
        merged = torch.zeros_like(region).index_fill_(0, top, True)
        for _ in range(self.hops):
            ratios = scores[merged, None] / scores  # Eq. 13; 1 or more, as merging goes downhill
            alike = (ratios >= 1) & (ratios - 1 < self.score_thr)
            edges = alike & (_covered(boxes[merged], boxes) > self.overlap_thr)  # Eq. 14
            merged = merged | (region & edges.any(dim=0))

        lowest, highest = boxes[merged].aminmax(dim=0)
        near, far = (lowest, highest) if self.merge == "enclose" else (highest, lowest)
        box = torch.cat([near[:2], far[2:].maximum(near[:2] + 1)])  # Eq. 16
        return box, scores[merged].sum().clamp(max=1)  # Eq. 15


def _covered(boxes: Tensor, others: Tensor) -> Tensor:
    """σ of Eqs. 11 and 12: the share of each of ``boxes`` that each of ``others`` covers."""
    return intersections(boxes, others) / box_areas(boxes)[:, None]
