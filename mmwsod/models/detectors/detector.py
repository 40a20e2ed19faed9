"""The detector that learns from tags: a backbone, an optional neck, and a RoI head on proposals."""

from collections.abc import Sequence
from dataclasses import replace

import torch
import torch.nn.functional as F
from mmdet.models.detectors import BaseDetector
from mmdet.structures import SampleList
from mmdet.utils import InstanceList, OptConfigType
from mmengine.registry import DefaultScope
from mmengine.structures import InstanceData
from torch import Tensor

from mmwsod.models.backbones.cached import CachedBackbone
from mmwsod.models.detectors.multi_view import mean_over_views, views_in
from mmwsod.models.fast_layers import use_fast_layers
from mmwsod.models.levels import as_maps, backbone_levels, build_neck
from mmwsod.models.roi_heads.selection import detections, in_files_frame, top_of_each_class
from mmwsod.models.view import View
from mmwsod.registry import MODELS
from mmwsod.utils.errors import UserError
from mmwsod.utils.hardware import bfloat16_where_fast, precision_of


@MODELS.register_module()
class WSODDetector(BaseDetector):
    """Trains on samples with ``proposals.bboxes`` and ``gt_instances.labels``, and no true boxes.

    The backbone sees one picture at a time, without the batch's padding: scales differ too much
    within a batch for padding to be cheap, and a picture's result never depends on its company.

    Args:
        backbone, neck: Any that give a tuple of maps, as mmdet's do. The neck is told its
            ``in_channels``, and by default gives as many maps as it gets, 256 wide.
        train_cfg: The ``assigner``, and the ``turns`` from which the turned view's is drawn.
        test_cfg: ``nms_iou_thr``, ``score_thr`` and ``max_per_img``, which None lifts; to average
            over several views, ``short_sides`` with ``max_long_side``, and ``flip``; to average
            each detection with its neighbours, ``vote_iou_thr``; to loosen boxes, ``margin``.
        bfloat16: Compute the backbone, the neck and the encoder in it, where the hardware has it.
        fast_layers: Keep the channels last, and use the layers of ``fast_layers.py``.
    """

    @DefaultScope.overwrite_default_scope("mmwsod")  # DetInferencer builds it in mmdet's
    def __init__(
        self,
        backbone: dict,
        roi_head: dict,
        test_cfg: dict,
        neck: OptConfigType = None,
        train_cfg: OptConfigType = None,
        data_preprocessor: OptConfigType = None,
        bfloat16: bool = True,
        fast_layers: bool = True,
        init_cfg: OptConfigType = None,
    ) -> None:
        super().__init__(data_preprocessor, init_cfg)
        self.train_cfg, self.test_cfg, self.bfloat16 = train_cfg or {}, test_cfg, bfloat16
        if not roi_head.get("num_classes"):
            raise UserError(
                "model.roi_head.num_classes is not set: take a run's run_config.py, which has it, "
                "or the config that tools/print_config.py resolves"
            )
        self.backbone = MODELS.build(backbone)
        self.cached_backbone: CachedBackbone | None = None
        self.backbone_levels = backbone_levels(self.backbone)
        self.neck, levels = build_neck(neck, self.backbone_levels)
        offered = None if self.neck else getattr(self.backbone, "classifier_weights", None)
        sizes = dict(in_channels=levels[0].channels, strides=[level.stride for level in levels])
        self.roi_head = MODELS.build(
            dict(roi_head, **sizes, encoder_weights=offered, train_cfg=train_cfg, test_cfg=test_cfg)
        )
        if fast_layers:
            use_fast_layers(self)

    @property
    def backbone_is_frozen(self) -> bool:
        return not any(parameter.requires_grad for parameter in self.backbone.parameters())

    @property
    def training_turns(self) -> Sequence[int]:
        """The quarter turns from which a step draws one, if any branch trains on a turned view."""
        return self.train_cfg.get("turns", (1, 2, 3)) if self.roi_head.turned_branches else ()

    def test_views(self) -> list[tuple[int | None, bool]]:
        return views_in(self.test_cfg)

    def use_feature_cache(self) -> CachedBackbone | None:
        """From now on, keep a frozen backbone's features on disk."""
        if self.backbone_is_frozen and getattr(self.backbone, "fitted", True):
            precision = precision_of(self.data_preprocessor.device, self.bfloat16)
            levels = len(self.backbone_levels)
            self.cached_backbone = CachedBackbone(self.backbone, levels, precision)
        return self.cached_backbone

    def backbone_maps(self, pictures: Tensor) -> tuple[Tensor, ...]:
        """(N, 3, H, W) or (3, H, W) to an (N, C, H / stride, W / stride) map for each level."""
        pictures = pictures if pictures.dim() == 4 else pictures[None]
        multiple = getattr(self.data_preprocessor, "pad_size_divisor", 1)
        if len(self.backbone_levels) > 1:  # parts that merge levels need each to be half the last
            multiple = max(multiple, *(level.stride for level in self.backbone_levels))
        if multiple > 1:
            height, width = pictures.shape[2:]
            pictures = F.pad(pictures, (0, -width % multiple, 0, -height % multiple))
        backbone = self.cached_backbone if len(pictures) == 1 else None
        with bfloat16_where_fast(pictures.device, self.bfloat16):
            return as_maps((backbone or self.backbone)(pictures))

    def extract_feat(self, batch_inputs: Tensor) -> tuple[Tensor, ...]:
        maps = self.backbone_maps(batch_inputs)
        if not self.neck:
            return maps
        with bfloat16_where_fast(batch_inputs.device, self.bfloat16):
            return as_maps(self.neck(tuple(each.float() for each in maps)))

    def loss(self, batch_inputs: Tensor, batch_data_samples: SampleList) -> dict[str, Tensor]:
        pictures = unpadded(batch_inputs, batch_data_samples)
        make_view = self._view_with_source if self.roi_head.loss_mil.needs_source else self._view
        views, turned_views = [make_view(picture) for picture in pictures], []
        if choices := self.training_turns:
            drawn = torch.randint(len(choices), (len(pictures),)).tolist()
            turned_views = [self._view(p, choices[i]) for p, i in zip(pictures, drawn, strict=True)]
        x = tuple(zip(*(view.maps for view in views), strict=True))
        proposals = [sample.proposals for sample in batch_data_samples]
        sources = [view.source for view in views]
        with bfloat16_where_fast(batch_inputs.device, self.bfloat16):
            return self.roi_head.loss(x, proposals, batch_data_samples, turned_views, sources)

    def predict(
        self,
        batch_inputs: Tensor,
        batch_data_samples: SampleList,
        rescale: bool = True,
        all_views: bool = True,
    ) -> SampleList:
        """Add ``pred_instances``, and each class's best box as ``top_instances``.

        With ``rescale`` they are in the pixels of the picture's file, else in those of the input.
        """
        outputs = self._forward(batch_inputs, batch_data_samples, all_views)
        for sample, (scores, boxes) in zip(batch_data_samples, outputs, strict=True):
            boxes = in_files_frame(boxes, sample) if rescale else boxes
            sample.top_instances = top_of_each_class(scores, boxes, self.test_cfg)
            sample.pred_instances = detections(scores, boxes, self.test_cfg)
        return batch_data_samples

    def val_step(self, data: dict) -> SampleList:
        """Validation looks at one view, the middle scale, where testing averages over all."""
        data = self.data_preprocessor(data, False)
        return self.predict(data["inputs"], data["data_samples"], all_views=False)

    def mine_step(self, data: dict) -> InstanceList:
        """Each branch's seeds for a batch of one picture, in the pixels of its file."""
        data = self.data_preprocessor(data, False)
        (sample,), (picture,) = data["data_samples"], unpadded(data["inputs"], data["data_samples"])
        with bfloat16_where_fast(picture.device, self.bfloat16):
            mined = self.roi_head.seeds(self._view(picture), sample.proposals, sample.gt_instances)
        for seeds in mined:
            seeds.bboxes = in_files_frame(seeds.bboxes, sample)
        return mined

    def _forward(
        self, batch_inputs: Tensor, batch_data_samples: SampleList, all_views: bool = True
    ) -> list[tuple[Tensor, Tensor]]:
        """Each picture's (R, C) scores and (R, C, 4) boxes, before any NMS."""
        pictures = unpadded(batch_inputs, batch_data_samples)
        return [
            mean_over_views(self._score, picture, sample.proposals, self.test_cfg, all_views)
            for picture, sample in zip(pictures, batch_data_samples, strict=True)
        ]

    def _score(self, picture: Tensor, proposals: InstanceData) -> tuple[Tensor, Tensor]:
        with bfloat16_where_fast(picture.device, self.bfloat16):
            return self.roi_head.score(self._view(picture), proposals)

    def _view(self, picture: Tensor, turns: int = 0) -> View:
        maps = self.extract_feat((picture.rot90(turns, (1, 2)) if turns else picture)[None])
        return View([each.squeeze(0) for each in maps], (picture.shape[1], picture.shape[2]), turns)

    def _view_with_source(self, picture: Tensor) -> View:
        """A frozen backbone's features may come from the cache, so gradients end at them."""
        if self.backbone_is_frozen:
            view = self._view(picture)
            return replace(view, source=view.maps[0].requires_grad_())
        picture = picture.detach().requires_grad_()
        return replace(self._view(picture), source=picture)


def unpadded(batch: Tensor, samples: SampleList) -> list[Tensor]:
    return [
        picture[:, : sample.img_shape[0], : sample.img_shape[1]]
        for picture, sample in zip(batch, samples, strict=True)
    ]
