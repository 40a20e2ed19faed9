"""How far training has come, for the losses that change along the way."""

from mmengine.logging import MessageHub


def training_progress() -> tuple[int, int]:
    """The runner's iteration and their number, so that a resume loses nothing; else (0, 1)."""
    hub = MessageHub.get_current_instance()
    return hub.get_info("iter", 0), hub.get_info("max_iters", 1)
