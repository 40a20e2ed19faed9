"""Moving boxes with their picture. Boxes are (..., 4), x1 y1 x2 y2; shapes are (height, width)."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from mmwsod.utils.hardware import constant

_MIN_SIDE = 16  # even a thin strip must leave a row of features


def scaled_shape(shape: Sequence[int], short_side: float, max_long_side: float) -> tuple[int, int]:
    """``shape`` with its shorter side at ``short_side``, unless the longer would pass its limit."""
    factor = min(short_side / min(shape), max_long_side / max(shape))
    return max(_MIN_SIDE, round(shape[0] * factor)), max(_MIN_SIDE, round(shape[1] * factor))


def shrinking_block(zoom: float) -> int:
    """The side of the squares to average before zooming: interpolation alone would skip pixels."""
    return 2 ** max(0, math.floor(-math.log2(zoom)))


def scale_boxes(boxes: Tensor, shape: Sequence[int], new_shape: Sequence[int]) -> Tensor:
    return boxes * constant([new_shape[1] / shape[1], new_shape[0] / shape[0]] * 2, like=boxes)


def grow_boxes(boxes: Tensor, factors: Sequence[float]) -> Tensor:
    """(R, 4) boxes at each of K sizes, about their centres: (R, K, 4)."""
    margins = (boxes[:, 2:] - boxes[:, :2]) / 2
    outwards = torch.cat([-margins, margins], dim=1)[:, None]
    return boxes[:, None] + outwards * (constant(factors, like=boxes)[:, None] - 1)


def loosen_boxes(boxes: Tensor, shape: Sequence[int], margin: float) -> Tensor:
    """Add that share of each side all round, less the pixel that SAM's boxes have to spare."""
    room = (margin * (boxes[..., 2:] - boxes[..., :2]) - 1).clamp(min=0)
    loose = boxes + torch.cat([-room, room], dim=-1)
    return loose.clamp(min=0).minimum(constant([shape[1], shape[0]] * 2, like=boxes))


def flip_boxes(boxes: Tensor, shape: Sequence[int]) -> Tensor:
    """Mirror left and right."""
    x1, y1, x2, y2 = boxes.unbind(-1)
    return torch.stack([shape[1] - x2, y1, shape[1] - x1, y2], dim=-1)


def turn_boxes(boxes: Tensor, shape: Sequence[int], turns: int) -> Tensor:
    """Turn by ``turns`` × 90° anticlockwise, as ``rot90`` turns a picture of ``shape``."""
    height, width = shape
    for _ in range(turns % 4):
        x1, y1, x2, y2 = boxes.unbind(-1)
        boxes = torch.stack([y1, width - x2, y2, width - x1], dim=-1)
        height, width = width, height
    return boxes
