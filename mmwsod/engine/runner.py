"""The runner: it wires a config to its data, and its checkpoints say what they were trained on."""

import copy
import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine import dist
from mmengine.config import Config
from torch import nn
from torch.utils.data import DataLoader

from mmwsod.config.stages import is_students
from mmwsod.config.wiring import learns_from_tags, our_datasets, teacher_pictures, wire
from mmwsod.datasets.pipelines import for_new_pictures, own_steps
from mmwsod.engine import run_data
from mmwsod.engine.base_runner import BaseRunner
from mmwsod.engine.checkpoint import ModelCard, load_weights, read_checkpoint
from mmwsod.engine.clicks import box_the_points
from mmwsod.engine.distributed import start_distributed
from mmwsod.engine.run_folder import TEACHER_FILE
from mmwsod.engine.verdict import Verdict
from mmwsod.io.pictures import Rendering
from mmwsod.models.roi_heads.roi_pool import roi_pool_in
from mmwsod.records import Collection, Record, read_collection
from mmwsod.registry import RUNNERS
from mmwsod.scenes import metres_per_pixel
from mmwsod.utils.errors import UserError
from mmwsod.utils.hardware import default_device, describe_device, gpu_problem
from mmwsod.utils.tree import dictionaries_in
from mmwsod.visualization.history import History

_ANY_SHAPE = (1024, 1024)  # mmdet's own data sets are not measured


@RUNNERS.register_module()
class WSODRunner(BaseRunner):
    """Trains and tests our detector, or any of mmdet's. Its ``cfg`` is the resolved config."""

    collection: Collection  # with one of mmdet's own data sets, it has the classes and no records
    rendering: Rendering
    history: History
    shapes: dict[str, tuple[int, int]]  # of the pictures, by name
    score_thrs: list[float] | None = None  # of the finished or tested model
    verdict: Verdict | None = None  # on a finished student
    teachers_figures: dict | None = None
    notes: Sequence[str] = ()  # for the report
    _card: ModelCard | None  # of the checkpoint that it loads, or of its teacher
    _testing = False
    _facts_of_data: dict[str, Any]  # for the card

    @classmethod
    def from_cfg(cls, cfg: Config, testing: bool = False) -> "WSODRunner":
        """Data that does not suit the checkpoint is refused before anything is written."""
        if torch.cuda.is_available() and (problem := gpu_problem()):
            raise UserError(f"{problem}; or hide the GPU with CUDA_VISIBLE_DEVICES=-1")
        start_distributed(cfg.get("launcher", "none"), cfg.get("env_cfg", {}))
        cfg, card = copy.deepcopy(cfg), None
        # A stock detector may start from anyone's weights, as it does in mmdet.
        if cfg.get("load_from") and (testing or cfg.get("resume") or learns_from_tags(cfg)):
            _, card = read_checkpoint(cfg.load_from)
        elif is_students(cfg):
            _, card = read_checkpoint(Path(cfg.work_dir) / TEACHER_FILE)
        collection, rendering = run_data.read_run_data(cfg, card, testing)
        if card:
            run_data.check_classes(card, collection, cfg.get("load_from"))
        runner = super().from_cfg(wire(cfg, collection, dist.get_world_size(), rendering))
        runner.collection, runner.rendering, runner._card = collection, rendering, card
        runner.history, runner.score_thrs = History(), card.score_thrs if card and testing else None
        runner.register_hook(dict(type="mmwsod.SafeCheckpointsHook"))
        runner._state_device()
        return runner

    @property
    def roi_head(self) -> Any:
        return getattr(self.detector, "roi_head", None)

    @property
    def test_steps(self) -> list[dict]:
        """From a picture to a sample."""
        dataset = next(our_datasets(self.cfg.to_dict().get("test_dataloader")), {})
        return own_steps(dataset.get("pipeline", []))

    @property
    def trained_on(self) -> list[Record]:
        return self.collection.share_of_training(teacher_pictures(self.cfg))

    @property
    def examples_used(self) -> int:
        """The pictures that had some, in this run or in the one whose weights it took."""
        return max(len(self.collection.examples), self._card.examples_used if self._card else 0)

    def train(self, validate: bool = True) -> nn.Module:
        records = self.collection.training
        if validate and self.cfg.get("val_cfg") is not None:
            records = records + self.collection.held_out
        else:
            self._val_loop = None
        self.shapes = run_data.check_data(self.collection, records, self.rendering, True)
        self._facts_of_data = self._describe_data()
        box_the_points(self.collection, self.rendering)
        return super().train()

    def test(self) -> dict:
        run_data.check_data(self.collection, self.collection.records, self.rendering, False)
        self._testing = True
        self.load_or_resume()  # a checkpoint that does not fit is refused before the slow work
        return super().test()

    def validate(self) -> dict:
        """A checkpoint, as at the end of its training."""
        self._testing = True
        return super().val()

    def build_dataloader(self, dataloader: Any, *args: Any, **kwargs: Any) -> DataLoader:
        if isinstance(dataloader, dict):
            dataloader = copy.deepcopy(dataloader)
            for dataset in our_datasets(dataloader):
                dataset["read"] = lambda *stated: self._read(*stated)  # a method would be copied
        return super().build_dataloader(dataloader, *args, **kwargs)

    def _read(self, data_root: str, classes: list[str], holdout: float | None) -> Collection:
        ours = self.cfg.data_root, self.collection.classes, self.cfg.get("holdout")
        if (data_root, classes, holdout) == ours:
            return self.collection
        sides = self._card.sides if self._card else run_data.sides_for_card(self.collection)
        return read_collection(data_root, classes, holdout, sides)

    def _state_device(self) -> None:
        device = default_device()
        line = describe_device(device, getattr(self.detector, "bfloat16", False))
        pool = roi_pool_in(self.detector, device)
        self.logger.info(f"Device: {line}" + (f"; RoIPool: {pool}" if pool else ""))
        if problem := gpu_problem():
            self.logger.warning(f"Not on the GPU: {problem}")

    def _describe_data(self) -> dict[str, Any]:
        training = self.collection.training
        # Nearly all fit in it, and one huge picture among them does not count.
        sides = [self.shapes[record.name] for record in training] or [_ANY_SHAPE]
        return dict(
            classes=self.collection.classes,
            holdout=self.cfg.get("holdout"),
            data_digest=self.collection.digest,
            sides=run_data.sides_for_card(self.collection),
            tags_digest=run_data.tags_digest(self.collection),
            examples_used=self.examples_used,
            picture_shape=np.quantile(sides, 0.9, axis=0, method="nearest").tolist(),
            gsd=metres_per_pixel([record.path for record in training if record.path]),
            **self.rendering._asdict(),
        )

    def model_card(self) -> ModelCard:
        model = self.cfg.to_dict()["model"]
        for _, part in dictionaries_in(model):
            part.pop("init_cfg", None)  # the weights are the checkpoint's
        if learns_from_tags(self.cfg):
            # Detecting needs no assigner and no loss, so a user's own need not be installed for it.
            head = {k: v for k, v in model["roi_head"].items() if not k.startswith("loss_")}
            model.update(roi_head=head, train_cfg=None)
        elif is_students(self.cfg):
            model.update(bbox_head=dict(model["bbox_head"], loss_bbox=None), train_cfg=None)
        pipeline = for_new_pictures(self.test_steps)
        return ModelCard(model=model, pipeline=pipeline, **self._facts_of_data)

    def checkpoint_meta(self, card: ModelCard) -> dict[str, Any]:
        return dict(card.as_meta(), history=json.dumps(asdict(self.history)))

    @property
    def samples_in_all(self) -> int:
        """Of the whole run. Calibrating on no more pictures than that keeps a trial run short."""
        return self.max_iters * self.train_dataloader.batch_sampler.batch_size * self.world_size

    def load_checkpoint(self, filename: str, *args: Any, **kwargs: Any) -> dict:
        if not (
            self._resume or self._testing or learns_from_tags(self.cfg) or is_students(self.cfg)
        ):
            return super().load_checkpoint(filename, *args, **kwargs)
        # The optimiser keeps the tensors that it is given, and the file is deleted later on.
        checkpoint, card = read_checkpoint(filename, mapped=False)
        run_data.check_classes(card, self.collection, filename)
        if self._resume and "optimizer" not in checkpoint:
            raise UserError(f"{filename}: holds no optimiser state; resume from an iter_*.pth")
        self.call_hook("after_load_checkpoint", checkpoint=checkpoint)
        load_weights(self.detector, checkpoint, filename)
        if self._resume or self._testing:
            self.history = History.from_meta(checkpoint["meta"])
        self._has_loaded = True
        self.logger.info(f"Loaded {filename}")
        return checkpoint
