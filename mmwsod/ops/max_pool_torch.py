"""RoIPool's kernels in PyTorch operations, for a GPU without Triton."""

import torch
from torch import Tensor


def forward(cells: Tensor, bins: Tensor, with_sources: bool) -> tuple[Tensor, Tensor]:
    """(B, C) maxima of (H, W, C) cells in (B, 4) bins, and the first cell that has each.

    Step ``n`` visits the ``n``th cell of every bin that has one. With the bins in order of
    falling area, those are a leading slice.
    """
    height, width, channels = cells.shape
    cells = cells.flatten(0, 1)
    areas, order = (bins[:, 2:] - bins[:, :2]).prod(dim=1).sort(descending=True)
    x1, y1, x2, _ = bins[order].unbind(1)
    corners, widths = y1 * width + x1, x2 - x1
    unfinished = len(bins) - areas.bincount().cumsum(0)[:-1]

    maxima = cells.new_zeros(len(bins), channels).masked_fill_(areas[:, None] > 0, -torch.inf)
    sources = torch.full_like(
        maxima if with_sources else maxima[:0], height * width, dtype=x1.dtype
    )
    for step, count in enumerate(unfinished.tolist()):
        places = corners[:count] + step // widths[:count] * width + step % widths[:count]
        values, best = cells.index_select(0, places), maxima[:count]
        if with_sources:
            torch.where(values > best, places[:, None], sources[:count], out=sources[:count])
        torch.maximum(best, values, out=best)
    back = order.argsort()
    return maxima[back], sources[back] if with_sources else sources


def backward(gradient: Tensor, sources: Tensor, total: Tensor) -> None:
    total.scatter_add_(0, sources.long(), gradient)
