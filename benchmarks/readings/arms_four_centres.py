_base_ = "./arms.py"

model = dict(train_cfg=dict(assigner=dict(max_centres=4)))
