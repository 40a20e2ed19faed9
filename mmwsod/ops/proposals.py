"""Proposals as ``ProposalSource.propose`` gives them, and moving them with their picture."""

from collections.abc import Sequence

import torch
from mmengine.structures import InstanceData
from torch import Tensor

from mmwsod.ops.geometry import flip_boxes, scale_boxes, turn_boxes


def scale_proposals(
    proposals: InstanceData, shape: Sequence[int], new_shape: Sequence[int]
) -> InstanceData:
    return _with_boxes(proposals, scale_boxes(proposals.bboxes, shape, new_shape))


def flip_proposals(proposals: InstanceData, shape: Sequence[int]) -> InstanceData:
    moved = _with_boxes(proposals, flip_boxes(proposals.bboxes, shape))
    if "masks" in moved:
        moved.masks = moved.masks.flip(2)
    return moved


def turn_proposals(proposals: InstanceData, shape: Sequence[int], turns: int) -> InstanceData:
    if turns == 0:
        return proposals
    moved = _with_boxes(proposals, turn_boxes(proposals.bboxes, shape, turns))
    if "masks" in moved:
        moved.masks = moved.masks.rot90(turns, (1, 2))
    return moved


def log_qualities(proposals: InstanceData) -> Tensor:
    """(R, 1); 0 where the source does not rate its proposals."""
    if "qualities" not in proposals:
        return torch.zeros_like(proposals.bboxes[:, :1])
    return proposals.qualities.clamp(min=0.01).log()[:, None]


def _with_boxes(proposals: InstanceData, boxes: Tensor) -> InstanceData:
    return InstanceData(**dict(proposals.items(), bboxes=boxes))
