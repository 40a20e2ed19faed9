_base_ = "./literal.py"

model = dict(train_cfg=dict(assigner=dict(min_ratio=0.5)))
