"""Running a student: in ONNX Runtime, or in PyTorch where that has a GPU."""

import hashlib
import math
import shutil
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path

import cv2
import numpy as np
import onnxruntime

from mmwsod.apis.network import Network
from mmwsod.io.detections import Detections
from mmwsod.io.onnx_model import STRIDE, ModelFacts
from mmwsod.scenes import Tiling
from mmwsod.utils.errors import UserError
from mmwsod.utils.progress import cores_per_process

_PADDING = (124, 116, 104)  # ImageNet's mean, which is 0 once the network has normalised it
_LOWEST_SCORE = 0.001  # below it lie nearly all of a dense detector's boxes
_LOOSENESS = 0.1  # its boxes are estimates, where a teacher's follow the picture's own edges
_MAX_THREADS = 4  # each holds a window's feature maps
# A window's side, in the network's pixels. Larger ones overlap less, but miss the CPU's caches.
_MIN_WINDOW, _MAX_WINDOW, _OBJECTS_ACROSS = 1024, 2048, 4
_MIN_TILE = 256  # for a second look
_MAX_OVERLAP = 0.1  # a second look at the few larger objects on a seam costs less than more would

Forward = Callable[[np.ndarray], np.ndarray]


class Student(Network):
    def __init__(self, path: Path, graph: bytes, facts: ModelFacts) -> None:
        self.facts, self._graph = facts, graph
        # A window on each core is faster than all cores on each of a small network's layers,
        # and one thread reads while the others compute.
        self.threads = min(cores_per_process(), _MAX_THREADS)
        forward, self._device = _on_gpu(path)
        self._forward = forward or _in_onnx_runtime(path, graph, self.threads)

    def tiling(self, window: int | None) -> Tiling:
        largest, zoom = self.facts.largest_object, self.facts.zoom
        usual = np.clip(_OBJECTS_ACROSS * largest, _MIN_WINDOW / zoom, _MAX_WINDOW / zoom)
        side = window or math.ceil(max(usual, 2 * largest))
        tile = [min(side, math.ceil(max(1.5 * largest, _MIN_TILE / zoom)))] * 2
        return Tiling((side, side), tile, largest, _LOOSENESS, _MAX_OVERLAP)

    def find(self, pixels: np.ndarray, floor: float) -> Detections:
        output = self._forward(_as_input(pixels))[0]
        return decode(output, pixels.shape[:2], floor, self.facts.nms_iou_thr)

    def fingerprint(self) -> object:
        return [asdict(self.facts), hashlib.sha256(self._graph).hexdigest()]

    def describe(self) -> str:
        return self._device


def decode(output: np.ndarray, shape: Sequence[int], floor: float, iou_thr: float) -> Detections:
    """From the network's (4 + classes, boxes) to those that NMS keeps in each class, best first."""
    rows = []
    for label, scores in enumerate(output[4:]):
        # With a floor of 0, each class keeps at least its best box.
        candidates = np.flatnonzero(scores >= (floor or min(_LOWEST_SCORE, scores.max())))
        centres, sizes = output[:2, candidates].T, output[2:4, candidates].T
        starts, ends = ((centres + way * sizes / 2).clip(0, shape[::-1]) for way in (-1, 1))
        inside = (ends > starts).all(axis=1)
        starts, ends, scores = starts[inside], ends[inside], scores[candidates[inside]]
        rectangles = np.hstack([starts, ends - starts]).tolist()
        kept = list(cv2.dnn.NMSBoxes(rectangles, scores, 0, iou_thr))
        rows.append(np.column_stack([starts, ends, scores, np.full(len(scores), label)])[kept])
    found = Detections.from_rows(np.concatenate(rows))
    return found.select(np.argsort(-found.scores, kind="stable"))


def _as_input(pixels: np.ndarray) -> np.ndarray:
    height, width, _ = pixels.shape
    margins = 0, -height % STRIDE, 0, -width % STRIDE
    padded = cv2.copyMakeBorder(pixels, *margins, cv2.BORDER_CONSTANT, value=_PADDING)
    return np.multiply(cv2.split(padded), np.float32(1 / 255), dtype=np.float32)[None]


def _in_onnx_runtime(path: Path, graph: bytes, callers: int) -> Forward:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = cores_per_process() // callers
    options.log_severity_level = 3  # errors only
    try:
        session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
    except Exception as error:  # its errors share no other base
        raise UserError(f"{path}: ONNX Runtime cannot load it: {error}") from error
    name = session.get_inputs()[0].name
    return lambda pictures: session.run(None, {name: pictures})[0]


def _on_gpu(path: Path) -> tuple[Forward | None, str]:
    """The checkpoint's PyTorch model if it can use a GPU, and words for the device either way."""
    on_cpu = "CPU, in ONNX Runtime"
    if path.suffix.lower() == ".onnx" or not shutil.which("nvidia-smi"):
        return None, on_cpu
    import torch

    from mmwsod.utils.hardware import default_device, describe_device, gpu_problem

    device = default_device()
    if device.type == "cpu":
        return None, "; ".join(filter(None, [on_cpu, gpu_problem()]))
    from mmwsod.apis.teacher import load_model

    model, _, _ = load_model(path)

    @torch.no_grad()
    def forward(pictures: np.ndarray) -> np.ndarray:
        return model.exported(torch.from_numpy(pictures).to(device)).float().cpu().numpy()

    return forward, describe_device(device, bfloat16=False)
