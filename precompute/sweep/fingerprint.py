"""A digest of a function or object that is passed in memory: its code, and all that it carries or refers to."""

import copy
import copyreg
import inspect
import logging
import sys
import threading
from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from hashlib import blake2b
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from pydantic import BaseModel

from missdiag_core.user_modules import is_library, module_file
from precompute.contract import Configured

_PLAIN = (type(None), bool, int, float, complex, str, type(...))
_WITHOUT_STATE = (logging.Logger, type(threading.Lock()), type(threading.RLock()))
# Python and its tools keep these on every class, and they say nothing of what it does.
_BOOKKEEPING = ("__dict__", "__weakref__", "__doc__", "__module__", "__slotnames__", "__firstlineno__", "_abc_impl")

# A system that counts its calls or fills a cache has changed after a run, and is still the same system.
_GREW_FROM: dict[str, str] = {}


class Opaque(Exception):
    """Something is held whose contents cannot be seen, such as an open connection. The argument names its type."""


def fingerprint(target: Any) -> str:
    """The same for two targets only if nothing that can be seen tells them apart. Raises `Opaque`."""
    found = _digest(target)
    return _GREW_FROM.get(found, found)


def note_run(target: Any, before: str) -> None:
    """Take the state that a run has left `target` in for the one that it had `before`, for the rest of this process."""
    try:
        _GREW_FROM[_digest(target)] = before
    except Opaque:
        return


def declares_identity(target: Any) -> bool:
    """Whether its author has said what its answers depend on, with an `identity()` of their own."""
    method = getattr(target, "identity", None)
    return inspect.isroutine(method) and getattr(method, "__func__", method) is not Configured.identity


def carries_state(target: Any) -> bool:
    """False for a class, a plain function, and an object with no attributes."""
    if isinstance(target, FunctionType):
        return bool(target.__closure__)
    return not isinstance(target, type) and (not _is_users(type(target)) or bool(_expendable(target).__getstate__()))


def _digest(target: Any) -> str:
    walk = _Walk()
    try:
        walk.add(target)
    except RecursionError:
        raise Opaque("a structure too deep to follow") from None
    return walk.hash.hexdigest()


class _Walk:
    def __init__(self) -> None:
        self.hash = blake2b(digest_size=16)
        # The objects are kept, so that no id is used again.
        self._seen: dict[int, tuple[int, Any]] = {}
        self._in_globals = False

    def add(self, value: Any) -> None:
        if type(value) in _PLAIN:
            self._write(repr(value))
        elif type(value) in (bytes, bytearray):
            self._write(value)
        elif type(value) is tuple:
            self._add_all("tuple", value)
        elif id(value) in self._seen:
            self._write(f"again {self._seen[id(value)][0]}")
        else:
            self._seen[id(value)] = len(self._seen), value
            self._add_new(value)

    def _write(self, text: str | bytes | bytearray | memoryview) -> None:
        data = text.encode(errors="backslashreplace") if isinstance(text, str) else text
        self.hash.update(len(data).to_bytes(8))
        self.hash.update(data)

    def _add_all(self, kind: str, values: Any) -> None:
        self._write(kind)
        for value in values:
            self.add(value)
        self._write("end")

    def _add_new(self, value: Any) -> None:
        torch = sys.modules.get("torch")
        if type(value) is list:
            self._add_all("list", value)
        elif type(value) in (dict, type(type.__dict__)):
            self._add_all("dict", list(value.items()))
        elif type(value) in (set, frozenset):
            # A set's order differs from process to process.
            self._add_all("set", sorted(repr(each) if type(each) in _PLAIN else _digest(each) for each in value))
        elif isinstance(value, ModuleType):
            self._write(value.__name__)
        elif isinstance(value, _WITHOUT_STATE):
            self._write(type(value).__name__)
        elif isinstance(value, CodeType):
            self._add_all("code", (value.co_code, value.co_names, value.co_consts))
        elif isinstance(value, FunctionType):
            self._add_function(value)
        elif isinstance(value, MethodType):
            self._add_all("method", (value.__func__, value.__self__))
        elif isinstance(value, type):
            self._add_class(value)
        elif torch and isinstance(value, torch.Tensor) and value.layout == torch.strided and not value.is_meta:
            # A pickled tensor holds its address in memory.
            self._write(f"{value.dtype} {value.shape}")
            self._write(value.detach().cpu().contiguous().reshape(-1).view(torch.uint8).numpy().data)
        elif declares_identity(value):
            self._add_all("declared", (type(value), value.identity()))
        else:
            self._add_as_pickled(value)

    def _add_function(self, function: FunctionType) -> None:
        self._write(function.__qualname__)
        self._add_all("closure", _enclosed(function))
        if not _is_users(function):
            self._write(str(function.__module__))
            return
        self.add(_source_of(function) or function.__code__)
        self._add_all("arguments", (function.__defaults__, function.__kwdefaults__, vars(function)))
        names = sorted(set(_names_in(function.__code__)))
        outside, self._in_globals = self._in_globals, True
        self._add_all("globals", _referred_to(names, function.__globals__))
        self._in_globals = outside

    def _add_class(self, kind: type) -> None:
        self._write(kind.__qualname__ if _is_users(kind) else f"{kind.__module__}.{kind.__qualname__}")
        if _is_users(kind):
            self.add(kind.__bases__)
            for name, member in list(vars(kind).items()):
                unwrapped = _function_behind(member)
                is_special = name.startswith("__") and not isinstance(unwrapped, FunctionType)
                if name not in _BOOKKEEPING and not is_special and not inspect.ismemberdescriptor(member):
                    self._add_all(name, [unwrapped])

    def _add_as_pickled(self, value: Any) -> None:
        """By the parts that pickle would make it again from."""
        try:
            registered = copyreg.dispatch_table.get(type(value))
            parts = registered(value) if registered else _expendable(value).__reduce_ex__(4)
        except Exception:  # an object may refuse with anything
            # A function commonly uses a client or a file of its module. All the rest of that is still followed.
            if not self._in_globals:
                raise Opaque(f"{type(value).__module__}.{type(value).__qualname__}") from None
            self._write(type(value).__qualname__)
            return
        if isinstance(parts, str):
            self._add_all(parts, [getattr(value, "__wrapped__", None)])
        else:
            self._add_all("object", [tuple(part) if isinstance(part, Iterator) else part for part in parts])


def _expendable(value: Any) -> Any:
    """Asked for their state, LlamaIndex's models delete from themselves whatever cannot be pickled."""
    has_own_state = isinstance(value, BaseModel) and type(value).__getstate__ is not BaseModel.__getstate__
    return copy.copy(value) if has_own_state else value


def _enclosed(function: FunctionType) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        try:
            yield cell.cell_contents
        except ValueError:  # not assigned yet
            yield None


def _function_behind(member: Any) -> Any:
    if isinstance(member, property):
        return member.fget
    if isinstance(member, staticmethod | classmethod):
        return member.__func__
    return member.func if isinstance(member, cached_property) else member


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _referred_to(names: list[str], scope: Mapping[str, Any], follow_modules: bool = True) -> Iterator[tuple[str, Any]]:
    """The values of `names` in `scope`, and in the user's own modules that it names: `K`, and `config.K`."""
    for name in names:
        if name in scope and not name.startswith("__"):
            yield name, (value := scope[name])
            if follow_modules and isinstance(value, ModuleType) and _is_users(value):
                yield from _referred_to(names, vars(value), follow_modules=False)


def _source_of(function: FunctionType) -> str | None:
    """Preferred to bytecode, which changes with Python. A lambda's is its whole line, which may hold others too."""
    if function.__code__.co_name == "<lambda>":
        return None
    try:
        return inspect.getsource(function.__code__)
    except (OSError, TypeError):
        return None


def _is_users(defined: Any) -> bool:
    """Whether a function, class or module is the user's own code, and not Python's, a library's or MissDiag's."""
    name = defined.__name__ if isinstance(defined, ModuleType) else str(defined.__module__)
    return not _is_library(name)


@cache
def _is_library(module: str) -> bool:
    return is_library(module, module_file(module))
