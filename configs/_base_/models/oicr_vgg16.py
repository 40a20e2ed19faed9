# The FGSIM paper's baseline: OICR on VGG16, with box regression and a turned second branch.
model = dict(
    type="WSODDetector",
    data_preprocessor=dict(
        type="mmdet.DetDataPreprocessor",
        mean=[123.675, 116.28, 103.53],
        std=[58.395, 57.12, 57.375],
    ),
    backbone=dict(type="VGG16", pretrained="timm/vgg16.tv_in1k", frozen_stages=2),
    roi_head=dict(
        type="WSODRoIHead",
        roi_extractor=dict(type="RoIPoolExtractor", output_size=7, use_mmcv=True),
        roi_encoder=dict(
            type="TwoFCEncoder", pretrained="timm/vgg16.tv_in1k", out_channels=4096, dropout=0.5
        ),
        mil_head=dict(type="WSDDNHead"),
        branch_weights=[3, 1, 1],
        turned_branches=[1],
        bbox_coder=dict(type="mmdet.DeltaXYWHBBoxCoder", target_stds=[0.1, 0.1, 0.2, 0.2]),
        loss_mil=dict(type="MILLoss"),
        loss_refine=dict(type="RefinementLoss"),
    ),
    train_cfg=dict(assigner=dict(type="OICRAssigner"), turns=[1, 2, 3]),
    test_cfg=dict(
        short_sides=[480, 576, 688, 864, 1200],
        max_long_side=2000,
        flip=True,
        score_thr=0.0,
        nms_iou_thr=0.3,
        max_per_img=100,
    ),
)

proposals = dict(type="SelectiveSearch", max_proposals=2000)
train_pipeline = [
    dict(type="LoadPicture"),
    dict(type="Propose"),
    dict(type="RandomScale", short_sides=[480, 576, 688, 864, 1200], max_long_side=2000),
    dict(type="RandomMirror"),
    dict(type="RandomTurn", turns=[0, 1, 2]),
    dict(type="PackWSODInputs"),
]
test_pipeline = [dict(type="LoadPicture"), dict(type="Propose"), dict(type="PackWSODInputs")]
