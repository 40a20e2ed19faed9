"""A scene's detections from its windows', with a second look at objects on a seam."""

from collections.abc import Callable, Sequence

import numpy as np

from mmwsod.io.detections import Detections
from mmwsod.scenes.merging import merge, touching_pairs
from mmwsod.scenes.windows import Tiling, Window

# A piece's score counts this much, so that it gives way to the whole object.
_PIECE_DISCOUNT = 0.5
_WORTH_A_LOOK = 0.1  # the discounted score from which a piece earns a window of its own


def scan(
    scene_shape: tuple[int, int],
    tiling: Tiling,
    look: Callable[[Sequence[Window]], list[Detections]],
    iou_thr: float,
) -> Detections:
    """``look`` gives the detections of some windows, in the scene's pixels."""
    windows = tiling.grid(scene_shape)
    results = look(windows)
    if len(windows) == 1:
        return results[0]

    # No overlap that can be afforded holds every large object whole, so windows are added for them.
    found, cut = _joined(windows, results, scene_shape, tiling)
    kept = merge(found, cut, iou_thr)
    if extra := _second_looks(found, cut, kept, windows, tiling, scene_shape):
        found, cut = _joined([*windows, *extra], [*results, *look(extra)], scene_shape, tiling)
        kept = merge(found, cut, iou_thr)
    return found.select(kept)


def _joined(
    windows: Sequence[Window],
    results: Sequence[Detections],
    scene_shape: Sequence[int],
    tiling: Tiling,
) -> tuple[Detections, np.ndarray]:
    pairs = zip(windows, results, strict=True)
    cut = np.concatenate([window.cuts(found.boxes, scene_shape, tiling) for window, found in pairs])
    boxes, scores, labels = map(np.concatenate, zip(*results, strict=True))
    return Detections(boxes, np.where(cut, _PIECE_DISCOUNT * scores, scores), labels), cut


def _second_looks(
    found: Detections,
    cut: np.ndarray,
    kept: np.ndarray,
    grid: Sequence[Window],
    tiling: Tiling,
    scene_shape: Sequence[int],
) -> list[Window]:
    """A window around each piece that no whole box explains, and the pieces that it touches."""
    shape = np.minimum(tiling.tile, scene_shape).tolist()
    indices = np.flatnonzero(cut & (found.scores >= _WORTH_A_LOOK))
    pieces = found.select(indices)
    first, second = touching_pairs(pieces)
    spans = pieces.boxes.copy()
    np.minimum.at(spans[:, :2], first, pieces.boxes[second, :2])
    np.maximum.at(spans[:, 2:], first, pieces.boxes[second, 2:])
    # In a row of objects, the pieces that touch can be more than a window holds.
    fits = (spans[:, 2:] - spans[:, :2] <= shape[::-1]).all(axis=1, keepdims=True)

    windows: list[Window] = []
    pending = np.where(fits, spans, pieces.boxes)[np.isin(indices, kept)]
    for window in grid:  # what one of them has shown whole needs no other look
        pending = pending[window.cuts(pending, scene_shape, tiling)]
    while len(pending):
        windows.append(Window.around(pending[0], shape, scene_shape))
        rest = pending[1:]
        served = (rest == pending[0]).all(axis=1) | ~windows[-1].cuts(rest, scene_shape, tiling)
        pending = rest[~served]
    return sorted(set(windows), key=lambda window: (window.y1, window.x1))
