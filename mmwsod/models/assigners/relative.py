"""Seeds by their scores relative to the best."""

from mmengine.structures import InstanceData
from torch import Tensor

from mmwsod.models.assigners.base import SeedAssigner
from mmwsod.models.assigners.candidates import seeds_after_nms, top_share
from mmwsod.registry import TASK_UTILS


@TASK_UTILS.register_module()
class RelativeAssigner(SeedAssigner):
    """Seeds are the proposals that score nearly as high as their class's top one.

    Args:
        ratio: The share of the top score that a seed needs.
        mil_ratio: The same for the MIL head's scores, which are more uneven.
        q: The share of the proposals that are candidates at most.
        nms_iou_thr: For the NMS over the seeds of a class.
    """

    def __init__(
        self,
        ratio: float = 0.5,
        mil_ratio: float = 0.25,
        q: float = 0.15,
        nms_iou_thr: float = 0.1,
        pos_iou_thr: float = 0.5,
        ignore_iou_thr: float = 0.0,
    ) -> None:
        super().__init__(pos_iou_thr, ignore_iou_thr)
        self.ratio, self.mil_ratio, self.q, self.nms_iou_thr = ratio, mil_ratio, q, nms_iou_thr

    def select_seeds(self, proposals: InstanceData, classes: Tensor) -> InstanceData:
        from_mil = proposals.branch == 0
        scores, tops = proposals.scores[:, classes], proposals.scores.amax(dim=0)
        near_top = scores >= (self.mil_ratio if from_mil else self.ratio) * tops[classes]
        candidates = near_top & top_share(scores, self.q)
        seeds = seeds_after_nms(proposals, classes, candidates, self.nms_iou_thr)
        if from_mil:  # its scores are shared out over the proposals, so even the best is small
            seeds.scores = seeds.scores / tops[seeds.labels].clamp(min=1e-20)
        return seeds
