"""Time each assigner on one CPU core: 2,000 boxes and 2 tags, from scores to pseudo-labels."""

import statistics
import timeit

import torch
from mmengine.structures import InstanceData

from mmwsod.ops import ious
from mmwsod.registry import TASK_UTILS

BOXES, CLASSES, SIDE = 2000, 10, 400


def made_up_proposals() -> InstanceData:
    """Scores rise with the overlap with one of a few objects, as a trained stream's do."""
    sizes = 12 * (SIDE / 24) ** torch.rand(BOXES, 1) * (0.7 + 0.6 * torch.rand(BOXES, 2))
    corners = torch.rand(BOXES, 2) * (SIDE - sizes)
    boxes = torch.cat([corners, corners + sizes], dim=1)
    nearness = ious(boxes, boxes[: 3 * CLASSES]).view(BOXES, CLASSES, 3).amax(dim=2)
    streams = (nearness[:, None] ** 2 + 0.05 * torch.rand(BOXES, 3, CLASSES)) / 1.05
    return InstanceData(
        metainfo=dict(branch=1),
        bboxes=boxes,
        scores=streams[:, 1],
        stream_scores=streams,
        embeddings=torch.nn.functional.normalize(torch.randn(BOXES, 128), dim=1),
    )


def main() -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    cases, tags = (
        [made_up_proposals() for _ in range(20)],
        InstanceData(labels=torch.tensor([2, 5])),
    )
    for name in ("OICR", "MIST", "PCL", "FGSIM", "ARMS", "Relative"):
        assigner = TASK_UTILS.build(dict(type=f"{name}Assigner"))
        names = dict(assign=assigner.assign, tags=tags)
        seconds = [
            statistics.median(
                timeit.repeat(
                    "assign(case, tags)", number=1, repeat=9, globals=dict(names, case=case)
                )
            )
            for case in cases
        ]
        median, slowest = 1000 * statistics.median(seconds), 1000 * max(seconds)
        print(f"{name:9} median {median:5.2f} ms, slowest input {slowest:5.2f} ms")


if __name__ == "__main__":
    main()
