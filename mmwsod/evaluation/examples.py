"""The detections that are worth a look: the best, the worst and the missed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mmwsod.detections import Detections
from mmwsod.evaluation.truth import Truth
from mmwsod.evaluation.voc import matches

_AT_MOST = 24  # of each kind, though never less than one for each class


@dataclass
class ScoredPicture:
    name: str
    path: str
    found: Detections
    tops: Detections
    truth: Truth
    in_training: bool


class Example(NamedTuple):
    picture: ScoredPicture
    label: int
    box: np.ndarray
    score: float


def choose_examples(
    pictures: Sequence[ScoredPicture], num_classes: int
) -> dict[str, list[Example]]:
    """By kind. Without true boxes, the tags say which detections are wrong or lacking."""
    by_boxes = any(len(picture.truth.boxes) for picture in pictures)
    pools = defaultdict(list)
    for picture in pictures:
        for kind, example in (_by_boxes if by_boxes else _by_tags)(picture):
            pools[kind, example.label].append(example)
    count = min(6, max(1, _AT_MOST // num_classes))
    return {
        kind: [
            example
            for label in range(num_classes)
            for example in sorted(pools[kind, label], key=lambda e: sign * e.score)[:count]
        ]
        for kind, sign in dict(best=-1, worst=-1, missed=1).items()
    }


def _by_boxes(picture: ScoredPicture) -> Iterator[tuple[str, Example]]:
    """At most one of each kind and class, so that a picture does not fill the gallery."""
    found, truth = picture.found, picture.truth
    matched = matches(found, truth)
    for kind, rows in dict(best=matched >= 0, worst=matched < 0).items():
        some = found.select(rows)
        for label, row in zip(*np.unique(some.labels, return_index=True), strict=True):
            yield kind, Example(picture, int(label), some.boxes[row], float(some.scores[row]))
    missed = np.flatnonzero(~truth.difficult & ~np.isin(range(len(truth.boxes)), matched))
    for label, row in zip(*np.unique(truth.labels[missed], return_index=True), strict=True):
        yield "missed", Example(picture, int(label), truth.boxes[missed[row]], 0.0)


def _by_tags(picture: ScoredPicture) -> Iterator[tuple[str, Example]]:
    for box, score, label in zip(*picture.tops, strict=True):
        for kind in ("best", "missed") if label in picture.truth.tags else ("worst",):
            yield kind, Example(picture, int(label), box, float(score))
