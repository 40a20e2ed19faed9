# For the papers' networks in a run so short that their SGD hardly starts.
schedule = dict(iters=1400, pictures=791)
total_batch_size = 2  # over all processes
auto_scale_lr = dict(enable=True, base_batch_size=2)

optim_wrapper = dict(
    type="OptimWrapper",
    optimizer=dict(type="AdamW", lr=0.0005, weight_decay=0.01),
    paramwise_cfg=dict(
        custom_keys=dict(backbone=dict(lr_mult=0.04), fc6=dict(lr_mult=0.06), fc7=dict(lr_mult=0.2))
    ),
)
# Milestones below 1 are shares of the run.
param_scheduler = [
    dict(type="LinearLR", start_factor=0.01, by_epoch=False, end=50),
    dict(type="MultiStepLR", milestones=[0.8, 0.95], gamma=0.1, by_epoch=False),
]
