# The FGSIM paper's baseline, cut down until a CPU can train its backbone: one small scale, a
# quarter of the proposals and of fc6's width, and no turned second view.
_base_ = [
    "../_base_/models/fgsim_baseline_vgg16.py",
    "../_base_/datasets/any.py",
    "../_base_/schedules/adamw_cpu.py",
    "../_base_/default_runtime.py",
]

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
train_cfg = dict(max_iters=1400)
train_dataloader = dict(num_workers=0)
val_dataloader = dict(num_workers=0)
test_dataloader = dict(num_workers=0)
default_hooks = dict(checkpoint=dict(interval=100))
