"""What surrounds every page: the menu, the filters, progress, and what to show when there is nothing to."""

from collections.abc import Callable
from importlib.resources import files
from pathlib import Path

import streamlit as st

from missdiag_core.analysis.study import Study
from missdiag_core.analysis.view import View, choose_view, default_metric, default_severity
from missdiag_core.dashboard import navigation, url
from missdiag_core.dashboard.loading import database_path, snapshot
from missdiag_core.dashboard.text import say
from missdiag_core.errors import MissDiagError
from missdiag_core.narrative.glossary import COHORTS
from missdiag_core.narrative.notices import left_out
from missdiag_core.narrative.provenance import summary
from missdiag_core.notices import count
from missdiag_core.scoring.metrics import METRICS
from missdiag_core.store.connection import FileState, file_state
from missdiag_core.store.reader import fill_command

_HERE = files("missdiag_core.dashboard")
_STYLES = f"<style>{(_HERE / 'page.css').read_text(encoding='utf-8')}</style>"
_SCRIPT = f"<script>{(_HERE / 'page.js').read_text(encoding='utf-8')}</script>"
_WATCH_SECONDS = 4


def show_page(
    name: str,
    how_to_read: str,
    body: Callable[[View], None],
    needs_cohort: bool = True,
    without_results: Callable[[], None] | None = None,
) -> None:
    """Run a page's `body` under the filters. Without `needs_cohort`, it runs even if they select no instance.

    A page that does not show the user's results gives `without_results`, to run when there are none.
    """
    navigation.ensure_navigation()
    url.hold()
    title = navigation.TITLES[name]
    st.set_page_config(page_title=f"{title} · MissDiag", layout="wide", initial_sidebar_state=270)
    st.html(_STYLES)
    with st.sidebar:
        st.html(f'<div class="brand">MissDiag</div>{_SCRIPT}', unsafe_allow_javascript=True)
        navigation.menu()
    st.title(title, anchor=False)
    say(how_to_read, tone="lead")
    try:
        view = _filtered(database_path())
        if view and not without_results:
            _say_scope(view)
        if view is None:
            (without_results or _explain_empty)()
        elif needs_cohort and not view.included.any():
            say(_why_no_instances(view), tone="warning")
        else:
            body(view)
    except MissDiagError as error:
        say(str(error), tone="warning")


def _explain_empty() -> None:
    say(f"{database_path()} has no results yet. This command fills it:", tone="finding")
    st.code(fill_command(database_path()), language="bash", wrap_lines=True)
    say("To look around first, run: missdiag demo", tone="note")


def _why_no_instances(view: View) -> str:
    if view.shared.any():
        return "No instance is feasible for every operator. Choose the feasible cohort, or see Data and runs for why."
    return "These systems have no finished instance in common under this metric and severity. Choose others."


def _filtered(path: Path) -> View | None:
    state = file_state(path)
    found = snapshot(path) if path.exists() and path.stat().st_size else None
    with st.sidebar:
        view = None
        if found and found.datasets:
            # Instance holds the last two without their being among the parameters yet.
            others = [key for key in (*st.query_params, "instance", "trace") if key != "dataset"]
            study = found.study(url.choose("Data set", "dataset", found.datasets, resets=others))
            view = _choose(study) if study.metrics and study.severities else None
        _watch(path, state, redraw=view is None)
    return view


def _choose(study: Study) -> View:
    systems = url.choose_several("Systems", "systems", study.systems.index.tolist(), "All that have finished")
    metric = url.choose("Metric", "metric", study.metrics, default_metric(study), lambda name: METRICS[name].title)
    usual = default_severity(study.severities)
    severity = url.choose("Severity α", "severity", study.severities, usual, "{:g}".format, look="buttons")
    meanings = "  \n".join(f"**{name}**: {meaning}" for name, meaning in COHORTS.items())
    cohort = url.choose("Cohort", "cohort", list(COHORTS), look="buttons", help=meanings)
    return choose_view(study, systems, metric, severity, cohort)


def _say_scope(view: View) -> None:
    """Shown on every page, so that no screenshot lacks it, and no stale link passes for the view that it named."""
    study = view.study
    offered = {
        "dataset": [study.dataset],
        "systems": study.systems.index,
        "metric": study.metrics,
        "severity": study.severities,
    }
    lacking = [name for key, names in offered.items() for name in url.read_all(key) if name not in map(str, names)]
    wanted = url.read_all("systems") or study.systems.index
    sentences = left_out(study, view.metric, view.severity)
    apart = [sentence for name, sentence in sentences.items() if name in wanted and name not in view.systems]
    say(summary(view), *apart[:4], tone="note")
    if len(apart) > 4:
        say(f"{count(len(apart) - 4, 'more system')} left out; see Data and runs.", tone="note")
    if lacking:
        say(f"The link names {', '.join(lacking)}, which this file lacks. Showing the default instead.", tone="warning")


@st.fragment(run_every=_WATCH_SECONDS)
def _watch(path: Path, shown: FileState, redraw: bool) -> None:
    """A page does not change under a reader's eyes: it offers to."""
    if file_state(path) == shown:
        return
    if redraw:
        st.rerun()
    try:
        progress = snapshot(path).reader.unfinished()
    except MissDiagError:
        progress = []
    for system, done, planned in progress:
        say(f"{system}: {done:,} of {planned:,} conditions", tone="note")
        st.progress(done / planned)
    if st.button("Show new results", icon=":material/refresh:", type="primary", width="stretch"):
        st.rerun()
