"""What a run leaves behind."""

from pathlib import Path

from mmengine.hooks import Hook

from mmwsod.engine.runner import WSODRunner
from mmwsod.registry import HOOKS


@HOOKS.register_module()
class ModelFileHook(Hook):
    """Writes ``model.pth``, and makes MMEngine's checkpoints safe to open and complete.

    Args:
        threshold_pictures: About the most from which the score thresholds are chosen.
    """

    priority = "LOWEST"

    def __init__(self, threshold_pictures: int = 4000) -> None:
        self.threshold_pictures = threshold_pictures

    def before_train(self, runner: WSODRunner) -> None:
        if runner.iter >= runner.max_iters:  # resumed from the very last checkpoint
            runner.save_model(self.threshold_pictures)

    def after_train_iter(self, runner: WSODRunner, **kwargs: object) -> None:
        if self.is_last_train_iter(runner):  # before the final validation, which can take long
            runner.save_model(self.threshold_pictures)

    def after_load_checkpoint(self, runner: WSODRunner, checkpoint: dict) -> None:
        """MMEngine goes on to delete the files that a checkpoint names as its forerunners."""
        info = checkpoint.get("message_hub", {}).get("runtime_info", {})
        for key, value in list(info.items()):
            if key == "keep_ckpt_ids":
                info[key] = [step for step in value if isinstance(step, int)]
            elif key.startswith("best_ckpt") and Path(value).parent != Path(runner.work_dir):
                del info[key]

    def before_save_checkpoint(self, runner: WSODRunner, checkpoint: dict) -> None:
        checkpoint["meta"].update(runner.checkpoint_meta(runner.model_card()))
        # The logged history is made of objects that only an unsafe load could restore.
        info = checkpoint["message_hub"]["runtime_info"]
        kept = {key: info[key] for key in info if key.startswith(("keep_ckpt", "best_"))}
        checkpoint["message_hub"] = dict(log_scalars={}, runtime_info=kept, resumed_keys={})
        # Older PyTorch does not load a Counter safely; a dictionary serves as well.
        for state in checkpoint.get("param_schedulers", ()):
            if "milestones" in state:
                state["milestones"] = dict(state["milestones"])
