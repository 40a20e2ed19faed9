from mmwsod.ops.box_means import box_means
from mmwsod.ops.geometry import flip_boxes, scale_boxes, scaled_shape, turn_boxes
from mmwsod.ops.max_pool import roi_pool

__all__ = ["box_means", "flip_boxes", "roi_pool", "scale_boxes", "scaled_shape", "turn_boxes"]
