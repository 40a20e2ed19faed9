"""Which classes stand upright, as people do in pictures that are taken at a slant."""

from collections.abc import Sequence

import numpy as np

from mmwsod.datasets.labels import objects_in

_OBLONG = 1.15  # one side to the other
_DOUBT = 10  # in pictures: a few may agree by chance
_LEANS = 0.25, 0.5  # the first is common in pictures from straight above, and the second is not
_MAX_SHARE = 0.9  # so that an object that does lie is not wholly new


def upright_shares(labels: Sequence[np.ndarray], num_classes: int) -> list[float]:
    """For each class, the share of its cuts that are not turned: a lamp is a person on its side.

    It grows with the share of pictures in which its boxes are tall, less that where they are wide.
    """
    shapes: list[list[float]] = [[] for _ in range(num_classes)]
    for objects in map(objects_in, labels):
        widths, heights = (objects["box"][:, 2:] - objects["box"][:, :2]).T
        for label in np.unique(objects["label"]):
            shapes[label].append(np.median((heights / widths)[objects["label"] == label]))
    leans = [
        (sum(each > _OBLONG) - sum(each < 1 / _OBLONG)) / (len(each) + _DOUBT)
        for each in map(np.array, shapes)
    ]
    return list(map(float, np.interp(leans, _LEANS, (0, _MAX_SHARE))))
