"""Proposals for many pictures, written as a COCO file."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mmwsod.apis.outcomes import Outcome, or_problem, write_outcomes
from mmwsod.detections import Detections
from mmwsod.errors import check_choice
from mmwsod.pictures import find_pictures, read_picture
from mmwsod.proposals import ProposalGenerator
from mmwsod.proposals.source import picture_per_core
from mmwsod.records import class_key
from mmwsod.registry import PROPOSALS


def propose(method: str, inputs: Sequence[Path], out: Path) -> str:
    """Write ``proposals.json``. Scores only keep the order: one over the rank."""
    pictures, source = find_pictures(inputs), _generator_named(method)

    def find(name: str) -> Outcome:
        picture = read_picture(pictures[name])
        boxes = source.propose(picture, pictures[name]).bboxes.numpy()
        scores = (1 / np.arange(1, len(boxes) + 1)).round(8)
        return Outcome(Detections(boxes, scores, np.zeros(len(boxes), np.int64)), picture.shape[:2])

    results = picture_per_core(or_problem(find), list(pictures))
    by_name = dict(zip(pictures, results, strict=True))
    return write_outcomes(out / "proposals.json", by_name, ["object"])


def _generator_named(method: str) -> ProposalGenerator:
    kinds = {
        class_key(name): kind
        for name, kind in PROPOSALS.module_dict.items()
        if issubclass(kind, ProposalGenerator)
    }
    return kinds[check_choice("the method", class_key(method), list(kinds))]()
