_base_ = "./mist.py"

model = dict(train_cfg=dict(assigner=dict(type="ARMSAssigner")))
