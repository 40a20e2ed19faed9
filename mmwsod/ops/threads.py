"""Running a Numba kernel on as many threads as PyTorch uses."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import Tensor


def run_in_parts(kernel: Callable[..., None], *tensors: Tensor) -> None:
    """Call ``kernel(*arrays, part, parts)`` once for each part.

    Numba's own thread pool would ignore ``torch.set_num_threads``, and is not safe to fork.
    """
    arrays = [tensor.detach().numpy() for tensor in tensors]
    parts = torch.get_num_threads()
    with ThreadPoolExecutor(parts) as pool:
        list(pool.map(lambda part: kernel(*arrays, part, parts), range(parts)))
