_base_ = "./mist.py"  # for its box regression

model = dict(train_cfg=dict(assigner=dict(type="ARMSAssigner")))
