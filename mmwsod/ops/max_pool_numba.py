"""RoIPool's kernels for the CPU. The channels are innermost, so every loop is vectorised."""

import numpy as np
import torch
from numba import njit
from torch import Tensor

from mmwsod.ops.threads import run_in_parts


def forward(cells: Tensor, bins: Tensor, with_sources: bool) -> tuple[Tensor, Tensor]:
    """(B, C) maxima of (H, W, C) cells in (B, 4) bins, and the first cell that has each."""
    maxima = cells.new_empty(len(bins), cells.shape[2])
    # Memory bounds the speed, and 16 bits can number the cells of all but huge maps.
    kind = torch.int16 if cells.shape[0] * cells.shape[1] < 2**15 else torch.int32
    sources = torch.empty(len(bins) if with_sources else 0, cells.shape[2], dtype=kind)
    run_in_parts(_forward, cells, bins, maxima, sources)
    return maxima, sources


def backward(gradient: Tensor, sources: Tensor, total: Tensor) -> None:
    run_in_parts(_backward, gradient, sources, total)


@njit(cache=True, nogil=True)
def _forward(
    cells: np.ndarray,
    bins: np.ndarray,
    maxima: np.ndarray,
    sources: np.ndarray,
    part: int,
    parts: int,
) -> None:
    height, width, channels = cells.shape
    best, source = np.empty(channels, np.float32), np.empty(channels, np.int32)
    for row in range(part, len(bins), parts):
        x1, y1, x2, y2 = bins[row]
        best[:] = -np.inf if x1 < x2 and y1 < y2 else 0
        source[:] = height * width
        for y in range(y1, y2):
            for x in range(x1, x2):
                cell, place = cells[y, x], np.int32(y * width + x)
                for channel in range(channels):
                    # Arithmetic in place of a branch: masked stores are slow on many CPUs.
                    higher = np.int32(cell[channel] > best[channel])
                    source[channel] ^= (source[channel] ^ place) & -higher
                    best[channel] = max(best[channel], cell[channel])
        for channel in range(channels):
            maxima[row, channel] = best[channel]
        if len(sources):
            for channel in range(channels):
                sources[row, channel] = source[channel]


@njit(cache=True, nogil=True)
def _backward(
    gradient: np.ndarray, sources: np.ndarray, total: np.ndarray, part: int, parts: int
) -> None:
    # Each part has channels of its own, so sums neither race nor depend on the thread count.
    rows, channels = gradient.shape
    first, last = np.uint64(channels * part // parts), np.uint64(channels * (part + 1) // parts)
    for row in range(rows):
        for channel in range(first, last):  # unsigned indices need no check for wrapping
            total[np.uint64(sources[row, channel]), channel] += gradient[row, channel]
