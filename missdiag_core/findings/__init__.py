"""The findings, one for each question that a user asks. Each module holds its numbers, its words and its figure."""

from collections.abc import Iterable, Iterator
from functools import cache
from importlib import import_module
from typing import NamedTuple

from missdiag_core.errors import MissDiagError, unknown_name
from missdiag_core.sections.section import Chart, Finding, Folded, Options, Parameters, Section
from missdiag_core.stats.view import View

_MODULES = (
    "brief.sections",
    "profile.sections",
    "outcomes.sections",
    "outcomes.reactions",
    "checks",
    "compare.sections",
    "severity",
    "snapshots",
    "slices",
    "metrics",
    "causes",
    "retrieval",
    "critical.sections",
    "runs",
    "published",
)
"""Each has `FINDINGS`. This is their order, on a page and in the report."""


class Located(NamedTuple):
    """A finding's chart."""

    finding: Finding
    section: Section
    chart: Chart
    folds: tuple[str, ...]
    """The keys of what must be opened to see it on its page."""


@cache
def all_findings() -> dict[str, Finding]:
    return {each.name: each for module in _MODULES for each in import_module(f"{__name__}.{module}").FINDINGS}


def locate_chart(name: str, view: View, options: Parameters) -> Located:
    """The chart of the finding `name`. Raises, and says why, if the view has nothing for it."""
    if not (finding := all_findings().get(name)):
        raise unknown_name("chart", name, all_findings())
    if finding.needs_cohort and not view.included.any():
        raise MissDiagError("No question is in this cohort, so there is nothing to draw.")
    why = finding.why_nothing
    for section, folds in _unfolded(finding.sections(view, Options(options))):
        for chart in (each for each in section.exhibits if isinstance(each, Chart)):
            return Located(finding, section, chart, folds)
        why = next(filter(None, [*section.finding, *section.warnings]), why)
    raise MissDiagError(why)


def _unfolded(sections: Iterable[Section], folds: tuple[str, ...] = ()) -> Iterator[tuple[Section, tuple[str, ...]]]:
    for section in sections:
        yield section, folds
        for folded in (each for each in section.exhibits if isinstance(each, Folded)):
            yield from _unfolded(folded.sections(), (*folds, folded.key))
