"""A dashboard of a benchmark's own."""

import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from benchmarks.measuring import MISSDIAG


class Server(NamedTuple):
    address: str
    command_id: int
    """The process of `missdiag dashboard`, whose child serves the pages."""

    def peak_megabytes(self) -> float:
        """On Linux only."""
        child = Path(f"/proc/{self.command_id}/task/{self.command_id}/children").read_text().split()[0]
        return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{child}/status").read_text())[0]) / 1024


@contextmanager
def dashboard(db: Path, *options: str) -> Iterator[Server]:
    """Runs `missdiag dashboard` for as long as the block does."""
    with subprocess.Popen([*MISSDIAG, "dashboard", str(db), *options], stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(found[0] for line in process.stderr or () if (found := re.search(r"http://\S+", line)))
            yield Server(address, process.pid)
        finally:
            process.terminate()
