"""The student's samples, its assigner and its optimiser."""

import numpy as np
import pytest
import torch

from mmwsod.datasets import CutMosaic, StudentDataset
from mmwsod.datasets.labels import EVERYWHERE, FALSE, GROUND, OBJECT, new_labels, outline_of
from mmwsod.datasets.student import Place
from mmwsod.engine import Muon
from mmwsod.models.student import AlignedAssigner


@pytest.mark.parametrize("shrunk_by", [1, 2])
def test_a_mosaics_box_is_where_its_object_has_gone(shrunk_by):
    pixels = np.zeros((200, 300, 3), np.uint8)
    pixels[90:110, 120:180] = 255
    bar = new_labels([120, 90, 180, 110], 0, OBJECT)
    bar["outline"] = outline_of(np.full((12, 12), 255, np.uint8))
    labels = np.concatenate([new_labels(EVERYWHERE, 1, GROUND, 0.25), bar])
    shown = pixels[::shrunk_by, ::shrunk_by].copy()
    place = Place(shown, shrunk_by, labels, np.array([150.0, 100]), 80, 1, bar)
    cut = CutMosaic(side=192, max_cells=1, shrinking=(0, 0), any_angle=0.7, crowding=0, colour=0)
    for seed in range(12):
        np.random.seed(seed)
        sample = cut(dict(draw_place=lambda *_: place, zooms=np.ones(2)))
        painted = []
        for x, y in [(0, 0), (0, 192), (192, 0), (192, 192)]:
            ys, xs = np.nonzero(sample["img"][y : y + 192, x : x + 192, 0] > 140)
            painted.append([x + xs.min(), y + ys.min(), x + xs.max() + 1, y + ys.max() + 1])
        assert np.abs(sample["objects"]["box"] - painted).max() < 2
        assert (sample["ground"][0] == 1).all() and (sample["ground"][1] == 0.25).all()


def test_each_pasted_copy_has_its_box():
    pixels = np.zeros((400, 400, 3), np.uint8)
    pixels[190:210, 170:230] = 255
    bar = new_labels([170, 190, 230, 210], 0, OBJECT)
    bar["outline"] = outline_of(np.full((12, 12), 255, np.uint8))
    place = Place(pixels, 1, bar, np.array([200.0, 200]), 280, 1, bar)
    cut = CutMosaic(squares=1, max_cells=1, shrinking=(0, 0), any_angle=0, crowding=1, colour=0)
    counts = []
    for seed in range(12):
        np.random.seed(seed)
        sample = cut(dict(draw_place=lambda *_: place, zooms=np.ones(1)))
        boxed, painted = np.zeros((320, 320), bool), sample["img"][..., 0] > 140
        for x1, y1, x2, y2 in sample["objects"]["box"].round().astype(int):
            assert painted[y1:y2, x1:x2].mean() > 0.8
            boxed[y1:y2, x1:x2] = True
        assert boxed[painted].mean() > 0.9
        counts.append(len(sample["objects"]))
    assert np.median(counts) >= 4


def test_an_object_at_another_classs_zoom_is_neither_taught_nor_ground():
    both = new_labels([[80, 80, 120, 120]] * 2, [0, 1], OBJECT)
    place = Place(
        np.zeros((200, 200, 3), np.uint8), 1, both, np.array([100.0, 100]), 40, 1, both[:0]
    )
    sample = CutMosaic(squares=1, max_cells=1)(
        dict(draw_place=lambda *_: place, zooms=np.array([1, 1 / 3]))
    )
    assert sample["objects"]["label"].tolist() == [0]
    x, y = (sample["objects"]["box"].reshape(2, 2).mean(axis=0) // 8).astype(int)
    assert sample["ground"][:, y, x].tolist() == [1, 0] and sample["ground"][1].mean() > 0.9


@pytest.mark.parametrize("upright", [True, False])
def test_an_upright_object_keeps_its_head_up(upright):
    pixels = np.zeros((400, 400, 3), np.uint8)
    pixels[160:200, 190:210], pixels[200:240, 190:210] = 255, 60
    person = new_labels([190, 160, 210, 240], 0, OBJECT)
    person["outline"] = outline_of(np.full((12, 12), 255, np.uint8))
    place = Place(pixels, 1, person, np.array([200.0, 200]), 280, 1, person, upright)
    cut, is_up = CutMosaic(squares=1, max_cells=1, shrinking=(0, 0), crowding=0, colour=0), []
    for seed in range(12):
        np.random.seed(seed)
        values = cut(dict(draw_place=lambda *_: place, zooms=np.ones(1)))["img"][..., 0]
        across, down = (np.argwhere(values == 60).mean(0) - np.argwhere(values == 255).mean(0))[
            ::-1
        ]
        is_up.append(down > 2 * abs(across))
    assert all(is_up) == upright


@pytest.mark.parametrize("colour, tinted", [((90, 90, 90), False), ((90, 91, 90), True)])
def test_only_pictures_with_colour_are_tinted(colour, tinted):
    nothing = new_labels([], 0, OBJECT)
    place = Place(
        np.full((999, 999, 3), colour, np.uint8), 1, nothing, np.full(2, 500), 9, 1, nothing
    )
    np.random.seed(0)
    sample = CutMosaic(shrinking=(0, 0))(dict(draw_place=lambda *_: place, zooms=np.ones(1)))
    assert (np.ptp(sample["img"], axis=2).max() > 5) == tinted


def test_a_false_find_counts_more_than_other_ground():
    lamp = new_labels([190, 190, 210, 210], 0, FALSE)
    place = Place(np.zeros((400, 400, 3), np.uint8), 1, lamp, np.full(2, 200), 280, 1, lamp[:0])
    sample = CutMosaic(squares=1)(dict(draw_place=lambda *_: place, zooms=np.ones(1)))
    assert np.unique(sample["ground"]).tolist() == [1, 4] and np.median(sample["ground"]) == 1


def test_objects_are_also_shown_at_other_classes_zooms(tiny_data):
    dataset = StudentDataset(data_root=str(tiny_data), shares=(1, 0, 0), at_other_zooms=0.25)
    both = new_labels([[0, 0, 10, 10], [0, 0, 40, 40]], [0, 1], OBJECT)
    dataset.teach([both] * len(dataset), [(100, 100)] * len(dataset), [1, 0.5], upright=[0.9, 0])
    dataset[0]
    np.random.seed(0)
    places = [dataset.draw_place() for _ in range(2000)]
    for size, own_zoom, upright in [(10, 1, 0.9), (40, 0.5, 0)]:
        shown = np.array([(x.zoom == own_zoom, x.upright) for x in places if x.size == size])
        assert shown.mean(axis=0) == pytest.approx([0.8, upright], abs=0.04)


def test_every_box_gets_points_of_its_own_on_the_level_that_suits_it():
    levels = [
        [(x + s / 2, y + s / 2, s) for y in range(0, 320, s) for x in range(0, 320, s)]
        for s in (8, 16, 32)
    ]
    priors = torch.tensor(sum(levels, []))
    boxes = torch.cat([priors[:, :2] - 2 * priors[:, 2:], priors[:, :2] + 2 * priors[:, 2:]], 1)
    targets = torch.tensor(
        [[5.0, 5, 11, 11], [40, 40, 70, 70], [44, 44, 76, 76], [20, 20, 300, 300]]
    )
    scores, pictures = torch.full((4, len(priors)), 0.1), torch.zeros(4, dtype=torch.long)
    rows, points, qualities = AlignedAssigner().assign(
        priors, scores, boxes[None], targets, pictures
    )
    assert [priors[points[rows == n], 2].unique().tolist() for n in range(4)] == [
        [8],
        [8],
        [8],
        [32],
    ]
    assert len(points.unique()) == len(points) and 0 < qualities.min() <= qualities.max() <= 1


def test_muon_steps_along_the_gradients_polar_factor_and_as_adamw_for_the_rest():
    matrix, bias, twin = (
        torch.zeros(shape, requires_grad=True) for shape in [(64, 16, 3, 3), 9, 9]
    )
    matrix.grad, bias.grad = torch.randn(matrix.shape), torch.randn(9)
    twin.grad = bias.grad
    Muon([matrix, bias], lr=0.1).step()
    torch.optim.AdamW([twin], lr=0.1, weight_decay=0).step()
    left, _, right = torch.linalg.svd(matrix.grad.flatten(1), full_matrices=False)
    assert torch.cosine_similarity(-matrix.flatten(), (left @ right).flatten(), dim=0) > 0.97
    torch.testing.assert_close(bias, twin)
