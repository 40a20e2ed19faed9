from math import log, sqrt

import pytest
import torch
import torchvision
from mmengine.logging import MessageHub
from safetensors.torch import save_file
from support import random_boxes

from mmwsod.models.backbones import MRN, ResNet18
from mmwsod.models.losses import CSCLoss
from mmwsod.models.losses.csc import spatial_weights
from mmwsod.models.roi_heads import ConcreteDropBlock
from mmwsod.models.view import View
from mmwsod.ops import ious
from mmwsod.utils.errors import UserError

# On evidence in the square from 8 to 16: all of it, its middle, and a box of twice its size.
BOXES = torch.tensor([[8.0, 8, 16, 16], [10, 10, 14, 14], [4, 4, 20, 20], [8, 8, 16, 12]])


def evidence():
    mask = torch.zeros(24, 24)
    mask[8:16, 8:16] = 1
    return mask


def test_ious_equal_torchvisions():
    a, b = random_boxes(20, 50), random_boxes(30, 50, seed=1)
    torch.testing.assert_close(ious(a, b), torchvision.ops.box_iou(a, b))


def test_csc_prefers_the_whole_to_a_part():
    # Frame less context: 48 / √48, then 12 / √12 - 48 / √48, then 0, then 24 / √24 - 16 / √96.
    half = (sqrt(24) - 16 / sqrt(96)) / sqrt(48)
    assert spatial_weights(evidence(), BOXES, 2).tolist() == pytest.approx(
        [1, -1, 0, half], abs=1e-5
    )
    assert spatial_weights(torch.zeros(24, 24), BOXES, 2).tolist() == [1] * 4


@pytest.mark.parametrize(
    "min_score, expected", [(0.7, -log(0.5) - log(1 - 0.6 * 0.3)), (0.9, -log(0.8))]
)
def test_csc_finds_the_evidence_by_its_gradient(min_score, expected):
    # The tag scores 0.8, so the weights 1 and -1 become 0.8 * w + 0.2: 1 and -0.6.
    source = torch.zeros(1, 24, 24, requires_grad=True)
    scores = torch.tensor([[0.5], [0.3]]) + (source * evidence()).sum()
    view = View(torch.empty(0), (48, 48), source=source)
    loss = CSCLoss(min_score=min_score, ratio=2)(scores, torch.tensor([0]), 2 * BOXES[:2], view)
    assert loss.item() == pytest.approx(expected, abs=1e-4)


def test_on_features_csc_takes_no_ring_for_evidence():
    features = torch.ones(1, 24, 24, requires_grad=True)
    inside_less_ring = ((features - 1) * (2 * evidence().float() - 1)).sum()
    scores, view = torch.tensor([[0.5], [0.3]]) + inside_less_ring, View([features], (48, 48))
    view.source = features
    loss = CSCLoss(ratio=2)(scores, torch.tensor([0]), 2 * BOXES[:2], view)
    assert loss.item() == pytest.approx(-log(0.5) - log(1 - 0.6 * 0.3), abs=1e-4)


def test_csc_ends_early_in_training(request):
    hub = MessageHub.get_instance(request.node.name)
    for iteration, active in {24: True, 25: False}.items():
        hub.update_info_dict(dict(iter=iteration, max_iters=100))
        assert CSCLoss(until=0.25).needs_source == active


def test_drop_block_learns_to_hide_what_lowers_the_loss():
    block, pooled = ConcreteDropBlock((49, 2)), torch.zeros(256, 49, 2)
    pooled[..., 0], pooled[:, 16, 1] = 1, 5  # one telling bin
    optimizer = torch.optim.Adam(block.parameters(), 0.03)

    def hidden():
        return (torch.cat([block(pooled) for _ in range(8)])[..., 0] == 0).float().mean(dim=0)

    before = hidden()
    for _ in range(60):
        optimizer.zero_grad()
        (-block(pooled)[..., 1].mean()).backward()
        optimizer.step()
    after = hidden()
    assert after[16] > 1.4 * before[16] and after[48] < before[48] and after.mean() < 0.3
    assert block.eval()(pooled) is pooled
    with pytest.raises(UserError, match="grid"):
        ConcreteDropBlock((4, 2))


@pytest.fixture
def weights(tmp_path):
    theirs = torchvision.models.resnet18().eval()
    save_file(theirs.state_dict(), tmp_path / "model.safetensors")
    return str(tmp_path), theirs


@torch.no_grad()
def test_resnet18_has_torchvisions_layers_at_a_stride_of_8(weights):
    (folder, theirs), picture = weights, torch.randn(1, 3, 64, 70)
    ours = ResNet18(folder)
    ours.init_weights()
    early = torch.nn.Sequential(*list(theirs.children())[:6])(picture)
    torch.testing.assert_close(ours.stages[:2](ours.stem(picture)), early, atol=1e-4, rtol=1e-4)
    assert ours(picture)[0].shape == (1, 512, 8, 9)


def test_mrn_follows_table_1(weights):
    folder, theirs = weights
    mrn, picture = MRN(folder), torch.randn(1, 3, 64, 70)
    mrn.init_weights()
    convs = [m for m in [*mrn.small_stem, *mrn.stages.modules()] if isinstance(m, torch.nn.Conv2d)]
    assert {conv.stride for conv in convs} == {(1, 1)}
    large = [(conv.out_channels, conv.dilation[0]) for conv in convs if conv.kernel_size != (1, 1)]
    assert large == [(64, 1)] * 7 + [(128, 1)] * 4 + [(256, 2)] * 4 + [(512, 2)] * 4
    assert torch.equal(mrn.stages.layer2[0].conv1.weight, theirs.layer2[0].conv1.weight)
    assert mrn(picture)[0].shape == (1, 512, 8, 9)
    assert MRN(last_pool=True)(picture)[0].shape[2:] == (4, 5)


def test_mrns_stem_learns_to_stand_in_for_resnets(weights):
    mrn = MRN(weights[0], fit_steps=100)
    mrn.init_weights()
    *pictures, unseen = torch.nn.functional.interpolate(
        torch.randn(9, 3, 8, 8), (96, 96), mode="bilinear"
    )

    def unexplained():
        target = mrn.stem(unseen[None])
        return (mrn.small_stem(unseen[None]) - target).square().mean() / target.var()

    assert not mrn.fitted and unexplained() > 0.8
    mrn.fit(pictures)
    assert mrn.fitted and unexplained() < 0.2
    # The BatchNorm after a new max-pool is moved to give what it gave after the stride.
    theirs, ours = weights[1].layer2[0], mrn.stages.layer2[0]
    features = mrn.stages[0](mrn.small_stem(unseen[None]))
    wanted, given = (block.bn1(block.conv1(features)).mean(dim=(2, 3)) for block in (theirs, ours))
    unmoved = theirs.bn1(ours.conv1(features)).mean(dim=(2, 3))
    assert (given - wanted).norm() < 0.7 * (unmoved - wanted).norm()
    assert not any(parameter.requires_grad for parameter in mrn.small_stem.parameters())
