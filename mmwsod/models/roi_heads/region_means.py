"""RoI features for a frozen backbone: mean features in and around each box."""

from torch import Tensor, nn

from mmwsod.hardware import full_precision
from mmwsod.ops import box_means
from mmwsod.registry import MODELS

INSIDE, RING = 0, 1


@MODELS.register_module()
class RegionMeanExtractor(nn.Module):
    """Ten regions: the inside, the ring around it, and a strip just inside and just outside
    each side. The strips show whether the object ends where the box does.

    Args:
        ring: The size of the ring's outer edge, as a multiple of the box's.
        strip: A strip's depth, as a share of the box's.
    """

    def __init__(
        self, in_channels: int, stride: int, ring: float = 1.6, strip: float = 0.2
    ) -> None:
        super().__init__()
        margin, d = (ring - 1) / 2, strip
        # Each as x1 y1 x2 y2, in a frame where the box runs from 0 to 1.
        self.regions = [
            *[(0, 0, 1, 1), (-margin, -margin, 1 + margin, 1 + margin)],
            *[(0, 0, d, 1), (0, 0, 1, d), (1 - d, 0, 1, 1), (0, 1 - d, 1, 1)],
            *[(-d, 0, 0, 1), (0, -d, 1, 0), (1, 0, 1 + d, 1), (0, 1, 1, 1 + d)],
        ]
        self.stride, self.out_shape = stride, (len(self.regions), in_channels)

    def forward(self, features: Tensor, boxes: Tensor) -> Tensor:
        """(C, H, W) and (R, 4) to (R, 10, C). A region off the picture is 0."""
        boxes = boxes[:, None] / self.stride
        corners, sizes = boxes[..., :2], boxes[..., 2:] - boxes[..., :2]
        regions = corners.repeat(1, 1, 2) + sizes.repeat(1, 1, 2) * boxes.new_tensor(self.regions)
        with full_precision(features.device):
            means, areas = box_means(features.float(), regions)

        inner, outer = areas[:, INSIDE, None], areas[:, RING, None]
        ring_sums = means[:, RING] * outer - means[:, INSIDE] * inner
        means[:, RING] = ring_sums * (outer - inner > 1e-2) / (outer - inner).clamp(min=1e-2)
        return means
