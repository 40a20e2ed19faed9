# The FGSIM paper's schedule for NWPU VHR-10.v2. On other data the length follows the number of
# training pictures, unless `train_cfg.max_iters` is set.
schedule = dict(iters=30_000, pictures=879)
total_batch_size = 2  # over all processes
auto_scale_lr = dict(enable=True, base_batch_size=2)

optim_wrapper = dict(
    type="OptimWrapper",
    optimizer=dict(type="SGD", lr=0.0025, momentum=0.9, weight_decay=0.005),
    clip_grad=dict(max_norm=10),  # a single steep batch can derail a run for good
    paramwise_cfg=dict(bias_lr_mult=2, bias_decay_mult=0),
)
# Milestones below 1 are shares of the run.
param_scheduler = [
    dict(type="LinearLR", start_factor=0.01, by_epoch=False, end=500),
    dict(type="MultiStepLR", milestones=[20 / 30, 26 / 30], gamma=0.1, by_epoch=False),
]
