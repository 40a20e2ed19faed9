"""Mistyped keys, and parts that do not fit, each as one line."""

import logging
from collections.abc import Iterable
from difflib import get_close_matches
from inspect import signature
from traceback import walk_tb
from types import FrameType

from mmengine.config import Config
from mmengine.logging import print_log
from mmengine.registry import Registry, build_from_cfg
from mmengine.runner import Runner
from torch import nn
from torch.utils.data import DataLoader

from mmwsod.utils.errors import UserError
from mmwsod.utils.tree import dictionaries_in

# What the runner and mmdet's tools read from a config, beside the runner's own arguments.
_SETTINGS = """compile find_unused_parameters model_wrapper_cfg sync_bn activation_checkpointing
    efficient_conv_bn_eval strategy custom_imports tta_pipeline data_root classes holdout bands
    stretch labels proposals schedule total_batch_size train_pipeline test_pipeline student
    teacher teacher_pictures examples"""
_LOADER_KEYS = " ".join([*signature(DataLoader).parameters, "num_batch_per_epoch"])
# No registered part is given these dictionaries' keys, so none would object to a wrong one.
_KEYS = {
    "schedule.": "iters pictures min_iters",
    "auto_scale_lr.": "enable base_batch_size",
    "model.train_cfg.": "assigner turns",
    "model.test_cfg.": "score_thr nms_iou_thr max_per_img short_sides max_long_side flip "
    "vote_iou_thr margin",
    **{f"{phase}_dataloader.": _LOADER_KEYS for phase in ("train", "val", "test")},
}


def check_keys(cfg: Config, name: str, added: Iterable[str]) -> None:
    """Refuse a near miss that nothing can read, and warn of one that the user's code may.

    ``added`` are the top-level keys that only the command line has.
    """
    known = [*signature(Runner).parameters, *_SETTINGS.split()]
    for key in sorted(set(added).difference(known)):
        raise UserError(f"{name} has no setting '{key}'{_hint(key, known)}")
    ours = "mil_head" in (cfg.get("model", {}).get("roi_head") or {})
    for path, node in dictionaries_in(cfg._cfg_dict):
        keys = _KEYS.get(path, "").split() if path else known
        for key in set(node).difference(keys) if ours or not path.startswith("model.") else ():
            if hint := _hint(str(key), keys, 0.6 if path else 0.85):
                if path and "custom_imports" not in cfg:
                    raise UserError(f"{name} has no setting '{path}{key}'{hint}")
                note = f"{name}: mmwsod itself does not read '{path}{key}'{hint}"
                print_log(note, logger="current", level=logging.WARNING)


def misfit(cfg: Config, error: Exception) -> str | None:
    """A line that names the part in which an error arose, as its traceback shows."""
    cause = f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
    parts = [(path, node) for path, node in dictionaries_in(cfg.to_dict()) if path and node]
    types = {str(node.get("type")).rpartition(".")[2] for _, node in parts}
    for frame, _ in reversed(list(walk_tb(error.__traceback__))):
        if frame.f_code is build_from_cfg.__code__:
            return _unbuilt(frame, parts, cause)
        part = frame.f_locals.get("self")
        running = isinstance(part, nn.Module) and frame.f_code.co_name != "__init__"
        if running and type(part).__name__ in types:
            return f"the model's parts do not fit together: in {type(part).__name__}: {cause}"
    return None


def _unbuilt(build: FrameType, parts: list[tuple[str, dict]], cause: str) -> str:
    given, registry = build.f_locals["cfg"], build.f_locals["registry"]
    name, kind = given.get("type"), build.f_locals.get("obj_cls")
    # Its maker may have added arguments to what the config states.
    same = (p for p, node in parts if all(given.get(k) == node.get(k) for k in ["type", *node]))
    place = next(same, "")
    if name is None:
        return f"'{place[:-1] or given}' has no type; is its name mistyped?"
    if kind is None:
        return f"{place}type: no part is registered as '{name}'{_hint(name, _names_in(registry))}"
    # A constructor that takes **kwargs may hand them to any of its parents'.
    makers = [each.__init__ for each in getattr(kind, "__mro__", ())] or [kind]
    keys = {"type", "_scope_", *(key for each in makers for key in signature(each).parameters)}
    unknown = [key for key in given if key not in keys][:1]
    hint = "".join(f"; it names no setting '{place}{key}'{_hint(key, keys)}" for key in unknown)
    return f"{place[:-1] or 'a part'} ({name}) cannot be built: {cause}{hint}"


def _names_in(registry: Registry | None) -> list[str]:
    return [*registry.module_dict, *_names_in(registry.parent)] if registry is not None else []


def _hint(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str:
    nearest = get_close_matches(word, choices, 1, cutoff)
    return "".join(f"; did you mean '{each}'?" for each in nearest)
