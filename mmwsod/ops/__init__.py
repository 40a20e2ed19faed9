from mmwsod.ops.box_means import box_means, mask_means
from mmwsod.ops.cpu.sparse_linear import sparse_linear
from mmwsod.ops.cpu.winograd import winograd_conv
from mmwsod.ops.geometry import (
    flip_boxes,
    grow_boxes,
    loosen_boxes,
    scale_boxes,
    scaled_shape,
    shrinking_block,
    turn_boxes,
)
from mmwsod.ops.max_pool import roi_pool
from mmwsod.ops.overlaps import box_areas, intersections, ious
from mmwsod.ops.proposals import flip_proposals, log_qualities, scale_proposals, turn_proposals

__all__ = [
    "box_areas",
    "box_means",
    "flip_boxes",
    "flip_proposals",
    "grow_boxes",
    "intersections",
    "ious",
    "log_qualities",
    "loosen_boxes",
    "mask_means",
    "roi_pool",
    "scale_boxes",
    "scale_proposals",
    "scaled_shape",
    "shrinking_block",
    "sparse_linear",
    "turn_boxes",
    "turn_proposals",
    "winograd_conv",
]
