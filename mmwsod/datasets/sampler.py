"""The order of the training pictures, and the chance in their augmentation."""

from collections.abc import Iterator, Sized
from itertools import count
from typing import NamedTuple

import numpy as np
from mmengine import dist
from torch.utils.data import Sampler

from mmwsod.registry import DATA_SAMPLERS


class Draw(NamedTuple):
    """A sample's index, and what the chance in its pipeline follows from."""

    sample: int
    seed: int
    position: int


@DATA_SAMPLERS.register_module()
class ResumableSampler(Sampler):
    """An endless stream of passes over a ``WSODDataset``, which can start anywhere at once."""

    def __init__(self, dataset: Sized, shuffle: bool = True, seed: int | None = None) -> None:
        self.size, self.shuffle = len(dataset), shuffle
        self.seed = dist.sync_random_seed() if seed is None else seed
        self.rank, self.world_size = dist.get_dist_info()
        self.skipped = 0

    def skip(self, num_samples: int) -> None:
        """Start after so many of this rank's samples."""
        self.skipped = num_samples

    def __iter__(self) -> Iterator[Draw]:
        order: np.ndarray = np.arange(self.size)
        ordered_pass = None
        for position in count(self.skipped * self.world_size + self.rank, self.world_size):
            this_pass, place = divmod(position, self.size)
            if self.shuffle and this_pass != ordered_pass:
                order = np.random.RandomState([self.seed, this_pass]).permutation(self.size)
                ordered_pass = this_pass
            yield Draw(int(order[place]), self.seed, position)

    def __len__(self) -> int:
        return self.size
