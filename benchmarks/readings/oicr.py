_base_ = "./top_15_percent.py"

model = dict(
    roi_head=dict(loss_contrastive=None, loss_refine=dict(_delete_=True, type="RefinementLoss")),
    train_cfg=dict(assigner=dict(_delete_=True, type="OICRAssigner")),
)
