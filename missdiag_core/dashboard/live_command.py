"""The command that would keep a stored system loaded. It is shown to be read, and is never run from here."""

import json
import re
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from missdiag_core.secrets import has_blanks
from missdiag_core.stats.study import Study
from missdiag_core.viewer.case import is_prediction_file

PLACEHOLDERS = ("FILE.py", "FOLDER", "PATH", "VALUE")
_TRAINED = ("nsm", "rearev", "nutrea")
_NOT_SETTINGS = {"kind", "code_revision", "argument", "model", "decoding", "chat", "backend_revision"}
_NOT_SETTINGS |= {"fingerprint", "credentials", "wrappers", "learned", "predictions"}
"""The parts of a stored identity that follow from the system, and that `--set` cannot give."""
_HIDDEN = re.compile(r"hidden [0-9a-f]{12}")
_HUB_COMMIT = re.compile(r"[0-9a-f]{40}")


def live_command(study: Study, system: str) -> str | None:
    """With every stored setting, since a default may depend on the machine. None for a prediction file.

    What the file does not hold, such as a path or a password, is one of `PLACEHOLDERS`.
    """
    if is_prediction_file(study, system):
        return None
    identity = {"kind": study.systems.at[system, "kind"]} | study.systems.at[system, "settings"]
    command = ["missdiag", "dashboard", str(study.reader.path), "--live", _spec(system, identity)]
    for key, value in _settings(identity):
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        command += ["--set", f"{key}={'VALUE' if has_blanks(value) or _HIDDEN.search(text) else text}"]
    return shlex.join(command)


def _spec(name: str, identity: Mapping[str, Any]) -> str:
    kinds = ":".join(each["kind"] for each in (*identity.get("wrappers", ()), identity))
    if name == kinds or name.startswith(f"{kinds}:"):
        return name
    argument = identity.get("model") or identity.get("argument")
    if identity["kind"] == "python":
        argument = f"FILE.py:{identity.get('object') or 'NAME'}"
    elif identity["kind"] in _TRAINED:
        argument = "FOLDER"
    elif identity.get("dtype") and identity.get("model") and not _HUB_COMMIT.fullmatch(identity.get("revision") or ""):
        argument = f"PATH/{argument}"
    return f"{name}={kinds}" + (f":{argument}" if argument else "")


def _settings(identity: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    if identity["kind"] in _TRAINED:
        # The rest are the checkpoint's own.
        yield from {
            "keep_orphans": identity.get("keeps_orphans", True),
            "device": identity.get("device", "cpu"),
        }.items()
    elif "object" in identity:
        # The rest is what a user's code says of itself.
        yield from identity.get("keywords", {}).items()
    else:
        yield from ((key, value) for key, value in identity.items() if key not in _NOT_SETTINGS and value is not None)
    for wrapper in identity.get("wrappers", ()):
        yield from _settings(wrapper)
