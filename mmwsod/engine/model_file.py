"""The finished model, with all that detecting or a student needs of it."""

from pathlib import Path
from typing import Any

import numpy as np
from mmengine import dist
from mmengine.dataset import Compose
from mmengine.runner import save_checkpoint

from mmwsod.config.stages import STUDENT
from mmwsod.datasets.transforms import proposal_sources
from mmwsod.engine.checkpoint import ModelCard
from mmwsod.engine.exporting import onnx_graph
from mmwsod.engine.finds import find_in, packed
from mmwsod.engine.lessons import top_score
from mmwsod.engine.run_folder import STUDENTS_PREFIX, TEACHER_FILE, onnx_beside
from mmwsod.engine.runner import WSODRunner
from mmwsod.evaluation.thresholds import thresholds_from_tags
from mmwsod.io.files import atomic_path
from mmwsod.io.onnx_model import ModelFacts, embed_onnx, write_onnx
from mmwsod.records.shares import covering_share

_PICTURES_PER_CLASS = 40  # to choose thresholds from


def save_model(runner: WSODRunner, filename: str, threshold_pictures: int) -> None:
    """Every rank calls it. Should it fail, ``--resume`` goes on from the last checkpoint."""
    runner.check_weights()
    card, content = runner.model_card(), dict[str, Any]()
    if verdict := runner.verdict:
        card.score_thrs = verdict.score_thrs
        filename = filename if verdict.passes else STUDENTS_PREFIX + filename
    elif runner.cfg.get(STUDENT):
        filename, content["finds"] = TEACHER_FILE, _look_for_student(runner, card)
    elif card.pipeline and runner.collection.training:
        enough = _PICTURES_PER_CLASS * (len(card.classes) + 1)  # and as many without a tag
        tags = [record.tags for record in runner.collection.training]
        count = min(enough, runner.samples_in_all, threshold_pictures)
        _look(runner, card, covering_share(tags, count))
    runner.score_thrs = card.score_thrs
    if not dist.is_main_process():
        return
    sources = proposal_sources(Compose(card.pipeline))
    content.update(
        meta=runner.checkpoint_meta(card),
        state_dict={name: each.cpu() for name, each in runner.detector.state_dict().items()},
        proposal_weights=[source.state_dict() for source in sources],
    )
    path = Path(runner.work_dir) / filename
    with atomic_path(path, durable=True) as scratch:
        save_checkpoint(content, str(scratch))  # torch.save hides why a write has failed
        if verdict:
            onnx_file = path.with_name(onnx_beside(path.name))
            write_onnx(onnx_graph(runner.detector), _facts(runner, card), onnx_file)
            embed_onnx(onnx_file, scratch)
    runner.logger.info(f"Saved the model to {path}")


def _look(runner: WSODRunner, card: ModelCard, indices: list[int]) -> dict[int, Any]:
    """The finds in some training pictures, from which the card gets its thresholds."""
    training = runner.collection.training
    records = [training[index] for index in indices]
    with runner.evaluating():
        finds = find_in(runner.detector, runner.test_steps, records, "Choosing thresholds")
    scores = np.array([[top_score(found, n) for n in range(len(card.classes))] for found in finds])
    tagged = np.array([[name in record.tags for name in card.classes] for record in records])
    card.score_thrs = thresholds_from_tags(scores, tagged)
    return dict(zip(indices, finds, strict=True))


def _look_for_student(runner: WSODRunner, card: ModelCard) -> dict:
    training = runner.collection.training
    seen = {record.name for record in runner.trained_on}
    finds = _look(runner, card, [n for n, record in enumerate(training) if record.name in seen])
    return packed([finds.get(index) for index in range(len(training))])


def _facts(runner: WSODRunner, card: ModelCard) -> ModelFacts:
    assert runner.verdict
    return ModelFacts(
        card.classes,
        runner.verdict.score_thrs,
        runner.detector.test_cfg["nms_iou_thr"],
        card.picture_shape,
        runner.verdict.largest_object,
        float(runner.detector.zooms.max()),
        card.bands,
        card.stretch,
        card.gsd,
    )
