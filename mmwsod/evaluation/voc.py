"""AP as the PASCAL VOC devkit defines it, and CorLoc. Results are (C,) shares, NaN for a class
that has nothing to be scored against."""

from collections.abc import Iterable, Sequence

import numpy as np

from mmwsod.detections import Detections
from mmwsod.errors import check_choice
from mmwsod.evaluation.truth import Truth

AP_MODES = ("11point", "area")
_IOU_THR = 0.5


def average_precisions(
    detections: Sequence[Detections], truths: Sequence[Truth], num_classes: int, mode: str
) -> np.ndarray:
    return np.array([_ap(*each, mode) for each in _ranked_hits(detections, truths, num_classes)])


def precision_curves(
    detections: Sequence[Detections], truths: Sequence[Truth], num_classes: int
) -> np.ndarray:
    """(C, 101): the best precision at a recall of at least 0%, 1% and so on."""
    ranked = _ranked_hits(detections, truths, num_classes)
    return np.array([_precision_at(np.linspace(0, 1, 101), *each) for each in ranked])


def _ranked_hits(
    detections: Sequence[Detections], truths: Sequence[Truth], num_classes: int
) -> list[tuple[np.ndarray, int]]:
    """For each class, its detections' hits and misses by falling score, and its count of boxes.

    A detection of a difficult box is neither; a second one of any other box is a miss.
    """
    matched, offset = [], 0
    for found, truth in zip(detections, truths, strict=True):
        match = matches(found, truth)
        matched.append(np.where(match < 0, -1, match + offset))
        offset += len(truth.boxes)
    true_labels = np.concatenate([truth.labels for truth in truths])
    difficult = np.concatenate([*(truth.difficult for truth in truths), [False]])  # -1: no match

    ranking = np.argsort(-np.concatenate([found.scores for found in detections]), kind="stable")
    match = np.concatenate(matched)[ranking]
    labels = np.concatenate([found.labels for found in detections])[ranking]
    hits = np.zeros(len(match), bool)
    hits[np.unique(match, return_index=True)[1]] = True
    hits &= match >= 0
    counted = ~difficult[match]
    totals = np.bincount(true_labels[~difficult[:-1]], minlength=num_classes)
    return [(hits[counted & (labels == c)], totals[c]) for c in range(num_classes)]


def corlocs(
    detections: Sequence[Detections], truths: Sequence[Truth], num_classes: int
) -> np.ndarray:
    """Of the pictures with any box of a class, the share whose top detection is on one."""
    correct, pictures = np.zeros(num_classes), np.zeros(num_classes)
    for found, truth in zip(detections, truths, strict=True):
        ranking = np.argsort(-found.scores, kind="stable")
        tops = found.select(ranking[np.unique(found.labels[ranking], return_index=True)[1]])
        correct[tops.labels[matches(tops, truth) >= 0]] += 1
        pictures[np.unique(truth.labels)] += 1
    return _shares(correct, pictures)


def tag_precisions(scores: np.ndarray, truths: Sequence[Truth], mode: str) -> np.ndarray:
    """Image-level AP: how well (pictures, C) scores rank the pictures that have each tag."""
    tagged = np.zeros(scores.shape, bool)
    for row, truth in zip(tagged, truths, strict=True):
        row[truth.tags] = True
    ranked = np.take_along_axis(tagged, np.argsort(-scores, axis=0, kind="stable"), axis=0)
    return np.array([_ap(hits, hits.sum(), mode) for hits in ranked.T])


def proposal_recalls(
    proposals: Iterable[np.ndarray], truths: Sequence[Truth], num_classes: int
) -> np.ndarray:
    """The share of the true boxes, difficult ones aside, that some proposal would match."""
    covered, totals = np.zeros(num_classes), np.zeros(num_classes)
    for boxes, truth in zip(proposals, truths, strict=True):
        matched = (truth.overlaps(boxes) > _IOU_THR).any(axis=0)
        np.add.at(covered, truth.labels, matched & ~truth.difficult)
        np.add.at(totals, truth.labels, ~truth.difficult)
    return _shares(covered, totals)


def matches(found: Detections, truth: Truth) -> np.ndarray:
    """For each detection, the true box of its class that it overlaps most, or -1."""
    if len(truth.boxes) == 0:
        return np.full(len(found.boxes), -1)
    overlaps = truth.overlaps(found.boxes) * (found.labels[:, None] == truth.labels)
    return np.where(overlaps.max(axis=1) > _IOU_THR, overlaps.argmax(axis=1), -1)


def _ap(hits: np.ndarray, total: int, mode: str) -> float:
    """From the hits and misses in order of falling score."""
    if total == 0:
        return np.nan
    if check_choice("the AP mode", mode, AP_MODES) == "area":
        return _precision_at(np.arange(1, total + 1) / total, hits, total).mean()
    return _precision_at(np.arange(0, 1.1, 0.1), hits, total).mean()


def _precision_at(recalls: np.ndarray, hits: np.ndarray, total: int) -> np.ndarray:
    found = hits.cumsum()
    envelope = np.maximum.accumulate((found / np.arange(1, len(hits) + 1))[::-1])[::-1]
    return np.append(envelope, 0)[np.searchsorted(found / max(total, 1), recalls)]


def _shares(parts: np.ndarray, totals: np.ndarray) -> np.ndarray:
    return parts / np.where(totals > 0, totals, np.nan)
