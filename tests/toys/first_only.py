"""A toy wrapper: it keeps only the first few answers of another system."""

from missdiag_core.settings import Settings
from precompute.contract import SystemInput
from precompute.wrappers import Reviser


class FirstOnlySettings(Settings):
    keep: int = 1


class FirstOnly(Reviser[FirstOnlySettings]):
    settings_type = FirstOnlySettings

    def revise(self, task: SystemInput, answers: list[str]) -> list[str]:
        return answers[: self.settings.keep]
