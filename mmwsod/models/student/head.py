"""Class scores and one box at every point of every level."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from mmcv.cnn import ConvModule
from mmdet.structures import SampleList
from mmdet.structures.bbox import bbox_cxcywh_to_xyxy
from mmdet.utils import OptConfigType
from mmengine.model import BaseModule
from torch import Tensor, nn

from mmwsod.registry import MODELS, TASK_UTILS
from mmwsod.utils.hardware import full_precision

_FIRST_SCORE = 0.01
_FIRST_SIDE, _STEP = 5.0, 2.0  # of a box, and of its centre's offset, in strides


@MODELS.register_module()
class StudentHead(BaseModule):
    """Its score is a quality focal loss's, in which ground that may hold an object counts less.

    A sample has ``gt_instances``, and ``ground``: a (C, H / 8, W / 8) map of how much a place
    without a box counts against each class. Ground that is surely empty counts 1.

    Args:
        in_channels, strides: Of the feature maps. The detector gives them.
        loss_bbox: One of mmdet's losses on corners. Only training needs it.
    """

    def __init__(
        self,
        num_classes: int,
        in_channels: int,
        strides: Sequence[int],
        loss_bbox: OptConfigType = None,
        train_cfg: OptConfigType = None,
    ) -> None:
        super().__init__()
        self.strides = strides
        self.towers = nn.ModuleList(
            ConvModule(in_channels, in_channels, 3, padding=1, norm_cfg=dict(type="BN"))
            for _ in strides
        )
        self.output = nn.Conv2d(in_channels, 4 + num_classes, 1)
        self.loss_bbox = loss_bbox and MODELS.build(loss_bbox)
        self.assigner = train_cfg and TASK_UTILS.build(train_cfg["assigner"])

    def init_weights(self) -> None:
        nn.init.normal_(self.output.weight, std=0.01)
        assert self.output.bias is not None
        nn.init.zeros_(self.output.bias)
        nn.init.constant_(self.output.bias[4:], math.log(_FIRST_SCORE / (1 - _FIRST_SCORE)))

    def forward(self, maps: Sequence[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        """(N, P, 4) centres and sides, (N, P, C) logits, and each point's (P, 3) x, y, stride."""
        hidden = [tower(each) for tower, each in zip(self.towers, maps, strict=True)]
        with full_precision(maps[0].device):
            outputs = [self.output(each.float()) for each in hidden]
        priors = torch.cat([_priors(*level) for level in zip(outputs, self.strides, strict=True)])
        values, strides = torch.cat([each.flatten(2) for each in outputs], dim=2), priors[:, 2:]
        values = values.transpose(1, 2)
        centres = priors[:, :2] + _STEP * strides * values[..., :2]
        sides = _FIRST_SIDE * strides * values[..., 2:4].clamp(max=3).exp()
        return torch.cat([centres, sides], dim=2), values[..., 4:], priors

    def loss(self, maps: Sequence[Tensor], samples: SampleList) -> dict[str, Tensor]:
        boxes, logits, priors = self(maps)
        instances = [sample.gt_instances for sample in samples]
        targets, labels = (torch.cat([x[key] for x in instances]) for key in ("bboxes", "labels"))
        pictures = torch.cat([torch.full_like(x.labels, n) for n, x in enumerate(instances)])
        with full_precision(boxes.device):
            boxes, scores = bbox_cxcywh_to_xyxy(boxes), logits.sigmoid()
            rows, points, qualities = self.assigner.assign(
                priors, scores[pictures, :, labels], boxes, targets, pictures
            )
            places = pictures[rows], points, labels[rows]
            wanted = torch.zeros_like(logits).index_put_(places, qualities)
            # A coarse level has so few points that its huge false boxes would cost next to nothing.
            weights = _ground(samples, maps) * priors[:, 2:] / min(self.strides)
            weights.index_put_(places, torch.ones_like(qualities))
            errors = F.binary_cross_entropy_with_logits(logits, wanted, reduction="none")
            total = qualities.sum().clamp(min=1)
            return dict(
                loss_cls=(errors * (scores - wanted).square() * weights).sum() / total,
                loss_bbox=self.loss_bbox(boxes[places[:2]], targets[rows], qualities, total),
            )


def _priors(output: Tensor, stride: int) -> Tensor:
    """Counted up from the map itself, so that an exported graph takes pictures of any size."""
    ones = torch.ones_like(output[0, 0])
    cells = torch.stack([ones.cumsum(dim=1) - 0.5, ones.cumsum(dim=0) - 0.5, ones], dim=2)
    return stride * cells.flatten(0, 1)


def _ground(samples: SampleList, maps: Sequence[Tensor]) -> Tensor:
    """(N, P, C)."""
    finest = torch.stack([sample.ground for sample in samples])
    levels = [F.interpolate(finest, each.shape[2:], mode="area").flatten(2) for each in maps]
    return torch.cat(levels, dim=2).transpose(1, 2)
