_base_ = "../../configs/wsod/default.py"

model = dict(roi_head=dict(loss_refine=dict(type="RefinementLoss")))
