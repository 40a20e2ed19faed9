"""The default recipe's time and disk, without building it. A test keeps the two in step."""

import math
from collections.abc import Sequence

STRIDE, MIN_LONG_SIDE, MAX_LONG_SIDE, CHANNELS = 10, 200, 600, 384
ITERS, AT_PICTURES = 1500, 791

# Seconds on two cores without bfloat16, fitted to the demo and NWPU-400 in docs/results.md.
_PER_TOKEN, _PER_TOKEN_PAIR = 2.7e-4, 1.15e-7
_PER_PICTURE, _PER_ITER = 0.08, 0.06


def default_recipe_cost(shapes: Sequence[tuple[int, int]], training: int) -> dict[str, float]:
    """For pictures of these shapes, of which ``training`` train, from an empty cache."""
    tokens = [_tokens(shape) for shape in shapes]
    seconds = sum(_PER_PICTURE + _PER_TOKEN * n + _PER_TOKEN_PAIR * n * n for n in tokens)
    seconds += _PER_ITER * max(ITERS * math.sqrt(training / AT_PICTURES), training)
    return dict(minutes=math.ceil(seconds / 60), disk_gb=round(sum(tokens) * CHANNELS * 2 / 1e9, 2))


def _tokens(shape: tuple[int, int]) -> int:
    factor = min(max(*shape, MIN_LONG_SIDE), MAX_LONG_SIDE) / max(shape)
    return math.prod(math.ceil(round(side * factor) / STRIDE) for side in shape)
