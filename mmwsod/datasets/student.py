"""The student's data set: places in the training pictures, drawn so that rare classes count."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from mmwsod.datasets.dataset import WSODDataset
from mmwsod.datasets.labels import EXAMPLE, FALSE, OBJECT, sizes_of
from mmwsod.datasets.sampler import Draw
from mmwsod.io.pictures import read_picture
from mmwsod.io.rendering import Rendering
from mmwsod.ops import shrinking_block
from mmwsod.records.shares import covering_share
from mmwsod.registry import DATASETS
from mmwsod.utils.randomness import reseed

_SAMPLES_PER_POOL = 500


class Place(NamedTuple):
    pixels: np.ndarray  # the whole picture
    shrunk_by: int  # its file's pixels to one of those
    labels: np.ndarray  # all of the picture's, in its file's pixels
    centre: np.ndarray
    size: float  # of what is there, or of the room that it is given
    zoom: float  # that of some class
    outlined: np.ndarray  # the row of what is there, if its outline is known; else no row
    upright: bool = False  # whether it keeps its picture's up


@DATASETS.register_module()
class StudentDataset(WSODDataset):
    """Its pipeline starts from no picture, but asks for places. ``teach`` gives it its boxes.

    Args:
        shares: How often a place is an object, a false find, or any ground.
        at_other_zooms: How often an object is also shown at other classes' zooms, to one time at
            its own. There it is what they are most easily mistaken for.
        example_share: The least part of a class's places that are examples, if it has any.
        memory: For decoded pictures, in bytes. If they need more, they take turns.
        bands, stretch: As for ``LoadPicture``.
    """

    def __init__(
        self,
        shares: Sequence[float] = (0.6, 0.15, 0.25),
        at_other_zooms: float = 0.25,
        example_share: float = 0.4,
        memory: float = 1.5e9,
        bands: list[int] | None = None,
        stretch: list[float] | None = None,
        **kwargs: Any,
    ) -> None:
        self.shares, self.example_share, self.memory = shares, example_share, memory
        self.at_other_zooms, self.rendering = at_other_zooms, Rendering(bands, stretch)
        self.labels: list[np.ndarray] = []
        self.zooms: np.ndarray = np.ones(0)
        self._pool_size = 0
        self._pixels: dict[int, dict[int, np.ndarray]] = {}  # by picture, and how much it is shrunk
        super().__init__(example_repeats=1, **kwargs)

    def teach(
        self,
        labels: list[np.ndarray],
        shapes: Sequence[Sequence[int]],
        zooms: Sequence[float],
        upright: Sequence[float],
    ) -> None:
        """Each picture's labels and shape, and each class's zoom and share of upright places."""
        self.labels, self.zooms, self._upright, self._turn = labels, np.array(zooms), upright, -1
        self._shrinkings = {zoom: shrinking_block(zoom) for zoom in zooms}
        copies = sum(by**-2 for by in set(self._shrinkings.values()))
        each = 3 * np.prod(shapes, axis=1).mean() * copies
        self._pool_size = min(len(labels), math.ceil(self.memory / each))

    def __getitem__(self, index: int | Draw) -> dict:
        if isinstance(index, Draw):
            reseed(index.seed, index.position)
        position = index.position if isinstance(index, Draw) else index
        turn = position // _SAMPLES_PER_POOL if self._pool_size < len(self.labels) else 0
        if turn != self._turn:
            self._fill_pool(turn)
        return self.pipeline(dict(draw_place=self.draw_place, zooms=self.zooms))

    def draw_place(self, max_size: float = math.inf) -> Place:
        """Of something no larger than that, once zoomed."""
        chances = self._chances * (self._zoomed_sizes <= max_size)
        totals = chances.cumsum()
        # Objects that are too large leave their share to the others, not to the ground.
        drawn = totals.searchsorted(np.random.rand() * totals.max(initial=0), side="right")
        if not chances.any():
            return self._any_ground(0, self.zooms.max(), upright=False)
        level, choice = np.unravel_index(drawn, chances.shape)
        picture, row, zoom = self._owners[choice], self._rows[choice], self._zoom_levels[level, 0]
        size = self._zoomed_sizes[level, choice] / zoom
        upright = np.random.rand() < self._upright[row["label"]]
        # Ground gets the room that objects do, or any wide view would be taken for a large one.
        if np.random.rand() < self.shares[2]:
            return self._any_ground(size, zoom, upright)
        centre, labels = row["box"].reshape(2, 2).mean(axis=0), self.labels[picture]
        outlined = self._rows[[] if np.isnan(row["outline"]).any() else [choice]]
        return Place(*self._picture(picture, zoom), labels, centre, size, zoom, outlined, upright)

    def _any_ground(self, size: float, zoom: float, upright: bool) -> Place:
        picture = int(np.random.choice(self._pool))
        pixels, shrunk_by = self._picture(picture, zoom)
        centre, labels = np.random.rand(2) * pixels.shape[1::-1] * shrunk_by, self.labels[picture]
        return Place(pixels, shrunk_by, labels, centre, size, zoom, self._rows[:0], upright)

    def _fill_pool(self, turn: int) -> None:
        tags = [self.get_data_info(index)["tags"] for index in range(len(self))]
        self._turn, self._pool = turn, covering_share(tags, self._pool_size, turn)
        self._pixels = {each: self._pixels[each] for each in self._pool if each in self._pixels}
        parts = [self.labels[each][self.labels[each]["role"] <= FALSE] for each in self._pool]
        self._rows, self._owners = np.concatenate(parts), np.repeat(self._pool, [*map(len, parts)])
        roles, labels = self._rows["role"], self._rows["label"]
        self._chances = np.zeros(len(self._rows))
        classes = np.unique(labels[roles != FALSE])
        for label in classes:
            found, given = ((labels == label) & (roles == role) for role in (OBJECT, EXAMPLE))
            part = max(self.example_share, given.sum() / (found | given).sum()) * given.any()
            for chosen, share in ((found, 1 - part), (given, part)):
                self._share_out(chosen, share * self.shares[0] / len(classes))
            false = (labels == label) & (roles == FALSE)
            # A few convincing ones would be lost among the many faint ones.
            self._share_out(false, self.shares[1] / len(classes), self._rows["score"][false] ** 2)
        self._spread_over_zooms()

    def _spread_over_zooms(self) -> None:
        """The chances become a table, with a line for each zoom."""
        self._zoom_levels = levels = np.unique(self.zooms)[:, None]
        elsewhere = (self._rows["role"] != FALSE) * self.at_other_zooms / max(1, len(levels) - 1)
        is_own = levels == self.zooms[self._rows["label"]]
        self._chances = self._chances * np.where(is_own, 1, elsewhere)
        self._zoomed_sizes = levels * sizes_of(self._rows)

    def _share_out(self, chosen: np.ndarray, share: float, weights: ArrayLike = 1) -> None:
        """One place shows many of a crowd, so each of its members is drawn less often."""
        _, picture, counts = np.unique(self._owners[chosen], False, True, True)
        chances = np.multiply(weights, counts[picture] ** -0.5)
        self._chances[chosen] = share * chances / chances.sum().clip(min=1e-9)

    def _picture(self, index: int, zoom: float) -> tuple[np.ndarray, int]:
        """Its pixels for that zoom, and how much they are shrunk."""
        if index not in self._pixels:
            pixels = read_picture(Path(self.get_data_info(index)["img_path"]), self.rendering)
            self._pixels[index] = {by: _shrunk(pixels, by) for by in set(self._shrinkings.values())}
        return self._pixels[index][self._shrinkings[zoom]], self._shrinkings[zoom]


def _shrunk(pixels: np.ndarray, by: int) -> np.ndarray:
    size = [math.ceil(side / by) for side in pixels.shape[1::-1]]
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
