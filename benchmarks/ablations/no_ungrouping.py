_base_ = "../../configs/wsod/default.py"

model = dict(train_cfg=dict(assigner=dict(type="RelativeAssigner")))
