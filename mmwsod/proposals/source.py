"""What every source of proposals looks like."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from mmengine import dist

from mmwsod.cache import ArrayCache
from mmwsod.pictures import read_picture
from mmwsod.progress import map_on_all_cores


class ProposalSource(ABC):
    @abstractmethod
    def propose(self, picture: np.ndarray, path: Path | None = None) -> np.ndarray:
        """(N, 4) float32 boxes, x1 y1 x2 y2 and best first, for an (H, W, 3) RGB picture."""

    @abstractmethod
    def prepare(self, paths: Sequence[Path]) -> None:
        """Do the slow work and find the faults, before training starts. Every rank calls it."""


@dataclass
class ProposalGenerator(ProposalSource):
    """Computes boxes once for each picture. Its fields are the settings that they depend on."""

    @abstractmethod
    def generate(self, picture: np.ndarray) -> np.ndarray:
        """As ``propose``, without the cache. It is called from several threads at once."""

    def propose(self, picture: np.ndarray, path: Path | None = None) -> np.ndarray:
        cache = ArrayCache("proposals", [type(self).__name__, asdict(self)])
        return cache.fetch(picture, lambda: self.generate(picture))

    def prepare(self, paths: Sequence[Path]) -> None:
        rank, world_size = dist.get_dist_info()
        share = paths[rank::world_size]
        map_on_all_cores(lambda path: len(self.propose(read_picture(path))), share, "Proposals")
        dist.barrier()


def tidy(boxes: np.ndarray, min_side: float, max_count: int) -> np.ndarray:
    """The first ``max_count`` boxes that are neither slivers nor duplicates."""
    boxes = boxes[(boxes[:, 2:] - boxes[:, :2]).min(axis=1) >= min_side]
    _, firsts = np.unique(boxes, axis=0, return_index=True)
    return boxes[np.sort(firsts)[:max_count]].astype(np.float32)
