"""The category-aware spatial constraint (Shen et al., CSC)."""

from collections.abc import Sequence

import torch
from torch import Tensor

from mmwsod.models.losses.mil import MILLoss, mil_loss
from mmwsod.models.losses.progress import training_progress
from mmwsod.models.view import View
from mmwsod.ops import box_means, grow_boxes, scale_boxes
from mmwsod.registry import MODELS


def spatial_weights(evidence: Tensor, boxes: Tensor, ratio: float) -> Tensor:
    """From -1 to 1 for each box: how much more of an (H, W) mask is in its frame than around it.

    The frame is the box less its core, which is ``ratio`` times smaller; the context reaches
    ``ratio`` times further.
    """
    means, areas = box_means(evidence[None].float(), grow_boxes(boxes, [1 / ratio, 1, ratio]))
    frame, context = ((means[..., 0] * areas).diff() / areas.diff().clamp(min=1).sqrt()).T
    contrast = frame - context
    if contrast.max() <= 0:
        return torch.ones_like(contrast)
    return contrast / torch.where(contrast < 0, -contrast.min(), contrast.max())


def _evidence_for(score: Tensor, source: Tensor, maps: Sequence[Tensor]) -> Tensor:
    """(H, W), in a picture or in one of its feature ``maps``."""
    (gradient,) = torch.autograd.grad(score, source, retain_graph=True)
    if not any(source is each for each in maps):
        return gradient.abs().amax(dim=0)
    # Pooling spreads a gradient evenly, and a ring's is as large as its box's. So only the
    # features can tell where the class is.
    return (gradient * source.detach()).sum(dim=0).clamp(min=0)


@MODELS.register_module()
class CSCLoss(MILLoss):
    """Early in training, a box counts towards a tag only if it holds the class's evidence whole.

    Evidence is where the gradient of the class's image-level score on the picture is large. Where
    the backbone is frozen, it is where the features add to that score.

    Args:
        until: The share of the run after which this is the plain MIL loss.
        min_score: The gradient of a class that scores lower is not trusted.
        evidence_thr: As a share of the largest gradient.
        ratio: Between a box and its core, and between its context and the box.
    """

    def __init__(
        self,
        until: float = 0.25,
        min_score: float = 0.7,
        evidence_thr: float = 0.1,
        ratio: float = 1.8,
        loss_weight: float = 1.0,
    ) -> None:
        super().__init__(loss_weight)
        self.until, self.min_score, self.evidence_thr, self.ratio = (
            until,
            min_score,
            evidence_thr,
            ratio,
        )

    @property
    def needs_source(self) -> bool:
        iteration, max_iters = training_progress()
        return iteration < self.until * max_iters

    def forward(self, scores: Tensor, classes: Tensor, boxes: Tensor, view: View) -> Tensor:
        if view.source is None:
            return super().forward(scores, classes, boxes, view)
        boxes = scale_boxes(boxes, view.shape, view.source.shape[1:])
        present, weights = scores.sum(dim=0), torch.ones_like(scores)
        for label in classes[present[classes] >= self.min_score].tolist():
            strength = _evidence_for(present[label], view.source, view.maps)
            spatial = spatial_weights(
                strength >= self.evidence_thr * strength.max(), boxes, self.ratio
            )
            weights[:, label] = weights[:, label].lerp(spatial, present[label].detach())
        # Boxes of positive weight must explain the tags, and the others must not.
        wanted, unwanted = scores * weights.clamp(min=0), -scores * weights.clamp(max=0)
        return self.loss_weight * (mil_loss(wanted, classes) + mil_loss(unwanted, classes[:0]))
