_base_ = "./wsddn_vgg16.py"

model = dict(
    roi_head=dict(branch_weights=[3, 1, 1], loss_refine=dict(type="RefinementLoss")),
    train_cfg=dict(assigner=dict(type="OICRAssigner")),
)
