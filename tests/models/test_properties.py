"""What holds for any input, tried on seeded random ones."""

import pytest
import torch
import torch.nn.functional as F
from mmengine.structures import InstanceData
from support import random_boxes
from torch.utils._python_dispatch import TorchDispatchMode
from torchvision.ops import box_iou, masks_to_boxes

from mmwsod.ops import flip_boxes, roi_pool, scale_boxes, turn_boxes
from mmwsod.registry import TASK_UTILS

seeds = pytest.mark.parametrize("seed", range(8))
assigners = pytest.mark.parametrize(
    "name", ["OICR", "MIST", "PCL", "FGSIM", "ARMS", "Relative", "Ungrouping"]
)


def proposals_of(count, seed, classes=6):
    torch.manual_seed(seed)
    streams = torch.rand(count, 3, classes) ** 4
    return InstanceData(
        metainfo=dict(branch=1),
        bboxes=random_boxes(count, 200, seed),
        scores=streams[:, 1],
        stream_scores=streams,
        embeddings=F.normalize(torch.randn(count, 8), dim=1),
    )


@seeds
def test_boxes_move_as_their_pixels_do(seed):
    torch.manual_seed(seed)
    shape = torch.randint(30, 60, (2,)).tolist()
    boxes, masks = random_boxes(5, 30, seed).round(), torch.zeros(5, *shape)
    for mask, (x1, y1, x2, y2) in zip(masks, boxes.int(), strict=True):
        mask[y1:y2, x1:x2] = 1
    moves = [(turn_boxes(boxes, shape, n), masks.rot90(n, (1, 2))) for n in range(-1, 5)]
    moves.append((flip_boxes(boxes, shape), masks.flip(2)))
    larger = 2 * shape[0], 3 * shape[1]
    moves.append((scale_boxes(boxes, shape, larger), F.interpolate(masks[None], larger)[0]))
    for ours, moved in moves:
        torch.testing.assert_close(ours, masks_to_boxes(moved) + torch.tensor([0, 0, 1, 1]))


@seeds
def test_roi_pool_moves_with_the_map_and_keeps_the_gradients_sum(seed):
    torch.manual_seed(seed)
    features, boxes = torch.randn(5, 16, 16, requires_grad=True), random_boxes(30, 120, seed)
    boxes = (
        (boxes // 7 * 7).clamp(max=112) - torch.tensor([0, 0, 1, 1]) + torch.tensor([0, 0, 7, 7])
    )
    pooled = roi_pool(features, boxes, 7, 1 / 8)
    moved = roi_pool(F.pad(features, (3, 0, 3, 0), value=99), boxes + 24, 7, 1 / 8)
    assert torch.equal(pooled, moved)
    (gradient,) = torch.autograd.grad(pooled.sum(), features)
    assert gradient.sum(dim=(1, 2)).tolist() == [30 * 49] * 5


@seeds
@assigners
def test_every_tag_gets_a_seed_and_labels_follow_the_overlaps(name, seed):
    proposals = proposals_of([7, 40, 300][seed % 3], seed)
    tags = torch.randperm(6)[: 1 + seed % 4]
    assigner = TASK_UTILS.build(dict(type=f"{name}Assigner"))
    labels = assigner.assign(proposals, InstanceData(labels=tags))
    assert set(labels.seeds.labels.tolist()) == set(tags.tolist())
    assert labels.weights.min() >= 0 and labels.weights.max() <= 1
    overlaps = box_iou(proposals.bboxes, labels.seeds.bboxes)
    assert torch.equal(labels.labels >= 0, overlaps.amax(dim=1) >= 0.5)
    nearest = overlaps[labels.positives, labels.gt_inds[labels.positives] - 1]
    torch.testing.assert_close(nearest, overlaps.amax(dim=1)[labels.positives])

    shuffled = proposals[torch.randperm(len(proposals))]
    again = assigner.assign(shuffled, InstanceData(labels=tags))
    assert sorted(again.seeds.bboxes.tolist()) == sorted(labels.seeds.bboxes.tolist())


class Waits(TorchDispatchMode):
    """Counts the operations whose result, or its size, the host would have to wait for."""

    count = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        name = function.__name__.partition(".")[0]
        by_mask = name.startswith("index") and any(
            getattr(index, "dtype", None) == torch.bool
            for index in (args[1] if isinstance(args[1], list | tuple) else ())
        )
        self.count += by_mask or name in ("_local_scalar_dense", "nonzero", "nms", "_unique2")
        return function(*args, **kwargs or {})


@assigners
def test_waits_for_the_device_do_not_grow_with_classes_or_boxes(name):
    assigner, counts = TASK_UTILS.build(dict(type=f"{name}Assigner")), []
    for boxes, tags in [(20, 1), (150, 6)]:
        proposals = proposals_of(boxes, 0)
        with Waits() as waits:
            assigner.assign(proposals, InstanceData(labels=torch.arange(tags)))
        counts.append(waits.count)
    assert 0 < counts[0] == counts[1] < 8
