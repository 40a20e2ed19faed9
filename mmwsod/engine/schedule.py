"""A resumed run follows its config's schedule, where MMEngine keeps the checkpoint's."""

import copy
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from mmengine.runner import Runner


@contextmanager
def following_the_config(runner: Runner) -> Iterator[None]:
    """Around a resume. A run that is made longer would else go on at its final rate, often 0."""
    schedulers = runner.param_schedulers or []
    planned = copy.deepcopy([each.state_dict() for each in schedulers])
    settings = [
        {key: value for key, value in group.items() if key != "params"}
        for group in runner.optim_wrapper.param_groups
    ]
    yield
    if _outline([each.state_dict() for each in schedulers]) == _outline(planned):
        return
    runner.logger.info("The checkpoint had other learning rates; going on with the config's")
    for group, first in zip(runner.optim_wrapper.param_groups, settings, strict=True):
        group.update(first)
    for scheduler, state in zip(schedulers, planned, strict=True):
        scheduler.load_state_dict(state)
    stepping = [each for each in schedulers if not each.by_epoch]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Detected call of `scheduler.step")
        for _ in range(runner.iter):  # each value follows from the one before
            for scheduler in stepping:
                scheduler.step()


def _outline(states: Sequence[dict]) -> list:
    keys = "begin", "end", "milestones", "base_values"
    return [state.get(key) for state in states for key in keys]
