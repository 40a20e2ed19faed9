"""NWPU VHR-10 as published: ``ground truth``, ``positive image set``, ``negative image set``."""

import re

from mmwsod.records.class_names import class_key
from mmwsod.records.layouts.folder import Folder, stem_of
from mmwsod.records.layouts.split_lists import apply_lists
from mmwsod.records.record import LabelledBox, Record

_CLASSES = {
    1: "airplane",
    2: "ship",
    3: "storage tank",
    4: "baseball diamond",
    5: "tennis court",
    6: "basketball court",
    7: "ground track field",
    8: "harbor",
    9: "bridge",
    10: "vehicle",
}


def read(folder: Folder) -> list[Record] | None:
    files = [file for file in folder.ending_in(".txt") if _is_in(file, "ground truth")]
    if not files:
        return None
    # The negative pictures are numbered from 001 again.
    positives = {stem_of(p): p for p in folder.pictures if not _is_in(p, "negative image set")}
    records = [
        folder.record(
            positives.get(stem_of(file), f"positive image set/{stem_of(file)}.jpg"),
            file,
            boxes=folder.boxes_by_line(file, _box, "(x1,y1),(x2,y2),class from 1 to 10"),
        )
        for file in files
    ]
    negatives = [p for p in folder.pictures if _is_in(p, "negative image set")]
    return apply_lists(folder, records) + [folder.record(p, p, boxes=[]) for p in negatives]


def _is_in(file: str, folder: str) -> bool:
    return "/" in file and class_key(file.split("/")[-2]) == class_key(folder)


def _box(line: str) -> LabelledBox:
    *corners, number = re.findall(r"-?[\d.]+", line)
    return LabelledBox.from_inclusive(_CLASSES[int(number)], corners)
