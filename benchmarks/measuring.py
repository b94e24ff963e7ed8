"""Timing a whole command, as a user would."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from typing import NamedTuple

MISSDIAG = [sys.executable, "-m", "missdiag"]


class Cost(NamedTuple):
    seconds: float
    peak_megabytes: float


def measure(command: Sequence[object]) -> Cost:
    started = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"This failed: {command}")
    return Cost(time.perf_counter() - started, usage.ru_maxrss / 1024)
