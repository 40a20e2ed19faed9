"""Running a model that scores proposals, in PyTorch."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmdet.structures import DetDataSample
from mmengine.dataset import Compose, pseudo_collate
from mmengine.registry import DefaultScope

from mmwsod.apis.network import Network
from mmwsod.datasets.transforms import proposal_sources
from mmwsod.engine.checkpoint import ModelCard, check_parts, load_weights, read_checkpoint
from mmwsod.io.cache import tensors_digest
from mmwsod.io.detections import Detections
from mmwsod.io.onnx_model import ModelFacts
from mmwsod.models.roi_heads.roi_pool import roi_pool_in
from mmwsod.registry import MODELS
from mmwsod.scenes import Tiling
from mmwsod.utils.errors import UserError
from mmwsod.utils.hardware import default_device, describe_device, gpu_problem, precision_of


class Teacher(Network):
    def __init__(self, checkpoint: Path) -> None:
        self.model, self.card, content = load_model(checkpoint)
        with _building(checkpoint):
            self.pipeline = Compose(self.card.pipeline)
        self.sources = proposal_sources(self.pipeline)
        for source, weights in zip(self.sources, content.get("proposal_weights", ()), strict=False):
            source.load_state_dict(weights)
        if cache := self.model.use_feature_cache():  # a review shows the training pictures again
            cache.read_only = True
        # The papers' metrics count 100 boxes a picture, but a user wants them all.
        self._test_cfg: dict[str, Any] = dict(self.model.test_cfg, max_per_img=None)
        self.model.test_cfg = dict(self._test_cfg)
        card = self.card
        self.facts = ModelFacts(
            card.classes,
            card.thresholds().tolist(),
            self._test_cfg["nms_iou_thr"],
            card.picture_shape,
            largest_object=max(card.picture_shape),
            bands=card.bands,
            stretch=card.stretch,
            gsd=card.gsd,
        )

    def tiling(self, window: int | None) -> Tiling:
        """Proposals and scores depend on the picture's size, so it stays that of training."""
        shape = (window, window) if window else self.facts.picture_shape
        return Tiling(shape, shape)

    def find(self, pixels: np.ndarray, floor: float) -> Detections:
        self.model.test_cfg["score_thr"] = max(floor, self._test_cfg["score_thr"])
        return Detections.from_instances(self.predict(dict(img=pixels)).pred_instances)

    @torch.no_grad()
    def predict(self, sample: dict) -> DetDataSample:
        (result,) = self.model.test_step(pseudo_collate([self.pipeline(sample)]))
        return result

    def fingerprint(self) -> object:
        weights = [tensors_digest(each.state_dict()) for each in (self.model, *self.sources)]
        return [
            asdict(self.facts),
            self.card.model,
            self.card.pipeline,
            weights,
            precision_of(default_device()),
        ]

    def describe(self) -> str:
        device = default_device()
        pool = roi_pool_in(self.model, device)
        parts = describe_device(device, self.model.bfloat16), pool and f"RoIPool: {pool}"
        return "; ".join(filter(None, [*parts, gpu_problem()]))


def load_model(checkpoint: Path) -> tuple[Any, ModelCard, dict[str, Any]]:
    """Any checkpoint's model, ready on the best device, with its card and the file's content."""
    content, card = read_checkpoint(checkpoint)
    check_parts(card, checkpoint)
    with _building(checkpoint):
        model = MODELS.build(card.model)
    load_weights(model, content, checkpoint)
    return model.to(default_device()).eval(), card, content


@contextmanager
def _building(checkpoint: Path) -> Iterator[None]:
    try:
        with DefaultScope.overwrite_default_scope("mmwsod"):
            yield
    except (TypeError, ValueError, LookupError, RuntimeError) as error:
        cause = str(error).partition("\n")[0]
        raise UserError(f"{checkpoint}: its model cannot be built: {cause}") from error
