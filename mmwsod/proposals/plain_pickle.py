"""Pickles of arrays, read without running any code that they name."""

import codecs
import io
import pickle
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np
import torch


class Fields:
    """Stands in for MMEngine's ``InstanceData``, and only keeps its fields."""


def _tensor_storage(content: bytes) -> Any:
    return torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)


# NumPy's helpers are taken from its own pickles, as their module's name depends on its version.
_ALLOWED: dict[str, Any] = {
    "numpy.ndarray": np.ndarray,
    "numpy.dtype": np.dtype,
    "numpy.core.multiarray._reconstruct": np.zeros(1).__reduce__()[0],
    "numpy.core.multiarray.scalar": np.float32(0).__reduce__()[0],
    "numpy.core.numeric._frombuffer": np.zeros(1).__reduce_ex__(5)[0],
    "_codecs.encode": codecs.encode,
    "builtins.set": set,
    "builtins.bytes": lambda: b"",
    "collections.OrderedDict": OrderedDict,
    "mmengine.structures.instance_data.InstanceData": Fields,
    "torch._utils._rebuild_tensor_v2": torch._utils._rebuild_tensor_v2,
    "torch.storage._load_from_bytes": _tensor_storage,
}


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        module = module.replace("numpy._core", "numpy.core").replace("__builtin__", "builtins")
        if f"{module}.{name}" not in _ALLOWED:
            raise pickle.UnpicklingError(f"it would call {module}.{name}, and no code is run")
        return _ALLOWED[f"{module}.{name}"]


def load_plain_pickle(path: Path) -> Any:
    with path.open("rb") as file:
        return _PlainUnpickler(file, encoding="latin1").load()  # Python 2's arrays need latin1
