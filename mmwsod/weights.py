"""Pretrained weights, from the Hugging Face hub or a folder."""

from pathlib import Path

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from safetensors.torch import load_file
from torch import Tensor

from mmwsod.errors import UserError

_FILE = "model.safetensors"


def pretrained_weights(source: str) -> dict[str, Tensor]:
    """The tensors of a hub model, or of a folder that holds its ``model.safetensors``."""
    if Path(source).is_dir():
        return load_file(Path(source) / _FILE)
    try:
        # The hub is asked only once, so that later runs need no network.
        known = try_to_load_from_cache(source, _FILE)
        return load_file(known if isinstance(known, str) else hf_hub_download(source, _FILE))
    except (OSError, ValueError) as error:
        raise UserError(
            f"cannot get the weights '{source}' from huggingface.co ({type(error).__name__}); "
            f"go online once, or set `pretrained` to a folder that holds its {_FILE}"
        ) from error
