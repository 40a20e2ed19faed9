"""Boxes for the objects that a user has clicked on."""

import cv2
import numpy as np
import torch

from mmwsod.io.cache import ArrayCache
from mmwsod.proposals.sam.generator import SAM2
from mmwsod.proposals.sam.masks import PROPOSAL

_SHOWN = 160  # the side at which SAM sees each of the views
_VIEWS = (56, 160, 480)  # their sides in the picture, since a click does not say how large it means
_SPREAD = 0.6  # of a class's sizes, as a logarithm; missed objects are often unusual ones
_AIM = 0.2  # how far a click strays from an object's middle, as a share of its sides
_GROUP = 0.2  # what a box's merit is multiplied by for each other object in it
_FALLBACK = 16  # the side of the box where SAM finds nothing


def click_candidates(sam: SAM2, picture: np.ndarray, point: list[float]) -> np.ndarray:
    """The proposals that hold the point, of all sizes."""
    cache, found = ArrayCache("clicks", sam.fingerprint()), []
    extent = np.array(picture.shape[1::-1])
    for side in _VIEWS:
        size = np.minimum(side, extent)
        left, top = corner = np.clip(np.round(point - size / 2), 0, extent - size).astype(int)
        view = cv2.resize(picture[top : top + size[1], left : left + size[0]], (_SHOWN, _SHOWN))
        prompt = (point - corner) * _SHOWN / size
        content = np.concatenate([view.ravel(), prompt.view(np.uint8)])
        some = cache.fetch(content, lambda v=view, p=prompt: sam.ask_at(v, torch.tensor(p[None])))  # type: ignore[misc]
        cut = (some["bboxes"][:, :2] <= 0) & (corner > 0)
        cut |= (some["bboxes"][:, 2:] >= _SHOWN) & (corner + size < extent)
        some["bboxes"] = some["bboxes"] * np.tile(size / _SHOWN, 2) + np.tile(corner, 2)
        found.append(some[~cut.any(axis=1)])
    square = np.tile(point, 2) + np.array([-1, -1, 1, 1]) * _FALLBACK / 2
    candidates = np.concatenate([*found, np.array([(square, 1e-3, 0)], PROPOSAL)])
    boxes = candidates["bboxes"] = candidates["bboxes"].clip(0, np.tile(extent, 2))
    return candidates[((boxes[:, :2] <= point) & (boxes[:, 2:] >= point)).all(axis=1)]


def rated(candidates: np.ndarray, point: list[float], others: np.ndarray) -> np.ndarray:
    """With qualities that also favour a box around the point, and without any of the (N, 2)
    middles of ``others``: a missed object is often in a crowd, which SAM takes for one thing."""
    starts, ends = candidates["bboxes"][:, :2], candidates["bboxes"][:, 2:]
    offsets = ((starts + ends) / 2 - point) / (ends - starts).clip(min=1)
    centred = np.exp(-0.5 * ((offsets / _AIM) ** 2).sum(axis=1))
    members = ((others > starts[:, None]) & (others < ends[:, None])).all(axis=2).sum(axis=1)
    candidates = candidates.copy()
    candidates["qualities"] = np.sqrt(candidates["qualities"]) * centred * _GROUP**members
    return candidates


def choose_boxes(clicks: list[np.ndarray], known: np.ndarray) -> list[np.ndarray]:
    """One of each click's candidates, of the size that suits the class.

    That is the size of its ``known`` (N, 4) boxes, or else the one at which SAM is surest.
    """
    sizes = [_log_sizes(each["bboxes"]) for each in clicks]

    def fits(usual: np.ndarray) -> list[np.ndarray]:
        likeness = (np.exp(-0.5 * ((x[:, None] - usual) / _SPREAD) ** 2).mean(1) for x in sizes)
        return [c["qualities"] * (x + 1e-9) for c, x in zip(clicks, likeness, strict=True)]

    usual = _log_sizes(known)
    if not len(usual):
        trials = np.linspace(np.log(6), np.log(max(_VIEWS)), 40)[:, None]
        usual = max(trials, key=lambda size: sum(each.max() for each in fits(size)))
    return [c["bboxes"][fit.argmax()] for c, fit in zip(clicks, fits(usual), strict=True)]


def _log_sizes(boxes: np.ndarray) -> np.ndarray:
    return np.log((boxes[:, 2:] - boxes[:, :2]).prod(axis=1).clip(min=1)) / 2
