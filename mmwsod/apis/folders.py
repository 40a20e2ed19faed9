"""Detections or proposals for many pictures, written as COCO files."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

from mmwsod.apis.detector import Detector
from mmwsod.detections import Detections, to_coco
from mmwsod.errors import UserError, check_choice, raise_problems
from mmwsod.files import DRAWN_FOLDER, write_json
from mmwsod.pictures import find_pictures, picture_shape, read_picture
from mmwsod.progress import map_on_all_cores, with_progress
from mmwsod.proposals import ProposalGenerator
from mmwsod.records import class_key
from mmwsod.registry import PROPOSALS
from mmwsod.visualization import save_drawn


def detect(checkpoint: Path, inputs: Sequence[Path], out: Path, score_thr: float) -> str:
    """Write ``detections.json`` and the drawn pictures. Returns a line that sums them up."""
    pictures = find_pictures(inputs)
    detector = Detector(checkpoint)

    def find(name: str) -> Detections:
        found = detector(pictures[name])
        found = found.select(found.scores >= score_thr)
        save_drawn(pictures[name], found, detector.classes, out / DRAWN_FOLDER / name)
        return found

    results = map(_or_problem(find), with_progress(pictures, "Detecting", len(pictures)))
    return _write(out / "detections.json", pictures, results, detector.classes)


def propose(method: str, inputs: Sequence[Path], out: Path) -> str:
    """Write ``proposals.json``. Scores only keep the order: one over the rank."""
    pictures, source = find_pictures(inputs), _generator_named(method)

    def find(name: str) -> Detections:
        boxes = source.propose(read_picture(pictures[name]))
        scores = (1 / np.arange(1, len(boxes) + 1)).round(8)
        return Detections(boxes, scores, np.zeros(len(boxes), np.int64))

    results = map_on_all_cores(_or_problem(find), list(pictures), "Proposals")
    return _write(out / "proposals.json", pictures, results, ["object"])


def _generator_named(method: str) -> ProposalGenerator:
    kinds = {
        class_key(name): kind
        for name, kind in PROPOSALS.module_dict.items()
        if issubclass(kind, ProposalGenerator)
    }
    return kinds[check_choice("the method", class_key(method), list(kinds))]()


def _or_problem(find: Callable[[str], Detections]) -> Callable[[str], Detections | str]:
    """One broken picture must not cost the results of all the others."""

    def attempt(name: str) -> Detections | str:
        try:
            return find(name)
        except UserError as error:
            return str(error)

    return attempt


def _write(
    path: Path,
    pictures: dict[str, Path],
    results: Iterable[Detections | str],
    classes: Sequence[str],
) -> str:
    by_name = dict(zip(pictures, results, strict=True))
    found = {name: each for name, each in by_name.items() if isinstance(each, Detections)}
    problems = [each for each in by_name.values() if isinstance(each, str)]
    if found:
        shapes = {name: picture_shape(pictures[name]) for name in found}
        write_json(path, to_coco(found, shapes, classes), indent=None)
        problems = [f"{problem} (left out of {path})" for problem in problems]
    raise_problems(problems)
    return (
        f"{sum(len(each.boxes) for each in found.values())} boxes in {len(found)} pictures: {path}"
    )
