_base_ = "./relative.py"

model = dict(
    roi_head=dict(
        bbox_coder=dict(type="mmdet.DeltaXYWHBBoxCoder", target_stds=[0.1, 0.1, 0.2, 0.2])
    ),
    train_cfg=dict(assigner=dict(type="MISTAssigner")),
)
