"""What the student is told about a picture: a list of boxes, each with a role.

Later rows lie over earlier ones. Ground under no row is surely of no class.
"""

import cv2
import numpy as np
import torch

from mmwsod.ops import grow_boxes, ious

OBJECT, EXAMPLE, FALSE, GROUND = range(4)  # a model's find, a user's, a false find, and a region
CORNERS = 16

LABEL = np.dtype(
    [
        ("box", "f4", 4),
        ("label", "i4"),
        ("role", "i4"),
        ("score", "f4"),
        ("weight", "f4"),  # how sure it is that the box holds no further object of its class
        ("outline", "f2", (CORNERS, 2)),  # x and y from 0 to 1 in the box; NaN if unknown
    ]
)
EVERYWHERE = (-1e6, -1e6, 1e6, 1e6)

_ANGLES = np.arange(CORNERS) * 2 * np.pi / CORNERS
_DIRECTIONS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
ELLIPSE = (_DIRECTIONS + 1) / 2


def new_labels(boxes: object, labels: object, role: int, weight: float = 1.0) -> np.ndarray:
    """Either of ``boxes`` and ``labels`` may be a single one, for all of the other."""
    boxes = np.reshape(np.asarray(boxes), (-1, 4))
    rows = np.zeros(np.broadcast(boxes[:, 0], np.asarray(labels)).shape, LABEL)
    rows["box"], rows["label"], rows["role"] = boxes, labels, role
    rows["score"], rows["weight"], rows["outline"] = 1, weight, np.nan
    return rows


def objects_in(rows: np.ndarray) -> np.ndarray:
    return rows[rows["role"] <= EXAMPLE]


def covers_all(rows: np.ndarray) -> np.ndarray:
    """Which rows speak of the whole picture."""
    return np.asarray((rows["box"] == EVERYWHERE).all(axis=1))


def sizes_of(rows: np.ndarray) -> np.ndarray:
    return np.sqrt((rows["box"][:, 2:] - rows["box"][:, :2]).prod(axis=1))


def resized(rows: np.ndarray, label: int, factor: float) -> np.ndarray:
    """With the sides of one class's boxes multiplied by ``factor``."""
    rows, chosen = rows.copy(), (rows["label"] == label) & ~covers_all(rows)
    rows["box"][chosen] = grow_boxes(torch.from_numpy(rows["box"][chosen]), [factor])[:, 0]
    return rows


def overlaps_of(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The IoUs of (N, 4) and (M, 4) boxes."""
    return ious(*(torch.from_numpy(np.array(each, np.float32)) for each in (a, b))).numpy()


def outline_of(mask: np.ndarray) -> np.ndarray:
    """The outermost points, in each direction, of a mask that spans its box."""
    fine = cv2.resize(mask, None, fx=4, fy=4)
    points = np.argwhere(fine >= fine.max() / 3)[:, ::-1]
    points = (points - points.min(axis=0)) / np.ptp(points, axis=0).clip(min=1)
    return points[(points @ _DIRECTIONS.T).argmax(axis=0)]
