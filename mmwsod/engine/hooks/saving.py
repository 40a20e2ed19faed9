"""What a run leaves behind."""

from mmengine.hooks import Hook

from mmwsod.engine.runner import WSODRunner
from mmwsod.registry import HOOKS


@HOOKS.register_module()
class ModelFileHook(Hook):
    """Writes ``model.pth``, and makes MMEngine's checkpoints safe to open and complete."""

    priority = "LOWEST"

    def before_train(self, runner: WSODRunner) -> None:
        if runner.iter >= runner.max_iters:  # resumed from the very last checkpoint
            runner.save_model()

    def after_train_iter(self, runner: WSODRunner, **kwargs: object) -> None:
        if self.is_last_train_iter(runner):  # before the final validation, which can take long
            runner.save_model()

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
