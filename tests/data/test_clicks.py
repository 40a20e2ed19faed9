"""Which of SAM's masks a click means."""

import numpy as np
import pytest

from mmwsod.proposals.sam.clicks import choose_boxes, rated
from mmwsod.proposals.sam.masks import PROPOSAL

CLICK = [50, 50]
OBJECT, ROW, ASKEW = [42, 42, 58, 58], [26, 42, 74, 58], [48, 48, 64, 64]


def chosen(rival, neighbours=(), known=()):
    """SAM is surer of the rival than of the object."""
    candidates = np.array([(rival, 0.95, 0), (OBJECT, 0.6, 0)], PROPOSAL)
    candidates = rated(candidates, CLICK, np.reshape(neighbours, (-1, 2)))
    return choose_boxes([candidates], np.reshape(known, (-1, 4)))[0].tolist()


def test_a_click_is_in_its_objects_middle():
    assert chosen(ASKEW) == OBJECT


@pytest.mark.parametrize("neighbour, meant", [([66, 50], OBJECT), ([90, 50], ROW)])
def test_a_box_with_another_marked_object_in_it_is_a_group(neighbour, meant):
    assert chosen(ROW, [neighbour]) == meant


def test_a_click_means_an_object_of_its_classs_size():
    assert chosen(ROW, known=[[0, 0, 15, 15]]) == OBJECT
