"""What a chart or table says of itself once it has left its page."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from missdiag_core.analysis.profiles import LOST
from missdiag_core.analysis.view import View
from missdiag_core.narrative.checks import over_draws
from missdiag_core.narrative.glossary import MEASURES
from missdiag_core.narrative.notices import omissions, without_folders

_NAMED_IN_FILES = 3
_LONGEST_PART = 36


@dataclass(frozen=True)
class Stamp:
    dataset: str
    metric: str
    severity: str
    """Empty for what rests on no severity, and so on no cohort."""
    cohort: str
    systems: tuple[str, ...]
    notes: tuple[str, ...] = ()
    """What the view leaves out."""
    figures: str = ""
    """What the numbers are, where their headings leave that open."""
    measure: str = LOST
    """What a column with an operator's name holds."""

    @classmethod
    def of(cls, view: View, **changes: Any) -> Self:
        """The stamp of a view. `changes` are the fields in which one exhibit differs from it."""
        severity = f"{view.severity:g}"
        notes = tuple(without_folders(each, view.study.reader.path) for each in omissions(view))
        return replace(
            cls(view.study.dataset, view.title, severity, view.cohort, tuple(view.systems), notes), **changes
        )

    @classmethod
    def measuring(cls, view: View, measure: str = LOST, **changes: Any) -> Self:
        """As `of`, for what removals did: Δ, the score left or the share kept."""
        stamp = cls.of(view, **changes)
        return stamp.in_measure(measure, {name: view.draws[name] for name in stamp.systems})

    def in_measure(self, measure: str = LOST, draws: Mapping[str, int] | None = None) -> Self:
        """`draws` are those of its systems."""
        words = MEASURES[measure]
        figures = f"The figures give {words.meaning}{over_draws(draws or {}, in_full=True)}. {self.figures}"
        return replace(self, metric=words.of(self.metric), measure=measure, figures=figures.strip())

    def sentences(self) -> list[str]:
        """For a caption."""
        systems = f" Systems: {', '.join(self.systems)}." if self.systems else ""
        scope = f" at α = {self.severity}, {self.cohort} cohort" if self.severity else ""
        return [f"{self.dataset}: {self.metric}{scope}.{systems}", *filter(None, [self.figures]), *self.notes]

    def columns(self) -> dict[str, str]:
        """For a CSV file, which has no room for a caption."""
        named = {"Data set": self.dataset, "Metric": self.metric, "α": self.severity, "Cohort": self.cohort}
        named |= {"Systems": "; ".join(self.systems), "Notes": " ".join(self.notes), "Figures": self.figures}
        return {name: text for name, text in named.items() if text}

    def file_name(self, name: str) -> str:
        """Without a suffix, and safe on any system."""
        systems = self.systems if len(self.systems) <= _NAMED_IN_FILES else [f"{len(self.systems)} systems"]
        scope = [f"alpha {self.severity}", self.cohort] if self.severity else []
        parts = [name, self.dataset, self.metric.replace("Δ", "delta"), *scope, *systems]
        # Cut in bytes, which is what file systems count.
        safe = (re.sub(r"[^\w.]+", "-", part).encode()[-_LONGEST_PART:].decode(errors="ignore") for part in parts)
        return "_".join(part.strip("-.") for part in safe)[:120]
