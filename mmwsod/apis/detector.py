"""A trained model, ready for new pictures."""

from pathlib import Path

import torch
from mmengine.dataset import Compose, pseudo_collate
from mmengine.registry import DefaultScope

from mmwsod.detections import Detections
from mmwsod.engine.checkpoint import load_weights, read_checkpoint
from mmwsod.errors import UserError
from mmwsod.hardware import default_device
from mmwsod.registry import MODELS, PROPOSALS, TASK_UTILS, TRANSFORMS

_MMDET_PARTS = ("mmdet.DetDataPreprocessor", "mmdet.DeltaXYWHBBoxCoder")


class Detector:
    """Needs nothing but the checkpoint: no config, no data set and no network."""

    def __init__(self, checkpoint: str | Path) -> None:
        content, card = read_checkpoint(checkpoint)
        _check_parts([card.model, card.pipeline], checkpoint)
        self.classes = card.classes
        with DefaultScope.overwrite_default_scope("mmwsod"):
            self.model = MODELS.build(card.model)
            self.pipeline = Compose(card.pipeline)
        load_weights(self.model, content, checkpoint)
        self.model.to(default_device()).eval()

    @torch.no_grad()
    def __call__(self, picture: str | Path) -> Detections:
        """The best detections first, in the pixels of the upright picture."""
        sample = self.pipeline(dict(img_path=str(picture)))
        (result,) = self.model.test_step(pseudo_collate([sample]))
        return Detections.from_instances(result.pred_instances)


def _check_parts(node: object, checkpoint: str | Path) -> None:
    """A registry would import and call any dotted name, so a stored config must not reach it."""
    if isinstance(node, dict):
        name = node.get("type")
        if "_scope_" in node or not (name is None or name in _known_parts()):
            raise UserError(f"{checkpoint}: names the part '{name}', which is not registered")
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            _check_parts(child, checkpoint)


def _known_parts() -> list[str]:
    registries = (MODELS, PROPOSALS, TASK_UTILS, TRANSFORMS)
    for registry in registries:
        registry.import_from_location()
    return [*_MMDET_PARTS, *(name for registry in registries for name in registry.module_dict)]
