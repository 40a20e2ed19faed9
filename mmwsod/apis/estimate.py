"""The default recipe's time and disk, without building it. A test keeps the two in step."""

import math
from collections.abc import Sequence

import numpy as np

from mmwsod.records import Collection

STRIDE, MIN_LONG_SIDE, MAX_LONG_SIDE, CHANNELS = 14, 280, 4096, 384
TEACHER_PICTURES = 1000
TEACHERS_SCHEDULE = dict(iters=1500, pictures=791)
STUDENTS_SCHEDULE = dict(iters=2400, pictures=791, min_iters=1600)
_BYTES_PER_TOKEN = 2 * CHANNELS + 100  # features in float16, and proposals

# Seconds on two cores without bfloat16, fitted to NWPU-400 in docs/results.md.
_PER_TOKEN, _PER_TEACHERS_STEP, _PER_STUDENTS_STEP, _PER_STUDENTS_TOKEN = 1.8e-3, 0.18, 0.42, 1e-4


def default_recipe_cost(
    collection: Collection, shapes: Sequence[tuple[int, int]]
) -> dict[str, float]:
    """From an empty cache, for pictures of these shapes."""
    training, tokens = len(collection.training), float(np.mean([*map(_tokens, shapes)]))
    taught = len(collection.share_of_training(TEACHER_PICTURES))
    teachers_tokens = tokens * (taught + len(collection.held_out))
    seconds = _PER_TOKEN * teachers_tokens + _PER_STUDENTS_TOKEN * tokens * training
    seconds += _PER_TEACHERS_STEP * _steps(taught, **TEACHERS_SCHEDULE)
    seconds += _PER_STUDENTS_STEP * _steps(training, **STUDENTS_SCHEDULE)
    return dict(
        minutes=math.ceil(seconds / 60), disk_gb=round(teachers_tokens * _BYTES_PER_TOKEN / 1e9, 2)
    )


def _steps(count: int, iters: int, pictures: int, min_iters: int = 0) -> float:
    return max(iters * math.sqrt(count / pictures), min_iters)


def _tokens(shape: tuple[int, int]) -> int:
    factor = min(max(*shape, MIN_LONG_SIDE), MAX_LONG_SIDE) / max(shape)
    return math.prod(math.ceil(round(side * factor) / STRIDE) for side in shape)
