"""The demo: a copy of the shipped results, and a sweep that adds one system to it."""

import gzip
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from missdiag_core.errors import MissDiagError, first_line
from missdiag_core.notices import notify
from missdiag_core.resources import DEMO_CONFIG, DEMO_RESULTS

_LIVE_MODEL = "google/flan-t5-small"
# With examples, so that its prompts are new and the shipped call cache cannot answer them.
_LIVE_NAME = "flan-t5-small, 2-shot"
_LIVE_SYSTEM = {"spec": f"{_LIVE_NAME}=direct:{_LIVE_MODEL}", "examples": 2}


@contextmanager
def working_copy() -> Iterator[Path]:
    with TemporaryDirectory(prefix="missdiag-") as folder:
        path = Path(folder) / "demo.duckdb"
        path.write_bytes(gzip.decompress(DEMO_RESULTS.read_bytes()))
        yield path


def live_sweep(db: Path) -> None:
    """Whatever stops it, the dashboard goes on."""
    from precompute.backends.resolve import require_torch
    from precompute.sweep.config import SweepConfig

    shipped = tomllib.loads(DEMO_CONFIG.read_text(encoding="utf-8"))
    values = {key: shipped[key] for key in ("data", "protocol")} | {
        "db": str(db),
        "system": [_LIVE_SYSTEM],
    }
    try:
        require_torch(f"Running {_LIVE_MODEL}")
        notify(
            f"Meanwhile, a live sweep adds {_LIVE_MODEL} with two examples. The first time, it downloads about 400 MB."
        )
        SweepConfig.parse(values, "The demo").sweep("The demo").run(db)
    except Exception as error:  # a broken install of torch can raise anything
        cause = error if isinstance(error, MissDiagError) else first_line(error)
        notify(f"Skipping the live sweep. {cause}\nThe dashboard goes on with the shipped results.")
    else:
        notify(f"The live sweep has finished. Press “Show new results” to see “{_LIVE_NAME}” among the others.")
