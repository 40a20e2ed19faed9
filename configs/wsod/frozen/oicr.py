_base_ = "../default.py"

model = dict(train_cfg=dict(assigner=dict(type="OICRAssigner")))
