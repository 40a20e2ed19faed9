"""What can be said of a trained student without any true box."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mmwsod.datasets.labels import objects_in
from mmwsod.engine.lessons import Tags
from mmwsod.engine.pairing import rescored
from mmwsod.evaluation.thresholds import DEFAULT_THRESHOLD

_LEEWAY = 1.15
_EVEN_ODDS = 0.4  # a score is an object's chance times the IoU of its box, which is about 0.8
_OVERCOUNT = 1.1


@dataclass
class Verdict:
    score_thrs: list[float]
    largest_object: float  # its longer side
    agreement: float  # with its teacher's boxes and the tags, from 0 to 1
    passes: bool

    @property
    def summary(self) -> str:
        return f"The student's agreement with its teacher and the tags is {self.agreement:.0%}"


def judge_student(
    finds: Sequence[np.ndarray],
    first: Sequence[np.ndarray],
    last: Sequence[np.ndarray],
    tags: Tags,
    classes: Sequence[str],
    min_agreement: float,
) -> Verdict:
    """From its ``finds`` in some training pictures, and the labels that it began and ended with."""
    thresholds = [_threshold(finds, last, tags, label) for label in range(len(classes))]
    boxes = objects_in(np.concatenate(last))["box"]
    sides = (boxes[:, 2:] - boxes[:, :2]).max(axis=1)
    largest = _LEEWAY * float(np.quantile(sides, 0.99)) if len(sides) else 1.0
    taught = [rescored(rows, found) for rows, found in zip(first, finds, strict=True)]
    shares = [_agreement(finds, taught, tags, label) for label in range(len(classes))]
    agreement = float(np.mean([each for each in shares if each is not None] or [0]))
    return Verdict(thresholds, round(largest, 1), agreement, agreement >= min_agreement)


def _threshold(
    finds: Sequence[np.ndarray], labels: Sequence[np.ndarray], tags: Tags, label: int
) -> float:
    """The one at which it counts as many objects as it was taught.

    If it has learnt them by heart, new objects will score far lower than those. So the threshold
    goes on down to even odds, as long as that adds little to the count.
    """
    count, scores = 0, []
    for found, taught, own in zip(finds, map(objects_in, labels), tags, strict=True):
        known = int((taught["label"] == label).sum())
        if known or label not in own:  # else the count is not known
            count += known
            scores += found["score"][found["label"] == label].tolist()
    if not (count and scores):
        return DEFAULT_THRESHOLD
    ranked = np.sort([*scores, 0])[::-1]
    exact = ranked[min(count, len(scores)) - 1]
    too_low = ranked[min(int(_OVERCOUNT * count), len(scores))]
    return round(float(min(exact, max(too_low + 1e-4, _EVEN_ODDS))), 4)


def _agreement(
    finds: Sequence[np.ndarray], taught: Sequence[np.ndarray], tags: Tags, label: int
) -> float | None:
    """The average precision with which it finds the teacher's boxes of a class.

    Only finds in pictures without the tag count as false. Any other may be an object that the
    teacher has missed.
    """
    scores = [rows["score"][rows["label"] == label] for rows in taught]
    if not (known := sum(len(each) > 0 for each in scores)):
        return None
    right = np.sort(np.concatenate(scores))[::-1]
    others = (found for found, own in zip(finds, tags, strict=True) if label not in own)
    wrong = np.sort(
        [score for found in others for score in found["score"][found["label"] == label]]
    )
    # The teacher may have seen only some of the pictures.
    seen = known / max(known, sum(label in own for own in tags))
    ranks = np.arange(1, len(right) + 1)
    above = seen * (len(wrong) - wrong.searchsorted(right))
    return float(np.mean((right > 0) * ranks / (ranks + above)))
