"""Progress on standard error: a bar in a terminal, and a line now and then in a log."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

_LOG_SECONDS = 30


class Estimate:
    """Judges by the later half of the time so far: stored replies come all at once first, and an agent's in bursts."""

    def __init__(self, total: int) -> None:
        self.total, self.done = total, 0
        self._marks = deque([(0.0, 0)])

    def advance(self, count: int, elapsed: float) -> None:
        self.done += count
        self._marks.append((elapsed, self.done))
        while len(self._marks) > 2 and self._marks[1][0] <= elapsed / 2:
            self._marks.popleft()

    @property
    def time_left(self) -> str:
        (since, before), (until, _) = self._marks[0], self._marks[-1]
        if self.done == before:
            return "unknown"
        return str(timedelta(seconds=round((self.total - self.done) * (until - since) / (self.done - before))))


@contextmanager
def progress_bar(
    name: str, total: int, quiet: bool = False, unit: str = "conditions"
) -> Iterator[Callable[[int], None]]:
    """Gives the function that counts what is finished."""
    console, estimate = Console(stderr=True, quiet=quiet), Estimate(total)
    label = TextColumn("{task.description}", markup=False)
    columns = label, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), "left {task.fields[left]}"
    started = logged = time.monotonic()
    with Progress(*columns, console=console, redirect_stdout=False) as progress:
        task = progress.add_task(name, total=total, left=estimate.time_left)

        def advance(count: int) -> None:
            nonlocal logged
            now = time.monotonic()
            estimate.advance(count, now - started)
            progress.update(task, advance=count, left=estimate.time_left)
            if not console.is_terminal and now - logged > _LOG_SECONDS:
                logged = now
                console.out(
                    f"{name}: {estimate.done:,} of {total:,} {unit}, time left {estimate.time_left}", highlight=False
                )

        yield advance
