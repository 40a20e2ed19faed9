"""Rows of one object's copies. A teacher misses most of a real crowd, but these are all known."""

import cv2
import numpy as np
from PIL import Image

_MAX_ABREAST = 3  # copies to either side
_ABREAST, _BEHIND = (1.0, 1.4), 1.25  # from one to the next, in its widths and in its lengths
_STAGGER = 0.08  # of its length
_BRIGHTNESS = 0.7, 1.15
_MIN_SIDE = 6


def paste_crowd(
    pixels: np.ndarray, outline: np.ndarray, taken: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The pixels with copies of what lies within the (N, 2) outline, and the copies' (M, 2) shifts.

    They stand side by side, as cars park, but not on the middles of the ``taken`` boxes.
    """
    start, end = np.floor(outline.min(axis=0)).astype(int), np.ceil(outline.max(axis=0)).astype(int)
    extent = pixels.shape[1::-1]
    if (start < 0).any() or (end > extent).any() or (end - start).min() < _MIN_SIDE:
        return pixels, np.zeros((0, 2))
    corners = cv2.boxPoints(cv2.minAreaRect(outline.astype(np.float32)))
    width, length = sorted(np.diff(corners[:3], axis=0), key=np.linalg.norm)
    shifts = _formation(width, length)
    middles = (start + end) / 2 + shifts
    gaps = np.linalg.norm(middles[:, None] - taken.reshape(-1, 2, 2).mean(axis=1), axis=2)
    is_free = (gaps >= 0.9 * np.linalg.norm(width)).all(axis=1)
    shifts = shifts[is_free & ((middles > 0) & (middles < extent)).all(axis=1)]

    original = pixels[start[1] : end[1], start[0] : end[0]]
    mask = np.zeros(original.shape[:2], np.uint8)
    cv2.fillConvexPoly(mask, cv2.convexHull((outline - start).astype(np.int32)), [255])
    canvas, soft_mask = Image.fromarray(pixels), Image.fromarray(cv2.blur(mask, (3, 3)))
    for shift in shifts:
        copy = cv2.convertScaleAbs(original, alpha=np.random.uniform(*_BRIGHTNESS))
        canvas.paste(Image.fromarray(copy), tuple(start + shift), soft_mask)
    return np.asarray(canvas), shifts


def _formation(width: np.ndarray, length: np.ndarray) -> np.ndarray:
    """Whole-pixel shifts for one or two rows, given the vectors of an object's sides."""
    rows = [0, np.random.choice([-1, 1])][: np.random.randint(1, 3)]
    step, shifts = np.random.uniform(*_ABREAST) * width, []
    for row in rows:
        before, after = np.random.randint(_MAX_ABREAST + 1, size=2)
        for place in range(-before, after + 1):
            if place or row:
                behind = _BEHIND * row + np.random.uniform(-_STAGGER, _STAGGER)
                shifts.append(place * step + behind * length)
    return np.round(shifts).reshape(-1, 2).astype(int)
