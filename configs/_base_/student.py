# A second stage: the model that the config trains becomes the teacher of a small, fast detector.
# While that trains, each of these settings takes the place of the config's own.
student = dict(
    model=dict(
        type="mmwsod.StudentDetector",
        data_preprocessor=dict(
            type="mmdet.DetDataPreprocessor",
            mean=[123.675, 116.28, 103.53],
            std=[58.395, 57.12, 57.375],
            non_blocking=True,
        ),
        backbone=dict(
            type="TimmBackbone",
            architecture="mobilenetv4_conv_small.e2400_r224_in1k",
            out_indices=[2, 3, 4],
            norm_eval=False,
            # Unbounded, features run away on wide fields of one texture, and cover them in boxes.
            relu6=True,
            # On a CPU, these few weights' gradients would take a third of the time.
            frozen=r"^(conv_stem|bn1|blocks\.0)\.|dw_(start|mid)\.conv",
        ),
        neck=dict(
            type="mmdet.FPN",
            out_channels=64,
            norm_cfg=dict(type="BN"),
            act_cfg=dict(type="ReLU6"),
            upsample_cfg=dict(mode="nearest", scale_factor=2),
        ),
        bbox_head=dict(
            type="StudentHead",
            num_classes=None,
            # At the usual 2, so small a network learns to box any blob before it learns classes.
            loss_bbox=dict(type="mmdet.GIoULoss", loss_weight=0.67),
        ),
        train_cfg=dict(assigner=dict(type="AlignedAssigner")),
        test_cfg=dict(score_thr=0.01, nms_iou_thr=0.4, max_per_img=None),
    ),
    train_pipeline=[dict(type="CutMosaic"), dict(type="PackMosaic")],
    test_pipeline=[dict(type="LoadPicture"), dict(type="PackWSODInputs")],
    train_dataloader=dict(
        num_workers=0,
        sampler=dict(type="ResumableSampler", shuffle=False),
        dataset=dict(type="StudentDataset"),
    ),
    custom_hooks=[dict(type="TeachingHook")],
    train_cfg=dict(type="ResumableTrainLoop"),
    schedule=dict(iters=2400, pictures=791, min_iters=1600),
    total_batch_size=2,
    auto_scale_lr=dict(enable=False, base_batch_size=2),
    optim_wrapper=dict(
        type="OptimWrapper",
        optimizer=dict(type="Muon", lr=0.003, weight_decay=0.05),
        paramwise_cfg=dict(
            norm_decay_mult=0,
            bias_decay_mult=0,
            custom_keys=dict(backbone=dict(lr_mult=0.3)),  # it keeps more of what ImageNet taught
        ),
    ),
    param_scheduler=[
        dict(type="LinearLR", start_factor=0.04, by_epoch=False, end=0.04),
        dict(type="CosineAnnealingLR", eta_min=0, by_epoch=False),
    ],
)
