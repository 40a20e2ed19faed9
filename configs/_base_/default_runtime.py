default_scope = "mmwsod"
runner_type = "mmwsod.WSODRunner"

default_hooks = dict(
    logger=dict(type="TimelyLoggerHook", interval=50, log_metric_by_epoch=False),
    checkpoint=dict(type="CheckpointHook", by_epoch=False, interval=1000, max_keep_ckpts=2),
    feature_cache=dict(type="FeatureCacheHook"),
    fit=dict(type="FitHook"),
    finite_loss=dict(type="FiniteLossHook"),
    seed_count=dict(type="SeedCountHook", interval=500),
    model_file=dict(type="ModelFileHook"),
    metrics_file=dict(type="MetricsFileHook"),
    history=dict(type="HistoryHook"),
    report=dict(type="ReportHook"),
)
visualizer = dict(type="mmdet.DetLocalVisualizer", vis_backends=[dict(type="LocalVisBackend")])
env_cfg = dict(mp_cfg=dict(mp_start_method="fork", opencv_num_threads=0))
log_processor = dict(window_size=50, by_epoch=False, mean_pattern=r".*(loss|time|seeds).*")
log_level = "INFO"
randomness = dict(seed=0, diff_rank_seed=True)
load_from = None
resume = False
