"""What selective search knows of a region: its box, size, colours and texture."""

import cv2
import numpy as np
from numba import njit

_COLOUR_LEVELS = 25
_GRADIENT_LEVELS = 20  # ten for each of two opposite directions
_AXES = np.array([[1, 0], [0, 1], [0.5**0.5, 0.5**0.5], [0.5**0.5, -(0.5**0.5)]], np.float32)
_BINS_PER_PIXEL = 3 + 3 * len(_AXES)

COLOUR_BINS = 3 * _COLOUR_LEVELS
_ALL_BINS = COLOUR_BINS + 3 * len(_AXES) * _GRADIENT_LEVELS


def pixel_bins(picture: np.ndarray, smooth: np.ndarray) -> np.ndarray:
    """The histogram bins that each pixel counts in: (H, W, 15), three of them for colour."""
    dx = cv2.Sobel(smooth, cv2.CV_32F, 1, 0, ksize=1)
    dy = cv2.Sobel(smooth, cv2.CV_32F, 0, 1, ksize=1)
    steepest = [
        cv2.magnitude(x, y).max() for x, y in zip(cv2.split(dx), cv2.split(dy), strict=True)
    ]
    return _pixel_bins(picture, dx, dy, np.array(steepest, np.float32) + np.float32(0.01))


@njit(cache=True, nogil=True)
def _pixel_bins(
    picture: np.ndarray, dx: np.ndarray, dy: np.ndarray, steepest: np.ndarray
) -> np.ndarray:
    height, width, _ = picture.shape
    bins = np.empty((height, width, _BINS_PER_PIXEL), np.uint16)
    middle = np.float32(_GRADIENT_LEVELS / 2)
    gains = middle / steepest
    for y in range(height):
        for x in range(width):
            for channel in range(3):
                level = picture[y, x, channel] * _COLOUR_LEVELS // 256
                bins[y, x, channel] = channel * _COLOUR_LEVELS + level
                for axis in range(len(_AXES)):
                    slope = dx[y, x, channel] * _AXES[axis, 0] + dy[y, x, channel] * _AXES[axis, 1]
                    slot = channel * len(_AXES) + axis
                    level = int(middle + slope * gains[channel])
                    bins[y, x, 3 + slot] = COLOUR_BINS + slot * _GRADIENT_LEVELS + level
    return bins


@njit(cache=True, nogil=True)
def describe(regions: np.ndarray, bins: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Boxes (N, 4), sizes (N,) and histograms, whose colour and texture parts each sum to 1."""
    height, width, _ = bins.shape
    count = regions.max() + 1
    boxes = np.zeros((count, 4), np.int32)
    boxes[:, 0], boxes[:, 1] = width, height
    sizes = np.zeros(count, np.int32)
    counts = np.zeros((count, _ALL_BINS), np.int32)
    for y in range(height):
        for x in range(width):
            region = regions[y * width + x]
            sizes[region] += 1
            boxes[region, 0] = min(boxes[region, 0], x)
            boxes[region, 1] = min(boxes[region, 1], y)
            boxes[region, 2] = max(boxes[region, 2], x + 1)
            boxes[region, 3] = y + 1
            for slot in range(_BINS_PER_PIXEL):
                counts[region, bins[y, x, slot]] += 1

    histograms = counts.astype(np.float32)
    for region in range(count):
        histograms[region, :COLOUR_BINS] /= 3 * sizes[region]
        histograms[region, COLOUR_BINS:] /= 3 * len(_AXES) * sizes[region]
    return boxes, sizes, histograms
