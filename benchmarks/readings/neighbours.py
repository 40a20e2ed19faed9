_base_ = "./q_in_percent.py"

model = dict(train_cfg=dict(assigner=dict(bank="neighbours")))
