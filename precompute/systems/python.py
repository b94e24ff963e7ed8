"""A user's own function or object as a system."""

import importlib.util
import inspect
import sys
from collections.abc import Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from missdiag_core.errors import MissDiagError, first_line
from missdiag_core.protocol.hashing import digest
from missdiag_core.settings import Settings
from precompute.contract import Returned, System, SystemInput


class PythonSystem(System[Settings]):
    def __init__(self, argument: str, settings: Settings, target: Any = None) -> None:
        super().__init__(argument, settings)
        module_file = None
        self._target = target
        if target is None:
            self._target, module_file = _load(argument)
        self._code = _code_digest(self._target, whole_file=target is None)
        self._module = _file_digest(module_file) if module_file else self._code
        if isinstance(self._target, type):
            kind: Any = self._target
            try:
                self._target = kind("", kind.settings_type()) if issubclass(kind, System) else kind()
            except Exception as error:
                raise MissDiagError(f"python:{argument}: making one raised {error!r}.") from error
        self._batched = hasattr(self._target, "answer_batch")
        if not (self._batched or callable(self._target)):
            raise MissDiagError(
                f"python:{argument}: expected a function (question, sources, triples), or an object with answer_batch."
            )
        self.batch_size = getattr(self._target, "batch_size", 32 if self._batched else 1)
        self.wants_nodes = getattr(self._target, "wants_nodes", False)
        self.uses_gpu = getattr(self._target, "uses_gpu", False)

    def identity(self) -> dict[str, Any]:
        own = self._target.identity() if hasattr(self._target, "identity") else {}
        code = {"object": self.argument.rpartition(":")[2], "code": self._code, "keeps_orphans": self.wants_nodes}
        # The module that names it may only wrap or set up code that is defined elsewhere.
        return code | ({"module": self._module} if self._module != self._code else {}) | own

    def answer_batch(self, inputs: Sequence[SystemInput]) -> Sequence[Returned]:
        if self._batched:
            return self._target.answer_batch(inputs)
        return [self._target(task.question, task.sources, task.triples) for task in inputs]


def _load(argument: str) -> tuple[Any, str | None]:
    """What `argument` names, and the file of the module that it is found in."""
    where, _, name = argument.rpartition(":")
    if not where or not name:
        raise MissDiagError(f"python:{argument}: write python:FILE.py:NAME or python:MODULE:NAME.")
    is_file = where.endswith(".py")
    if is_file and not Path(where).is_file():
        raise MissDiagError(f"python:{argument}: there is no file {where}.")
    # As when Python runs a script: what lies beside it can be imported.
    if (folder := str(Path(where).resolve().parent if is_file else Path.cwd())) not in sys.path:
        sys.path.append(folder)
    try:
        module = _import_file(Path(where)) if is_file else where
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


def _file_digest(path: str) -> str:
    return digest(Path(path).read_bytes().hex())


def _code_digest(target: Any, whole_file: bool) -> str | None:
    """Changes when the code does. What that code imports or reads is beyond our sight."""
    defined = target if inspect.isfunction(target) or isinstance(target, type) else type(target)
    defined = inspect.unwrap(getattr(target, "func", getattr(target, "__wrapped__", defined)))
    try:
        return _file_digest(inspect.getfile(defined)) if whole_file else digest(inspect.getsource(defined))
    except (OSError, TypeError):
        code = getattr(defined, "__code__", None)
        constants = [repr(value) for value in code.co_consts if not inspect.iscode(value)] if code else []
        return digest(code.co_code.hex(), code.co_names, constants) if code else None
