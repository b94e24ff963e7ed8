"""How to get an answer for a graph that the results file lacks."""

import shlex
from typing import Any

from missdiag_core.analysis.study import Study

_ARGUMENTS = {"python": "FILE.py:NAME", "nsm": "FOLDER", "rearev": "FOLDER", "nutrea": "FOLDER"}


def live_command(study: Study, system: str) -> str | None:
    """The command that keeps `system` loaded, to be read and not run: parts of it may be placeholders.

    None for a prediction file, which cannot be asked.
    """
    kind, settings = study.systems.at[system, "kind"], study.systems.at[system, "settings"]
    if kind == "file":
        return None
    command = ["missdiag", "dashboard", str(study.reader.path), "--live", _spec(system, str(kind), settings)]
    # What `run` takes as flags of its own. Any other setting that differs is named when the system is checked.
    for key in ("base_url", "seed"):
        if settings.get(key):
            command += ["--set", f"{key}={settings[key]}"]
    return shlex.join(command)


def _spec(name: str, kind: str, settings: dict[str, Any]) -> str:
    if name == kind or name.startswith(f"{kind}:"):
        return name
    argument = _ARGUMENTS.get(kind) or settings.get("model") or settings.get("argument")
    return f"{name}={kind}:{argument}" if argument else f"{name}={kind}"
