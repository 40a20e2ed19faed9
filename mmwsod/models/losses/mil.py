"""WSDDN's image-level loss."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmwsod.models.view import View
from mmwsod.registry import MODELS


def tag_errors(scores: Tensor, classes: Tensor) -> Tensor:
    """(..., C) cross-entropies, from (..., R, C) proposal scores and a picture's tags."""
    present = scores.sum(dim=-2).clamp(1e-6, 1 - 1e-6)  # Eq. 2
    tagged = F.one_hot(classes, present.shape[-1]).any(dim=0)
    return -torch.where(tagged, present, 1 - present).log()


def mil_loss(scores: Tensor, classes: Tensor) -> Tensor:
    return tag_errors(scores, classes).sum()  # Eq. 3


@MODELS.register_module()
class MILLoss(nn.Module):
    def __init__(self, loss_weight: float = 1.0) -> None:
        super().__init__()
        self.loss_weight = loss_weight

    @property
    def needs_source(self) -> bool:
        """Whether the next step's views must have a ``source``."""
        return False

    def forward(self, scores: Tensor, classes: Tensor, boxes: Tensor, view: View) -> Tensor:
        return self.loss_weight * mil_loss(scores, classes)
