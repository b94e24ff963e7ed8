"""The types of the public API's arguments, checked against their annotations."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import wraps
from inspect import signature
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Any, ParamSpec, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np

from missdiag_core.errors import MissDiagError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
_WORDS = {
    str: "a string",
    float: "a number",
    int: "a whole number",
    bool: "True or False",
    os.PathLike: "a path",
    Collection: "a list of strings",
    Sequence: "a list",
    Mapping: "a dict",
}
# NumPy's numbers come out of every DataFrame.
_TAKEN_AS: dict[type, Any] = {float: Real, int: Integral, bool: (Integral, np.bool_)}


def checked(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """A wrong type raises a `MissDiagError` that names the argument, and not a `TypeError` from far inside."""

    @wraps(function)
    def checking(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        hints, called = get_type_hints(function), function.__qualname__.removesuffix(".__init__")
        for name, value in signature(function).bind_partial(*arguments, **keywords).arguments.items():
            hint = hints.get(name, Any)
            kinds = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
            if not any(_is(value, kind) for kind in kinds):
                classes = (get_origin(kind) or kind for kind in kinds if kind is not NoneType)
                wanted = " or ".join(_WORDS.get(each, f"a {each.__name__}") for each in classes)
                raise MissDiagError(f"{called}: {name} must be {wanted}, not {_described(value)}.")
        return function(*arguments, **keywords)

    return checking


def _is(value: Any, kind: Any) -> bool:
    if kind == Collection[str]:
        return isinstance(value, Collection) and all(isinstance(each, str) for each in value)
    return kind is Any or isinstance(value, _TAKEN_AS.get(kind) or get_origin(kind) or kind)


def _described(value: Any) -> str:
    text = repr(value)
    return text if len(text) <= 60 and "\n" not in text else f"a {type(value).__name__}"
