"""Where the time of a training step goes."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mmengine.hooks import Hook
from torch.profiler import ProfilerActivity, profile

from mmwsod.engine import WSODRunner
from speed_rows.common import Row, in_own_process, now
from speed_rows.network import OURS, Case, Stopwatch, runner_for

_KINDS = {
    "Winograd convolutions": ["_Convolution"],
    "fc6, fc7 and the embedding": ["_Linear"],
    "RoIPool": ["_MaxInBins"],
    "the optimiser": ["Optimizer.step"],
}


def rows(case: Case, options: dict[str, Any]) -> Iterator[Row]:
    for kind, share in in_own_process(False, _shares, case, options).items():
        yield Row(f"{kind}, {case.name}", ours=f"{share:.0%} of the step")


def _shares(case: Case, options: dict[str, Any]) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        runner = runner_for(OURS, case, options, Path(folder))
        runner.register_hook(Stopwatch())  # for its cheap first step
        runner.register_hook(hook := _Profiler())
        runner.train()
    shares: dict[str, float] = defaultdict(float)
    for event in hook.profiler.events() or ():
        for kind, names in _KINDS.items():
            if event.cpu_parent is None and any(name in event.name for name in names):
                shares[kind] += event.cpu_time_total / 1e6 / hook.seconds
    return {**shares, "all else": 1 - sum(shares.values())}


class _Profiler(Hook):
    def before_train_iter(self, runner: WSODRunner, **kwargs: object) -> None:
        self.profiler = profile(activities=[ProfilerActivity.CPU])
        self.profiler.start()
        self._start = now()

    def after_train_iter(self, runner: WSODRunner, **kwargs: object) -> None:
        self.seconds = now() - self._start
        self.profiler.stop()
