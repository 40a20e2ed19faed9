"""Multiple instance self-training (Ren et al., CVPR 2020)."""

from mmengine.structures import InstanceData
from torch import Tensor

from mmwsod.models.assigners.base import SeedAssigner, seeds_at
from mmwsod.models.assigners.candidates import share_count
from mmwsod.ops import ious
from mmwsod.registry import TASK_UTILS


@TASK_UTILS.register_module()
class MISTAssigner(SeedAssigner):
    """Of a class's top ``q`` proposals, those whose IoU with every better one is under ``iou_thr``.

    That is stricter than NMS, where a suppressed box no longer suppresses others.
    """

    def __init__(
        self,
        q: float = 0.15,
        iou_thr: float = 0.2,
        pos_iou_thr: float = 0.5,
        ignore_iou_thr: float = 0.0,
    ) -> None:
        super().__init__(pos_iou_thr, ignore_iou_thr)
        self.q, self.iou_thr = q, iou_thr

    def select_seeds(self, proposals: InstanceData, classes: Tensor) -> InstanceData:
        ranking = proposals.scores.T[classes].topk(share_count(len(proposals), self.q)).indices
        boxes = proposals.bboxes[ranking]
        clear = ious(boxes, boxes).tril_(diagonal=-1).amax(dim=2) < self.iou_thr
        rows, ranks = clear.nonzero().unbind(1)
        return seeds_at(proposals, ranking[rows, ranks], classes[rows])
