"""Score thresholds from tags alone."""

import numpy as np

DEFAULT_THRESHOLD = 0.3
OTHER_OBJECTS = 0.7  # a picture's further objects score lower than its best one


def thresholds_from_tags(top_scores: np.ndarray, tagged: np.ndarray) -> list[float]:
    """One for each class, from (pictures, C) top scores and tags.

    What tells pictures apart lies midway between what those without the tag reach at most, one in
    a hundred aside, and what those with it typically do. Counting their objects takes less. Just
    above the former would be too low: a model has learnt to keep its training pictures' scores
    down, but not those of new ones.
    """
    return [_threshold(scores, has) for scores, has in zip(top_scores.T, tagged.T, strict=True)]


def _threshold(scores: np.ndarray, has: np.ndarray) -> float:
    if has.all() or not has.any():
        return DEFAULT_THRESHOLD
    midway = float(np.quantile(scores[~has], 0.99) + np.median(scores[has])) / 2
    # A weak model's scores lie so close together that all its boxes would pass otherwise.
    floor = min(midway, float(np.quantile(scores[~has], 0.9)))
    return round(max(OTHER_OBJECTS * midway, floor), 4)
