"""Checkpoints hold tensors and plain data, and opening one never runs code from it."""

import json
import pickle
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn

from mmwsod.errors import UserError

FORMAT_VERSION = 1


@dataclass
class ModelCard:
    """All that is needed, beside the weights, to detect and to test."""

    classes: list[str]
    model: dict[str, Any]
    pipeline: list[dict[str, Any]]
    holdout: float | None
    data_digest: str  # tells whether a later test is on the data that the holdout was cut from

    def as_meta(self) -> dict[str, Any]:
        """``dataset_meta`` is where mmdet's tools look for the classes."""
        return dict(
            format_version=FORMAT_VERSION,
            card=json.dumps(asdict(self)),
            dataset_meta=dict(classes=tuple(self.classes)),
        )


def read_checkpoint(path: str | Path) -> tuple[dict[str, Any], ModelCard]:
    if not Path(path).is_file():
        raise UserError(f"{path}: no such checkpoint")
    try:
        checkpoint = torch.load(str(path), map_location="cpu", weights_only=True, mmap=True)
        meta = checkpoint["meta"]
        if meta["format_version"] > FORMAT_VERSION:
            raise UserError(f"{path}: written by a newer mmwsod; upgrade to open it")
        card = ModelCard(**json.loads(meta["card"]))
    except pickle.UnpicklingError as error:
        raise UserError(f"{path}: holds more than tensors and plain data; not opened") from error
    except (RuntimeError, OSError, LookupError, TypeError, ValueError) as error:
        raise UserError(f"{path}: cut short, or not an mmwsod checkpoint") from error
    meta.pop("config", None)  # MMEngine would execute it on resuming
    return checkpoint, card


def load_weights(model: nn.Module, checkpoint: dict[str, Any], path: str | Path) -> None:
    """MMEngine only warns of weights that do not fit, and goes on with random ones."""
    try:
        model.load_state_dict(checkpoint["state_dict"])
    except RuntimeError as error:
        first = " ".join(str(error).splitlines()[1].split())[:200]
        raise UserError(f"{path}: its weights are not for this config's model: {first}") from error
