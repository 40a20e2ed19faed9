_base_ = "../../configs/wsod/default.py"

model = dict(roi_head=dict(roi_encoder=dict(sees_size=False)))
