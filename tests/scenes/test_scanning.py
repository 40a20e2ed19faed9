import numpy as np
import pytest
import torch
from support import random_boxes
from torchvision.ops import batched_nms

from mmwsod.evaluation.thresholds import thresholds_from_tags
from mmwsod.io.detections import Detections
from mmwsod.scenes import Tiling, merge, scan

TILES = Tiling((100, 100), (100, 100))


@pytest.mark.parametrize("shape", [(1, 1), (100, 109), (111, 950), (733, 251)])
def test_windows_cover_the_scene_and_overlap(shape):
    windows, seen = TILES.grid(shape), np.zeros(shape, bool)
    for x1, y1, x2, y2 in windows:
        assert min(x1, y1) >= 0 and y2 <= shape[0] and x2 <= shape[1]
        seen[y1:y2, x1:x2] = True
    assert seen.all() and max(max(window.shape) for window in windows) <= 110
    assert np.diff(sorted({window.x1 for window in windows})).max(initial=0) <= 75


def test_large_windows_overlap_only_as_far_as_the_largest_object_needs():
    windows = Tiling((1000, 1000), (200, 200), largest_object=30).grid((900, 2500))
    assert [(w.x1, w.x2) for w in windows] == [(0, 856), (822, 1678), (1644, 2500)]  # 34 pixels


def test_without_pieces_merging_is_torchvisions_nms():
    boxes, scores, labels = random_boxes(500, 300), torch.rand(500), torch.randint(3, (500,))
    kept = merge(
        Detections(boxes.numpy(), scores.numpy(), labels.numpy()), np.zeros(500, bool), 0.3
    )
    assert kept.tolist() == batched_nms(boxes, scores, labels, 0.3).tolist()


def perfect_eye(objects):
    """Boxes whatever a window shows of each object, and is just as sure of a piece."""

    def look(window):
        parts = objects.clip(window[:2] * 2, window[2:] * 2)
        parts = parts[(parts[:, 2:] > parts[:, :2]).all(axis=1)]
        return Detections(parts, np.full(len(parts), 0.9), np.zeros(len(parts), np.int64))

    return lambda windows: [look(window) for window in windows]


@pytest.mark.parametrize("tiling", [TILES, Tiling((250, 250), (100, 100), largest_object=20)])
@pytest.mark.parametrize("seed", range(20))
def test_an_object_on_a_seam_comes_out_once_and_whole(seed, tiling):
    random = np.random.default_rng(seed)
    cells = np.array([(x, y) for x in range(0, 600, 200) for y in range(0, 400, 200)])
    corners = cells + random.uniform(0, 90, cells.shape)
    objects = np.hstack([corners, corners + random.uniform(8, 90, cells.shape)])
    found = scan((400, 600), tiling, perfect_eye(objects), 0.3)
    assert sorted(found.boxes.tolist()) == sorted(objects.tolist()) and (found.scores == 0.9).all()


def test_a_box_that_ends_just_short_of_a_seam_is_a_piece_too():
    whole = np.array([[200.0, 50, 290, 120]])

    def look(windows):
        results = perfect_eye(whole)(windows)
        return [
            found._replace(
                boxes=np.where(found.boxes == whole, whole, found.boxes + [4, 4, -4, -4])
            )
            for found in results
        ]

    tiling = Tiling((260, 260), (120, 120), largest_object=10, looseness=0.1)
    assert scan((200, 490), tiling, look, 0.3).boxes.tolist() == whole.tolist()


def test_a_scene_without_detections():
    assert len(scan((400, 600), TILES, perfect_eye(np.zeros((0, 4))), 0.3).boxes) == 0


def test_a_threshold_lies_between_the_pictures_with_and_without_the_tag():
    scores = np.array([[0.9, 0.5], [0.7, 0.5], [0.6, 0.5], [0.2, 0.5], [0.2, 0.5]])
    tagged = np.array([[1, 1], [1, 1], [1, 1], [0, 1], [0, 1]], bool)
    assert thresholds_from_tags(scores, tagged) == [0.315, 0.3]  # 0.7 of midway, 0.45


def test_a_threshold_stays_above_most_pictures_without_the_tag():
    scores, tagged = np.array([[0.6], [0.5], [0.5]]), np.array([[True], [False], [False]])
    assert thresholds_from_tags(scores, tagged) == [0.5]


def test_70000_boxes_merge_into_their_objects():
    corners = 50.0 * np.stack(np.divmod(np.arange(35_000), 200), axis=1)
    boxes = np.hstack([corners, corners + 40])
    twice = Detections(
        np.vstack([boxes, boxes + 2]), np.repeat([0.9, 0.8], 35_000), np.zeros(70_000, int)
    )
    kept = merge(twice, np.zeros(70_000, bool), 0.3)
    assert sorted(kept.tolist()) == list(range(35_000))
