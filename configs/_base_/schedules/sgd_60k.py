# The FGSIM paper's schedule for DIOR.
_base_ = "./sgd_30k.py"

schedule = dict(iters=60_000, pictures=11_725)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.01, by_epoch=False, end=500),
    dict(type="MultiStepLR", milestones=[50 / 60, 56 / 60], gamma=0.1, by_epoch=False),
]
