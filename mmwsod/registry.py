"""Child registries of mmdet's. A part of mmdet itself is named ``mmdet.Name`` in a config."""

from mmdet import registry as mmdet
from mmengine.config.utils import MODULE2PACKAGE
from mmengine.registry import Registry

# MMEngine resolves `package::` in a config's `_base_` only for the packages in this table.
MODULE2PACKAGE["mmwsod"] = "mmwsod"


def _child(parent: Registry, location: str) -> Registry:
    return Registry(parent.name, parent=parent, scope="mmwsod", locations=[location])


RUNNERS = _child(mmdet.RUNNERS, "mmwsod.engine")
HOOKS = _child(mmdet.HOOKS, "mmwsod.engine")
LOOPS = _child(mmdet.LOOPS, "mmwsod.engine")
DATASETS = _child(mmdet.DATASETS, "mmwsod.datasets")
DATA_SAMPLERS = _child(mmdet.DATA_SAMPLERS, "mmwsod.datasets")
TRANSFORMS = _child(mmdet.TRANSFORMS, "mmwsod.datasets")
MODELS = _child(mmdet.MODELS, "mmwsod.models")
TASK_UTILS = _child(mmdet.TASK_UTILS, "mmwsod.models")
METRICS = _child(mmdet.METRICS, "mmwsod.evaluation.metric")

# MMEngine looks these up in the default scope, and warns when the scope has none.
EVALUATOR = _child(mmdet.EVALUATOR, "mmwsod.evaluation")
LOG_PROCESSORS = _child(mmdet.LOG_PROCESSORS, "mmwsod.engine")
MODEL_WRAPPERS = _child(mmdet.MODEL_WRAPPERS, "mmwsod.engine")
OPTIMIZERS = _child(mmdet.OPTIMIZERS, "mmwsod.engine")
OPTIM_WRAPPERS = _child(mmdet.OPTIM_WRAPPERS, "mmwsod.engine")
OPTIM_WRAPPER_CONSTRUCTORS = _child(mmdet.OPTIM_WRAPPER_CONSTRUCTORS, "mmwsod.engine")
PARAM_SCHEDULERS = _child(mmdet.PARAM_SCHEDULERS, "mmwsod.engine")
VISBACKENDS = _child(mmdet.VISBACKENDS, "mmwsod.visualization")
VISUALIZERS = _child(mmdet.VISUALIZERS, "mmwsod.visualization")
WEIGHT_INITIALIZERS = _child(mmdet.WEIGHT_INITIALIZERS, "mmwsod.models")

PROPOSALS = Registry("proposal source", scope="mmwsod", locations=["mmwsod.proposals"])
