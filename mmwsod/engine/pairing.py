"""The boxes that a student was taught, each beside its own find for the same object."""

from collections.abc import Sequence

import numpy as np

from mmwsod.datasets.labels import objects_in, overlaps_of, resized, sizes_of

SAME_OBJECT = 0.5


def rescored(rows: np.ndarray, found: np.ndarray) -> np.ndarray:
    """The objects among the rows, with the student's scores for them."""
    objects, own = _pairs(rows, found)
    objects["score"] = own["score"]
    return objects


def met_halfway(rows: np.ndarray, found: np.ndarray) -> np.ndarray:
    """The same, with their edges midway to the student's."""
    objects, own = _pairs(rows, found)
    objects["score"], objects["box"] = own["score"], (objects["box"] + own["box"]) / 2
    return objects


def at_the_size_of(labels: Sequence[np.ndarray], finds: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The finds, with each class's as large as its labels are in the median.

    A student knows no better than they do where an object ends, and its bias would add up.
    """
    pairs = [_pairs(rows, found) for rows, found in zip(labels, finds, strict=True)]
    objects, own = map(np.concatenate, zip(*pairs, strict=True))
    objects, own = objects[own["score"] > 0], own[own["score"] > 0]
    ratios, classes, finds = sizes_of(objects) / sizes_of(own), objects["label"], list(finds)
    for label in np.unique(classes):
        factor = np.median(ratios[classes == label])
        finds = [resized(found, label, factor) for found in finds]
    return finds


def _pairs(rows: np.ndarray, found: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The objects, and the best find on each. One without any is its own, at a score of 0."""
    objects, own = objects_in(rows), objects_in(rows)
    same = overlaps_of(objects["box"], found["box"]) >= SAME_OBJECT
    scores = (same & (objects["label"][:, None] == found["label"])) * found["score"]
    own["score"] = 0
    if (matched := scores.any(axis=1)).any():
        own[matched] = found[scores[matched].argmax(axis=1)]
    return objects, own
