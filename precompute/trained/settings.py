"""What can be set about a network and its training. Importing this needs no torch."""

from typing import Literal

from pydantic import Field

from missdiag_core.settings import Settings


class TrainSettings(Settings):
    width: int = Field(50, ge=1, le=2048)
    dropout: float = Field(0.2, ge=0, lt=1)
    mask_sources: bool = True
    """Whether a source is barred from being an answer, as upstream."""
    threshold: float = Field(0.95, gt=0, le=1)
    """ε: nodes are answers, likeliest first, until their probabilities add up to more than this."""
    epochs: int = Field(30, ge=1)
    patience: int = Field(8, ge=1)
    """Stop after so many epochs without a better validation F1."""
    batch_size: int = Field(16, ge=1)
    learning_rate: float = Field(2e-3, gt=0)
    device: Literal["auto", "cpu", "cuda"] = "auto"


class NSMSettings(TrainSettings):
    steps: int = Field(3, ge=2, le=10)
    inverse_edges: bool = True
    reachability: bool = True
    teacher: bool = True
    teacher_weight: float = Field(0.05, ge=0)


class ReaRevSettings(TrainSettings):
    instructions: int = Field(2, ge=1, le=10)
    layers: int = Field(2, ge=1, le=10)
    rounds: int = Field(2, ge=1, le=10)


class NuTreaSettings(ReaRevSettings):
    constraints: int = Field(3, ge=1, le=10)
    backup_depth: int = Field(1, ge=1, le=10)
    backup_weight: float = Field(0.3, ge=0)


SETTINGS: dict[str, type[TrainSettings]] = {"nsm": NSMSettings, "rearev": ReaRevSettings, "nutrea": NuTreaSettings}
