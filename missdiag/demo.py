"""The demo: a copy of the shipped results, a sweep that adds one system to it, and a model for what-ifs."""

import gzip
import os
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from missdiag_core.errors import MissDiagError, first_line
from missdiag_core.files import drafted
from missdiag_core.live.messages import Orders
from missdiag_core.notices import notify
from missdiag_core.resources import DEMO_CONFIG, DEMO_RESULTS, PINS_VARIABLE, user_folder
from missdiag_core.store.connection import is_absent, log_of
from missdiag_core.store.reader import Reader

_LIVE_MODEL = "google/flan-t5-small"
# With examples, so that its prompts are new and the shipped call cache cannot answer them.
_LIVE_NAME = "flan-t5-small, 2-shot"
_LIVE_SYSTEM = {"spec": f"{_LIVE_NAME}=direct:{_LIVE_MODEL}", "examples": 2}


@contextmanager
def working_copy(out: Path | None) -> Iterator[Path]:
    """The shipped results at `out`, or in a temporary folder. A copy that is already at `out` is used as it is."""
    if out:
        if is_absent(out):
            _unpack(out)
        elif _shipped()["data"] not in Reader(out).datasets():
            raise MissDiagError(
                f"{out}: holds other results than the demo's, and was left as it is. Choose another --out."
            )
        notify(f"The demo's results file is {out.absolute()}")
        yield out
        return
    with TemporaryDirectory(prefix="missdiag-") as folder:
        _unpack(path := Path(folder) / "demo.duckdb")
        # The copy goes when the demo ends, and the pins should not.
        os.environ.setdefault(PINS_VARIABLE, str(user_folder() / "demo.pins.json"))
        notify(f"The demo's results file is {path}, until it ends. To keep it, give --out FILE.")
        yield path


def _unpack(path: Path) -> None:
    with drafted(path) as draft:
        draft.write_bytes(gzip.decompress(DEMO_RESULTS.read_bytes()))
        log_of(path).unlink(missing_ok=True)


def _shipped() -> dict[str, Any]:
    return tomllib.loads(DEMO_CONFIG.read_text(encoding="utf-8"))


def _config(db: Path, systems: list[dict[str, Any]]) -> dict[str, Any]:
    shipped = _shipped()
    return {"data": shipped["data"], "protocol": shipped["protocol"], "db": str(db), "system": systems}


def live_orders(db: Path, timeout: float) -> list[Orders]:
    """One worker for all the systems that use the small model; none without the `sweep` extra."""
    from precompute.backends.resolve import has_torch
    from precompute.systems.registry import parse_spec

    # The shipped answers are a CPU's, and the device is part of a system's identity.
    shipped = [table | {"device": "cpu"} for table in _shipped()["system"] if table["spec"].endswith(_LIVE_MODEL)]
    tables = [_LIVE_SYSTEM, *shipped]
    names = [parse_spec(str(table["spec"])).name for table in tables]
    return [Orders(names, _config(db, tables), {}, "The demo", str(Path.cwd()), timeout)] if has_torch() else []


def live_sweep(db: Path) -> None:
    """Whatever stops it, the dashboard goes on."""
    from precompute.backends.resolve import require_torch
    from precompute.sweep.config import SweepConfig

    try:
        require_torch(f"Running {_LIVE_MODEL}")
        notify(
            f"Meanwhile, a live sweep adds {_LIVE_MODEL} with two examples. The first time, it downloads about 400 MB."
        )
        SweepConfig.parse(_config(db, [_LIVE_SYSTEM]), "The demo").sweep("The demo").run(db)
    except Exception as error:  # a broken install of torch can raise anything
        cause = error if isinstance(error, MissDiagError) else first_line(error)
        notify(f"Skipping the live sweep. {cause}\nThe dashboard goes on with the shipped results.")
    else:
        notify(f"The live sweep has finished. Press “Show new results” to see “{_LIVE_NAME}” in {_shipped()['data']}.")
