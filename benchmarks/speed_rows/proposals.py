"""Selective search and SAM 2: CPU time on one core, and recall."""

import json
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch

from mmwsod.proposals import SAM2, SelectiveSearch
from mmwsod.records import read_collection
from speed_rows.common import NOT_MEASURED, Row, compared, in_own_process, recalls, some_pictures
from speed_rows.network import Case

_SEARCHED_PICTURES, _SAM_PICTURES = 60, 12


def search_rows(cases: list[Case], opencv_python: str | None) -> Iterator[Row]:
    if not opencv_python:
        yield Row("selective search", NOT_MEASURED, notes="give --opencv-python")
        return
    for case in cases:
        collection = read_collection(case.data)
        pictures, truths = some_pictures(collection, _SEARCHED_PICTURES)
        with tempfile.NamedTemporaryFile(suffix=".npz") as file:
            np.savez(file.name, *pictures)
            script = str(Path(__file__).with_name("opencv_search.py"))
            stock = json.loads(subprocess.check_output([opencv_python, "-I", script, file.name]))
        search = SelectiveSearch()
        search.generate(pictures[0])
        seconds, ours = _on_one_core(search.generate, pictures)
        theirs = [np.array(each)[: search.max_proposals] for each in stock["boxes"]]
        notes = f"recall {recalls(theirs, truths)} → {recalls(ours, truths)}"
        each = stock["seconds"] / len(pictures)
        yield compared(f"selective search, {case.name}, OpenCV", each, seconds, notes, "core-s")


def sam_rows(data: str) -> Iterator[Row]:
    (stock, their_recall), (ours, recall) = (
        in_own_process(s, _sam, data, s) for s in (True, False)
    )
    notes = f"recall {their_recall} → {recall}"
    yield compared("SAM 2 proposals, small, transformers", stock, ours, notes, "core-s")


def _sam(data: str, stock: bool) -> tuple[float, str]:
    from speed_rows.stock_sam import StockSAM

    torch.set_num_threads(1)
    (pictures, truths), sam = some_pictures(read_collection(data), _SAM_PICTURES), SAM2()
    if stock:
        theirs = StockSAM(sam.pretrained, sam.input_shape(*pictures[0].shape[:2])[0])
        seconds, found = _on_one_core(theirs.boxes, pictures)
    else:
        sam.network()
        seconds, found = _on_one_core(lambda each: sam.generate(each)["bboxes"], pictures)
    return seconds, recalls(found, truths)


def _on_one_core(
    find: Callable[[np.ndarray], np.ndarray], pictures: list[np.ndarray]
) -> tuple[float, list[np.ndarray]]:
    start = time.process_time()
    found = [find(picture) for picture in pictures]
    return (time.process_time() - start) / len(pictures), found
