import math

import pytest
import torch
from mmengine.structures import InstanceData

from mmwsod.models.assigners import RelativeAssigner, UngroupingAssigner
from mmwsod.models.losses import BranchSamples, LenientLoss
from mmwsod.models.roi_heads import CommitteeMILHead, MaskRingExtractor, RegionEncoder
from mmwsod.models.roi_heads.selection import vote
from mmwsod.ops import flip_proposals, loosen_boxes, turn_proposals

TAG = torch.tensor([0])


def corner_mask():
    masks = torch.zeros(1, 4, 4, dtype=torch.uint8)
    masks[0, 0, :2] = 255  # the left half of the top row
    return InstanceData(bboxes=torch.tensor([[4.0, 2, 12, 10]]), masks=masks)


def test_the_inside_is_the_mean_under_the_mask_or_else_the_box():
    features, extractor = torch.rand(3, 7, 9), MaskRingExtractor(3, stride=2)
    torch.testing.assert_close(
        extractor(features, corner_mask())[0, 0], features[:, 1, 2:4].mean(1)
    )
    bare = InstanceData(bboxes=corner_mask().bboxes)
    torch.testing.assert_close(extractor(features, bare)[0, 0], features[:, 1:5, 2:6].mean((1, 2)))


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_masks_move_with_their_picture(turns):
    features, extractor = torch.rand(3, 7, 9), MaskRingExtractor(3, stride=2)
    moved = turn_proposals(flip_proposals(corner_mask(), (14, 18)), (14, 18), turns)
    torch.testing.assert_close(
        extractor(features.flip(2).rot90(turns, (1, 2)), moved), extractor(features, corner_mask())
    )


def blind_committee(**settings):
    head = CommitteeMILHead(1, 0, 2, size_biases=[0, 1], **settings)
    for parameter in head.parameters():
        parameter.data.zero_()
    return head


def test_a_class_follows_the_member_that_errs_least():
    proposals = InstanceData(bboxes=torch.tensor([[0.0, 0, 10, 10], [0, 0, 30, 10]]))
    head, pooled = blind_committee(), torch.zeros(2, 2, 2)
    for errors, expected in [([0.1, 1], [1 / 2, 1 / 2]), ([1, 0.1], [1 / 4, 3 / 4])]:
        head.errors[:, 0] = torch.tensor(errors)
        # The class softmax gives the one class a half.
        assert (2 * head(None, pooled, proposals)[:, 0]).tolist() == pytest.approx(expected)
    proposals.qualities = torch.tensor([1, 3**-0.25])
    assert (2 * head(None, pooled, proposals)[:, 0]).tolist() == pytest.approx([1 / 2, 1 / 2])


def test_seeds_resemble_earlier_finds_and_only_training_remembers_them():
    head, box = blind_committee(memory=4), torch.tensor([[0.0, 0, 10, 10]])
    pooled = torch.tensor([[[1.0, 0], [0, 0]], [[0, 1], [0, 0]]])
    head.learn(None, pooled[:1], InstanceData(bboxes=box), TAG, torch.sum)
    scores, _ = head.eval().learn(
        None, pooled, InstanceData(bboxes=box.repeat(2, 1)), TAG, torch.sum
    )
    assert scores[1] / scores[0] == pytest.approx(math.exp(-12))
    assert head.errors.flatten().tolist() == pytest.approx([math.log(2) / 4] * 2)


@pytest.mark.parametrize(
    "second, seeds",
    [([60, 0, 100, 40], [1, 2]), ([5, 0, 45, 40], [0])],
    ids=["two apart make a group", "one part found twice does not"],
)
def test_a_group_gives_way_to_its_members(second, seeds):
    boxes = torch.tensor([[0.0, 0, 100, 40], [0, 0, 40, 40], second])
    proposals = InstanceData(bboxes=boxes, scores=torch.tensor([[0.9], [0.4], [0.3]]))
    proposals.set_metainfo(dict(branch=1))
    assert torch.equal(UngroupingAssigner(q=1).select_seeds(proposals, TAG).bboxes, boxes[seeds])
    assert torch.equal(RelativeAssigner(q=1).select_seeds(proposals, TAG).bboxes, boxes[:1])


def test_only_a_proposal_far_from_every_seed_may_be_of_a_tagged_class():
    boxes = torch.tensor([[0.0, 0, 10, 10], [8, 0, 18, 10], [50, 50, 60, 60]])
    proposals = InstanceData(bboxes=boxes, scores=torch.tensor([[1.0, 0], [0, 0], [0, 0]]))
    proposals.set_metainfo(dict(branch=1))
    labels = RelativeAssigner().assign(proposals, InstanceData(labels=TAG))
    logits = torch.tensor([[0.5, 0.3, 0.2]] * 3).log()
    found = LenientLoss(0.75).log_likelihoods(BranchSamples(logits, labels, None, None, None))
    far = 0.25 * math.log(0.2) + 0.75 * math.log(0.5 + 0.2)
    assert found.tolist() == pytest.approx([math.log(0.5), math.log(0.2), far])


def test_the_encoder_sees_size_but_not_place_or_direction():
    boxes = torch.tensor([[0.0, 0, 20, 60], [100, 50, 160, 70], [0, 0, 40, 120]])
    upright, lying, larger = RegionEncoder((2, 4), sees_size=True)(torch.zeros(3, 2, 4), boxes)
    assert torch.allclose(upright, lying) and not torch.allclose(upright, larger)


def test_near_boxes_vote_by_their_scores():
    boxes = torch.tensor([[0.0, 0, 20, 20], [4, 0, 24, 20], [15, 0, 35, 20]])
    chosen = InstanceData(bboxes=boxes[:1], labels=TAG)
    vote(chosen, torch.tensor([[0.6], [0.2], [0.5]]), boxes[:, None], 0.6)
    assert chosen.bboxes[0].tolist() == pytest.approx([1, 0, 21, 20])


def test_a_margin_loosens_only_larger_boxes_and_stays_in_the_picture():
    boxes = torch.tensor([[50.0, 50, 150, 66], [0, 0, 200, 100]])
    assert loosen_boxes(boxes, (102, 300), 0.05).tolist() == [[46, 50, 154, 66], [0, 0, 209, 102]]
