"""What every source of proposals looks like."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from mmengine import dist
from mmengine.structures import InstanceData
from torch import Tensor

from mmwsod.io.cache import ArrayCache
from mmwsod.io.pictures import Rendering, read_picture
from mmwsod.io.rendering import AS_STORED
from mmwsod.utils.progress import Item, Result, map_on_all_cores


class ProposalSource(ABC):
    @abstractmethod
    def propose(self, picture: np.ndarray, path: Path | None = None) -> InstanceData:
        """The proposals of an (H, W, 3) RGB picture, best first.

        ``bboxes`` is (N, 4), x1 y1 x2 y2. A source may add ``qualities``, (N,) from 0 to 1, and
        ``masks``, (N, S, S) weights that each span their box. ``path`` is the picture's file,
        if it is the whole of one.
        """

    @abstractmethod
    def prepare(self, paths: Sequence[Path], rendering: Rendering = AS_STORED) -> None:
        """Do the slow work and find the faults, before training starts. Every rank calls it."""

    def state_dict(self) -> dict[str, Tensor]:
        """The weights that a checkpoint carries along, so that detecting downloads nothing."""
        return {}

    def load_state_dict(self, weights: dict[str, Tensor]) -> None:  # noqa: B027
        """Use those, in place of a download."""


@dataclass
class ProposalGenerator(ProposalSource):
    """Computes proposals once for each file. Its fields are the settings that they depend on."""

    @abstractmethod
    def generate(self, picture: np.ndarray) -> np.ndarray:
        """(N, 4) boxes, or a structured array with the fields that ``propose`` gives.

        It is called from several threads at once.
        """

    def fingerprint(self) -> object:
        """All that the proposals depend on, beside the picture."""
        return [type(self).__name__, asdict(self)]

    def propose(self, picture: np.ndarray, path: Path | None = None) -> InstanceData:
        cache = ArrayCache("proposals", self.fingerprint())
        is_file = path is not None  # a scene's windows would only fill the disk
        return as_proposals(cache.fetch(picture, lambda: self.generate(picture), keep=is_file))

    def prepare(self, paths: Sequence[Path], rendering: Rendering = AS_STORED) -> None:
        rank, world_size = dist.get_dist_info()
        share = paths[rank::world_size]
        picture_per_core(lambda path: len(self.propose(read_picture(path, rendering), path)), share)
        dist.barrier()


def picture_per_core(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """That keeps the cores busier than all of them on each of a network's small operations."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        return map_on_all_cores(function, items, "Proposals")
    finally:
        torch.set_num_threads(threads)


def as_proposals(array: np.ndarray) -> InstanceData:
    if not array.dtype.names:
        return InstanceData(bboxes=torch.from_numpy(array.astype(np.float32)))
    return InstanceData(
        **{name: torch.from_numpy(array[name].copy()) for name in array.dtype.names}
    )


def tidy(boxes: np.ndarray, min_side: float, max_count: int) -> np.ndarray:
    """The first ``max_count`` boxes that are neither slivers nor duplicates."""
    boxes = boxes[(boxes[:, 2:] - boxes[:, :2]).min(axis=1) >= min_side]
    _, firsts = np.unique(boxes, axis=0, return_index=True)
    return boxes[np.sort(firsts)[:max_count]].astype(np.float32)
