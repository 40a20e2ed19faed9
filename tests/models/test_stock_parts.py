"""mmdet's and timm's backbones and necks, and mmdet's contracts."""

import pytest
import timm
import torch
from mmdet.models import SingleRoIExtractor
from mmengine.structures import InstanceData
from safetensors.torch import save_file
from support import CONFIGS, NO_WORKERS, metrics_in, noise, random_boxes
from test_detector import assert_trains, batch, detector, picture, swap

from mmwsod import Detector
from mmwsod.apis.runs import train
from mmwsod.config import load_config
from mmwsod.models.backbones import TimmBackbone
from mmwsod.models.levels import pool_by_size
from mmwsod.registry import MODELS
from mmwsod.utils.errors import UserError

pytestmark = pytest.mark.usefixtures("start_of_a_run")

RESNET = swap("mmdet.ResNet", depth=18, base_channels=8)
SWIN = swap("mmdet.SwinTransformer", embed_dims=12, depths=[1] * 4, num_heads=[1] * 4)
FPN = dict(type="mmdet.FPN", out_channels=8)
BFP = dict(type="mmdet.BFP", in_channels=8, num_levels=4)
PYRAMID = [4, 8, 16, 32]


def from_timm(architecture, **settings):
    return swap("TimmBackbone", architecture=architecture, pretrained=None, **settings)


@pytest.mark.parametrize(
    "backbone, neck, strides",
    [
        (RESNET, None, PYRAMID),
        (
            {**RESNET, "num_stages": 1, "strides": [1], "dilations": [1], "out_indices": [0]},
            None,
            [4],
        ),
        (RESNET, {**FPN, "num_outs": 5, "start_level": 1}, [8, 16, 32, 64, 128]),
        (RESNET, dict(type="mmdet.FPN"), PYRAMID),
        (RESNET, [{**FPN, "in_channels": [8, 16, 32, 64], "num_outs": 4}, BFP], PYRAMID),
        (SWIN, FPN, PYRAMID),
        (from_timm("test_resnet"), dict(type="mmdet.YOLOXPAFPN", out_channels=8), PYRAMID),
        (from_timm("test_vit"), None, [16]),
        (
            swap("FrozenViT", architecture="test_vit", pretrained=None, blocks=[1], stride=14),
            {**FPN, "num_outs": 2},
            [14, 28],
        ),
    ],
)
def test_a_config_states_only_the_part(backbone, neck, strides):
    model = detector(**{"model.backbone": backbone, "model.neck": neck})
    assert model.roi_head.strides == strides
    assert_trains(model)
    (result,) = model.eval().test_step(batch((picture(50, 70), random_boxes(9, 50), [])))
    assert len(result.pred_instances) > 0


@pytest.mark.parametrize(
    "backbone, neck", [(RESNET, FPN), (SWIN, None), (from_timm("test_resnet"), None)]
)
def test_the_papers_config_trains_with_only_its_backbone_and_neck_changed(
    tiny_data, tmp_path, backbone, neck
):
    parts = {"model.backbone": backbone, "model.neck": neck}
    shorter = {**NO_WORKERS, "train_cfg.max_iters": 2, "proposals.max_proposals": 40}
    options = {**parts, **shorter, "work_dir": str(tmp_path)}
    train(load_config(CONFIGS / "fgsim_taf_nwpu400_cpu.py", tiny_data, options))
    assert "mAP" in metrics_in(tmp_path)
    assert len(Detector(tmp_path / "model.pth", score_thr=0)(noise()).boxes) > 0


def test_boxes_are_pooled_from_the_levels_that_mmdet_chooses():
    boxes, maps = random_boxes(200, 900), [torch.full((1, 1, 1), float(n)) for n in range(4)]

    def level_and_box(features, proposals):
        return torch.cat([features[0].expand(len(proposals), 1), proposals.bboxes], dim=1)

    pooled = pool_by_size([level_and_box] * 4, PYRAMID, maps, InstanceData(bboxes=boxes))
    theirs = SingleRoIExtractor(dict(type="RoIAlign", output_size=7), 1, PYRAMID)
    expected = theirs.map_roi_levels(torch.nn.functional.pad(boxes, (1, 0)), 4)
    assert len(expected.unique()) == 4
    assert torch.equal(pooled[:, 0].long(), expected) and torch.equal(pooled[:, 1:], boxes)


@pytest.mark.parametrize("rescale, factor", [(True, 2), (False, 1)])
def test_the_head_takes_mmdets_arguments_and_agrees_with_the_detector(rescale, factor):
    one_view = {"model.test_cfg.short_sides": None, "model.test_cfg.flip": False}
    model, box = detector(**one_view, **{"model.roi_head.bbox_coder": None}), random_boxes(1, 48)
    data = model.data_preprocessor(batch((picture(), box, [0]), (picture(), box, [1])))
    inputs, samples = data["inputs"], data["data_samples"]
    for sample in samples:
        sample.set_metainfo(dict(ori_shape=(96, 128)))
    x, proposals = model.extract_feat(inputs), [sample.proposals for sample in samples]
    assert [level.shape for level in x] == [(2, 8, 6, 8)]

    from_head = model.roi_head.predict(x, proposals, samples, rescale=rescale)
    for ours, sample in zip(from_head, model.predict(inputs, samples, rescale), strict=True):
        torch.testing.assert_close(ours.scores, sample.pred_instances.scores)
        for boxes in (ours.bboxes, sample.pred_instances.bboxes):
            torch.testing.assert_close(boxes, factor * box.expand(2, 4))
    torch.testing.assert_close(
        model.roi_head.loss(x, proposals, samples)["loss_mil"],
        model.loss(inputs, samples)["loss_mil"],
    )


@pytest.mark.parametrize(
    "options, message",
    [
        ({"model.backbone": {**RESNET, "in_channels": 4}}, "model.backbone: ResNet does not fit"),
        ({"model.backbone": RESNET, "model.neck": {**FPN, "in_channels": [1] * 4}}, "model.neck"),
        ({"model.backbone": {**SWIN, "patch_size": 6, "strides": [6, 2, 2, 2]}}, "power of two"),
        ({"model.roi_head.num_classes": None}, "num_classes is not set"),
        ({"model.backbone": from_timm("mixer_s32_224")}, "one size only"),
        ({"model.backbone": from_timm("hf-hub:some/model")}, "no architecture"),
    ],
)
def test_a_part_that_does_not_fit_gets_one_line(options, message):
    with pytest.raises(UserError, match=message) as caught:
        detector(**options)
    assert "\n" not in str(caught.value)


@torch.no_grad()
def test_a_timm_backbone_has_its_weights_and_keeps_its_statistics(tmp_path):
    theirs, pictures = timm.create_model("test_resnet").eval(), torch.randn(2, 3, 64, 64)
    save_file(theirs.state_dict(), tmp_path / "model.safetensors")
    ours = TimmBackbone("test_resnet", str(tmp_path))
    ours.init_weights()
    torch.testing.assert_close(ours.train()(pictures)[-1], theirs.forward_features(pictures))


@pytest.mark.parametrize("relu6", [False, True])
def test_relu6_bounds_a_timm_backbones_features(relu6):
    backbone = TimmBackbone("mobilenetv4_conv_small", None, relu6=relu6)
    assert (backbone(1e4 * torch.randn(1, 3, 64, 64))[-1].max() <= 6) == relu6


def test_fc6_and_fc7_follow_a_vgg16_backbone_only():
    def encoder_weights(**options):
        small = {"model.roi_head.num_classes": 1, "model.roi_head.roi_encoder.out_channels": 4}
        cfg = load_config(CONFIGS / "fgsim_taf_nwpu.py", options={**small, **options})
        return MODELS.build(cfg.model).roi_head.roi_encoder.pretrained

    assert encoder_weights() == "timm/vgg16.tv_in1k"
    assert encoder_weights(**{"model.neck": FPN}) is None
    assert encoder_weights(**{"model.backbone.type": "ResNet18"}) is None
