"""What a few examples say about all of the teacher's boxes of a class."""

from collections.abc import Sequence

import numpy as np

from mmwsod.datasets.labels import EXAMPLE, FALSE, OBJECT, covers_all, overlaps_of, resized
from mmwsod.datasets.marks import judged_by

_MIN_CASES = 4
_SAME_OBJECT, _RIGHT = 0.15, 0.5  # IoUs
_MIN_PRECISION = 0.45
_NOTICEABLE = 0.05  # a change of size


def corrected(
    labels: list[np.ndarray],
    marks: Sequence[np.ndarray],
    classes: Sequence[str],
) -> tuple[list[np.ndarray], list[str]]:
    """A class's boxes are brought to the examples' size. If they are still mostly wrong, they are
    dropped, and the class spreads from the examples alone. Also gives a line for each change."""
    marked = [index for index, each in enumerate(marks) if len(each)]
    changes = []
    for label, name in enumerate(classes if marked else ()):
        ratios = np.concatenate([_ratios(labels[n], marks[n], label) for n in marked])
        if len(ratios) >= _MIN_CASES and abs((factor := np.median(ratios)) - 1) > _NOTICEABLE:
            changes.append(f"{name}: the examples are {factor:.2f} times the teacher's boxes' size")
            labels = [resized(rows, label, factor) for rows in labels]
        hits = np.concatenate([_hits(labels[n], marks[n], label) for n in marked])
        examples = sum(len(_boxes(marks[n], label, EXAMPLE)) for n in marked)
        if min(len(hits), examples) >= _MIN_CASES and hits.mean() < _MIN_PRECISION:
            changes.append(
                f"{name}: only {hits.sum()} of {len(hits)} boxes of the teacher's agree with the "
                "examples, so the student learns this class from the examples"
            )
            labels = [_without(rows, label) for rows in labels]
    return labels, changes


def _boxes(rows: np.ndarray, label: int, role: int) -> np.ndarray:
    return rows["box"][(rows["label"] == label) & (rows["role"] == role)]


def _ratios(rows: np.ndarray, marks: np.ndarray, label: int) -> np.ndarray:
    """Of the sides of each example to those of the found box on it."""
    true, found = _boxes(marks, label, EXAMPLE), _boxes(rows, label, OBJECT)
    if not len(found):
        return np.zeros(0)
    overlaps = overlaps_of(true, found)
    pairs = np.stack([true, found[overlaps.argmax(axis=1)]])[:, overlaps.max(axis=1) > _SAME_OBJECT]
    areas = (pairs[..., 2:] - pairs[..., :2]).prod(axis=2)
    return np.sqrt(areas[0] / areas[1])


def _hits(rows: np.ndarray, marks: np.ndarray, label: int) -> np.ndarray:
    judged, overlaps = judged_by(marks, _boxes(rows, label, OBJECT), label)
    return overlaps[judged] >= _RIGHT


def _without(rows: np.ndarray, label: int) -> np.ndarray:
    """Where the class is tagged, nothing is known of it any more."""
    rows = rows.copy()
    of_class, whole = rows["label"] == label, covers_all(rows)
    rows["weight"][of_class & whole] = 0
    return rows[~of_class | whole | (rows["role"] == FALSE)]
