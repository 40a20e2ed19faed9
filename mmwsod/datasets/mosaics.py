"""The student's samples. Cells around objects show far more of them than whole pictures would."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise, product

import cv2
import numpy as np
import torch
from mmcv.transforms import BaseTransform
from mmdet.structures import DetDataSample
from mmengine.structures import InstanceData

from mmwsod.datasets.crowds import paste_crowd
from mmwsod.datasets.labels import ELLIPSE, EXAMPLE, FALSE, GROUND, objects_in
from mmwsod.datasets.student import Place
from mmwsod.registry import TRANSFORMS

_GROUND_STRIDE = 8
_PADDING = (124, 116, 104)  # ImageNet's mean, which is 0 once the network has normalised it
_ROOM = 1.5  # a cell's side, in the sizes of the largest object that it is cut around
_MIN_VISIBLE, _MIN_SIZE = 0.45, 5  # any less of an object is neither an object nor ground
_TINT = 1.3  # of the colour's strength, at most: cameras differ much in their balance of white
_FALSE_WEIGHT = 4  # a false find is one among many objects, which would outvote it
_SWAY = 0.3  # in radians: any angle, for an object that stays upright

Span = tuple[int, int]


@TRANSFORMS.register_module()
class CutMosaic(BaseTransform):
    """Squares of cells from a ``StudentDataset``, each scaled, turned, mirrored and recoloured.

    Args:
        side: Of a square, in pixels.
        squares: Along the mosaic's side. In a single one, every place would be near the edge, and
            the network would see large objects all over the inside of a wider picture.
        max_cells: Along a square's side. There are fewer for a large object.
        unbroken: The chance that a square is one cell, whatever it shows.
        octaves: The range of scales around a place's zoom, as powers of two.
        shrinking: The chance of a smaller scale, and by how many octaves at most.
        any_angle: The chance that an object with an outline is turned by any angle. Else the turn
            is by right angles, which keep every box exact.
        crowding: The chance that such an object gets copies beside it.
        colour: The strength of the changes to brightness, contrast, saturation and tint.
    """

    def __init__(
        self,
        side: int = 320,
        squares: int = 2,
        max_cells: int = 3,
        unbroken: float = 0.12,
        octaves: Sequence[float] = (-0.45, 0.45),
        shrinking: Sequence[float] = (0.15, 1.0),
        any_angle: float = 0.5,
        crowding: float = 0.35,
        colour: float = 0.25,
    ) -> None:
        self.side, self.max_cells, self.octaves = side, max_cells, octaves
        self.squares, self.unbroken, self.crowding = squares, unbroken, crowding
        self.shrinking, self.any_angle, self.colour = shrinking, any_angle, colour

    def transform(self, results: dict) -> dict:
        side, zooms, objects = self.squares * self.side, results["zooms"], []
        canvas = np.empty((side, side, 3), np.uint8)
        ground = np.ones((len(zooms), *[side // _GROUND_STRIDE] * 2), np.float32)
        for place, (left, right), (top, bottom) in self._cells(results["draw_place"]):
            pixels, rows = self._cut(place, np.array([right - left, bottom - top]))
            canvas[top:bottom, left:right] = self._recoloured(pixels, _has_colour(place.pixels))
            # At another class's zoom, an object is neither looked for nor ground.
            aside = (rows["role"] <= EXAMPLE) & (zooms[rows["label"]] != place.zoom)
            rows["role"][aside], rows["weight"][aside] = GROUND, 0
            rows["box"] += [left, top] * 2
            _paint(ground, rows)
            objects.append(rows[rows["role"] <= EXAMPLE])
        return dict(img=canvas, objects=np.concatenate(objects), ground=ground)

    def _cells(self, draw: Callable[..., Place]) -> Iterator[tuple[Place, Span, Span]]:
        """A square's first place says how many cells it has."""
        for x, y in product(self.side * np.arange(self.squares), repeat=2):
            place, most = draw(), 1 if np.random.rand() < self.unbroken else self.max_cells
            count = int(np.clip(self.side / max(1, _ROOM * place.zoom * place.size), 1, most))
            cells = list(product(self._spans(x, count), self._spans(y, count)))
            for number, cell in enumerate(np.random.permutation(len(cells))):
                across, down = cells[cell]
                yield draw(self.side / count / _ROOM) if number else place, across, down

    def _spans(self, start: int, count: int) -> list[Span]:
        cuts = np.arange(count + 1.0)
        cuts[1:-1] += np.random.uniform(-0.12, 0.12, count - 1)
        steps = np.round(cuts * self.side / count / _GROUND_STRIDE).astype(int)
        return list(pairwise(start + steps * _GROUND_STRIDE))

    def _cut(self, place: Place, extent: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A cell's pixels and labels."""
        matrix = self._view(place, extent)
        pixels, rows = _warped(place, matrix, extent), _moved(place.labels, matrix)
        if len(place.outlined) and np.random.rand() < self.crowding:
            (outline,) = _outlines(place.outlined, matrix)
            pixels, shifts = paste_crowd(pixels, outline, objects_in(rows)["box"])
            copies = _moved(place.outlined, matrix).repeat(len(shifts))
            copies["box"] += np.tile(shifts, 2)
            rows = np.concatenate([rows, copies])
        return pixels, _shown(rows, extent)

    def _view(self, place: Place, extent: np.ndarray) -> np.ndarray:
        """The (2, 3) matrix from the picture's file to the cell."""
        octaves = np.random.uniform(self.octaves[0], self.octaves[1])
        octaves -= (np.random.rand() < self.shrinking[0]) * np.random.rand() * self.shrinking[1]
        scale = min(place.zoom * 2**octaves, 1.1 * extent.min() / max(place.size, 1))
        angle = 0 if place.upright else np.random.randint(4) * np.pi / 2
        if len(place.outlined) and np.random.rand() < self.any_angle:
            angle += np.random.uniform(-1, 1) * (_SWAY if place.upright else np.pi / 4)
        cos, sin = np.cos(angle), np.sin(angle)
        linear = scale * np.array([[cos, -sin], [sin, cos]]) * [np.random.choice([-1, 1]), 1]
        inverse = np.linalg.inv(linear)
        leeway = ((extent - scale * place.size) / 2).clip(min=0.08 * extent)
        centre = place.centre + inverse @ (np.random.uniform(-1, 1, 2) * leeway)
        # Padding teaches nothing, so the cell stays inside the picture where it can.
        half = np.multiply(place.pixels.shape[1::-1], place.shrunk_by / 2)
        slack = np.abs(half - extent.min() / scale / 2)
        centre = centre.clip(half - slack, half + slack)
        return np.column_stack([linear, extent / 2 - linear @ centre])

    def _recoloured(self, pixels: np.ndarray, tinted: bool) -> np.ndarray:
        brightness, contrast, saturation, *tint = np.random.uniform(-1, 1, 6) * self.colour
        mixing = (1 + 2 * saturation) * np.eye(3) - 2 * saturation / 3
        gains = (1 + brightness) * (1 + tinted * _TINT * np.random.rand() * np.array(tint))
        offsets = -contrast * np.array(cv2.mean(pixels))[:3].mean() * gains
        matrix = np.column_stack([(1 + contrast) * gains[:, None] * mixing, offsets])
        return cv2.transform(pixels, matrix)


@TRANSFORMS.register_module()
class PackMosaic(BaseTransform):
    """A sample for ``StudentHead``."""

    def transform(self, results: dict) -> dict:
        sample = DetDataSample(metainfo=dict(img_id="a mosaic", img_shape=results["img"].shape[:2]))
        boxes, labels = (torch.tensor(results["objects"][key].copy()) for key in ("box", "label"))
        sample.gt_instances = InstanceData(bboxes=boxes, labels=labels.long())
        sample.ground = torch.from_numpy(results["ground"])
        return dict(inputs=torch.from_numpy(results["img"]).permute(2, 0, 1), data_samples=sample)


def _has_colour(pixels: np.ndarray) -> bool:
    """Pictures of one band have no balance of white to differ in."""
    return bool(np.ptp(pixels[::32, ::32], axis=2).any())


def _warped(place: Place, matrix: np.ndarray, extent: np.ndarray) -> np.ndarray:
    """OpenCV counts from the first pixel's centre, and boxes from its corner."""
    linear = matrix[:, :2] * place.shrunk_by
    shifted = np.column_stack([linear, matrix[:, 2] + linear.sum(axis=1) / 2 - 0.5])
    return cv2.warpAffine(place.pixels, shifted, extent.tolist(), borderValue=_PADDING)


def _outlines(labels: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """(N, corners, 2) in the cell's pixels."""
    starts, sides = labels["box"][:, None, :2], np.diff(labels["box"].reshape(-1, 2, 2), axis=1)
    outlines = np.where(np.isnan(labels["outline"]), ELLIPSE, labels["outline"])
    return np.asarray((starts + outlines * sides) @ matrix[:, :2].T + matrix[:, 2])


def _moved(labels: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    points, rows = _outlines(labels, matrix), labels.copy()
    rows["box"] = np.hstack([points.min(axis=1), points.max(axis=1)])
    return rows


def _shown(labels: np.ndarray, extent: np.ndarray) -> np.ndarray:
    """Those that the cell shows, cut to it."""
    whole = labels["box"].reshape(-1, 2, 2)
    shown = whole.clip(0, extent)
    whole_areas, areas = (np.diff(each, axis=1).prod(axis=(1, 2)) for each in (whole, shown))
    rows = labels.copy()
    rows["box"] = shown.reshape(-1, 4)
    too_little = (areas < _MIN_VISIBLE * whole_areas) | (areas < _MIN_SIZE**2)
    too_little &= rows["role"] <= EXAMPLE
    rows["role"][too_little] = GROUND
    rows["weight"][too_little] = (1 - areas / whole_areas.clip(min=1e-6) / _MIN_VISIBLE)[
        too_little
    ].clip(min=0)
    return rows[areas > 0]


def _paint(ground: np.ndarray, rows: np.ndarray) -> None:
    boxes = rows["box"] / _GROUND_STRIDE
    cells = np.hstack([np.floor(boxes[:, :2]), np.ceil(boxes[:, 2:])]).astype(int).tolist()
    weights = np.where(rows["role"] == FALSE, _FALSE_WEIGHT, rows["weight"])
    for (x1, y1, x2, y2), label, weight in zip(cells, rows["label"], weights, strict=True):
        ground[label, y1:y2, x1:x2] = weight
