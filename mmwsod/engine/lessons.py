"""From a model's finds and the pictures' tags to what the student is taught."""

from collections.abc import Sequence

import numpy as np
import torch

from mmwsod.datasets.labels import (
    EVERYWHERE,
    EXAMPLE,
    FALSE,
    GROUND,
    LABEL,
    OBJECT,
    covers_all,
    new_labels,
    objects_in,
    sizes_of,
)
from mmwsod.engine.pairing import SAME_OBJECT, at_the_size_of, met_halfway
from mmwsod.evaluation.thresholds import OTHER_OBJECTS
from mmwsod.ops import intersections

Tags = Sequence[Sequence[int]]

MIN_ITERS = 200  # before that, a student's finds are no better than its teacher's
# Of its threshold: a false box harms a lesson more than it does a count.
_TEACHERS_BAR = 0.85 / OTHER_OBJECTS
_OUTSCORED = 0.25  # the share of a class's known objects that a student's new find must outscore
_REJECTED = 0.4  # of their median score
_MIN_BAR = 0.65  # of the class's usual top score, or one that it cannot learn would spread
# Of the bar: a find between the two is neither taught nor held against the student.
_UNSURE, _NEARLY = 0.25, 0.6  # the teacher's, and its own
_RARE = 0.1  # a share of the pictures
_MIN_COVER = 0.25  # of a new find, by a suspect: a huge false box always holds some
_MEMBER = 0.4  # of a group's area, at most
_FORESEEN = 0.8  # the share of a class's examples that a teacher must suspect, to be relied on


def from_teacher(
    finds: Sequence[np.ndarray | None], thresholds: np.ndarray, tags: Tags, doubt: float
) -> list[np.ndarray]:
    """Of a picture that the teacher has not seen, only the absent classes are known."""
    labels = []
    for found, own in zip(finds, tags, strict=True):
        if found is None:
            labels.append(new_labels(EVERYWHERE, np.array(own, int), GROUND, 0))
            continue
        bars = _TEACHERS_BAR * thresholds
        for label in own:  # the tag says that there is one
            bars[label] = min(bars[label], top_score(found, label))
        labels.append(_sorted_out(found, bars[found["label"]], _UNSURE, own, doubt, found[:0]))
    return labels


def suspected(
    finds: Sequence[np.ndarray | None],
    labels: Sequence[np.ndarray],
    marks: Sequence[np.ndarray],
    tags: Tags,
) -> list[np.ndarray]:
    """Where the teacher leaves room for an object: in any of its ``finds``, however faint.

    It rules nothing out where it has given no label, or for a class whose examples it has missed.
    """
    seen = [np.zeros(0, LABEL) if found is None else found for found in finds]
    given = [each[each["role"] == EXAMPLE] for each in marks]
    foreseen = np.concatenate(list(map(_lie_on, given, seen)))
    classes = np.concatenate(given)["label"]
    blind = {label for label in classes if foreseen[classes == label].mean() < _FORESEEN}
    places = []
    for found, rows, own in zip(seen, labels, tags, strict=True):
        anywhere = set(own) - (set(objects_in(rows)["label"]) - blind)
        places.append(np.concatenate([found, new_labels(EVERYWHERE, list(anywhere), OBJECT)]))
    return places


def from_student(
    finds: Sequence[np.ndarray],
    earlier: Sequence[np.ndarray],
    suspects: Sequence[np.ndarray],
    tags: Tags,
    doubt: float,
) -> list[np.ndarray]:
    """The objects that it was taught are the yardstick, or its mistakes would feed on themselves.

    They stay, unless it rejects them. A new find must score as well as many of them do, and lie
    on one of the teacher's ``suspects``.
    """
    finds = at_the_size_of(earlier, finds)
    known = [met_halfway(rows, found) for rows, found in zip(earlier, finds, strict=True)]
    every, usual = np.concatenate(known), usual_top_scores(finds, tags)
    count = 1 + max(
        found["label"].max(initial=max(own, default=0))
        for found, own in zip(finds, tags, strict=True)
    )
    bars, floors = np.ones(count), np.zeros(count)
    for label in np.unique(every["label"]):
        scores = every["score"][every["label"] == label]
        bars[label] = max(np.quantile(scores, _OUTSCORED), _MIN_BAR * usual.get(label, 1))
        floors[label] = _REJECTED * np.median(scores)
    rare, labels = [_rare_without_the_tag(finds, tags, label) for label in range(count)], []
    for found, old, places, own in zip(finds, known, suspects, tags, strict=True):
        old = old[(old["score"] >= floors[old["label"]]) & ~_are_groups(old, found)]
        # Where the teacher rules nothing out, only the tags can keep false finds from spreading.
        anywhere = places["label"][covers_all(places)]
        own_bars = np.where(np.isin(range(count), anywhere), np.maximum(bars, rare), bars)
        for label in set(own) - set(old["label"]):  # the tag says that there is one
            if (top := top_score(found, label)) >= _NEARLY * bars[label]:
                own_bars[label] = min(top, bars[label])
        new = found[found["score"] >= _NEARLY * own_bars[found["label"]]]  # few enough to pair
        new = new[~_lie_on(new, old)]
        new = new[~_are_groups(new, new)]
        unexpected = np.isin(new["label"], own) & ~_lie_on(new, places, _MIN_COVER)
        new["role"][unexpected] = FALSE
        # One that it is sure of may yet be an object that the teacher cannot see.
        new = new[~unexpected | (new["score"] < own_bars[new["label"]])]
        labels.append(_sorted_out(new, own_bars[new["label"]], _NEARLY, own, doubt, old))
    return labels


def _shared_areas(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(A, B), and 0 for a pair of different classes."""
    shared = intersections(*(torch.from_numpy(np.array(each["box"])) for each in (a, b)))
    return np.asarray(shared.numpy() * (a["label"][:, None] == b["label"]))


def _lie_on(found: np.ndarray, objects: np.ndarray, min_cover: float = 0) -> np.ndarray:
    """Which finds are one of the objects of their class, a part of one, or a group with one that
    takes up ``min_cover`` of it."""
    areas = sizes_of(found)[:, None] ** 2
    needed = np.maximum(SAME_OBJECT * np.minimum(areas, sizes_of(objects) ** 2), min_cover * areas)
    return np.asarray((_shared_areas(found, objects) >= needed).any(axis=1))


def _are_groups(objects: np.ndarray, found: np.ndarray) -> np.ndarray:
    """Which objects hold several finds that score higher than they do."""
    areas = sizes_of(found) ** 2
    members = _shared_areas(objects, found) > 0.8 * areas
    members &= areas < _MEMBER * sizes_of(objects)[:, None] ** 2
    return np.asarray((members & (found["score"] > objects["score"][:, None])).sum(axis=1) > 1)


def top_score(rows: np.ndarray, label: int) -> float:
    return rows["score"][rows["label"] == label].max(initial=0)


def usual_top_scores(finds: Sequence[np.ndarray], tags: Tags) -> dict[int, float]:
    """For each class, the median over the pictures that are tagged with it."""
    tops: dict[int, list[float]] = {}
    for found, own in zip(finds, tags, strict=True):
        for label in own:
            tops.setdefault(label, []).append(top_score(found, label))
    return {label: float(np.median(scores)) for label, scores in tops.items()}


def _rare_without_the_tag(finds: Sequence[np.ndarray], tags: Tags, label: int) -> float:
    """The score that few pictures without the class reach."""
    others = (found for found, own in zip(finds, tags, strict=True) if label not in own)
    return float(np.quantile([top_score(found, label) for found in others] or [0], 1 - _RARE))


def _sorted_out(
    found: np.ndarray,
    bars: np.ndarray,
    nearly: float,
    tags: Sequence[int],
    doubt: float,
    known: np.ndarray,
) -> np.ndarray:
    possible = np.isin(found["label"], tags) & (found["role"] != FALSE)
    sure = np.concatenate([known, found[possible & (found["score"] >= bars)]])
    unsure = found[possible & (found["score"] < bars) & (found["score"] >= nearly * bars)]
    unsure["role"], unsure["weight"] = GROUND, 0
    false = found[~possible & (found["score"] >= np.maximum(nearly * bars, 0.1))]
    false["role"] = FALSE
    # A tag whose object has not been found could be anywhere.
    ground = [new_labels(EVERYWHERE, n, GROUND, doubt * (n in sure["label"])) for n in tags]
    return np.concatenate([np.zeros(0, LABEL), *ground, unsure, sure, false])
