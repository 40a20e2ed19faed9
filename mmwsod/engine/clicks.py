"""Making the points among a run's examples into boxes."""

from collections import defaultdict

import numpy as np

from mmwsod.io.pictures import Rendering, read_picture
from mmwsod.proposals import SAM2
from mmwsod.proposals.sam.clicks import choose_boxes, click_candidates, rated
from mmwsod.records import Collection
from mmwsod.records.examples import Mark
from mmwsod.utils.progress import with_progress


def box_the_points(collection: Collection, rendering: Rendering) -> None:
    """In place. SAM is fetched only if there is a point."""
    sam, clicks, known = SAM2(), defaultdict(list), defaultdict(list)
    marked = [record for record in collection.training if record.name in collection.examples]
    for record in with_progress(marked, "Boxing the clicks"):
        picture, marks = None, collection.examples[record.name]["marks"]
        marks[:] = [dict(mark) for mark in marks if not _is_boxed_already(mark, marks)]
        for mark in marks:
            if mark["kind"] == "right":
                known[mark["class"]].append(mark["box"])
            elif mark["kind"] == "point" and record.path:
                picture = read_picture(record.path, rendering) if picture is None else picture
                found = click_candidates(sam, picture, mark["point"])
                found = rated(found, mark["point"], _other_middles(mark, marks))
                clicks[mark["class"]].append((mark, found))
    for name, pairs in clicks.items():
        boxes = choose_boxes([each for _, each in pairs], np.reshape(known[name], (-1, 4)))
        for (mark, _), box in zip(pairs, boxes, strict=True):
            mark.update(kind="right", box=box.tolist())


def _other_middles(click: Mark, marks: list[Mark]) -> np.ndarray:
    """(N, 2), of the other marked objects of its class."""
    others = (
        m for m in marks if m != click and m["class"] == click["class"] and m["kind"] != "wrong"
    )
    corners = [m["box"] if m["kind"] == "right" else [*m["point"]] * 2 for m in others]
    return np.reshape(corners, (-1, 2, 2)).mean(axis=1)


def _is_boxed_already(mark: Mark, marks: list[Mark]) -> bool:
    if mark["kind"] != "point":
        return False
    boxes = (m["box"] for m in marks if m["kind"] == "right" and m["class"] == mark["class"])
    x, y = mark["point"]
    return any(x1 <= x <= x2 and y1 <= y <= y2 for x1, y1, x2, y2 in boxes)
