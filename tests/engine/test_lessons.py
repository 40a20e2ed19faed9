"""What the student is taught, from finds, tags and examples."""

import numpy as np
import pytest
import torch

from mmwsod.datasets.labels import EXAMPLE, FALSE, OBJECT, new_labels, objects_in
from mmwsod.datasets.marks import known_scores, marks_as_labels, overruled
from mmwsod.engine import lessons
from mmwsod.engine.corrections import corrected
from mmwsod.engine.finds import packed, unpacked
from mmwsod.engine.upright import upright_shares
from mmwsod.engine.verdict import judge_student
from mmwsod.engine.zooms import zooms_for
from mmwsod.records.shares import covering_share

CLASSES = ["car", "ship"]
BARS = np.array([0.35, 0.35])  # the teacher's thresholds


def square(x, side=20):
    return [x - side / 2, 50 - side / 2, x + side / 2, 50 + side / 2]


def finds(*rows, side=20):
    """From each one's x, label and score."""
    xs, labels, scores = zip(*rows, strict=True)
    found = new_labels([square(x, side) for x in xs], labels, OBJECT)
    found["score"] = scores
    return found


def marks(*given, complete=False, checked=()):
    rows = [{"kind": kind, "class": "car", "box": box} for kind, box in given]
    return marks_as_labels(dict(complete=complete, marks=rows, checked=checked), CLASSES)


def xs_of(rows, role=OBJECT):
    return sorted(rows["box"][rows["role"] == role][:, ::2].mean(axis=1).tolist())


def test_tags_decide_which_finds_are_objects():
    found = finds((20, 0, 0.9), (60, 0, 0.6), (100, 0, 0.01), (140, 1, 0.8))
    seen, unseen = lessons.from_teacher([found, None], BARS, [[0], [1]], doubt=0.5)
    assert xs_of(seen) == [20, 60] and xs_of(seen, FALSE) == [140]
    assert (unseen["label"].tolist(), unseen["weight"].tolist()) == ([1], [0])


def test_a_tags_best_find_is_an_object_however_low_it_scores():
    (labels,) = lessons.from_teacher([finds((20, 0, 0.2), (60, 0, 0.15))], BARS, [[0]], 0.5)
    assert xs_of(labels) == [20]


def relabelled(taught, *found, tags=([0],), given=()):
    """The teacher has seen only the first picture, and only that has examples."""
    seen = [finds(*taught) if isinstance(taught, list) else taught, *[None] * len(found[1:])]
    earlier = lessons.from_teacher(seen, BARS, tags, 0.5)
    suspects = lessons.suspected(seen, earlier, [marks(*given), *[marks()] * len(found[1:])], tags)
    found = [finds(*each) if isinstance(each, list) else each for each in found]
    return lessons.from_student(found, earlier, suspects, tags, 0.5)


TAUGHT = [(x, 0, 1) for x in (20, 60, 100, 140)]
KNOWN = [(22, 0, 0.7), (60, 0, 0.7), (100, 0, 0.6), (140, 0, 0.6)]


def test_a_new_find_must_score_as_the_known_objects_do():
    faint = [(200, 0, 0.03), (240, 0, 0.03)]
    (labels,) = relabelled(TAUGHT + faint, [*KNOWN, (200, 0, 0.65), (240, 0, 0.5), (280, 1, 0.9)])
    assert xs_of(labels) == [21, 60, 100, 140, 200]  # the first midway between the two models'
    assert xs_of(labels, FALSE) == [280]


def test_a_new_find_is_no_object_where_the_teacher_suspects_nothing():
    (labels,) = relabelled(TAUGHT, [*KNOWN, (200, 0, 0.65), (240, 0, 0.5)])
    assert xs_of(labels) == [21, 60, 100, 140] and xs_of(labels, FALSE) == [240]


def test_a_students_small_boxes_do_not_shrink_its_labels():
    (labels,) = relabelled([*TAUGHT, (200, 0, 0.03)], finds(*KNOWN, (200, 0, 0.65), side=17))
    assert np.allclose(objects_in(labels)["box"], [square(x) for x in (21, 60, 100, 140, 200)])


def test_a_huge_find_is_not_vouched_for_by_a_suspect_inside_it():
    found = np.concatenate([finds(*KNOWN), finds((300, 0, 0.9), side=90)])
    (labels,) = relabelled([*TAUGHT, (300, 0, 0.03)], found)
    assert xs_of(labels) == [21, 60, 100, 140]


@pytest.mark.parametrize("example_at, spreads", [(60, False), (300, True)])
def test_a_teacher_that_misses_the_examples_rules_nothing_out(example_at, spreads):
    given = [("right", square(example_at))]
    (labels,) = relabelled(TAUGHT, [*KNOWN, (200, 0, 0.65)], given=given)
    assert (200 in xs_of(labels)) == spreads


@pytest.mark.parametrize("in_untagged, spreads", [(0.3, True), (0.68, False)])
def test_then_a_new_find_must_outscore_the_pictures_without_the_tag(in_untagged, spreads):
    found, given = [*KNOWN, (200, 0, 0.65)], [("right", square(300))]
    labels, _ = relabelled(TAUGHT, found, [(20, 0, in_untagged)], tags=[[0], []], given=given)
    assert (200 in xs_of(labels)) == spreads


@pytest.mark.parametrize("score_of_group, xs", [(0.6, [285, 315]), (0.9, [300])])
def test_a_group_gives_way_to_members_that_score_higher(score_of_group, xs):
    taught = np.concatenate([finds(*TAUGHT), finds((300, 0, 1), side=60)])
    members = finds(*KNOWN, (285, 0, 0.8), (315, 0, 0.8))
    found = np.concatenate([members, finds((300, 0, score_of_group), side=60)])
    (labels,) = relabelled(taught, found)
    assert xs_of(labels)[4:] == xs


def test_a_box_that_the_student_rejects_is_no_longer_taught():
    taught = [(x, 0, 1) for x in (20, 60, 100, 140, 180)]
    (labels,) = relabelled(taught, [(20, 0, 0.8), (60, 0, 0.8), (100, 0, 0.7), (140, 0, 0.1)])
    assert xs_of(labels) == [20, 60, 100]


def test_a_picture_that_the_teacher_has_not_seen_gets_its_tags_best_find():
    seen, unseen = [(20, 0, 0.8)], [(60, 0, 0.6), (100, 0, 0.2)]
    _, labels = relabelled([(20, 0, 1)], seen, unseen, tags=[[0], [0]])
    assert xs_of(labels) == [60]


@pytest.mark.parametrize(
    "in_tagged, in_untagged, agreement",
    [
        ([(20, 0, 0.9), (60, 0, 0.5), (200, 0, 1)], [(20, 0, 0.1)], 1),  # maybe a missed object
        ([(20, 0, 0.9), (60, 0, 0.5)], [(20, 0, 0.7)], (1 + 2 / 3) / 2),
        ([(20, 0, 0.9)], [(20, 0, 0.1)], 1 / 2),
    ],
)
def test_only_the_tags_can_call_a_students_find_false(in_tagged, in_untagged, agreement):
    taught = [finds((20, 0, 1), (60, 0, 1)), finds((0, 0, 0))[:0]]
    found = [finds(*in_tagged), finds(*in_untagged)]
    verdict = judge_student(found, taught, taught, [[0], []], ["car"], min_agreement=0.75)
    assert (verdict.agreement, verdict.passes) == (pytest.approx(agreement), agreement > 0.75)


def test_the_threshold_gives_the_count_that_was_taught():
    taught = [finds((20, 0, 1), (60, 0, 1), (100, 0, 1))]
    found = [finds((20, 0, 0.9), (60, 0, 0.3), (100, 0, 0.25), (140, 0, 0.1))]
    assert judge_student(found, taught, taught, [[0]], CLASSES, 0).score_thrs == [0.25, 0.3]


@pytest.mark.parametrize(
    "others, threshold",
    [([], 0.4), ([0.1] * 5, 0.4), ([0.6, 0.2], 0.4), ([0.7, 0.6, 0.5], 0.6), ([0.8] * 5, 0.8)],
)
def test_objects_learnt_by_heart_do_not_set_the_threshold(others, threshold):
    taught = [finds(*((40 * n, 0, 1) for n in range(10)))]
    found = [finds(*((40 * n, 0, score) for n, score in enumerate([0.8] * 10 + others)))]
    verdict = judge_student(found, taught, taught, [[0]], ["car"], 0)
    assert verdict.score_thrs == pytest.approx([threshold], abs=0.001)


def test_labels_survive_a_checkpoint():
    pictures = [finds((20, 0, 0.9), (60, 1, 0.5)), None, finds((9, 1, 1))[:0]]
    first, second, third = unpacked(packed(pictures))
    assert first.tobytes() == pictures[0].tobytes() and second is None and len(third) == 0


@pytest.mark.parametrize(
    "sides, zooms",
    [([36], [1]), ([10], [2]), ([384], [0.125]), ([36, 70, 80, 400], [1, 1, 1 / 2, 1 / 8])],
)
def test_each_classs_zoom_follows_its_objects_sizes(sides, zooms):
    labels = [finds((500, label, 1), side=side) for label, side in enumerate(sides)]
    # One more class has no box at all.
    assert zooms_for(np.concatenate(labels), len(sides) + 1) == pytest.approx(
        [*zooms, zooms[0]], rel=0.005
    )


@pytest.mark.parametrize(
    "tall, wide, square, share",
    [(40, 0, 0, 0.9), (2, 0, 0, 0), (40, 30, 0, 0), (9, 0, 40, 0), (0, 40, 0, 0)],
)
def test_only_a_class_that_is_tall_in_most_pictures_stays_upright(tall, wide, square, share):
    boxes = [[0, 0, 10, 20]] * tall + [[0, 0, 20, 10]] * wide + [[0, 0, 10, 11]] * square
    labels = [new_labels([box] * 30, 0, OBJECT) for box in boxes]
    assert upright_shares(labels, 2) == [share, 0]


def test_marks_overrule_only_what_they_speak_of():
    found = finds((20, 0, 1), (60, 0, 1), (100, 0, 1), (200, 0, 1))
    given = marks(("wrong", square(20)), ("right", square(62)), checked=[[80, 0, 150, 100]])
    labels = overruled(found, given)
    assert (xs_of(labels), xs_of(labels, EXAMPLE), xs_of(labels, FALSE)) == ([200], [62], [20])


def test_the_proposal_that_fits_an_example_best_is_known_to_be_the_object():
    given = marks(
        ("wrong", square(20)),
        ("right", square(62)),
        ("right", square(310)),  # the nearest proposal has an IoU of a third
        checked=[[80, 0, 150, 100]],
    )
    proposals = torch.tensor([square(x) for x in (20, 60, 66, 100, 200, 300)])
    cars, ships = known_scores(given, proposals, [0], 2).nan_to_num(-1).T.tolist()
    assert cars == [0, 1, 0, 0, -1, 0] and ships == [-1] * 6


def test_the_examples_size_spreads_to_all_pictures():
    places = [(x, 0, 1) for x in range(50, 300, 60)]
    labels = lessons.from_teacher([finds(*places)] * 2, BARS, [[0]] * 2, 0.5)
    loose = marks(*(("right", square(x, 36)) for x, _, _ in places), complete=True)
    (_, unmarked), _ = corrected(labels, [loose, marks()], CLASSES)
    assert np.allclose(objects_in(unmarked)["box"], [square(x, 36) for x, _, _ in places])


def test_a_class_that_the_examples_contradict_is_learnt_from_them_alone():
    places = [(x, 0, 1) for x in range(50, 300, 60)]
    labels = lessons.from_teacher([finds(*places, (400, 1, 1))] * 2, BARS, [[0, 1]] * 2, 0.5)
    elsewhere = marks(*(("right", square(x + 30)) for x, _, _ in places), complete=True)
    (_, unmarked), (line,) = corrected(labels, [elsewhere, marks()], CLASSES)
    assert objects_in(unmarked)["label"].tolist() == [1] and line.startswith("car: only 0 of 5")
    assert unmarked["weight"][unmarked["label"] == 0].tolist() == [0]


def test_a_share_has_the_rare_class_and_empty_pictures():
    tags = [["car"]] * 500 + [["ship"]] * 4 + [[]] * 100
    share = [tags[index] for index in covering_share(tags, 20)]
    assert [share.count(each) for each in (["car"], ["ship"], [])] == [8, 4, 8]
