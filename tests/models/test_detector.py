from math import log

import pytest
import torch
from mmdet.models import BaseDetector, BaseRoIHead
from mmdet.structures import DetDataSample
from mmengine.structures import InstanceData
from support import PAPER, TINY_VGG, random_boxes
from torchvision.ops import batched_nms

from mmwsod.config import load_config
from mmwsod.models.assigners import RelativeAssigner
from mmwsod.models.roi_heads.selection import best_detections, top_of_each_class
from mmwsod.models.view import View
from mmwsod.registry import MODELS
from mmwsod.utils import hardware

pytestmark = pytest.mark.usefixtures("start_of_a_run")


def detector(**options):
    shrunk = {**TINY_VGG, "model.roi_head.num_classes": 2, "model.bfloat16": False, **options}
    model = MODELS.build(load_config(PAPER, options=shrunk).model)
    model.init_weights()
    return model.eval()


def batch(*pictures):
    """From triples of a picture, its proposals and its tags."""
    samples = []
    for picture, boxes, tags in pictures:
        shape = tuple(picture.shape[1:])
        sample = DetDataSample(metainfo=dict(img_shape=shape, ori_shape=shape))
        sample.proposals = InstanceData(bboxes=boxes)
        sample.gt_instances = InstanceData(labels=torch.tensor(tags).long())
        samples.append(sample)
    return dict(inputs=[picture for picture, _, _ in pictures], data_samples=samples)


def losses(model, *pictures):
    return model(**model.data_preprocessor(batch(*pictures)), mode="loss")


def picture(height=48, width=64):
    return torch.randint(256, (3, height, width), dtype=torch.uint8)


def test_the_parts_are_mmdets_kinds():
    model = detector()
    assert isinstance(model, BaseDetector) and isinstance(model.roi_head, BaseRoIHead)


def test_eq16_the_total_loss():
    """With all weights at zero every score is known, and so is every term."""
    model = detector(**{"model.roi_head.loss_refine": dict(_delete_=True, type="RefinementLoss")})
    for parameter in model.parameters():
        parameter.data.zero_()
    box = torch.tensor([[8.0, 8, 40, 40]])
    total, terms = model.parse_losses(losses(model, (picture(), box, [0])))

    mil = -log(1 / 3) - log(2 / 3)  # one proposal, two classes and the background
    branch = -log(1 / 3) / 3  # its seed's score, 1/3, is its weight
    first = -log(1 / 3)  # but the MIL head's top seed weighs 1
    contrastive = 0.03 * log(2)  # three equal samples, one from each branch
    assert total.item() == pytest.approx(mil + contrastive + 3 * first + (1 + 1) * branch)
    assert terms["loss_cls1"].item() == pytest.approx(3 * first)


def test_each_branch_learns_from_the_stream_before_it():
    options = {"model.roi_head.turned_branches": [], "model.train_cfg.assigner.seed_weight": "own"}
    model, given = detector(**options), []
    head, image, boxes = model.roi_head, picture(), random_boxes(9, 48)
    head.mil_head.register_forward_hook(lambda _, __, scores: given.append(scores))
    for branch in head.branches:
        branch.register_forward_hook(lambda _, __, logits: given.append(logits.softmax(1)))
    losses(model, (image, boxes, [1]))
    for scores, labels in zip(given[:3], head.last_labels[0], strict=True):
        assert labels.seeds.scores[0] == scores[:, 1].max()
        assert torch.equal(labels.seeds.bboxes[0], boxes[scores[:, 1].argmax()])


def test_every_branch_takes_its_seeds_from_the_examples():
    model, boxes = detector(), torch.tensor([[x, 8.0, x + 10, 40] for x in range(0, 60, 12)])
    model.roi_head.assigner = RelativeAssigner(q=1)
    data = batch((picture(), boxes, [1]))
    known = torch.tensor([[torch.nan] * 5, [0, 1, 0, 0, 1]]).T
    data["data_samples"][0].proposals.known_scores = known
    model(**model.data_preprocessor(data), mode="loss")
    seeds = [labels.seeds.bboxes[:, 0].tolist() for labels in model.roi_head.last_labels[0]]
    assert list(map(sorted, seeds)) == [[12, 48]] * 3


def test_only_the_second_branch_sees_the_turned_picture():
    model, seen = detector(**{"model.train_cfg.turns": [1]}), []
    for branch in model.roi_head.branches:
        branch.register_forward_hook(lambda _, inputs, __: seen.append(inputs[0]))
    image = picture()
    losses(model, (image, torch.tensor([[0.0, 8, 24, 48]]), [0]))
    # The same box, a quarter turn anticlockwise later.
    losses(model, (image.rot90(1, (1, 2)), torch.tensor([[8.0, 40, 48, 64]]), [0]))
    torch.testing.assert_close(seen[1], seen[3])
    assert torch.equal(seen[0], seen[2]) and not torch.allclose(seen[0], seen[1])


def test_regression_targets_are_in_the_branchs_own_frame():
    head = detector().roi_head
    branch, boxes = head.branches[1], torch.tensor([[10.0, 10, 30, 30], [12, 10, 32, 30]])
    proposals = InstanceData(bboxes=boxes, scores=torch.tensor([[0.1], [0.9]]))
    proposals.set_data(dict(embeddings=torch.eye(2), stream_scores=proposals.scores[:, None]))
    proposals.set_metainfo(dict(branch=1))
    labels = head.assigner.assign(proposals, InstanceData(labels=torch.tensor([0])))
    features = torch.zeros(2, 16)
    for turns, target in {0: [1, 0, 0, 0], 1: [0, -1, 0, 0]}.items():  # right becomes up
        view = View(torch.empty(0), (48, 64), turns)
        samples = branch.samples(features, branch(features), boxes, labels, view)
        assert (-samples.delta_errors[0]).tolist() == pytest.approx(target)


@pytest.mark.parametrize("tags, count", [([], 5), ([0, 1], 1), ([1], 20)])
def test_every_parameter_gets_a_finite_gradient(tags, count):
    model = detector().train()
    model.parse_losses(losses(model, (picture(), random_boxes(count, 48), tags)))[0].backward()
    for name, parameter in model.named_parameters():
        frozen = name.startswith("backbone") and int(name.split(".")[2]) < 10  # conv1 and conv2
        assert parameter.grad is None if frozen else parameter.grad.isfinite().all(), name


BACKBONES = {
    "vgg": {},
    "frozen, with region means": {
        "model.backbone.frozen_stages": 5,
        "model.roi_head.roi_extractor": dict(_delete_=True, type="RegionMeanExtractor"),
        "model.roi_head.mil_head": dict(type="ContrastMILHead"),
    },
}


def swap(kind, **settings):
    return dict(_delete_=True, type=kind, **settings)


def assert_trains(model):
    given = [(picture(), random_boxes(30, 48), tags) for tags in ([0, 1], [])]
    model.parse_losses(losses(model.train(), *given))[0].backward()
    for name, parameter in model.named_parameters():
        assert not parameter.requires_grad or parameter.grad.isfinite().all(), name
    assert model.roi_head.last_labels[0][2].num_gts >= 2


@pytest.mark.parametrize("backbone", BACKBONES)
@pytest.mark.parametrize("loss", ["RefinementLoss", "TAFLoss", "BagLoss"])
@pytest.mark.parametrize("assigner", ["OICR", "PCL", "MIST", "FGSIM", "ARMS", "Relative"])
def test_any_assigner_works_with_any_loss_and_backbone(assigner, loss, backbone):
    parts = {
        "model.train_cfg.assigner": swap(f"{assigner}Assigner"),
        "model.roi_head.loss_refine": swap(loss),
    }
    assert_trains(detector(**parts, **BACKBONES[backbone]))


@pytest.mark.parametrize(
    "options",
    [
        {"model.backbone": swap("MRN")},
        {"model.roi_head.drop_block": dict(type="ConcreteDropBlock")},
        {"model.roi_head.loss_contrastive": None},
        {
            "model.roi_head.loss_contrastive": dict(
                score_weighted=True, backgrounds=4, queue_size=64
            )
        },
        {"model.roi_head.loss_mil": swap("CSCLoss", min_score=0)},
        {
            "model.roi_head.loss_mil": swap("CSCLoss", min_score=0),
            **BACKBONES["frozen, with region means"],
        },
    ],
)
def test_fgsim_works_with_the_other_methods_parts(options):
    assert_trains(detector(**options))


def test_a_turned_samples_boxes_come_back_in_the_files_frame():
    model = detector(**{"model.roi_head.bbox_coder": None})
    data = batch((picture(64, 48), torch.tensor([[8.0, 40, 48, 64]]), []))
    data["data_samples"][0].set_metainfo(dict(turns=1, ori_shape=(96, 128)))
    assert model.test_step(data)[0].top_instances.bboxes[0].tolist() == pytest.approx(
        [0, 16, 48, 96], abs=1e-4
    )


def test_a_result_does_not_depend_on_the_batch():
    model, small = detector(), (picture(40, 48), random_boxes(9, 40), [])
    (alone,) = model.test_step(batch(small))
    together, _ = model.test_step(batch(small, (picture(80, 80), random_boxes(9, 80), [])))
    assert torch.equal(alone.pred_instances.scores, together.pred_instances.scores)


def test_scores_and_boxes_are_averaged_over_scales_and_flips_before_nms(monkeypatch):
    model = detector(**{"model.test_cfg.short_sides": [48, 96]})
    answers = iter([(0.1, 0), (0.2, 4), (0.3, 0), (0.6, 8)])
    proposals_seen = []

    def score(view, proposals):
        value, shift = next(answers)
        proposals_seen.append(proposals.bboxes[0].tolist())
        return torch.tensor([[value]]), (proposals.bboxes + torch.tensor([shift, 0, shift, 0]))[
            :, None
        ]

    monkeypatch.setattr(model.roi_head, "score", score)
    (result,) = model.test_step(batch((picture(), torch.tensor([[10.0, 8, 30, 40]]), [])))
    assert proposals_seen == [[10, 8, 30, 40], [34, 8, 54, 40], [20, 16, 60, 80], [68, 16, 108, 80]]
    assert result.pred_instances.scores.tolist() == pytest.approx([0.3])
    # Two of the four views moved it 4 of the picture's pixels to the left.
    assert result.pred_instances.bboxes.tolist() == [[8, 8, 28, 40]]


def test_predictions_are_means_over_the_branches():
    head = detector().roi_head
    for branch, probability, shift in zip(head.branches, (0.1, 0.2, 0.6), (0, 0, 3), strict=True):
        branch.classifier.bias.data = torch.tensor([probability, 0.1, 0.9 - probability]).log()
        branch.regressor.bias.data[0] = shift  # in tenths of the width
    view = View([torch.zeros(8, 6, 8)], (48, 64))
    scores, boxes = head.score(view, InstanceData(bboxes=torch.tensor([[10.0, 10, 30, 30]])))
    assert scores[0].tolist() == pytest.approx([0.3, 0.1])
    assert boxes.flatten().tolist() == pytest.approx([12, 10, 32, 30, 10, 10, 30, 30])


@pytest.mark.parametrize("iou_thr, cap", [(0.01, 12), (0.3, 12), (0.3, None)])
def test_shallow_nms_equals_nms_over_everything(iou_thr, cap):
    scores, boxes = torch.rand(300, 3), random_boxes(900, 100)
    kept = batched_nms(boxes, scores.flatten(), torch.arange(900) % 3, iou_thr)[:cap]
    found = best_detections(scores, boxes.view(300, 3, 4), iou_thr, cap, 0)
    assert torch.equal(found.bboxes, boxes[kept]) and torch.equal(found.labels, kept % 3)


def test_top_boxes_ignore_thresholds_and_caps():
    scores, boxes = torch.tensor([[0.9, 1e-9], [0.8, 1e-8]]), random_boxes(4, 100).view(2, 2, 4)
    assert torch.equal(top_of_each_class(scores, boxes, {}).bboxes, boxes[[0, 1], [0, 1]])


def test_bfloat16_reaches_the_big_layers_and_not_the_losses(monkeypatch):
    given, kinds = (picture(), random_boxes(20, 48), [0]), {}
    model = detector(**{"model.train_cfg.turns": [1]})
    exact = losses(model, given)
    for name in ("backbone", "roi_head.roi_encoder", "roi_head.mil_head", "roi_head.branches.0"):
        hook = lambda _, __, output, name=name: kinds.update({name: output[0].dtype})  # noqa: E731
        model.get_submodule(name).register_forward_hook(hook)

    monkeypatch.setattr(hardware, "has_bfloat16", lambda device: True)
    model.bfloat16 = True
    mixed = losses(model, given)
    model.parse_losses(mixed)[0].backward()
    assert list(kinds.values()) == [torch.bfloat16] * 2 + [torch.float32] * 2
    assert {value.dtype for value in mixed.values()} == {torch.float32}
    assert mixed["loss_mil"].item() == pytest.approx(exact["loss_mil"].item(), rel=0.02)
    assert model.test_step(batch(given))[0].pred_instances.bboxes.dtype == torch.float32
