"""The protocol's settings, and how to read the data."""

from typing import Annotated, Self

from pydantic import Field, field_validator, model_validator

from missdiag_core.protocol.budget import DEFAULT_SEVERITIES
from missdiag_core.settings import Settings


class Protocol(Settings):
    severities: tuple[Annotated[float, Field(ge=0, le=1)], ...] = Field(DEFAULT_SEVERITIES, min_length=1)
    context: int = Field(2, ge=0)
    background: tuple[str, ...] = ()
    kg: str | None = None
    hops: int | None = Field(None, ge=1, le=10)
    max_degree: int | None = Field(None, ge=1)
    kg_columns: dict[str, str] = Field(default_factory=dict)
    seed: int = 0
    draws: int = Field(1, ge=1, le=100)
    placebo: bool = False
    mask_names: bool = False
    limit: int | None = Field(None, ge=1)
    name: str | None = Field(None, min_length=1)
    columns: dict[str, str] = Field(default_factory=dict)
    skip_invalid: bool = False

    @field_validator("severities")
    @classmethod
    def _rising(cls, severities: tuple[float, ...]) -> tuple[float, ...]:
        return tuple(sorted({abs(severity) for severity in severities}))

    @model_validator(mode="after")
    def _graph_and_hops(self) -> Self:
        if (self.kg is None) != (self.hops is None):
            raise ValueError("--kg and --hops go together: give both or neither")
        if self.max_degree is not None and self.kg is None:
            raise ValueError("--max-degree goes with --kg")
        if self.kg_columns and self.kg is None and not self.background:
            raise ValueError("--kg-column goes with --kg or --background")
        return self
