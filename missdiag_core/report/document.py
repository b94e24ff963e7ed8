"""The report and the brief: each one HTML file with everything inline, for someone who has nothing installed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from markupsafe import Markup
from plotly.offline import get_plotlyjs

from missdiag_core.errors import MissDiagError
from missdiag_core.findings import all_findings, locate_chart
from missdiag_core.findings.brief.sections import brief_sections
from missdiag_core.findings.datasets import side_by_side
from missdiag_core.findings.instances import most_telling
from missdiag_core.findings.provenance import protocol_paragraph, scope, summary
from missdiag_core.render.downloads import FIGURE_SCRIPT
from missdiag_core.render.html import TEMPLATES, section_html
from missdiag_core.report.pins import MOST_PINS, QUESTION, Pin, Story, question_pin
from missdiag_core.report.question import pinned_question, question_part
from missdiag_core.sections.section import ALL, FEW, Chart, Folded, Options, Parameters, Section, Table
from missdiag_core.sections.stamp import Stamp, omissions, without_folders
from missdiag_core.stats.study import Study
from missdiag_core.stats.view import View
from missdiag_core.viewer.drawing import viewer_assets
from missdiag_core.wording import ALPHA_KEY

_TELLING = 3
_TERMS = (
    "From here on, a fact is an edge, a way of changing the facts is an operator, a choice of facts is a draw, "
    "shuffling is the placebo, a baseline is a control, and Δ is the points lost. On screen, details fold open."
)


class Part(NamedTuple):
    anchor: str
    heading: str
    html: Markup


def story_of(view: View, pins: Sequence[str]) -> Story:
    """A story of the questions that `--pin` names."""
    if len(pins) > MOST_PINS:
        raise MissDiagError(f"A report holds at most {MOST_PINS} pins, so that it stays small enough to send.")
    story = Story()
    for text in pins:
        if not (pin := question_pin(view, text)):
            raise MissDiagError(f"{view.study.reader.path}: {view.study.dataset!r} has no question {text!r} to pin.")
        story.add(pin)
    return story


def write_brief(view: View, others: Sequence[View] = (), title: str = "") -> str:
    """The HTML of the report's first page alone."""
    return _document(view, others, title, parts=[])


def write_report(view: View, story: Story | None = None, others: Sequence[View] = ()) -> str:
    """The HTML of the brief, the contents, the `story`'s pins, each under its own filters, and the results of `view`.

    With `others`, of other data sets, the results are those of all side by side, and each one's own are folded away.
    """
    views, story, path = _require_instances([view, *others]), story or Story(), view.study.reader.path
    studies = {each.study.dataset: each.study for each in views}
    study_named = cache(lambda name: studies.get(name) or Study(view.study.reader, name))
    if others:
        own = [Folded(each.study.dataset, "", partial(_results, each, story), in_print="closed") for each in views]
        sections = [
            side_by_side(views),
            Section(
                "Each data set's own results", "They are not printed. In the HTML file, they fold open.", exhibits=own
            ),
        ]
    else:
        sections = list(_results(view, story))
    telling = [] if others or any(pin.what == QUESTION for pin in story.pins) else most_telling(view, _TELLING)
    return _document(
        view,
        others,
        story.title,
        viewer_assets(),
        summary=" ".join([*(scope(each)[0] for each in views), ALPHA_KEY]) if others else summary(view),
        terms=_TERMS,
        omissions=[] if others else Stamp.of(view).notes,
        story=[_pinned(pin, study_named, path) for pin in story.pins],
        parts=[Part(f"result-{at}", each.heading, section_html(each)) for at, each in enumerate(sections, start=1)],
        telling=[question_part(view, instance_id, operator) for instance_id, operator in telling],
        protocols=list(map(protocol_paragraph, views)),
    )


def _require_instances(views: Sequence[View]) -> Sequence[View]:
    for view in views:
        if not view.included.any():
            cure = "fewer systems" if view.cohort == "feasible" else "--cohort feasible, or fewer systems"
            why = " ".join(omissions(view)) or f"Try {cure}."
            raise MissDiagError(
                f"{view.study.dataset}: no question is in this cohort, so there is nothing to report. {why}"
            )
    return views


def _document(view: View, others: Sequence[View], title: str, assets: str = "", **rest: Any) -> str:
    _require_instances([view, *others])
    first, *more = brief_sections(view, others, title)
    return TEMPLATES.get_template("report/report.html.jinja").render(
        title=title or first.heading,
        brief=[section_html(first, level=1), *map(section_html, more)],
        libraries=Markup(f"<script>{get_plotlyjs()}</script><script>{FIGURE_SCRIPT}</script>{assets}"),
        **rest,
    )


def _results(view: View, story: Story) -> Iterator[Section]:
    for finding in all_findings().values():
        for options in finding.in_report(view):
            for section in finding.sections(view, Options(options, shown=FEW)):
                if not section.is_blank:
                    yield _once(_without_folders(section, view.study.reader.path), finding.name, view, options, story)


def _once(section: Section, name: str, view: View, options: Parameters, story: Story) -> Section:
    """A section with only its main exhibit in view; and without that, if the story has shown it."""
    chart = next((each for each in section.opening if isinstance(each, Chart)), None)
    more = [each for each in section.rest if isinstance(each, Chart | Table)]
    folds = [each for each in section.rest if isinstance(each, Folded)]
    if more:
        folds.insert(0, Folded("The figures in detail", "", lambda: more, in_print="closed"))
    if chart and chart.options.get("shown") == FEW:
        whole = partial(locate_chart, name, view, {**options, "shown": ALL})
        folds.insert(0, Folded("The chart with every system", "", lambda: [whole().chart], in_print="closed"))
    # Whichever systems the pin draws: the others fold open here.
    pins = (Pin.of(name, view, **{**chart.options, "shown": each}) for each in (None, FEW, ALL)) if chart else ()
    if any(story.position(pin) is not None for pin in pins):
        return Section(section.heading, exhibits=folds, notes=["This is among the pins above."])
    return replace(section, exhibits=[*section.opening, *folds])


def _without_folders(section: Section, path: Path) -> Section:
    return replace(section, warnings=[without_folders(each, path) for each in section.warnings])


def _pinned(pin: Pin, study_named: Callable[[str], Study], path: Path) -> dict[str, Any]:
    """A chart comes with all that its section says. A pin that the file no longer has keeps its note."""
    shown: dict[str, Any]
    try:
        view = pin.view_in(study_named(pin.dataset))
        if pin.what == QUESTION:
            shown = {"case": pinned_question(view, pin)}
        else:
            _, section, chart, _ = locate_chart(pin.what, view, pin.options)
            warnings = [*pin.lacking_in(view.study), *section.warnings]
            notes = [each for each in section.small_print if each not in chart.caption()]
            section = Section(chart.title, finding=section.finding, warnings=warnings, exhibits=[chart], notes=notes)
            section = _without_folders(section, path)
            shown = {"section": section_html(section, level=3, note=pin.note, stamped=True)}
    except MissDiagError as error:
        shown = {"missing": without_folders(str(error).removeprefix(f"{path}: "), path)}
    return {"note": pin.note, "case": None, "section": None, "missing": None} | shown
