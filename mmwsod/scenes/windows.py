"""Where to look in a scene. Shapes are (height, width)."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_OVERLAP = 0.25
_SLACK = 1.1  # a scene that is barely larger than a window is not worth a second one
_EDGE = 0.01  # of a window: a box that comes this near to its edge may go on beyond it


class Window(NamedTuple):
    x1: int
    y1: int
    x2: int
    y2: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.y2 - self.y1, self.x2 - self.x1

    def cuts(self, boxes: np.ndarray, scene_shape: Sequence[int]) -> np.ndarray:
        """Which of some (N, 4) boxes reach an edge of the window that the scene goes on behind."""
        inner = np.array(self) != [0, 0, scene_shape[1], scene_shape[0]]
        gaps = (boxes - self) * [1, 1, -1, -1]
        return ((gaps < max(2, _EDGE * max(self.shape))) & inner).any(axis=1)

    def centred_on(self, box: np.ndarray, scene_shape: Sequence[int]) -> "Window":
        """A window of the same size around ``box``, as far as the scene allows."""
        size = np.array(self.shape[::-1])
        corner = ((box[:2] + box[2:] - size) / 2).round().clip(0, scene_shape[::-1] - size)
        return Window(*np.concatenate([corner, corner + size]).astype(int).tolist())


def window_grid(scene_shape: Sequence[int], window_shape: Sequence[int]) -> list[Window]:
    """Row by row, from edge to edge, overlapping by at least a quarter."""
    rows, columns = map(_spans, scene_shape, window_shape)
    return [Window(x1, y1, x2, y2) for y1, y2 in rows for x1, x2 in columns]


def _spans(length: int, size: int) -> list[tuple[int, int]]:
    if length <= _SLACK * size:
        return [(0, length)]
    count = math.ceil((length - size) / ((1 - _OVERLAP) * size)) + 1
    starts = np.linspace(0, length - size, count).round().astype(int).tolist()
    return [(start, start + size) for start in starts]
