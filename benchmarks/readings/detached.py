_base_ = "./q_in_percent.py"

model = dict(roi_head=dict(loss_refine=dict(detach_weights=True)))
