"""RoI features for a frozen backbone: mean features in and around each box."""

import torch
from torch import Tensor, nn

from mmwsod.hardware import full_precision
from mmwsod.ops import box_means, grow_boxes
from mmwsod.registry import MODELS

INSIDE, RING = 0, 1


@MODELS.register_module()
class RegionMeanExtractor(nn.Module):
    """Four regions: the inside, the ring around it, and a band just inside and just outside
    the box's edge. The bands show whether the object ends where the box does.

    Args:
        ring, inner_band, outer_band: How far each reaches, as a multiple of the box's size.
    """

    def __init__(
        self,
        in_channels: int,
        stride: int,
        ring: float = 1.6,
        inner_band: float = 0.6,
        outer_band: float = 1.25,
    ) -> None:
        super().__init__()
        self.stride, self.factors = stride, (1, ring, inner_band, outer_band)
        self.out_shape = (len(self.factors), in_channels)

    def forward(self, features: Tensor, boxes: Tensor) -> Tensor:
        """(C, H, W) and (R, 4) to (R, 4, C). A region off the picture is 0."""
        with full_precision(features.device):
            means, areas = box_means(
                features.float(), grow_boxes(boxes / self.stride, self.factors)
            )
        # Each other region lies between the box and its grown or shrunk copy.
        between = areas[:, 1:] - areas[:, :1]
        shares = torch.where(between.abs() > 1e-2, areas[:, 1:] / between, 0)[..., None]
        inside, present = means[:, :1], shares != 0
        return torch.cat([inside, (inside * present).lerp(means[:, 1:], shares)], dim=1)
