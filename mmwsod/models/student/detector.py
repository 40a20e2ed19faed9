"""The student's network, from pixels to boxes."""

import torch
import torch.nn.functional as F
from mmdet.models.detectors import BaseDetector
from mmdet.structures import SampleList
from mmdet.structures.bbox import bbox_cxcywh_to_xyxy
from mmdet.utils import OptConfigType
from mmengine.registry import DefaultScope
from torch import Tensor

from mmwsod.models.detectors.detector import unpadded
from mmwsod.models.fast_layers import use_fast_layers
from mmwsod.models.levels import as_maps, backbone_levels, build_neck
from mmwsod.models.roi_heads.selection import detections, in_files_frame, top_of_each_class
from mmwsod.ops import shrinking_block
from mmwsod.registry import MODELS
from mmwsod.utils.errors import UserError
from mmwsod.utils.hardware import bfloat16_where_fast


@MODELS.register_module()
class StudentDetector(BaseDetector):
    """A one-stage detector that looks for each class in pictures enlarged by one of ``zooms``.

    Training chooses them from the objects' sizes, and its samples come zoomed already.

    Args:
        backbone, neck: As for ``WSODDetector``.
        train_cfg: The ``assigner``.
        test_cfg: ``nms_iou_thr``, ``score_thr`` and ``max_per_img``, which None lifts.
        bfloat16: Train in it, where the hardware has it.
    """

    zooms: Tensor

    @DefaultScope.overwrite_default_scope("mmwsod")  # DetInferencer builds it in mmdet's
    def __init__(
        self,
        backbone: dict,
        bbox_head: dict,
        test_cfg: dict,
        neck: OptConfigType = None,
        train_cfg: OptConfigType = None,
        data_preprocessor: OptConfigType = None,
        bfloat16: bool = True,
        init_cfg: OptConfigType = None,
    ) -> None:
        super().__init__(data_preprocessor, init_cfg)
        self.train_cfg, self.test_cfg, self.bfloat16 = train_cfg, test_cfg, bfloat16
        if not bbox_head.get("num_classes"):
            raise UserError("model.bbox_head.num_classes is not set: take a run's run_config.py")
        self.backbone = MODELS.build(backbone)
        self.neck, levels = build_neck(neck, backbone_levels(self.backbone))
        sizes = dict(in_channels=levels[0].channels, strides=[level.stride for level in levels])
        self.bbox_head = MODELS.build(dict(bbox_head, **sizes, train_cfg=train_cfg))
        self.register_buffer("zooms", torch.ones(bbox_head["num_classes"]))
        use_fast_layers(self, winograd=False)

    def extract_feat(self, batch_inputs: Tensor) -> tuple[Tensor, ...]:
        maps = as_maps(self.backbone(batch_inputs.contiguous(memory_format=torch.channels_last)))
        return as_maps(self.neck(maps)) if self.neck else maps

    def loss(self, batch_inputs: Tensor, batch_data_samples: SampleList) -> dict[str, Tensor]:
        with bfloat16_where_fast(batch_inputs.device, self.bfloat16):
            return self.bbox_head.loss(self.extract_feat(batch_inputs), batch_data_samples)

    def predict(
        self, batch_inputs: Tensor, batch_data_samples: SampleList, rescale: bool = True
    ) -> SampleList:
        """Add ``pred_instances``, and each class's best box as ``top_instances``."""
        pictures = unpadded(batch_inputs, batch_data_samples)
        for picture, sample in zip(pictures, batch_data_samples, strict=True):
            height, width = sample.img_shape
            (boxes,), (scores,) = self._forward(picture[None])
            limits = boxes.new_tensor([width, height] * 2)
            boxes = bbox_cxcywh_to_xyxy(boxes).clamp(min=0).minimum(limits)
            scores = scores * (boxes[:, 2:] > boxes[:, :2]).all(dim=1, keepdim=True)
            boxes = in_files_frame(boxes, sample) if rescale else boxes
            boxes = boxes[:, None].expand(-1, scores.shape[1], -1)
            sample.top_instances = top_of_each_class(scores, boxes, self.test_cfg)
            sample.pred_instances = detections(scores, boxes, self.test_cfg)
        return batch_data_samples

    def exported(self, pictures: Tensor) -> Tensor:
        """What the ONNX file computes: (N, 3, H, W) RGB from 0 to 1, to (N, 4 + C, P)."""
        mean, std = self.data_preprocessor.mean, self.data_preprocessor.std
        normalised = pictures * (255 / std) - mean / std
        return torch.cat(self._forward(normalised), dim=2).transpose(1, 2)

    def _forward(
        self, batch_inputs: Tensor, batch_data_samples: SampleList | None = None
    ) -> tuple[Tensor, Tensor]:
        """(N, P, 4) centres and sides in the input's pixels, and (N, P, C) scores, before NMS."""
        zooms = sorted(set(self.zooms.tolist()), reverse=True)
        boxes, scores = zip(*(self._at_zoom(batch_inputs, zoom) for zoom in zooms), strict=True)
        return torch.cat(boxes, dim=1), torch.cat(scores, dim=1)

    def _at_zoom(self, pictures: Tensor, zoom: float) -> tuple[Tensor, Tensor]:
        zoomed, multiple = _zoomed(pictures, zoom), max(self.bbox_head.strides)
        below, right = ((multiple - side % multiple) % multiple for side in zoomed.shape[2:])
        boxes, logits, _ = self.bbox_head(self.extract_feat(F.pad(zoomed, (0, right, 0, below))))
        return boxes / zoom, logits.sigmoid() * (self.zooms == zoom)


def _zoomed(pictures: Tensor, zoom: float) -> Tensor:
    if (block := shrinking_block(zoom)) > 1:
        pictures, zoom = F.avg_pool2d(pictures, block, ceil_mode=True), zoom * block
    return pictures if zoom == 1 else F.interpolate(pictures, scale_factor=zoom, mode="bilinear")
