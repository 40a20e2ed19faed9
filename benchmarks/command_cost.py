"""What a command costs, from start to end."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence


def command_cost(arguments: Sequence[str], **environment: str) -> str:
    """The seconds and the peak of memory that ``mmwsod`` takes with these arguments."""
    start, command = time.perf_counter(), [sys.executable, "-m", "mmwsod", *arguments]
    child = subprocess.Popen(command, env={**os.environ, **environment}, stdout=sys.stderr)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(1)
    return f"{time.perf_counter() - start:.0f} s, {usage.ru_maxrss * 1024 / 1e9:.2f} GB"
