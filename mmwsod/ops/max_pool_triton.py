"""RoIPool's kernels for CUDA. A program takes one bin, and its lanes read neighbouring channels."""

import torch
import triton
import triton.language as tl
from torch import Tensor

_LANES = 512


def forward(cells: Tensor, bins: Tensor, with_sources: bool) -> tuple[Tensor, Tensor]:
    """(B, C) maxima of (H, W, C) cells in (B, 4) bins, and the first cell that has each."""
    height, width, channels = cells.shape
    maxima = cells.new_empty(len(bins), channels)
    sources = bins.new_empty(len(bins) if with_sources else 0, channels)
    with torch.cuda.device_of(cells):
        _forward[len(bins), triton.cdiv(channels, _LANES)](
            cells, bins, maxima, sources, height, width, channels, with_sources, _LANES
        )
    return maxima, sources


def backward(gradient: Tensor, sources: Tensor, total: Tensor) -> None:
    rows, channels = gradient.shape
    with torch.cuda.device_of(gradient):
        _backward[rows, triton.cdiv(channels, _LANES)](gradient, sources, total, channels, _LANES)


@triton.jit
def _forward(
    cells: tl.tensor,
    bins: tl.tensor,
    maxima: tl.tensor,
    sources: tl.tensor,
    height: tl.tensor,
    width: tl.tensor,
    channels: tl.tensor,
    WITH_SOURCES: tl.constexpr,
    LANES: tl.constexpr,
) -> None:
    row, channel = tl.program_id(0).to(tl.int64), tl.program_id(1) * LANES + tl.arange(0, LANES)
    inside, edges = channel < channels, bins + 4 * row
    x1, y1, x2, y2 = tl.load(edges), tl.load(edges + 1), tl.load(edges + 2), tl.load(edges + 3)
    best = tl.where((x1 < x2) & (y1 < y2), tl.full([LANES], -float("inf"), tl.float32), 0.0)
    source = tl.full([LANES], height * width, tl.int32)
    for y in range(y1, y2):
        for x in range(x1, x2):
            place = y * width + x
            cell = tl.load(cells + place * channels + channel, inside).to(tl.float32)
            source = tl.where(cell > best, place, source)
            best = tl.maximum(best, cell)
    tl.store(maxima + row * channels + channel, best, inside)
    if WITH_SOURCES:
        tl.store(sources + row * channels + channel, source, inside)


@triton.jit
def _backward(
    gradient: tl.tensor,
    sources: tl.tensor,
    total: tl.tensor,
    channels: tl.tensor,
    LANES: tl.constexpr,
) -> None:
    row, channel = tl.program_id(0).to(tl.int64), tl.program_id(1) * LANES + tl.arange(0, LANES)
    inside = channel < channels
    source = tl.load(sources + row * channels + channel, inside)
    share = tl.load(gradient + row * channels + channel, inside).to(tl.float32)
    tl.atomic_add(total + source * channels + channel, share, inside, sem="relaxed")
