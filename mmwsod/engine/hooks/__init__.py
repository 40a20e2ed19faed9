from mmwsod.engine.hooks.features import FeatureCacheHook, FitNeckHook
from mmwsod.engine.hooks.results import DrawHook, MetricsFileHook
from mmwsod.engine.hooks.saving import ModelFileHook
from mmwsod.engine.hooks.watching import FiniteLossHook, SeedCountHook

__all__ = [
    "DrawHook",
    "FeatureCacheHook",
    "FiniteLossHook",
    "FitNeckHook",
    "MetricsFileHook",
    "ModelFileHook",
    "SeedCountHook",
]
