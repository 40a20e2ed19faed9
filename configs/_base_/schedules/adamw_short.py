# The length follows the number of training pictures, unless `train_cfg.max_iters` is set.
schedule = dict(iters=1500, pictures=791)
total_batch_size = 2  # over all processes
auto_scale_lr = dict(enable=True, base_batch_size=2)

optim_wrapper = dict(type="OptimWrapper", optimizer=dict(type="AdamW", lr=0.002, weight_decay=0.05))
# An end below 1 is a share of the run.
param_scheduler = [
    dict(type="LinearLR", start_factor=0.04, by_epoch=False, end=0.1),
    dict(type="CosineAnnealingLR", eta_min=0, by_epoch=False),
]
