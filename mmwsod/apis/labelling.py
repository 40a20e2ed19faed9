"""Boxes for the training pictures, of the classes that each is tagged with."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mmwsod.apis.detector import Detector
from mmwsod.apis.teacher import Teacher
from mmwsod.engine.checkpoint import read_checkpoint
from mmwsod.io.detections import Detections
from mmwsod.io.exports import FORMATS, Labelled
from mmwsod.io.outputs import results_in
from mmwsod.io.pictures import read_picture
from mmwsod.records.checks import open_pictures
from mmwsod.utils.errors import UserError, raise_problems
from mmwsod.utils.progress import with_progress

_SHARE_OF_TOP = 0.3  # the tag says that the class is there, so its best box sets the bar
_WRITTEN = dict(
    coco=["annotations.json"],
    yolo=["labels", "images", "classes.txt", "data.yaml"],
    voc=["Annotations", "JPEGImages", "ImageSets"],
)


def label(
    checkpoint: Path,
    data: Path,
    out: Path,
    form: str,
    overwrite: bool = False,
    bands: Sequence[int] | None = None,
) -> str:
    """Write the boxes in one of ``FORMATS``. Returns a line that sums them up."""
    write, marker = FORMATS[form]
    collection = read_checkpoint(checkpoint)[1].read_data(data)
    if out.resolve().is_relative_to(collection.root.resolve()):
        raise UserError(f"{out}: lies in the data set, whose labels they would be taken for")
    read = [data, checkpoint, *(record.path for record in collection.records if record.path)]
    with results_in(out, "label", _WRITTEN[form], overwrite, read) as folder:
        detector = Detector(checkpoint, score_thr=0, bands=bands, scale=1)
        shapes, problems = open_pictures(collection.training, detector.rendering)
        raise_problems(collection.problems + problems)
        if isinstance(detector.network, Teacher) and detector.network.model.cached_backbone:
            detector.network.model.cached_backbone.read_only = False
        pictures = [
            Labelled(
                each.name, each.path, shapes[each.name], _boxes(detector, each.path, each.tags)
            )
            for each in with_progress(collection.training, "Labelling")
            if each.path
        ]
        write(pictures, detector.classes, folder)
    count = sum(len(picture.found.boxes) for picture in pictures)
    return f"{count} model-labelled boxes in {len(pictures)} pictures: {out / marker}"


def _boxes(detector: Detector, path: Path, tags: Sequence[str]) -> Detections:
    if not tags:
        return Detections.from_rows([])
    labels = np.array([detector.classes.index(tag) for tag in tags])
    if isinstance(detector.network, Teacher):
        return _teachers_boxes(
            detector.network, read_picture(path, detector.rendering), path, labels
        )
    # A student's thresholds hold in every picture, but a tag is owed at least its best box.
    boxes, scores, names = detector(path)
    found = Detections(boxes, scores, np.array([*map(detector.classes.index, names)], np.int64))
    tops = np.zeros(len(detector.classes))
    np.maximum.at(tops, found.labels, found.scores)
    bars = np.minimum(tops, detector.network.facts.score_thrs)
    return found.select((found.scores >= bars[found.labels]) & np.isin(found.labels, labels))


def _teachers_boxes(
    teacher: Teacher, pixels: np.ndarray, path: Path, labels: np.ndarray
) -> Detections:
    result = teacher.predict(dict(img=pixels, img_path=str(path)))
    found, tops = map(Detections.from_instances, (result.pred_instances, result.top_instances))
    good = found.scores >= _SHARE_OF_TOP * tops.scores[found.labels]
    found = found.select(good & np.isin(found.labels, labels))
    # A weak class can be under the config's threshold, but its tag is owed a box.
    missing = tops.select(np.setdiff1d(labels, found.labels))
    return Detections(*map(np.concatenate, zip(found, missing, strict=True)))
