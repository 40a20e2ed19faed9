_base_ = "./half_the_top.py"

model = dict(train_cfg=dict(assigner=dict(bank="neighbours")))
