"""The default recipe's time and disk, without building it. A test keeps the two in step."""

import math
from collections.abc import Sequence

STRIDE, MIN_LONG_SIDE, MAX_LONG_SIDE, CHANNELS = 14, 280, 800, 384
ITERS, AT_PICTURES = 1500, 791
_BYTES_PER_TOKEN = 2 * CHANNELS + 50  # features in float16, and proposals

# Seconds on two cores without bfloat16, fitted to NWPU-400 in docs/results.md.
_PER_TOKEN, _PER_TOKEN_PAIR = 1.53e-3, 1.5e-7  # SAM 2's work grows with the tokens too
_PER_PICTURE, _PER_ITER = 0.05, 0.06


def default_recipe_cost(shapes: Sequence[tuple[int, int]], training: int) -> dict[str, float]:
    """For pictures of these shapes, of which ``training`` train, from an empty cache."""
    tokens = [_tokens(shape) for shape in shapes]
    seconds = sum(_PER_PICTURE + _PER_TOKEN * n + _PER_TOKEN_PAIR * n * n for n in tokens)
    seconds += _PER_ITER * max(ITERS * math.sqrt(training / AT_PICTURES), training)
    return dict(
        minutes=math.ceil(seconds / 60), disk_gb=round(sum(tokens) * _BYTES_PER_TOKEN / 1e9, 2)
    )


def _tokens(shape: tuple[int, int]) -> int:
    factor = min(max(*shape, MIN_LONG_SIDE), MAX_LONG_SIDE) / max(shape)
    return math.prod(math.ceil(round(side * factor) / STRIDE) for side in shape)
