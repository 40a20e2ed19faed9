# FGSIM + TAF as written, on the default recipe's cached features, scored on the training split.
_base_ = "../../configs/wsod/frozen/fgsim_taf.py"

model = dict(
    backbone=dict(stride=14),
    train_cfg=dict(assigner=dict(q=0.15, bank="initial")),
)
proposals = dict(max_proposals=500)
train_cfg = dict(max_iters=800)
test_dataloader = dict(dataset=dict(split="training"))
default_hooks = dict(model_file=None, checkpoint=None, history=None, report=None)
