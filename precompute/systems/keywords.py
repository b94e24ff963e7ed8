"""The settings that a system takes, and their values from what a user wrote."""

import inspect
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum
from pathlib import PurePath
from types import NoneType, UnionType
from typing import Any, Literal, Self, Union, get_args, get_origin

from pydantic import TypeAdapter, ValidationError

from missdiag_core.errors import MissDiagError
from missdiag_core.secrets import is_credential
from missdiag_core.settings import Settings

_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
_BY_NAME = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


@dataclass(frozen=True)
class Keywords:
    hints: Mapping[str, Any] = field(default_factory=dict)
    """The type of each: `Any` if nothing shows it, and `Settings` if a class of settings checks it."""
    takes_any: bool = False
    """Whether there is a `**kwargs`."""
    readable: frozenset[str] = frozenset()
    """Those whose type shows that they hold no secret."""
    defaults: Mapping[str, str] = field(default_factory=dict)
    """Those that are text."""

    @classmethod
    def of_fields(cls, settings_type: type[Settings]) -> Self:
        fields = settings_type.model_fields
        readable = frozenset(name for name, each in fields.items() if _is_no_secret(each.annotation))
        return cls(dict.fromkeys(fields, Settings), readable=readable)

    @classmethod
    def of_callable(cls, function: Callable[..., Any], after: int) -> Self:
        """The parameters of `function` that follow the first `after`, which are given by position."""
        try:
            parameters = list(inspect.signature(function).parameters.values())
        except (TypeError, ValueError):
            return cls()
        with suppress(Exception):  # an annotation in quotes may name what only a type checker imports
            parameters = list(inspect.signature(function, eval_str=True).parameters.values())
        given = [each.name for each in parameters if each.kind in _POSITIONAL][:after]
        hints = {each.name: _hint(each) for each in parameters if each.kind in _BY_NAME and each.name not in given}
        readable = frozenset(name for name, hint in hints.items() if _is_no_secret(hint))
        defaults = {each.name: each.default for each in parameters if isinstance(each.default, str)}
        return cls(hints, any(each.kind is each.VAR_KEYWORD for each in parameters), readable, defaults)

    def __or__(self, other: "Keywords") -> "Keywords":
        return Keywords(
            {**self.hints, **other.hints},
            self.takes_any or other.takes_any,
            self.readable | other.readable,
            {**self.defaults, **other.defaults},
        )

    def name_of(self, key: str) -> str | None:
        """The setting that `key` names. The command line has lowered its case."""
        return key if key in self.hints else next((name for name in self.hints if name.lower() == key), None)

    def from_text(self, key: str, text: str) -> Any:
        """The value of `--set key=text`. Where no type is known, it is JSON if it can be, and else the text."""
        hint = self.hints.get(key, Any)
        if hint is Settings:
            # They turn text into numbers and truth values themselves, but not into tables.
            try:
                return json.loads(text) if text.startswith("{") else text
            except ValueError as error:
                raise MissDiagError(f"--set {key}: is not valid JSON: {error}.") from error
        if hint is Any and is_credential(key, text) and text.lower() not in ("true", "false", "null"):
            return text
        if hint is not Any:
            with suppress(ValidationError):
                return TypeAdapter(hint).validate_python(text)
        try:
            return json.loads(text.lower() if text in ("True", "False") else text, parse_constant=str)
        except ValueError:
            return text

    def checked(self, key: str, value: Any, where: str) -> Any:
        """`value` as the type that `key` has."""
        if (hint := self.hints.get(key, Any)) in (Any, Settings) or value is None:
            return value
        try:
            return TypeAdapter(hint).validate_python(value)
        except ValidationError as error:
            raise MissDiagError(f"{where}: {key}: {error.errors()[0]['msg']}.") from None


def _is_no_secret(hint: Any) -> bool:
    """A path, or one of the choices that the code itself lists."""
    if get_origin(hint) in (Union, UnionType):
        return all(map(_is_no_secret, get_args(hint)))
    return get_origin(hint) is Literal or (isinstance(hint, type) and issubclass(hint, Enum | PurePath | NoneType))


def _hint(parameter: inspect.Parameter) -> Any:
    """By its annotation, or else by its default."""
    if parameter.annotation is not parameter.empty and not isinstance(parameter.annotation, str):
        with suppress(Exception):  # pydantic knows only some types
            TypeAdapter(parameter.annotation)
            return parameter.annotation
    # `temperature=0` does not mean whole numbers only.
    by_default: dict[type, Any] = {str: str, bool: bool, int: int | float, float: float}
    return by_default.get(type(parameter.default), Any)
