"""Progress on standard error: a bar in a terminal, and a line now and then in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn

_LOG_SECONDS = 30


@contextmanager
def progress_bar(
    name: str, total: int, quiet: bool = False, unit: str = "conditions"
) -> Iterator[Callable[[int], None]]:
    """Gives the function that counts what is finished."""
    console = Console(stderr=True, quiet=quiet)
    label = TextColumn("{task.description}", markup=False)
    columns = label, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), "left", TimeRemainingColumn()
    started = logged = time.monotonic()
    # An agent's conditions finish in bursts, so the estimate looks far back.
    with Progress(*columns, console=console, speed_estimate_period=3600, redirect_stdout=False) as progress:
        task = progress.add_task(name, total=total)

        def advance(count: int) -> None:
            nonlocal logged
            progress.advance(task, count)
            if not console.is_terminal and (now := time.monotonic()) - logged > _LOG_SECONDS:
                logged, done = now, int(progress.tasks[0].completed)
                left = timedelta(seconds=round((now - started) * (total - done) / done)) if done else "unknown"
                console.out(f"{name}: {done:,} of {total:,} {unit}, time left {left}", highlight=False)

        yield advance
