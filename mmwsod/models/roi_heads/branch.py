"""A refinement branch: the paper's ICR classifier and its BBR regressor."""

import torch
from mmdet.models.task_modules import BaseBBoxCoder
from mmengine.model import BaseModule
from torch import Tensor, nn

from mmwsod.models.assigners import PseudoLabels
from mmwsod.models.losses import BranchSamples
from mmwsod.models.view import View


class RefinementBranch(BaseModule):
    """Scores C classes and the background; with a box coder, also moves the box for each class."""

    def __init__(self, in_channels: int, num_classes: int, coder: BaseBBoxCoder | None) -> None:
        super().__init__()
        self.num_classes, self.coder = num_classes, coder
        self.classifier = nn.Linear(in_channels, num_classes + 1)
        if coder:
            self.regressor = nn.Linear(in_channels, num_classes * 4)

    def init_weights(self) -> None:
        for layer, std in zip(self.children(), (0.01, 0.001), strict=False):
            nn.init.normal_(layer.weight, std=std)
            nn.init.zeros_(layer.bias)

    def forward(self, features: Tensor) -> Tensor:
        """(R, C + 1) logits, the background last."""
        return self.classifier(features)

    def regress(self, features: Tensor, boxes: Tensor, shape: tuple[int, int]) -> Tensor:
        """(R, C, 4) boxes, within a picture of ``shape``."""
        if not self.coder:
            return boxes[:, None].expand(-1, self.num_classes, -1)
        moved = self.coder.decode(boxes, self.regressor(features), max_shape=shape)
        return moved.unflatten(1, (-1, 4))

    def samples(
        self, features: Tensor, logits: Tensor, proposals: Tensor, labels: PseudoLabels, view: View
    ) -> BranchSamples:
        """Pair predictions with targets. Proposals and seeds come in the picture's own frame."""
        positives = labels.positives
        boxes = view.place(proposals[positives])
        seed_boxes = view.place(labels.seeds.bboxes[labels.gt_inds[positives] - 1])
        if not self.coder:
            return BranchSamples(logits, labels, boxes, seed_boxes, torch.zeros_like(boxes))

        classes = labels.labels[positives, None, None]
        deltas = self.regressor(features[positives]).unflatten(1, (-1, 4))
        deltas = deltas.take_along_dim(classes, dim=1).squeeze(1)
        errors = deltas - self.coder.encode(boxes, seed_boxes)
        return BranchSamples(logits, labels, self.coder.decode(boxes, deltas), seed_boxes, errors)
