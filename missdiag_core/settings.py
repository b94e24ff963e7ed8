"""Settings that users write by hand: strict, and with errors that point at the key."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from missdiag_core.errors import MissDiagError, unknown_name

Parsed = TypeVar("Parsed")


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def parse(cls, values: Mapping[str, Any], where: str) -> Self:
        return checked(cls.model_validate, values, cls.model_fields, where)


def checked(validate: Callable[[Any], Parsed], values: Mapping[str, Any], keys: Collection[str], where: str) -> Parsed:
    """What one of pydantic's validators makes of `values`, which may have only `keys`. `where` begins any message."""
    for key in values:
        if key not in keys:
            raise MissDiagError(f"{where}: {unknown_name('key', key, keys)}")
    try:
        return validate(dict(values))
    except ValidationError as error:
        problem = error.errors()[0]
        cause = problem["msg"].removeprefix("Value error, ")
        if not problem["loc"]:
            raise MissDiagError(f"{where}: {cause}.") from error
        given = "" if problem["type"] == "missing" else f" (got {problem['input']!r})"
        raise MissDiagError(f"{where}: {problem['loc'][0]}: {cause}{given}.") from error
