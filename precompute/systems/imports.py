"""The user's own modules that some code imports, found by reading it, so that a late import counts too."""

import ast
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path
from site import getusersitepackages

_FOLDERS = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")]
_LIBRARY_FOLDERS = (*_FOLDERS, getusersitepackages())
_OURS = ("missdiag", "missdiag_core", "precompute")


def is_library(module: str, file: str | None) -> bool:
    """Whether a module is Python's, an installed library's or MissDiag's, and so not the user's own."""
    if module.partition(".")[0] in (*sys.builtin_module_names, *_OURS):
        return True
    return str(file).startswith(_LIBRARY_FOLDERS) or "site-packages" in Path(str(file)).parts


def own_imports(source: str | bytes, package: str = "", also: Iterable[str] = ()) -> dict[str, Path]:
    """By name, the files of the user's modules that `source` imports, or that those do. `also` names more of them."""
    found: dict[str, Path] = {}
    waiting, seen = [*_imported(source, package), *also], set()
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
                    module = resolve_name("." * node.level + (node.module or ""), package)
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
