"""A trained student as an ONNX graph."""

import copy
import io
import warnings
from inspect import signature

import torch

from mmwsod.io.onnx_model import STRIDE
from mmwsod.models.student import StudentDetector


class _Exported(torch.nn.Module):
    def __init__(self, student: StudentDetector) -> None:
        super().__init__()
        self.student = student

    def forward(self, pictures: torch.Tensor) -> torch.Tensor:
        return self.student.exported(pictures)


def onnx_graph(student: StudentDetector) -> bytes:
    """For pictures of any height and width."""
    graph, network = io.BytesIO(), _Exported(copy.deepcopy(student).cpu()).eval()
    # Tracing takes a second, where the later exporter takes a minute and another package.
    traced = dict(dynamo=False) if "dynamo" in signature(torch.onnx.export).parameters else {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of the zooms, which are meant to become constants
        torch.onnx.export(
            network,
            (torch.zeros(1, 3, 8 * STRIDE, 8 * STRIDE),),
            graph,  # type: ignore[arg-type]
            input_names=["pictures"],
            output_names=["boxes"],
            dynamic_axes=dict(pictures={2: "height", 3: "width"}, boxes={2: "boxes"}),
            opset_version=17,
            **traced,  # type: ignore[arg-type]
        )
    return graph.getvalue()
