from mmwsod.engine.hooks.features import FeatureCacheHook, FitHook
from mmwsod.engine.hooks.results import DrawHook, MetricsFileHook
from mmwsod.engine.hooks.saving import ModelFileHook
from mmwsod.engine.hooks.watching import FiniteLossHook, SeedCountHook, TimelyLoggerHook

__all__ = [
    "DrawHook",
    "FeatureCacheHook",
    "FiniteLossHook",
    "FitHook",
    "MetricsFileHook",
    "ModelFileHook",
    "SeedCountHook",
    "TimelyLoggerHook",
]
