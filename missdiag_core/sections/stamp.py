"""What figures rest on and what they leave out, which a chart or table still says once it has left its page."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import pandas as pd

from missdiag_core.notices import count
from missdiag_core.stats.memory import remembered
from missdiag_core.stats.scoring_versions import rescore_command
from missdiag_core.stats.view import View
from missdiag_core.wording import ALPHA_KEY, LOST, MEASURES, listed, over_draws, span, title_of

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
    """What the view leaves out, with no advice on what to run."""
    figures: str = ""
    """What the numbers are, where their headings leave that open."""
    slicing: str = ""
    """What the questions are split by, with the cuts: a few words, which also go into a file's name."""
    intervals: str = ""
    """A sentence on what its intervals are, if it has any."""
    citation: str = ""
    """Whose figures they are, if not the user's own."""

    @classmethod
    def of(cls, view: View, **changes: Any) -> Self:
        """The stamp of a view. `changes` are the fields in which one exhibit differs from it."""
        severity = f"{view.severity:g}" if view.study.has_severity else ""
        notes = tuple(without_folders(each, view.study.reader.path) for each in omissions(view, False))
        return replace(
            cls(view.study.dataset, view.title, severity, view.cohort, tuple(view.systems), notes), **changes
        )

    @classmethod
    def of_all_severities(cls, view: View, **changes: Any) -> Self:
        severities = view.study.severities if view.study.has_severity else []
        return cls.of(view, severity=", ".join(f"{severity:g}" for severity in severities), **changes)

    @classmethod
    def measuring(cls, view: View, measure: str = LOST, **changes: Any) -> Self:
        """As `of`, for what removals did: in one of `MEASURES`."""
        stamp = cls.of(view, **changes)
        return stamp.in_measure(measure, {name: view.draws[name] for name in stamp.systems})

    def in_measure(self, measure: str = LOST, draws: Mapping[str, int] | None = None) -> Self:
        """`draws` are those of its systems."""
        words = MEASURES[measure]
        figures = f"The figures give {words.meaning}{over_draws(draws or {}, in_full=True)}. {self.figures}"
        return replace(self, metric=words.of(self.metric), figures=figures.strip())

    def saying(self, figures: str) -> Self:
        """With more on what the numbers are, for the reader of a download."""
        return replace(self, figures=f"{self.figures} {figures}".strip())

    def sentences(self) -> list[str]:
        """For a caption."""
        systems = f" Systems: {', '.join(self.systems)}." if self.systems else ""
        scope = f" at α = {self.severity}, {self.cohort} cohort" if self.severity else ""
        sliced = f"Sliced by: {self.slicing}." if self.slicing else ""
        more = filter(None, [self.severity and ALPHA_KEY, sliced, self.figures, self.intervals, self.citation])
        return [f"{self.dataset}: {self.metric}{scope}.{systems}", *more, *self.notes]

    def columns(self) -> dict[str, str]:
        """For a CSV file, which has no room for a caption."""
        named = {"Data set": self.dataset, "Metric": self.metric, "α": self.severity, "Cohort": self.cohort}
        named |= {"Systems": "; ".join(self.systems), "Notes": " ".join(self.notes), "Figures": self.figures}
        named |= {"Slicing": self.slicing, "Intervals": self.intervals, "Citation": self.citation}
        return {name: text for name, text in named.items() if text}

    def file_name(self, name: str) -> str:
        """Without a suffix, and safe on any system."""
        systems = self.systems if len(self.systems) <= _NAMED_IN_FILES else [f"{len(self.systems)} systems"]
        scope = [f"alpha {self.severity}", self.cohort] if self.severity else []
        parts = [name, *filter(None, [self.slicing]), self.dataset, self.metric.replace("Δ", "delta"), *scope, *systems]
        # Cut in bytes, which is what file systems count.
        safe = (re.sub(r"[^\w.]+", "-", part).encode()[-_LONGEST_PART:].decode(errors="ignore") for part in parts)
        return "_".join(part.strip("-.") for part in safe)[:120]


def size(view: View) -> str:
    """How many instances the figures rest on, of all that the view's systems have finished."""
    return f"N = {span(view.included.sum(0))} of {view.shared.sum():,}"


def extent(view: View) -> str:
    """`size`, with the draws if there are several."""
    return size(view) + over_draws(view.draws)


@remembered
def omissions(view: View, with_advice: bool = True) -> list[str]:
    """The systems that a view leaves out, and the work that its own systems have not done, a sentence each."""
    study, done = view.study, view.study.finished(view.metric, view.severity).sum(1)
    by_operator = study.removals.planned[study.severities.index(view.severity)]
    planned = by_operator[:, by_operator.any(0)].all(1)
    said = _on_stale(view, with_advice)
    for (system, row), finished in zip(study.systems.iterrows(), done, strict=True):
        troubles = troubles_of(row)
        has = f"{system} has {finished:,} of {len(study.instances):,} questions{view.at_severity}"
        if system in view.wanted and system not in (*view.systems, *view.stale):
            said.append(f"Left out: {'; '.join([has, *troubles])}.")
        elif system in view.systems and (troubles or finished < planned.sum()):
            said.append(f"Incomplete: {'; '.join([has, *troubles])}.")
    if not planned.all():
        under = "" if study.is_paper else f" under {title_of(study.usual_operator)}"
        said.append(f"Not run{view.at_severity}{under}: {(~planned).sum():,} of {len(planned):,} questions.")
    if len(view.systems) > 1 and view.shared.sum() < max(done[study.systems.index.isin(view.systems)]):
        said.append(
            f"Figures rest on the {count(view.shared.sum(), 'question')} that all the systems shown have finished."
        )
    return said


def _on_stale(view: View, with_advice: bool) -> list[str]:
    advice = f" To bring them up to date, run `{rescore_command(view.study)}`." if with_advice else ""
    return [
        f"Left out: {listed(name for name in view.stale if view.stale[name] == of)}, with scores from another version "
        f"of {of}.{advice}"
        for of in dict.fromkeys(view.stale.values())
    ]


def without_folders(text: str, path: Path) -> str:
    """A report or a download gets handed on, and need not carry the sender's folders."""
    return text.replace(shlex.quote(str(path)), shlex.quote(path.name)).replace(str(path), path.name)


def troubles_of(system: pd.Series) -> list[str]:
    """From a row of `Study.systems`."""
    parts = []
    if system["running"]:
        parts.append(f"unfinished, with {system['answered']:,} of {system['planned']:,} conditions answered")
    if system["failed"]:
        parts.append(f"{count(system['failed'], 'condition')} failed")
    if system["too_long"]:
        parts.append(f"{count(system['too_long'], 'question')} too long")
    return parts
