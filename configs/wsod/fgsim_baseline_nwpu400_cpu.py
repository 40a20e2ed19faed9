# The FGSIM paper's baseline, cut down until a CPU can train its backbone.
_base_ = "./fgsim_baseline_nwpu.py"

data_root = "data/nwpu400"
model = dict(
    roi_head=dict(roi_encoder=dict(out_channels=1024), turned_branches=[]),
    test_cfg=dict(short_sides=[320], flip=False),
)
proposals = dict(max_proposals=500)
train_pipeline = [
    dict(type="LoadPicture"),
    dict(type="Propose"),
    dict(type="RandomScale", short_sides=[320], max_long_side=2000),
    dict(type="RandomMirror"),
    dict(type="RandomTurn"),
    dict(type="PackWSODInputs"),
]
schedule = dict(iters=1200, pictures=791)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.01, by_epoch=False, end=50),
    dict(type="MultiStepLR", milestones=[0.8, 0.95], gamma=0.1, by_epoch=False),
]
train_dataloader = dict(num_workers=0)
val_dataloader = dict(num_workers=0)
test_dataloader = dict(num_workers=0)
default_hooks = dict(checkpoint=dict(interval=100))
