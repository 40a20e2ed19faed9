from mmwsod.engine import hooks
from mmwsod.engine.config import load_config
from mmwsod.engine.runner import WSODRunner

__all__ = ["WSODRunner", "hooks", "load_config"]
