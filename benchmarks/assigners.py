"""Time each assigner on one CPU core: 2,000 boxes and 2 tags, from scores to pseudo-labels."""

import statistics
import timeit
from functools import partial

import torch
import torch.nn.functional as F
from mmengine.structures import InstanceData

from mmwsod.ops import ious
from mmwsod.registry import TASK_UTILS

BOXES, CLASSES, SIDE = 2000, 10, 400


def made_up_proposals(trained: bool) -> InstanceData:
    """Once trained, scores and embeddings follow the overlap with a few objects of each class."""
    sizes = 16 * (SIDE / 21) ** torch.rand(BOXES, 1) * (0.7 + 0.6 * torch.rand(BOXES, 2))
    corners = torch.rand(BOXES, 2) * (SIDE - sizes)
    boxes = torch.cat([corners, corners + sizes], dim=1)
    signal = trained * ious(boxes, boxes[: 3 * CLASSES]).view(BOXES, CLASSES, 3).amax(dim=2)
    streams = (signal[:, None] ** 2 + 0.05 * torch.rand(BOXES, 3, CLASSES)) / 1.05
    looks = signal @ torch.randn(CLASSES, 128) + 0.1 * torch.randn(BOXES, 128)
    return InstanceData(
        metainfo=dict(branch=1),
        bboxes=boxes,
        scores=streams[:, 1],
        stream_scores=streams,
        embeddings=F.normalize(looks, dim=1),
    )


def main() -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    tags = InstanceData(labels=torch.tensor([2, 5]))
    for title, trained in {"as after training": True, "noise, as at the start": False}.items():
        print(f"{title}: the median of 20 inputs")
        cases = [made_up_proposals(trained) for _ in range(20)]
        for name in ("OICR", "MIST", "PCL", "FGSIM", "ARMS", "Relative"):
            assigner = TASK_UTILS.build(dict(type=f"{name}Assigner"))
            calls = [partial(assigner.assign, case, tags) for case in cases]
            seconds = [statistics.median(timeit.repeat(call, number=1)) for call in calls]
            seeds = statistics.median(call().num_gts for call in calls)
            print(f"  {name:9}{1000 * statistics.median(seconds):6.2f} ms, {seeds:3.0f} seeds")


if __name__ == "__main__":
    main()
