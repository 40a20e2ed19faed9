from mmwsod.ops.box_means import box_means
from mmwsod.ops.geometry import flip_boxes, grow_boxes, scale_boxes, scaled_shape, turn_boxes
from mmwsod.ops.max_pool import roi_pool
from mmwsod.ops.overlaps import box_areas, intersections, ious

__all__ = [
    "box_areas",
    "box_means",
    "flip_boxes",
    "grow_boxes",
    "intersections",
    "ious",
    "roi_pool",
    "scale_boxes",
    "scaled_shape",
    "turn_boxes",
]
