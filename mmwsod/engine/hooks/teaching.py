"""The student's stage: what it is taught, and whether it has learnt it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from mmengine.dataset import pseudo_collate
from mmengine.hooks import Hook

from mmwsod.datasets import StudentDataset
from mmwsod.datasets.labels import EXAMPLE, objects_in
from mmwsod.datasets.marks import marks_as_labels, overruled
from mmwsod.datasets.sampler import Draw
from mmwsod.engine import lessons
from mmwsod.engine.checkpoint import read_checkpoint
from mmwsod.engine.corrections import corrected
from mmwsod.engine.finds import find_in, packed, unpacked
from mmwsod.engine.run_folder import METRICS_FILE, TEACHER_FILE
from mmwsod.engine.runner import WSODRunner
from mmwsod.engine.upright import upright_shares
from mmwsod.engine.verdict import judge_student
from mmwsod.engine.zooms import zooms_for
from mmwsod.io.files import read_json
from mmwsod.records.shares import covering_share
from mmwsod.registry import HOOKS
from mmwsod.utils.errors import UserError
from mmwsod.utils.hardware import bfloat16_where_fast
from mmwsod.visualization.history import History

_SETTLING_BATCHES, _SETTLING_SIZE = 12, 2
_MIN_SCORE = 0.08  # below it a dense detector has thousands of boxes, which NMS takes long over


@HOOKS.register_module()
class TeachingHook(Hook):
    """Gives the student its teacher's boxes, and later its own, as far as the tags allow them.

    Args:
        rounds: The shares of the run at which the student labels the pictures anew.
        doubt: How much ground without a box counts against a class that its picture is tagged with.
        min_agreement: A student that agrees less with its teacher's boxes and the tags does
            not become the model.
    """

    def __init__(
        self,
        rounds: Sequence[float] = (0.25, 0.5, 0.75),
        doubt: float = 0.5,
        min_agreement: float = 0.8,
    ) -> None:
        self.rounds, self.doubt, self.min_agreement = rounds, doubt, min_agreement
        self._labels: list[np.ndarray] = []

    def after_load_checkpoint(self, runner: WSODRunner, checkpoint: dict) -> None:
        if runner.cfg.get("resume") and "labels" in checkpoint:
            self._labels = unpacked(checkpoint["labels"])

    def before_save_checkpoint(self, runner: WSODRunner, checkpoint: dict) -> None:
        checkpoint["labels"] = packed(self._labels)

    def before_train(self, runner: WSODRunner) -> None:
        collection = runner.collection
        classes, records = collection.classes, collection.training
        self._tags = [[classes.index(tag) for tag in record.tags] for record in records]
        self._marks = [marks_as_labels(collection.examples.get(r.name), classes) for r in records]
        path = Path(runner.work_dir) / TEACHER_FILE
        checkpoint, card = read_checkpoint(path, mapped=False)
        if "finds" not in checkpoint:
            raise UserError(f"{path}: was not trained as a teacher; start the run anew")
        if (figures := Path(runner.work_dir) / METRICS_FILE).exists():  # by now maybe the student's
            runner.teachers_figures = read_json(figures).get("teacher", read_json(figures))
        finds = unpacked(checkpoint["finds"])
        labels = lessons.from_teacher(finds, card.thresholds(), self._tags, self.doubt)
        labels, changes = corrected(labels, self._marks, classes)
        for line in changes:
            runner.logger.info(line)
        self._suspects = lessons.suspected(finds, labels, self._marks, self._tags)
        self._first = self._with_marks(labels)
        # Pictures with a scale are maps, in which objects line up only by chance.
        self._upright = upright_shares([] if card.gsd else self._first, len(classes))
        for name, share in zip(classes, self._upright, strict=True):
            if share:
                runner.logger.info(f"{name}: its boxes are tall, so {share:.0%} stay upright")
        if not self._labels:
            self._labels = self._first
            zooms = zooms_for(np.concatenate(self._first), len(classes))
            runner.detector.zooms.copy_(torch.tensor(zooms))
            runner.history = History.from_meta(checkpoint["meta"]).as_teachers()
        self._teach(runner)
        if runner.iter >= runner.max_iters:  # resumed from the very last checkpoint
            self._conclude(runner)

    def after_train_iter(self, runner: WSODRunner, **kwargs: object) -> None:
        done = runner.iter + 1
        if self.is_last_train_iter(runner):
            self._conclude(runner)
        elif done >= lessons.MIN_ITERS and done in [
            round(x * runner.max_iters) for x in self.rounds
        ]:
            finds = self._find(runner, range(len(self._tags)), "Relabelling")
            labels = lessons.from_student(
                finds, self._labels, self._suspects, self._tags, self.doubt
            )
            self._labels = self._with_marks(labels)
            self._teach(runner)

    def _with_marks(self, labels: list[np.ndarray]) -> list[np.ndarray]:
        return [overruled(*pair) for pair in zip(labels, self._marks, strict=True)]

    def _teach(self, runner: WSODRunner) -> None:
        dataset, zooms = runner.train_dataloader.dataset, runner.detector.zooms.tolist()
        if not isinstance(dataset, StudentDataset) or len(dataset) != len(self._labels):
            raise UserError("a student trains on a StudentDataset of all the training pictures")
        shapes = [runner.shapes[record.name] for record in runner.collection.training]
        dataset.teach(self._labels, shapes, zooms, self._upright)
        runner.train_loop.data_has_changed = True
        objects = objects_in(np.concatenate(self._labels))
        given = int((objects["role"] == EXAMPLE).sum())
        runner.logger.info(
            f"The student learns {len(objects) - given} model-labelled boxes"
            + (f" and {given} examples" if given else "")
            + ", at a zoom of "
            + " or ".join(f"{zoom:.3g}" for zoom in sorted(set(zooms), reverse=True))
        )

    def _find(self, runner: WSODRunner, indices: Sequence[int], title: str) -> list[np.ndarray]:
        student, training = runner.detector, runner.collection.training
        _settle_statistics(runner)
        with runner.evaluating(), bfloat16_where_fast(student.zooms.device, student.bfloat16):
            records = [training[n] for n in indices]
            return find_in(student, runner.test_steps, records, title, _MIN_SCORE)

    def _conclude(self, runner: WSODRunner) -> None:
        runner.check_weights()
        some = covering_share(self._tags, runner.samples_in_all)
        finds = self._find(runner, some, "Choosing thresholds")
        first, last = ([labels[n] for n in some] for labels in (self._first, self._labels))
        tags = [self._tags[n] for n in some]
        runner.verdict = judge_student(
            finds, first, last, tags, runner.collection.classes, self.min_agreement
        )
        runner.logger.info(runner.verdict.summary)


@torch.no_grad()
def _settle_statistics(runner: WSODRunner) -> None:
    """BatchNorm's running means lag behind weights that are moving, enough to ruin the boxes.
    They are measured anew, on the same samples by every rank."""
    student, dataset = runner.detector.train(), runner.train_dataloader.dataset
    layers = [x for x in student.modules() if isinstance(x, torch.nn.BatchNorm2d) and x.training]
    momenta = [layer.momentum for layer in layers]
    for batch in range(min(_SETTLING_BATCHES, runner.max_iters)):
        for layer in layers:
            layer.momentum = 1 / (batch + 1)
        positions = range(batch * _SETTLING_SIZE, (batch + 1) * _SETTLING_SIZE)
        samples = pseudo_collate([dataset[Draw(0, runner.iter, each)] for each in positions])
        student(**student.data_preprocessor(samples, True), mode="loss")
    for layer, momentum in zip(layers, momenta, strict=True):
        layer.momentum = momentum
