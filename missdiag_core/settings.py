"""Settings that users write by hand: strict, and with errors that point at the key."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from missdiag_core.errors import MissDiagError, unknown_name


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def parse(cls, values: Mapping[str, Any], where: str) -> Self:
        for key in values:
            if key not in cls.model_fields:
                raise MissDiagError(f"{where}: {unknown_name('key', key, cls.model_fields)}")
        try:
            return cls.model_validate(dict(values))
        except ValidationError as error:
            problem = error.errors()[0]
            cause = problem["msg"].removeprefix("Value error, ")
            if not problem["loc"]:
                raise MissDiagError(f"{where}: {cause}.") from error
            given = "" if problem["type"] == "missing" else f" (got {problem['input']!r})"
            raise MissDiagError(f"{where}: {problem['loc'][0]}: {cause}{given}.") from error
