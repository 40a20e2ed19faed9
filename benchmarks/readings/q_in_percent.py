_base_ = "./literal.py"

model = dict(train_cfg=dict(assigner=dict(q=0.0015)))
