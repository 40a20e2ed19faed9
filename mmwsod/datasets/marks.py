"""A user's examples, in the forms that the teacher and the student learn from."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from mmwsod.datasets.labels import (
    EVERYWHERE,
    EXAMPLE,
    FALSE,
    GROUND,
    LABEL,
    covers_all,
    new_labels,
    overlaps_of,
)
from mmwsod.records.examples import MarkedPicture

_IS_ON, _FITS, _IS_SAME = 0.3, 0.4, 0.5  # IoUs


def marks_as_labels(picture: MarkedPicture | None, classes: Sequence[str]) -> np.ndarray:
    """Its points must have been made into boxes."""
    if picture is None:
        return np.zeros(0, LABEL)
    regions = [EVERYWHERE] if picture["complete"] else picture["checked"]
    parts = [new_labels(region, np.arange(len(classes)), GROUND) for region in regions]
    for mark in picture["marks"]:
        role = FALSE if mark["kind"] == "wrong" else GROUND if mark.get("difficult") else EXAMPLE
        parts.append(new_labels(mark["box"], classes.index(mark["class"]), role, role != GROUND))
    return np.concatenate([np.zeros(0, LABEL), *parts])


def judged_by(marks: np.ndarray, boxes: np.ndarray, label: int) -> tuple[np.ndarray, np.ndarray]:
    """For boxes of one class: whether the marks speak of each, and its IoU with a true one."""
    marks = marks[marks["label"] == label]
    is_region = (marks["role"] == GROUND) & (marks["weight"] == 1)
    overlaps = overlaps_of(boxes, marks["box"])
    true = overlaps[:, ~is_region & (marks["role"] != FALSE)].max(axis=1, initial=0)
    wrong = overlaps[:, marks["role"] == FALSE].max(axis=1, initial=0)
    centres, regions = boxes.reshape(-1, 2, 2).mean(axis=1)[:, None], marks["box"][is_region]
    checked = ((centres >= regions[:, :2]) & (centres <= regions[:, 2:])).all(axis=2).any(axis=1)
    return checked | (true >= _IS_ON) | (wrong >= _IS_SAME), true


def known_scores(marks: np.ndarray, boxes: Tensor, tags: Sequence[int], count: int) -> Tensor:
    """(R, C) for proposals: 1 for the one that fits an example best, 0 for any other that the
    marks speak of, and NaN for the rest."""
    scores = np.full((len(boxes), count), np.nan, np.float32)
    for label in tags:
        scores[judged_by(marks, boxes.numpy(), label)[0], label] = 0
    examples = marks[marks["role"] == EXAMPLE]
    overlaps = overlaps_of(examples["box"], boxes.numpy())
    proposed = overlaps.max(axis=1) >= _FITS
    scores[overlaps.argmax(axis=1)[proposed], examples["label"][proposed]] = 1
    return torch.from_numpy(scores)


def overruled(labels: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """A model's labels, with the marks in the place of those that they speak of."""
    kept = np.ones(len(labels), bool)
    for label in np.unique(marks["label"]):
        rows = (labels["label"] == label) & ~covers_all(labels)
        kept[rows] = ~judged_by(marks, labels["box"][rows], label)[0]
    return np.concatenate([labels[kept], marks])
