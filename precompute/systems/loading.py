"""Loading a user's code, and telling when it has changed."""

import importlib.util
import inspect
import sys
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from missdiag_core.errors import MissDiagError, first_line
from missdiag_core.protocol.hashing import digest
from missdiag_core.stdout import prints_to_stderr


def load(argument: str) -> tuple[Any, str | None]:
    """What `argument` names, and the file of the module that it is found in."""
    where, _, name = argument.rpartition(":")
    if not where or not name:
        raise MissDiagError(f"python:{argument}: write python:FILE.py:NAME or python:MODULE:NAME.")
    is_file, path = where.endswith(".py"), Path(where).expanduser()
    if is_file and not path.is_file():
        raise MissDiagError(f"python:{argument}: there is no file {where}.")
    # As when Python runs a script: what lies beside it can be imported.
    if (folder := str(path.resolve().parent if is_file else Path.cwd())) not in sys.path:
        sys.path.append(folder)
    try:
        with prints_to_stderr():
            module = _import_file(path) if is_file else where
            return resolve_name(f"{module}:{name}"), getattr(sys.modules[module], "__file__", None)
    except Exception as error:
        raise MissDiagError(
            f"python:{argument}: cannot be loaded: {type(error).__name__}: {first_line(error)}"
        ) from error


def _import_file(path: Path) -> str:
    name = f"_missdiag_{digest(str(path.resolve()), path.read_bytes().hex())}"
    if name not in sys.modules and (spec := importlib.util.spec_from_file_location(name, path)):
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            # Compiled from the source, since cached bytecode can miss an edit made within the same second.
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return name


def file_digest(path: str) -> str:
    return digest(Path(path).read_bytes().hex())


def code_digest(target: Any, whole_file: bool) -> str | None:
    """Changes when the code does. What that code imports or reads is beyond our sight."""
    defined = target if inspect.isfunction(target) or isinstance(target, type) else type(target)
    defined = inspect.unwrap(getattr(target, "func", getattr(target, "__wrapped__", defined)))
    try:
        return file_digest(inspect.getfile(defined)) if whole_file else digest(inspect.getsource(defined))
    except (OSError, TypeError):
        code = getattr(defined, "__code__", None)
        constants = [repr(value) for value in code.co_consts if not inspect.iscode(value)] if code else []
        return digest(code.co_code.hex(), code.co_names, constants) if code else None
