"""Score thresholds from tags alone."""

import numpy as np

DEFAULT_THRESHOLD = 0.3


def thresholds_from_tags(top_scores: np.ndarray, tagged: np.ndarray) -> list[float]:
    """One for each class, from (pictures, C) top scores and tags.

    It lies midway between what the pictures without the tag reach at most, one in a hundred
    aside, and what those with it typically do. Just above the former would be too low: a model
    has learnt to keep its training pictures' scores down, but not those of new ones.
    """
    return [
        round(float(np.quantile(scores[~has], 0.99) + np.median(scores[has])) / 2, 4)
        if has.any() and not has.all()
        else DEFAULT_THRESHOLD
        for scores, has in zip(top_scores.T, tagged.T, strict=True)
    ]
