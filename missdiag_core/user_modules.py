"""Loading a user's code, for a system or an operator, and telling when it has changed."""

import ast
import importlib.util
import inspect
import pkgutil
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from pathlib import Path
from site import getusersitepackages
from textwrap import dedent
from types import ModuleType
from typing import Any, NamedTuple

from missdiag_core.errors import MissDiagError, first_line
from missdiag_core.protocol.hashing import digest
from missdiag_core.stdout import prints_to_stderr

_PYTHONS_FOLDERS = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")]
_LIBRARY_FOLDERS = (*_PYTHONS_FOLDERS, getusersitepackages())
_OURS = ("missdiag", "missdiag_core", "precompute")
_PREFIX = "_missdiag_"


class Loaded(NamedTuple):
    target: Any
    file: str | None
    """That of the module in which it was found."""
    imports: dict[str, str]
    """A digest of each other module of the user's that it imports, by name."""


# What `load` has brought in: each module's file, and that file's digest at the time.
_IMPORTED: dict[str, tuple[Path, str]] = {}
_FOLDERS: list[str] = []
# The user may still hold objects that were defined in these.
_UNLOADED: dict[str, ModuleType] = {}


def load(argument: str) -> Loaded:
    """What `argument` names, made from its files as they are now."""
    where, _, name = argument.rpartition(":")
    if not where or not name:
        raise MissDiagError(f"python:{argument}: write python:FILE.py:NAME or python:MODULE:NAME.")
    is_file, path = where.endswith(".py"), Path(where).expanduser()
    if is_file and not path.is_file():
        raise MissDiagError(f"python:{argument}: there is no file {where}.")
    _import_from(path.resolve().parent if is_file else Path.cwd())
    try:
        with prints_to_stderr():
            module = _import_file(path) if is_file else where
            target = pkgutil.resolve_name(f"{module}:{name}")
    except Exception as error:
        raise MissDiagError(
            f"python:{argument}: cannot be loaded: {type(error).__name__}: {first_line(error)}"
        ) from error
    file = getattr(sys.modules[module], "__file__", None)
    # It may hold modules that it imported by a name in a variable.
    held = [each.__name__ for each in vars(sys.modules[module]).values() if inspect.ismodule(each)]
    files = own_imports(path.read_bytes() if is_file else f"import {where}", also=held)
    digests = {each: file_digest(file) for each, file in files.items()}
    _IMPORTED.update({each: (file, digests[each]) for each, file in files.items()})
    return Loaded(target, file, {each: value for each, value in digests.items() if each != module})


def _import_from(folder: Path) -> None:
    """As when Python runs a script, what lies in `folder` can be imported: before other systems' namesakes."""
    if str(folder) in _FOLDERS or str(folder) not in sys.path:
        _FOLDERS[:] = dict.fromkeys([str(folder), *_FOLDERS])
        sys.path[:] = [*(each for each in sys.path if each not in _FOLDERS), *_FOLDERS]
    importlib.invalidate_caches()

    def is_outdated(name: str, file: Path, then: str) -> bool:
        namesake = PathFinder.find_spec(name, [str(folder)]) if "." not in name else None
        is_shadowed = bool(namesake and namesake.origin and Path(namesake.origin) != file)
        return is_shadowed or not file.is_file() or file_digest(file) != then

    # Python would go on with the old code, and we would store its answers under the new file's digest.
    if any(is_outdated(name, *then) for name, then in _IMPORTED.items()):
        packages = {name.partition(".")[0] for name in _IMPORTED}
        for name in [name for name in sys.modules if name.partition(".")[0] in packages or name.startswith(_PREFIX)]:
            _UNLOADED[name] = sys.modules.pop(name)
        _IMPORTED.clear()


def module_file(name: str) -> str | None:
    """The file of a module that has been imported, even if it has since been unloaded. A notebook has none."""
    return getattr(sys.modules.get(name) or _UNLOADED.get(name), "__file__", None)


def _import_file(path: Path) -> str:
    name = f"{_PREFIX}{digest(str(path.resolve()), path.read_bytes().hex())}"
    if name not in sys.modules and (spec := importlib.util.spec_from_file_location(name, path)):
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            # Compiled from the source, since cached bytecode can miss an edit made within the same second.
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return name


def file_digest(path: str | Path) -> str:
    return digest(Path(path).read_bytes().hex())


def code_digest(target: Any, whole_file: bool) -> str | None:
    """Changes when the target's own code does."""
    defined = _definition(target)
    try:
        return file_digest(inspect.getfile(defined)) if whole_file else digest(_source_of(defined))
    except (OSError, TypeError):
        code = getattr(defined, "__code__", None)
        constants = [repr(value) for value in code.co_consts if not inspect.iscode(value)] if code else []
        return digest(code.co_code.hex(), code.co_names, constants) if code else None


def late_imports(target: Any) -> dict[str, str]:
    """As `Loaded.imports`, for code that is passed in memory: the modules that it imports only when it is called."""
    try:
        source = dedent(_source_of(_definition(target)))
    except (OSError, TypeError):
        return {}
    return {name: file_digest(file) for name, file in own_imports(source).items()}


def _source_of(defined: Any) -> str:
    """As `inspect.getsource`, which finds a class only through the module that Python now has under its name."""
    name = getattr(defined, "__module__", None)
    if name in sys.modules or name not in _UNLOADED:
        return inspect.getsource(defined)
    sys.modules[name] = _UNLOADED[name]
    try:
        return inspect.getsource(defined)
    finally:
        del sys.modules[name]


def _definition(target: Any) -> Any:
    defined = target if inspect.isfunction(target) or isinstance(target, type) else type(target)
    return inspect.unwrap(getattr(target, "func", getattr(target, "__wrapped__", defined)))


def is_library(module: str, file: str | None) -> bool:
    """Whether a module is Python's, an installed library's or MissDiag's, and so not the user's own."""
    if module.partition(".")[0] in (*sys.builtin_module_names, *_OURS):
        return True
    return str(file).startswith(_LIBRARY_FOLDERS) or "site-packages" in Path(str(file)).parts


def own_imports(source: str | bytes, also: Iterable[str] = ()) -> dict[str, Path]:
    """By name, the files of the user's modules that `source` imports, or that those do. `also` names more of them.

    They are found by reading it, so that a late import counts too.
    """
    found: dict[str, Path] = {}
    waiting, seen = [*_imported(source, ""), *also], set()
    while waiting:
        if (name := waiting.pop()) in seen:
            continue
        seen.add(name)
        for spec in _specs(name):
            if spec.name not in found and spec.has_location and (file := Path(str(spec.origin))).is_file():
                found[spec.name] = file
                waiting += _imported(file.read_bytes(), spec.parent or "")
    return dict(sorted(found.items()))


def _imported(source: str | bytes, package: str) -> Iterator[str]:
    """The names of all that may be modules. What cannot be parsed, such as a compiled module, imports none."""
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                with suppress(ImportError):
                    module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                    yield from (f"{module}.{alias.name}" for alias in node.names)


def _specs(name: str) -> Iterator[ModuleSpec]:
    """Of a module of the user's and the packages above it, as far as they exist. Nothing is imported."""
    top, *below = name.split(".")
    spec = None
    with suppress(ImportError, ValueError):
        spec = find_spec(top)
    while spec and not is_library(spec.name, spec.origin or next(iter(spec.submodule_search_locations or ()), None)):
        yield spec
        if not (below and spec.submodule_search_locations):
            return
        # By its last name, since a folder with no __init__.py would look its unimported parent up in sys.modules.
        parent, spec = spec.name, PathFinder.find_spec(part := below.pop(0), list(spec.submodule_search_locations))
        if spec:
            spec.submodule_search_locations = spec.submodule_search_locations and list(spec.submodule_search_locations)
            spec.name = f"{parent}.{part}"
