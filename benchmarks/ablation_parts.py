"""Parts for the configs in ablations/. Those that see true boxes must stay out of the package."""

from typing import Any

import torch
from mmengine.structures import InstanceData
from torch import Tensor

from mmwsod.datasets import WSODDataset
from mmwsod.evaluation import Truth
from mmwsod.models.assigners import PseudoLabels, SeedAssigner
from mmwsod.models.roi_heads import MaskRingExtractor
from mmwsod.ops import scale_boxes
from mmwsod.records import Record
from mmwsod.registry import DATASETS, MODELS, TASK_UTILS


@MODELS.register_module()
class BoxRingExtractor(MaskRingExtractor):
    def forward(self, features: Tensor, proposals: InstanceData) -> Tensor:
        return super().forward(features, InstanceData(bboxes=proposals.bboxes))


@DATASETS.register_module()
class TrueBoxDataset(WSODDataset):
    """Hands the true boxes to the assigner, along with the tags. The pipeline may only resize."""

    def _sample(self, record: Record, classes: list[str], in_training: bool) -> dict:
        return dict(super()._sample(record, classes, in_training), truth=Truth.of(record, classes))

    def prepare_data(self, index: int) -> dict:
        packed = super().prepare_data(index)
        sample = packed["data_samples"]
        boxes = torch.from_numpy(sample.truth.boxes).float()
        seeds = dict(
            bboxes=scale_boxes(boxes, sample.ori_shape, sample.img_shape),
            labels=torch.from_numpy(sample.truth.labels),
            scores=torch.ones(len(boxes)),
        )
        sample.gt_instances.set_metainfo(dict(true_seeds=seeds))
        return packed


@TASK_UTILS.register_module()
class TrueBoxAssigner(SeedAssigner):
    def assign(
        self, pred_instances: InstanceData, gt_instances: InstanceData, *args: Any, **kwargs: Any
    ) -> PseudoLabels:
        self.seeds = InstanceData(**gt_instances.true_seeds).to(pred_instances.bboxes.device)
        return super().assign(pred_instances, gt_instances)

    def select_seeds(self, proposals: InstanceData, classes: Tensor) -> InstanceData:
        return self.seeds
