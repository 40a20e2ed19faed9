_base_ = "./top_15_percent.py"

model = dict(train_cfg=dict(assigner=dict(q=0.0015)))
