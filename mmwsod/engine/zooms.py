"""At what scale the student looks for each class."""

import math

import numpy as np

from mmwsod.datasets.labels import objects_in, sizes_of

_SMALL, _AMPLE = 36, 48  # the sizes, in pixels, that the smallest class is brought to
_THRIFTY, _MAX_ZOOM = 0.75, 2  # the zoom where those sizes leave a choice, and the largest
_STEP = 2  # from one zoom to the next, which then costs a quarter as much to look at


def zooms_for(labels: np.ndarray, num_classes: int) -> list[float]:
    """Larger classes go down by whole steps: what fills a mosaic's cell is learnt badly."""
    objects = objects_in(labels)
    sizes = {n: np.median(sizes_of(objects[objects["label"] == n])) for n in set(objects["label"])}
    smallest = min(sizes.values(), default=_SMALL)
    zoom = _rounded(min(np.clip(_THRIFTY, _SMALL / smallest, _AMPLE / smallest), _MAX_ZOOM), bits=2)
    steps = [math.log(zoom * sizes.get(n, smallest) / _SMALL, _STEP) for n in range(num_classes)]
    return [_rounded(zoom / _STEP ** max(0, math.floor(each)), bits=8) for each in steps]


def _rounded(zoom: float, bits: int) -> float:
    """With few bits, PyTorch and ONNX Runtime agree on a zoomed picture's size."""
    unit = 2.0 ** (math.floor(math.log2(zoom)) - bits)
    return unit * round(zoom / unit)
