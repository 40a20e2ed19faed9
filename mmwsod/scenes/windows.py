"""Where to look in a scene. Shapes are (height, width)."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_SLACK = 1.1  # a scene that is barely larger than a window is not worth a second one
_EDGE = 0.01  # of a tile: a box that comes this near to a window's edge may go on beyond it
_MIN_WINDOW = 16


class Window(NamedTuple):
    x1: int
    y1: int
    x2: int
    y2: int

    @classmethod
    def around(cls, box: np.ndarray, shape: Sequence[int], scene_shape: Sequence[int]) -> "Window":
        """Centred on ``box``, as far as the scene allows."""
        size = np.array(shape[::-1])
        corner = ((box[:2] + box[2:] - size) / 2).round().clip(0, scene_shape[::-1] - size)
        return cls(*np.concatenate([corner, corner + size]).astype(int).tolist())

    @property
    def shape(self) -> tuple[int, int]:
        return self.y2 - self.y1, self.x2 - self.x1

    def cuts(self, boxes: np.ndarray, scene_shape: Sequence[int], tiling: "Tiling") -> np.ndarray:
        """Which of some (N, 4) boxes reach an edge of the window that the scene goes on behind."""
        inner = np.array(self) != [0, 0, scene_shape[1], scene_shape[0]]
        return (((boxes - self) * [1, 1, -1, -1] < tiling.margins(boxes)) & inner).any(axis=1)


class Tiling(NamedTuple):
    """How a model looks at a scene."""

    window: Sequence[int]  # the largest that it takes
    tile: Sequence[int]  # the smallest that shows it enough
    largest_object: float = math.inf
    looseness: float = 0  # of a box's side: how far short of an edge the model may end a cut one
    max_overlap: float = 0.25  # of a window

    @property
    def edge(self) -> float:
        return max(2, _EDGE * max(self.tile))

    def margins(self, boxes: np.ndarray) -> np.ndarray:
        """(N, 4): how near to an edge each side of each box counts as on it."""
        return np.tile(self.looseness * (boxes[:, 2:] - boxes[:, :2]), 2).clip(min=self.edge)

    def for_scale(self, scale: Sequence[float]) -> "Tiling":
        """In the pixels of a scene that is enlarged so much, down and across, for the model."""
        window, tile = (
            [max(_MIN_WINDOW, round(side / by)) for side, by in zip(shape, scale, strict=True)]
            for shape in (self.window, self.tile)
        )
        largest = self.largest_object / min(scale)
        return self._replace(window=window, tile=tile, largest_object=largest)

    def grid(self, scene_shape: Sequence[int]) -> list[Window]:
        """Row by row, from edge to edge, overlapping as far as the largest object needs."""
        rows, columns = map(self._spans, scene_shape, self.window, self.tile)
        return [Window(x1, y1, x2, y2) for y1, y2 in rows for x1, x2 in columns]

    def _spans(self, length: int, largest: int, smallest: int) -> list[tuple[int, int]]:
        if length <= _SLACK * largest:
            return [(0, length)]
        overlap = min(self.largest_object + 2 * self.edge, self.max_overlap * largest)
        count = math.ceil((length - overlap) / (largest - overlap))
        size = max(smallest, math.ceil((length - overlap) / count + overlap))
        starts = np.linspace(0, length - size, count).round().astype(int).tolist()
        return [(start, start + size) for start in starts]
