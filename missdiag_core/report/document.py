"""The report: one HTML file with everything inline, for someone who has nothing installed."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from markupsafe import Markup
from plotly.offline import get_plotlyjs

from missdiag_core.errors import MissDiagError
from missdiag_core.findings import all_findings, locate_chart
from missdiag_core.findings.instances import most_telling
from missdiag_core.findings.provenance import protocol_paragraph, summary
from missdiag_core.render.html import TEMPLATES, section_html
from missdiag_core.report.pins import MOST_PINS, QUESTION, Pin, Story, question_pin
from missdiag_core.report.question import pinned_question, question_part
from missdiag_core.sections.section import Folded, Options, Section
from missdiag_core.sections.stamp import Stamp, without_folders
from missdiag_core.stats.study import Study
from missdiag_core.stats.view import View
from missdiag_core.viewer.drawing import viewer_assets

_TELLING = 3


def story_of(view: View, pins: Sequence[str]) -> Story:
    """A story of the questions that `--pin` names."""
    if len(pins) > MOST_PINS:
        raise MissDiagError(f"A report holds at most {MOST_PINS} pins, so that it stays small enough to send.")
    story = Story()
    for text in pins:
        if not (pin := question_pin(view, text)):
            raise MissDiagError(f"{view.study.reader.path}: {view.study.dataset!r} has no instance {text!r} to pin.")
        story.add(pin)
    return story


def write_report(view: View, story: Story | None = None) -> str:
    """The HTML of the report: the `story`'s pins, each under its own filters, and then the full results of `view`."""
    if not view.included.any():
        raise MissDiagError("No instance is in this cohort, so there is nothing to report. Try --cohort feasible.")
    story, path = story or Story(), view.study.reader.path
    study_named = cache(lambda name: view.study if name == view.study.dataset else Study(view.study.reader, name))
    telling = [] if any(pin.what == QUESTION for pin in story.pins) else most_telling(view, _TELLING)
    sections = (
        section
        for finding in all_findings().values()
        for options in finding.in_report(view)
        for section in finding.sections(view, Options(options))
    )
    return TEMPLATES.get_template("report/report.html.jinja").render(
        title=story.title,
        dataset=view.study.dataset,
        summary=summary(view),
        omissions=Stamp.of(view).notes,
        story=[_pinned(pin, study_named, path) for pin in story.pins],
        sections=[section_html(_without_folders(section, path)) for section in sections],
        telling=[question_part(view, instance_id, operator) for instance_id, operator in telling],
        protocol=protocol_paragraph(view),
        libraries=Markup(f"<script>{get_plotlyjs()}</script>{viewer_assets()}"),
    )


def _without_folders(section: Section, path: Path) -> Section:
    return replace(section, warnings=[without_folders(each, path) for each in section.warnings])


def _pinned(pin: Pin, study_named: Callable[[str], Study], path: Path) -> dict[str, Any]:
    """A chart comes with its section, less what is folded away. A pin that the file no longer has keeps its note."""
    shown: dict[str, Any]
    try:
        view = pin.view_in(study_named(pin.dataset))
        if pin.what == QUESTION:
            shown = {"case": pinned_question(view, pin)}
        else:
            _, section, chart, _ = locate_chart(pin.what, view, pin.options)
            exhibits = [each for each in section.exhibits if not isinstance(each, Folded)]
            section = _without_folders(replace(section, heading=chart.title, exhibits=exhibits), path)
            shown = {"section": section_html(section, level=3, note=pin.note, stamped=True)}
    except MissDiagError as error:
        shown = {"missing": without_folders(str(error).removeprefix(f"{path}: "), path)}
    return {"note": pin.note, "case": None, "section": None, "missing": None} | shown
