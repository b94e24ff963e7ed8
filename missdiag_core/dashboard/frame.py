"""What surrounds every page: the menu, the filters, progress, and what to show when there is nothing to."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from html import escape
from importlib.resources import files
from pathlib import Path

import streamlit as st

from missdiag_core.dashboard import navigation, pinning, url
from missdiag_core.dashboard.loading import database_path, snapshot
from missdiag_core.dashboard.sections import page_options, show_section
from missdiag_core.dashboard.text import say
from missdiag_core.dashboard.width import watch_width
from missdiag_core.errors import MissDiagError
from missdiag_core.findings import all_findings
from missdiag_core.findings.doubts import why_unscored
from missdiag_core.findings.provenance import scope
from missdiag_core.protocol.operators import PAPER_OPERATORS
from missdiag_core.render.downloads import FIGURE_SCRIPT
from missdiag_core.scoring.metrics import METRICS
from missdiag_core.sections.section import Options, Section
from missdiag_core.sections.stamp import omissions
from missdiag_core.stats.study import Operators, Study
from missdiag_core.stats.view import COHORTS, View, choose_view, default_metric, default_severity, usual_study
from missdiag_core.store import locks
from missdiag_core.store.connection import FileState, file_state, is_absent
from missdiag_core.store.reader import fill_command
from missdiag_core.wording import ALPHA_KEY, listed, title_of

_HERE = files("missdiag_core.dashboard")
_STYLES = f"<style>{(_HERE / 'page.css').read_text(encoding='utf-8')}</style>"
_SCRIPT = f"<script>{(_HERE / 'page.js').read_text(encoding='utf-8')}{FIGURE_SCRIPT}</script>"
_WATCH_SECONDS = 4
Running = set[tuple[str, str]]
"""The data set and name of each system in a live sweep."""
_RESUME = "To resume, run the same command again: what is stored is kept."


def show_findings(
    name: str,
    below_chart: Callable[[View], None] | None = None,
    above: Callable[[View], bool] | None = None,
    own_scope: bool = False,
    without_results: Mapping[str, Callable[[None, Options], Iterable[Section]]] | None = None,
) -> None:
    """A page of the findings that name it as theirs. Its title is the first section's heading.

    `below_chart` draws what follows the main chart. `above` may draw something before it all, and says whether it did.
    `without_results` has the findings to show where there is no view.
    """

    def show(sections: Iterable[tuple[str, Section]], view: View | None) -> None:
        is_second = bool(above and view and view.included.any() and above(view))
        for position, (finding, section) in enumerate(sections):
            if position:
                show_section(section, finding, view)
            else:
                below = partial(below_chart, view) if below_chart and view and view.included.any() else None
                show_section(section if is_second else replace(section, heading=""), finding, view, below_chart=below)

    def body(view: View) -> None:
        findings, options = [each for each in all_findings().values() if each.page == name], page_options()
        if not view.included.any():
            say(_why_no_instances(view) if findings[0].needs_cohort else "", tone="warning")
            findings = [each for each in findings if not each.needs_cohort]
        show(((each.name, section) for each in findings for section in each.sections(view, options)), view)

    def alone() -> None:
        findings = (without_results or {}).items()
        show(((finding, section) for finding, make in findings for section in make(None, page_options())), None)

    show_page(name, body, False, alone if without_results else None, own_scope)


def show_page(
    name: str,
    body: Callable[[View], None],
    needs_cohort: bool = True,
    without_results: Callable[[], None] | None = None,
    own_scope: bool = False,
) -> None:
    """Run a page's `body` under the filters. Without `needs_cohort`, it runs even if they select no instance.

    A page that does not show the user's results gives `without_results`, to run when there are none. One whose
    figures do not rest on the filters' instances gives `own_scope`, and says itself what they rest on.
    """
    navigation.ensure_navigation()
    url.begin()
    title, path = navigation.TITLES[name], database_path()
    st.set_page_config(page_title=f"{title} · MissDiag", layout="wide", initial_sidebar_state=270)
    st.html(_STYLES)
    with st.sidebar:
        st.html(f'<div class="brand">MissDiag</div>{_SCRIPT}', unsafe_allow_javascript=True)
        navigation.menu()
    heading = st.container(horizontal=True, vertical_alignment="center", key="heading")
    heading.title(title, anchor=False, width="content")
    with heading:
        watch_width()
    # Filled last, when the page has read all of the link that it is going to.
    alerts = st.container(key="alerts")
    view = None
    try:
        state, running, study = file_state(path), locks.running(path), _choose_study(path)
        view = _choose_view(study) if study and study.metrics and study.severities else None
        with heading:
            _watch(path, state, running, redraw=view is None)
        if view is None and without_results:
            without_results()
        elif view is None:
            _explain_empty(path, study)
        else:
            if not (without_results or own_scope):
                # Instance shows any operator's list, whichever set the sidebar has.
                operator = url.read("operator", view.every_operator, quietly=True) if name == "instance" else None
                _say_scope(view.under(operator) if operator else view, running, with_omissions=name != "runs")
            if needs_cohort and not view.included.any():
                say(_why_no_instances(view), tone="warning")
            else:
                body(view)
    except MissDiagError as error:
        say(str(error), tone="error")
    with heading:
        _copy_link(view)
    with alerts:
        say(*url.unknown(), tone="warning")
        say(st.session_state.pop(pinning.PROBLEM, ""), tone="error")


def _explain_empty(path: Path, study: Study | None) -> None:
    if study:
        say(*why_unscored(study), tone="warning")
        return
    if path.exists():
        say(f"{path} holds no data set yet. This page fills once a sweep writes to it.", tone="finding")
    else:
        say(f"There is no file {path}. Check the path; or, if a sweep is about to make it, wait.", tone="warning")
    say("To look around first, run `missdiag demo`. This is how a file of this name would be made:", tone="note")
    st.code(fill_command(path), language="bash", wrap_lines=True)


def _why_no_instances(view: View) -> str:
    if view.shared.any():
        return "No question is feasible for every operator. Choose the feasible cohort, or see Data and runs for why."
    return "These systems have no finished question in common under this metric and severity. Choose others."


def _choose_study(path: Path) -> Study | None:
    if is_absent(path) or not (found := snapshot(path)).datasets:
        return None
    with st.sidebar:
        # Instance holds the last two without their being among the parameters yet.
        others = [key for key in (*st.query_params, "instance", "trace") if key not in ("dataset", *url.DISPLAY)]
        return found.study(url.choose("Data set", "dataset", found.datasets, resets=others))


def _choose_view(study: Study) -> View:
    # Whoever sets a filter has moved on from the pin that they opened.
    resets = [url.REPORT_FILTERS]
    with st.sidebar:
        names = study.systems.index.tolist()
        systems = url.choose_several(
            "Systems", "systems", names, "All that have finished", resets=[*resets, "first", "second"]
        )
        study = usual_study(study, systems)
        if len(sets := {"+".join(each): each for each in study.operator_sets}) > 1:
            label = url.choose(
                "Operators",
                "operators",
                list(sets),
                study.label,
                lambda each: _title(sets[each]),
                resets=[*resets, "operator", "removal"],
            )
            study = study.under(sets[label])
        titles = {name: METRICS[name].title for name in study.metrics}
        metric = url.choose("Metric", "metric", study.metrics, default_metric(study), titles.__getitem__, resets=resets)
        severity, cohort = default_severity(study.severities), "feasible"
        if study.has_severity:
            severity = url.choose(
                "Severity α",
                "severity",
                study.severities,
                severity,
                "{:g}".format,
                look="buttons",
                resets=resets,
                help=ALPHA_KEY,
            )
        meanings = "  \n".join(f"**{name}**: {meaning}" for name, meaning in COHORTS.items())
        if study.is_paper:
            cohort = url.choose("Cohort", "cohort", list(COHORTS), look="buttons", help=meanings, resets=resets)
    view = choose_view(study, systems, metric, severity, cohort, tuple(study.operators))
    # Now, and not inside a cached_property: in Python 3.11, that would keep every other visitor waiting too.
    view.study.scores(view.metric)
    return view


def _title(operators: Operators) -> str:
    return "The paper's four" if operators == PAPER_OPERATORS else listed(map(title_of, operators))


def _say_scope(view: View, running: Running, with_omissions: bool) -> None:
    """Shown on every page, so that no screenshot lacks it. `running` was read before the view's figures were."""
    say(*scope(view), tone="note", short=True)
    if not with_omissions:
        return
    study = view.study
    # A sweep may have begun, or finished, since.
    live = {name for dataset, name in running | locks.running(study.reader.path) if dataset == study.dataset}
    stopped = [name for name in view.wanted if study.systems.at[name, "running"] and name not in live]
    advice = f"The run of {listed(stopped)} was stopped. {_RESUME}" if stopped else ""
    say(advice, *omissions(view), tone="warning", short=True)


def _copy_link(view: View | None) -> None:
    """The link spells the defaults out, since they can change as the file grows."""
    parameters = url.changed(url.held() | (navigation.filters_of(view) if view else {}) | {url.REPORT_FILTERS: None})
    query = escape(json.dumps(url.address("", parameters)))
    st.html(f'<div class="copying"><button data-query="{query}">Copy link</button></div>', width="content")


@st.fragment(run_every=_WATCH_SECONDS)
def _watch(path: Path, shown: FileState, was_running: Running, redraw: bool) -> None:
    """A page does not change under a reader's eyes: it offers to."""
    changed, running = file_state(path) != shown, locks.running(path)
    if changed and redraw:
        st.rerun()
    if not (changed or running or was_running):
        return
    try:
        reader = snapshot(path).reader
        unfinished = reader.unfinished()
        stopped = [
            each
            for dataset in {dataset for dataset, _ in was_running - running}
            for each in reader.stopped(dataset)
            if (dataset, each.system) in was_running
        ]
    except MissDiagError:
        unfinished = stopped = []
    with st.container(horizontal=True, horizontal_alignment="right", vertical_alignment="center", key="progress"):
        if unfinished:
            (system, done, planned), *others = unfinished
            waiting = f"; {len(others)} more to come" if others else ""
            text = escape(f"{system}: {done:,} of {planned:,} conditions{waiting}")
            st.html(f'<div class="running">{text}<progress value="{done}" max="{planned}"></progress></div>')
        elif stopped:
            system, done, planned = stopped[0]
            st.html(f'<div class="running">{escape(system)} stopped at {done:,} of {planned:,}. {_RESUME}</div>')
        if changed and st.button("Show new results", icon=":material/refresh:", type="primary"):
            st.rerun()
