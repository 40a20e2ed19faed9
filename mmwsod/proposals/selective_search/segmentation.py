"""Graph-based segmentation (Felzenszwalb and Huttenlocher, IJCV 2004)."""

import numpy as np
from numba import njit

# Edge weights are kept as 16-bit fixed point, which NumPy sorts in linear time.
_STEPS_PER_LEVEL = 128


def sorted_edges(picture: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The 4-neighbour graph of an (H, W, 3) picture: (E, 2) pixels and (E,) rising weights."""
    ends, weights = _edges(picture)
    order = np.argsort(weights, kind="stable")
    return ends.take(order, axis=0), weights[order] / np.float32(_STEPS_PER_LEVEL)


@njit(cache=True, nogil=True)
def _edges(picture: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    height, width, channels = picture.shape
    count = 2 * height * width - height - width
    ends = np.empty((count, 2), np.int32)
    weights = np.empty(count, np.uint16)
    edge = 0
    for y in range(height):
        for x in range(width):
            for other_y, other_x in ((y, x + 1), (y + 1, x)):
                if other_y == height or other_x == width:
                    continue
                squares = np.float32(0)
                for channel in range(channels):
                    step = picture[y, x, channel] - picture[other_y, other_x, channel]
                    squares += step * step
                ends[edge, 0], ends[edge, 1] = y * width + x, other_y * width + other_x
                weights[edge] = np.sqrt(squares) * _STEPS_PER_LEVEL
                edge += 1
    return ends, weights


@njit(cache=True, nogil=True, inline="always")
def find_root(parents: np.ndarray, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@njit(cache=True, nogil=True)
def segment(
    ends: np.ndarray, weights: np.ndarray, pixels: int, k: float, min_size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's region, counted from 0, and the (E, 2) regions on both sides of each border.

    A larger ``k`` gives larger regions. One under ``min_size`` pixels joins a neighbour.
    """
    parents = np.arange(pixels, dtype=np.int32)
    sizes = np.ones(pixels, np.int32)
    limits = np.full(pixels, k, np.float32)
    borders, left = np.arange(len(ends), dtype=np.int32), len(ends)

    for absorb_small in (False, True):
        undecided, left = borders[:left], 0
        for edge in undecided:
            a, b = find_root(parents, ends[edge, 0]), find_root(parents, ends[edge, 1])
            if a == b:
                continue
            if sizes[a] < sizes[b]:
                a, b = b, a
            if sizes[b] < min_size if absorb_small else weights[edge] <= min(limits[a], limits[b]):
                parents[b] = a
                sizes[a] += sizes[b]
                limits[a] = weights[edge] + k / sizes[a]
            else:
                borders[left] = edge
                left += 1

    numbers = np.cumsum(parents == np.arange(pixels)) - 1
    regions = np.empty(pixels, np.int32)
    for pixel in range(pixels):
        regions[pixel] = numbers[find_root(parents, pixel)]
    touching = np.empty((left, 2), np.int32)
    for row, edge in enumerate(borders[:left]):
        touching[row, 0], touching[row, 1] = regions[ends[edge, 0]], regions[ends[edge, 1]]
    return regions, touching
