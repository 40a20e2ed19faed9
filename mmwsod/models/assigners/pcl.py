"""Proposal cluster learning (Tang et al., TPAMI 2020)."""

import torch
import torch.nn.functional as F
from mmengine.structures import InstanceData
from torch import Tensor

from mmwsod.models.assigners.base import SeedAssigner
from mmwsod.ops import ious
from mmwsod.registry import TASK_UTILS

_CUTS = 96  # evenly spaced scores at which a cluster may end
_FEW = 5  # so many proposals left over form no further cluster


@TASK_UTILS.register_module()
class PCLAssigner(SeedAssigner):
    """Seeds are the best-connected boxes in a graph of a class's high-scoring proposals.

    Args:
        graph_iou_thr: Boxes that overlap more are joined by an edge.
        max_centres: The most seeds of one class.
    """

    def __init__(
        self,
        graph_iou_thr: float = 0.4,
        max_centres: int = 5,
        pos_iou_thr: float = 0.5,
        ignore_iou_thr: float = 0.1,
    ) -> None:
        super().__init__(pos_iou_thr, ignore_iou_thr)
        self.graph_iou_thr, self.max_centres = graph_iou_thr, max_centres

    def select_seeds(self, proposals: InstanceData, classes: Tensor) -> InstanceData:
        """All classes go together, a row each, so the device is waited for only twice."""
        scores, ranking = proposals.scores.T[classes].sort(descending=True)
        sizes = top_cluster_sizes(scores)
        width = int(sizes.max())
        scores, boxes = scores[:, :width], proposals.bboxes[ranking[:, :width]]
        edges = (ious(boxes, boxes) > self.graph_iou_thr).float()
        left = (torch.arange(width, device=sizes.device) < sizes[:, None]).float()

        rows, steps = torch.arange(len(classes), device=sizes.device), []
        for step in range(self.max_centres):
            degrees = (left[:, None] @ edges)[:, 0] * left
            centres = degrees.argmax(dim=1)
            members = edges[rows, centres] * left
            wanted = left.sum(dim=1) > (_FEW if step else 0)
            steps.append((centres, (scores * members).amax(dim=1), wanted))
            left = left - members

        centres, weights, wanted = (torch.stack(each, dim=1) for each in zip(*steps, strict=True))
        kept = wanted.nonzero(as_tuple=True)
        return InstanceData(
            bboxes=boxes[kept[0], centres[kept]], labels=classes[kept[0]], scores=weights[kept]
        )


def top_cluster_sizes(scores: Tensor) -> Tensor:
    """For each row of falling scores, how many are in the top one of three k-means clusters.

    In one dimension clusters are runs of the sorted values, so every pair of cuts can be tried
    at once. Lloyd's iterations would often stop with the top score in a cluster of its own.
    """
    count = scores.shape[1]
    values = scores.mean(dim=1, keepdim=True) - scores  # rising, as searchsorted wants
    levels = values[:, :1].lerp(values[:, -1:], torch.linspace(0, 1, _CUTS, device=scores.device))
    cuts = torch.searchsorted(values, levels, right=True)
    sums = F.pad(values.cumsum(dim=1), (1, 0)).gather(1, cuts)  # of all values it is 0
    # The spread within the clusters is least where their sums squared, over their sizes, are most.
    top, bottom = sums**2 / cuts, sums**2 / (count - cuts).clamp(min=1)
    middle = (sums[:, None] - sums[..., None]) ** 2 / (cuts[:, None] - cuts[..., None]).clamp(min=1)
    quality = (top[..., None] + middle + bottom[:, None]).triu_().amax(dim=2)
    return cuts.gather(1, quality.argmax(dim=1, keepdim=True))[:, 0]
