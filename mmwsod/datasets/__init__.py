from mmwsod.datasets.dataset import WSODDataset
from mmwsod.datasets.transforms import (
    LimitSize,
    LoadPicture,
    PackWSODInputs,
    Propose,
    RandomMirror,
    RandomScale,
    RandomTurn,
)

__all__ = [
    "LimitSize",
    "LoadPicture",
    "PackWSODInputs",
    "Propose",
    "RandomMirror",
    "RandomScale",
    "RandomTurn",
    "WSODDataset",
]
