"""How much boxes overlap. A plane for each coordinate is several times faster than torchvision's
``box_iou``, whose innermost axis has a length of two."""

import torch
from torch import Tensor


def box_areas(boxes: Tensor) -> Tensor:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def intersections(a: Tensor, b: Tensor) -> Tensor:
    """The areas shared by (..., N, 4) and (..., M, 4) boxes: (..., N, M)."""
    a, b = a.movedim(-1, 0)[..., :, None], b.movedim(-1, 0).contiguous()[..., None, :]
    widths = torch.minimum(a[2], b[2]).sub_(torch.maximum(a[0], b[0])).clamp_(min=0)
    heights = torch.minimum(a[3], b[3]).sub_(torch.maximum(a[1], b[1])).clamp_(min=0)
    return widths.mul_(heights)


def ious(a: Tensor, b: Tensor) -> Tensor:
    shared = intersections(a, b)
    return shared.div_((box_areas(a)[..., :, None] + box_areas(b)[..., None, :]).sub_(shared))
