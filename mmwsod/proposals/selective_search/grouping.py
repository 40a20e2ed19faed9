"""Hierarchical grouping: merge the two most alike neighbours until one region is left."""

import heapq

import numpy as np
from numba import njit

from mmwsod.proposals.selective_search.descriptors import COLOUR_BINS
from mmwsod.proposals.selective_search.segmentation import find_root


def neighbours_of(touching: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Adjacency from pairs: region ``i`` touches ``others[starts[i]:starts[i + 1]]``."""
    a, b = touching[touching[:, 0] != touching[:, 1]].astype(np.int64).T
    regions, others = np.divmod(np.unique(np.concatenate([a * count + b, b * count + a])), count)
    return np.searchsorted(regions, np.arange(count + 1)), others


@njit(cache=True, nogil=True, fastmath=True)
def _intersection(a: np.ndarray, b: np.ndarray) -> float:
    total = np.float32(0)
    for index in range(len(a)):
        total += min(a[index], b[index])
    return float(total)


@njit(cache=True, nogil=True)
def group(
    boxes: np.ndarray,
    sizes: np.ndarray,
    histograms: np.ndarray,
    starts: np.ndarray,
    others: np.ndarray,
    with_colour: bool,
) -> np.ndarray:
    """The boxes of N regions and then of their N - 1 merges, in the order they were made."""
    count, area = len(sizes), sizes.sum()
    boxes = np.concatenate((boxes, boxes[1:]))
    sizes = np.concatenate((sizes, sizes[1:]))
    histograms = histograms[:, 0 if with_colour else COLOUR_BINS :]
    histograms = np.ascontiguousarray(np.concatenate((histograms, histograms[1:])))
    parents = np.arange(len(sizes))
    neighbours = [others[starts[region] : starts[region + 1]] for region in range(count)]

    def likeness(a: int, b: int) -> float:
        width = max(boxes[a, 2], boxes[b, 2]) - min(boxes[a, 0], boxes[b, 0])
        height = max(boxes[a, 3], boxes[b, 3]) - min(boxes[a, 1], boxes[b, 1])
        # The size term and the fill term add up to 2 minus the enclosing box's share.
        return _intersection(histograms[a], histograms[b]) + 2 - width * height / area

    queue = [(-likeness(a, b), a, b) for a in range(count) for b in neighbours[a] if a < b]
    heapq.heapify(queue)
    last_seen_by = np.full(len(sizes), -1)
    for merged in range(count, len(sizes)):
        _, a, b = heapq.heappop(queue)
        while parents[a] != a or parents[b] != b:
            _, a, b = heapq.heappop(queue)

        parents[a] = parents[b] = merged
        sizes[merged] = sizes[a] + sizes[b]
        boxes[merged, :2] = np.minimum(boxes[a, :2], boxes[b, :2])
        boxes[merged, 2:] = np.maximum(boxes[a, 2:], boxes[b, 2:])
        share = np.float32(sizes[a] / sizes[merged])
        histograms[merged] = share * histograms[a] + (np.float32(1) - share) * histograms[b]

        around, found = np.concatenate((neighbours[a], neighbours[b])), 0
        last_seen_by[merged] = merged
        for old in around:
            other = find_root(parents, old)
            if last_seen_by[other] != merged:
                last_seen_by[other] = merged
                around[found] = other
                found += 1
                heapq.heappush(queue, (-likeness(merged, other), merged, other))
        neighbours.append(around[:found])
    return boxes
