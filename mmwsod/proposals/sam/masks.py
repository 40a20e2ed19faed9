"""From SAM's masks to proposals."""

import cv2
import numpy as np

MASK_SIDE = 12
PROPOSAL = np.dtype([("bboxes", "f4", 4), ("qualities", "f4"), ("masks", "u1", (MASK_SIDE,) * 2)])

# A mask's outermost cells are those that the object mostly fills; it ends in the next ones.
_MARGIN = 0.5


def mask_proposals(
    logits: np.ndarray, ious: np.ndarray, corners: np.ndarray, shape: tuple[int, int]
) -> np.ndarray:
    """A proposal, in the masks' cells, for the largest piece of each mask that is whole.

    Args:
        logits, ious: (P, 3, h, w) and (P, 3), as the decoder gives them.
        corners: (P, 2) x and y of each point's window, in a picture of ``shape``.
    """
    height, width = logits.shape[2:]
    # Stability: how little the mask changes with its threshold.
    stabilities = (logits > 1).sum(axis=(2, 3)) / (logits > -1).sum(axis=(2, 3)).clip(min=1)
    masks, rows = (logits > 0).view(np.uint8), []
    for point, choice in np.argwhere(masks.any(axis=(2, 3))):
        mask, (left, top) = masks[point, choice], corners[point].tolist()
        pieces = cv2.connectedComponentsWithStats(mask)[2][1:]
        x, y, w, h, _ = pieces[pieces[:, cv2.CC_STAT_AREA].argmax()].tolist()
        cut_before = (x == 0 and left > 0) or (y == 0 and top > 0)
        cut_right = x + w == width and left + width < shape[1]
        cut_below = y + h == height and top + height < shape[0]
        if cut_before or cut_right or cut_below:
            continue
        x1, y1 = left + x - _MARGIN, top + y - _MARGIN
        box = x1, y1, x1 + w + 2 * _MARGIN, y1 + h + 2 * _MARGIN
        crop = mask[y : y + h, x : x + w] * np.uint8(255)
        small = cv2.resize(crop, (MASK_SIDE, MASK_SIDE), interpolation=cv2.INTER_AREA)
        rows.append((box, ious[point, choice] * stabilities[point, choice], small))
    return np.array(rows, PROPOSAL)
