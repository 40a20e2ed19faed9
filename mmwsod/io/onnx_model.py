"""A student as an ONNX file, on its own or inside its checkpoint.

The graph takes (1, 3, H, W) RGB from 0 to 1, in multiples of 32. It gives (1, 4 + classes, boxes):
centre x and y, width and height in pixels, then the class scores, before NMS.
"""

import json
import math
import runpy
import zipfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from mmwsod.io.files import atomic_path
from mmwsod.utils.errors import UserError

FORMAT_VERSION = 1
STRIDE = 32

_KEY, _RECORD = "mmwsod", "model.onnx"
_MIN_TILE, _MAX_OVERLAP = 640, 50  # for Deepness, in pixels and percent


@dataclass
class ModelFacts:
    """All that is needed, beside the graph, to detect."""

    classes: list[str]
    score_thrs: list[float]
    nms_iou_thr: float
    picture_shape: Sequence[int]  # of the training pictures
    largest_object: float  # its side, in those pictures' pixels
    zoom: float = 1.0  # the most that the graph enlarges its input by
    bands: list[int] | None = None
    stretch: list[float] | None = None
    gsd: list[float] | None = None  # their metres per pixel, down and across


def write_onnx(graph: bytes, facts: ModelFacts, path: Path) -> None:
    """``graph`` must have been exported with a free height and width."""
    model = _model_class().FromString(graph)
    # Deepness takes its tile size from the input's shape, and fails on a free one.
    side = _tile_side(facts)
    _set_sides(model, side)
    metadata = {**_for_deepness(facts, side), _KEY: dict(asdict(facts), format=FORMAT_VERSION)}
    del model.metadata_props[:]
    for key, value in metadata.items():
        model.metadata_props.add(key=key, value=json.dumps(value))
    with atomic_path(path, durable=True) as scratch:
        scratch.write_bytes(model.SerializeToString())


def embed_onnx(onnx_file: Path, checkpoint: Path) -> None:
    """Add it to a checkpoint's archive, in place. PyTorch passes over a record that it does not
    know, but only in the archive's one folder."""
    with zipfile.ZipFile(checkpoint, "a") as archive:
        archive.writestr(zipfile.ZipInfo(_record_in(archive)), onnx_file.read_bytes())


def read_onnx(path: Path) -> tuple[bytes, ModelFacts] | None:
    """The graph, with a free height and width, of an ONNX file or a student's checkpoint.

    None for any other checkpoint.
    """
    try:
        content = path.read_bytes() if path.suffix.lower() == ".onnx" else _embedded(path)
        if content is None:
            return None
        model = _model_class().FromString(content)
        stored = json.loads({each.key: each.value for each in model.metadata_props}[_KEY])
        if stored.pop("format") > FORMAT_VERSION:
            raise UserError(f"{path}: written by a newer mmwsod; upgrade to open it")
        _set_sides(model, None)
        return model.SerializeToString(), ModelFacts(**stored)
    except FileNotFoundError as error:
        raise UserError(f"{path}: no such model") from error
    except (DecodeError, zipfile.BadZipFile, LookupError, TypeError, ValueError) as error:
        raise UserError(f"{path}: cut short, or not a model of mmwsod's") from error


@cache
def _model_class() -> Any:
    """ONNX's message alone: importing the whole package takes as long as all else that detects."""
    package = find_spec("onnx")
    if package is None or package.origin is None:
        raise ModuleNotFoundError("No module named 'onnx'")
    return runpy.run_path(str(Path(package.origin).with_name("onnx_ml_pb2.py")))["ModelProto"]


def _embedded(checkpoint: Path) -> bytes | None:
    if not zipfile.is_zipfile(checkpoint):
        return None
    with zipfile.ZipFile(checkpoint) as archive:
        record = _record_in(archive)
        return archive.read(record) if record in archive.namelist() else None


def _record_in(archive: zipfile.ZipFile) -> str:
    return f"{archive.namelist()[0].partition('/')[0]}/{_RECORD}"


def _set_sides(model: Any, side: int | None) -> None:
    _, _, height, width = model.graph.input[0].type.tensor_type.shape.dim
    for axis, name in ((height, "height"), (width, "width")):
        if side:
            axis.dim_value = side
        else:
            axis.dim_param = name
    del model.graph.value_info[:]  # the inner shapes follow from those
    batch, _, boxes = model.graph.output[0].type.tensor_type.shape.dim
    batch.dim_value, boxes.dim_param = 1, "boxes"


def _tile_side(facts: ModelFacts) -> int:
    wanted = max(_MIN_TILE, facts.largest_object * 100 / _MAX_OVERLAP)
    return STRIDE * math.ceil(wanted / STRIDE)


def _for_deepness(facts: ModelFacts, side: int) -> dict[str, object]:
    """The keys that the plugin's ``ModelBase`` reads, each as JSON."""
    keys = dict(
        model_type="Detector",
        det_type="YOLO_Ultralytics",
        class_names=dict(enumerate(facts.classes)),
        tile_size=side,
        tiles_overlap=math.ceil(100 * facts.largest_object / side),
        det_conf=round(float(np.median(facts.score_thrs)), 2),  # it has one for all classes
        det_iou_thresh=facts.nms_iou_thr,
    )
    if facts.gsd:  # centimetres per pixel of the network's input
        keys["resolution"] = round(100 * math.sqrt(math.prod(facts.gsd)), 2)
    return keys
