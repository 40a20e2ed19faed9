import json
import math

import pytest
import torch
from mmdet.models.task_modules import AssignResult
from mmengine.structures import InstanceData

from mmwsod.errors import UserError
from mmwsod.models.assigners import FGSIMAssigner, OICRAssigner, RelativeAssigner


def apart(count):
    return torch.tensor([[20.0 * i, 0, 20 * i + 10, 10] for i in range(count)])


def assign(assigner, boxes, scores, classes, branch=0, **fields):
    scores = torch.as_tensor(scores).view(len(boxes), -1)
    fields.setdefault("stream_scores", scores[:, None])
    proposals = InstanceData(bboxes=boxes, scores=scores, metainfo=dict(branch=branch), **fields)
    return assigner.assign(proposals, InstanceData(labels=torch.tensor(classes).long()))


def seed_indices(result):
    return sorted(int(x) // 20 for x in result.seeds.bboxes[:, 0])


def with_cosines(cosines):
    """Unit vectors with these dot products with (1, 0)."""
    return torch.tensor([[cosine, math.sqrt(1 - cosine**2)] for cosine in cosines])


def test_eq4_eq5_the_top_proposal_labels_its_neighbours():
    # IoU with the first: 1, exactly 0.5, 0.4 and 0.05.
    boxes = torch.tensor([[0.0, 0, 10, 10], [0, 0, 10, 5], [0, 0, 10, 4], [0, 0, 5, 1]])
    result = assign(OICRAssigner(), boxes, [[0.9, 0.7], [0, 0.2], [0, 0.3], [1, 0.1]], [1])
    assert isinstance(result, AssignResult)
    assert result.gt_inds.tolist() == [1, 1, 0, -1]
    assert result.labels.tolist() == [1, 1, -1, -1]
    assert result.weights.tolist() == pytest.approx([0.7, 0.7, 0.7, 0])


def test_oicr_does_not_give_one_box_to_two_classes():
    result = assign(OICRAssigner(), apart(3), [[0.9, 0.8], [0.1, 0.1], [0.2, 0.5]], [0, 1])
    assert result.labels.tolist() == [0, -1, 1]


def test_oicr_matches_the_published_code(shared):
    cases = json.loads((shared / "miner_check" / "cases.json").read_text())["cases"]
    assert len(cases) == 12
    for case in cases:
        boxes = torch.tensor(case["boxes"])
        scores = torch.zeros(len(boxes), 10)
        for label, column in case["scores"].items():
            scores[:, int(label)] = torch.tensor(column)
        result = assign(OICRAssigner(ignore_iou_thr=0), boxes, scores, case["classes"])
        assert result.labels.tolist() == case["oicr"]["labels"]
        near = result.max_overlaps > 0  # elsewhere the published weight is arbitrary
        torch.testing.assert_close(
            result.weights[near], torch.tensor(case["oicr"]["weights"])[near]
        )


SCORES = [0.9, 0.8, 0.1, 0.09, 0.08, 0.07, 0.06, 0.05]
COSINES = [1, 0.6, 0.2, 0.81, 0.79, 0.61, 0.59, 0]


def test_eq8_eq9_look_alikes_above_the_mean_similarity_join_the_seeds():
    # The top quarter is proposals 0 and 1, so the threshold is (1 + 0.6) / 2 = 0.8.
    result = assign(FGSIMAssigner(q=0.25), apart(8), SCORES, [0], embeddings=with_cosines(COSINES))
    assert seed_indices(result) == [0, 1, 3]
    assert result.seeds.scores.tolist() == pytest.approx([0.9, 0.8, 0.09])


def test_eq8_averages_over_the_union_of_all_branches_initial_sets():
    # Another branch picks 1 and 2, so the union gives (1 + 0.6 + 0.2) / 3 = 0.6.
    streams = torch.tensor([SCORES, [0, 0.5, 0.4, 0, 0, 0, 0, 0]]).T[:, :, None]
    fields = dict(embeddings=with_cosines(COSINES), stream_scores=streams)
    result = assign(FGSIMAssigner(q=0.25), apart(8), SCORES, [0], **fields)
    assert seed_indices(result) == [0, 1, 3, 4, 5]


def test_fgsim_with_the_top_boxs_neighbours_as_its_bank():
    boxes = apart(8)
    boxes[2] = torch.tensor([0, 0, 10, 8])  # the threshold is (1 + 0.2) / 2 = 0.6
    assigner = FGSIMAssigner(q=0.25, bank="neighbours", seed_weight="top")
    result = assign(assigner, boxes, SCORES, [0], embeddings=with_cosines(COSINES))
    assert seed_indices(result) == [0, 1, 3, 4, 5]
    assert result.seeds.scores.tolist() == pytest.approx([0.9] * 5)


def test_nms_over_seeds_is_greedy_and_within_a_class():
    # Neighbours overlap by 0.25; the third survives, since the second was suppressed.
    boxes = torch.tensor([[0.0, 0, 10, 10], [6, 0, 16, 10], [12, 0, 22, 10]])
    scores = [[0.9, 0.1], [0.8, 0.6], [0.7, 0.1]]
    result = assign(FGSIMAssigner(q=1), boxes, scores, [0, 1], embeddings=torch.eye(3))
    assert result.labels.tolist() == [0, 1, 0]


def test_relative_seeds_need_a_share_of_the_top_score():
    scores, assigner = [0.4, 0.21, 0.19, 0.11, 0.09], RelativeAssigner(0.5, 0.25, q=1)
    later = assign(assigner, apart(5), scores, [0], branch=1)
    assert later.seeds.scores.tolist() == pytest.approx([0.4, 0.21])
    first = assign(assigner, apart(5), scores, [0], branch=0)
    assert first.seeds.scores.tolist() == pytest.approx([1, 0.525, 0.475, 0.275])


@pytest.mark.parametrize("assigner", [OICRAssigner(), FGSIMAssigner(), RelativeAssigner()])
def test_no_tag_is_all_background_and_a_lone_proposal_is_the_seed(assigner):
    result = assign(assigner, apart(2), [0.3, 0.2], [], embeddings=torch.eye(2))
    assert (result.gt_inds.tolist(), result.weights.tolist()) == ([0, 0], [1, 1])
    assert assign(assigner, apart(1), [0.3], [0], embeddings=torch.eye(1)).labels.tolist() == [0]


def test_fgsim_says_what_it_lacks():
    with pytest.raises(UserError, match="roi_head.embedding"):
        assign(FGSIMAssigner(), apart(1), [0.3], [0])
    with pytest.raises(UserError, match="initial, neighbours"):
        FGSIMAssigner(bank="tight")
