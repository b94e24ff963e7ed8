"""A user's function, class or object, and the settings that it is made and called with."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NamedTuple

from pydantic import Field
from pydantic_core import PydanticSerializationError, to_jsonable_python

from missdiag_core.errors import MissDiagError, unknown_name
from missdiag_core.secrets import Secrets
from missdiag_core.settings import Settings
from missdiag_core.stdout import prints_to_stderr
from missdiag_core.user_modules import Loaded, code_digest, file_digest, late_imports, load
from precompute.contract import CONCURRENCY, TIMEOUT, System
from precompute.systems.keywords import Keywords

SERVICE_METHODS = ("hide", "restore", "ask")


class CallLimits(Settings):
    """How `async` code and services are run. No answer depends on it, so it is not stored."""

    concurrency: int = Field(CONCURRENCY, ge=1, le=512)
    timeout: float = Field(TIMEOUT, gt=0, le=86_400)


class UserCode:
    """What `python:` names, before any object is made of it."""

    def __init__(self, argument: str, target: Any = None) -> None:
        self.argument, self.in_memory = argument, target is not None
        loaded = Loaded(target, None, late_imports(target)) if self.in_memory else load(argument)
        self.target, self.file, self.imports = loaded
        # Taken now, while the files are as they were loaded.
        self.digest = code_digest(self.target, whole_file=not self.in_memory)
        self.module_digest = file_digest(self.file) if self.file else self.digest
        is_batched = hasattr(self.target, "answer_batch")
        self.is_service = not is_batched and all(hasattr(self.target, name) for name in SERVICE_METHODS)
        self.method = "ask" if self.is_service else "answer_batch" if is_batched else None

    @cached_property
    def takes(self) -> Keywords:
        """Every setting that it can be given."""
        return Keywords(dict.fromkeys(self._limit_names, Settings)) | self._for_making | self._for_calls

    def limits(self, settings: Mapping[str, Any], where: str) -> CallLimits:
        """From those of `settings` that say how it is run. `where` begins any message."""
        return CallLimits.parse({key: value for key, value in settings.items() if key in self._limit_names}, where)

    def make(self, settings: Mapping[str, Any], where: str) -> "UserObject":
        """Each setting goes to the constructor or the method that names it, and else to a `**kwargs`."""
        making, calling = {}, {}
        for key, value in settings.items():
            is_spare = key not in self.takes.hints
            if is_spare and not self.takes.takes_any:
                raise MissDiagError(f"{where}: {unknown_name('key', key, self.takes.hints)}")
            if self.is_made_with(key):
                making[key] = self._for_making.checked(key, value, where)
            if key in self._for_calls.hints or (is_spare and key not in making):
                calling[key] = self._for_calls.checked(key, value, where)
        try:
            stored = to_jsonable_python(making | calling, inf_nan_mode="strings")
        except PydanticSerializationError as error:
            raise MissDiagError(
                f"{where}: a setting cannot be stored ({error}). Pass such a value with functools.partial."
            ) from None
        secrets = Secrets(stored, str(self.digest), self.takes.readable, self.takes.defaults)
        with self.running("making one", secrets):
            return UserObject(self, self._object(making), calling, stored, secrets)

    @contextmanager
    def running(self, what: str, secrets: Secrets) -> Iterator[None]:
        """Around the user's code, outside any answer."""
        try:
            with prints_to_stderr():
                yield
        except Exception as error:
            raise MissDiagError(f"python:{self.argument}: {what} raised {secrets.scrubbed(repr(error))}.") from error

    def is_made_with(self, key: str) -> bool:
        """Whether a setting goes to its constructor."""
        return key in self._for_making.hints or (key not in self.takes.hints and self._for_making.takes_any)

    def _object(self, keywords: Mapping[str, Any]) -> Any:
        kind: Any = self.target
        if not isinstance(kind, type):
            return kind
        return kind("", kind.settings_type(**keywords)) if issubclass(kind, System) else kind(**keywords)

    @cached_property
    def _function(self) -> Any:
        """What is called for an answer. If the target is a class, it is not yet bound."""
        if self.method or isinstance(self.target, type):
            return getattr(self.target, self.method or "__call__")
        return self.target

    @cached_property
    def _for_making(self) -> Keywords:
        if not isinstance(self.target, type):
            return Keywords()
        if issubclass(self.target, System):
            return Keywords.of_fields(self.target.settings_type)
        return Keywords.of_callable(self.target, after=0)

    @cached_property
    def _for_calls(self) -> Keywords:
        member = inspect.getattr_static(self.target, self.method or "__call__", None)
        has_self = isinstance(self.target, type) and inspect.isfunction(member)
        if isinstance(self.target, type) and not (self.method or has_self):
            return Keywords()
        return Keywords.of_callable(self._function, after=(1 if self.method else 3) + has_self)

    @cached_property
    def is_async(self) -> bool:
        function = self._function
        return callable(function) and any(
            map(inspect.iscoroutinefunction, (function, inspect.unwrap(function), type(function).__call__))
        )

    @property
    def _limit_names(self) -> Sequence[str]:
        return ["timeout"] if self.is_service else list(CallLimits.model_fields) if self.is_async else []


class UserObject(NamedTuple):
    """A user's code with its settings."""

    code: UserCode
    target: Any
    calling: Mapping[str, Any]
    """The keywords for every call."""
    stored: Mapping[str, Any]
    """Those and its constructor's as JSON, secrets included."""
    secrets: Secrets

    def identity(self) -> dict[str, Any]:
        code = self.code
        wants_nodes = not code.is_service and getattr(self.target, "wants_nodes", False)
        identity = {"object": code.argument.rpartition(":")[2], "code": code.digest, "keeps_orphans": wants_nodes}
        # The module that names it may only wrap or set up code that is defined elsewhere.
        if code.module_digest != code.digest:
            identity["module"] = code.module_digest
        if code.imports:
            identity["imports"] = code.imports
        if self.stored:
            identity["keywords"] = self.secrets.concealed(self.stored)
        with code.running("its identity()", self.secrets):
            own = dict(self.target.identity()) if hasattr(self.target, "identity") else {}
        return identity | self.secrets.declared(own)
