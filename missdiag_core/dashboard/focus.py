"""The URL's account of which instances to list, and whose answers to show. Other pages write it; Instance reads it."""

from dataclasses import dataclass

import streamlit as st

from missdiag_core.answers import EXITS
from missdiag_core.dashboard import url
from missdiag_core.dashboard.components import go, hold
from missdiag_core.dashboard.text import say
from missdiag_core.findings.causes import CAUSES
from missdiag_core.findings.critical.words import on_listed
from missdiag_core.findings.instances import (
    LISTS,
    PARTS,
    Focus,
    found_outside,
    instances_behind,
    view_for,
    where_it_shows,
)
from missdiag_core.findings.slices import Slicing, dimensions, members, parse_cuts
from missdiag_core.notices import count
from missdiag_core.protocol.conditions import COMPLETE
from missdiag_core.protocol.operators.base import REASONS
from missdiag_core.stats.view import View
from missdiag_core.viewer.edits import CUT, NO_EDIT
from missdiag_core.wording import isolated, label_of, listed, title_of

OF_A_QUESTION = ("draw", *NO_EDIT)
"""The parameters that do not go along to another question or operator."""
_PLACE = ("instance", "instances_page", *OF_A_QUESTION)
_NARROWING = ("cause", "slice", "versus", "also", "reason", "exit", "exit_under", "part", "critical", "fix")


@dataclass(frozen=True)
class Listing:
    """What the controls and the link ask for."""

    filters: View
    """The page's view, under the set of operators that has the one chosen."""
    view: View
    """The one that the list rests on: `filters`, unless that leaves out a system that the list needs."""
    focus: Focus
    instance_id: str | None
    """The question that is open. None if the link names none and the list is empty."""
    system: str
    """Whose answers, marks and trace are shown."""
    draw: int
    """Which of the operator's removals is shown. The list is over all that its systems have."""


def choose_focus(view: View) -> Listing:
    """Draws the row of controls, and says what of the link cannot be followed."""
    names, named = view.study.systems.index.tolist(), list(dict.fromkeys(url.read_all("system")))
    operators, known = view.every_operator, [name for name in named if name in names]
    usual_operator = view.study.usual_operator
    in_sidebar, view = view.study.label, view.under(url.read("operator", operators, usual_operator), known)
    study = view.study
    ranked = tuple(known or view.under_test or view.chosen or names)
    columns = st.container(key="focus").columns([2.9, 2.5, 2.6, 2.2, *([1.5] if view.most_draws > 1 else [])])
    with columns[0]:
        search = url.text("Search", "search", "question, answer or id", resets=_PLACE)
    with columns[1]:
        usual = "cohort" if view.included.any() else "everything"
        show = url.choose("List", "show", list(LISTS), usual, LISTS.__getitem__, resets=_PLACE)
    with columns[3]:
        operator = url.choose("Operator", "operator", operators, usual_operator, title_of, resets=OF_A_QUESTION)
    focus = Focus(
        ranked,
        operator,
        show,
        search,
        cause=url.read("cause", list(CAUSES)),
        slicing=_read_slicing(view),
        slice=st.query_params.get("slice"),
        versus=url.read("versus", names),
        also=url.read("also", names),
        reason=url.read("reason", list(REASONS)),
        exit=url.read("exit", list(EXITS)),
        exit_under=url.read("exit_under", [COMPLETE, *study.operators]),
        part=url.read("part", list(PARTS)),
        critical=st.query_params.get("critical") or None,
        fix=st.query_params.get("fix") or None,
    )
    own = view_for(view, focus)
    instance_id = st.query_params.get("instance") or _first_listed(own, focus)
    system, usual_draw = where_it_shows(own, focus, instance_id or "", url.read("trace", names, ranked[0]))
    with columns[2]:
        _choose_system([name for name in names if name in view.systems or name in (system, *ranked)], system)
    with columns[-1]:
        draw = _choose_draw(view, usual_draw)
    # So that they stay while the severity or the metric changes.
    held = {"instance": instance_id, "trace": None if named == [system] else system}
    held["draw"] = str(draw) if view.most_draws > 1 else None
    hold(held, operators=None if in_sidebar == study.label else study.label)

    choice = Listing(view, own, focus, instance_id, system, draw)
    unknown = [f"“{name}”" for name in named if name not in names]
    lacking = unknown and f"This data set has no system {listed(unknown)}. Showing {listed(ranked)} instead."
    say(lacking or "", _on_left_out(view, choice), _on_slice(choice), tone="warning")
    _show_narrowing(choice)
    return choice


def choose_ranking(view: View, choice: Listing) -> None:
    """A box that ranks the list by the mean of the systems, while the same system's answers stay on show."""
    several = len(choice.focus.systems) > 1
    if (averaged := len(choice.focus.systems if several else view.under_test)) < 2:
        return

    def changed() -> None:
        by_mean = st.session_state["instance_mean"]
        go(system=None if by_mean else choice.system, trace=choice.system if by_mean else None)

    st.session_state["instance_mean"] = several
    st.checkbox(f"Rank by the mean of {averaged} systems", key="instance_mean", on_change=changed)


def _first_listed(view: View, focus: Focus) -> str | None:
    """An id that is searched for comes before the ids that only contain it."""
    ids = [*instances_behind(view, focus)["instance_id"], *found_outside(view, focus)["instance_id"]]
    return focus.search.strip() if focus.search.strip() in ids else next(iter(ids), None)


def _choose_draw(view: View, usual: int) -> int:
    draws = list(range(view.most_draws))
    if len(draws) == 1:
        return int(url.read("draw", draws, 0))
    meaning = "Each draw removes other edges. The list has their mean, and a question opens on one that shows it."
    return url.choose("Draw", "draw", draws, usual, "Draw {}".format, resets=list(NO_EDIT), help=meaning)


def _choose_system(options: list[str], system: str) -> None:
    def changed() -> None:
        # An edit is there to be tried on one system after another, so its draw stays too.
        draw = {} if url.read_all(CUT) else {"draw": None}
        go(system=st.session_state["instance_system"], trace=None, **draw)

    st.session_state["instance_system"] = system
    st.selectbox("System", options, key="instance_system", on_change=changed)


def _read_slicing(view: View) -> Slicing | None:
    """None also where the link's slicing cannot be read, so that its slice is empty and not another one."""
    if not url.read_all("slice"):
        return None
    if not url.read_all("by"):
        return Slicing()
    by, cuts = url.read("by", list(dimensions(view.study))), parse_cuts(st.query_params.get("cuts", ""))
    removal = url.read("removal", view.study.operators)
    readable = by and cuts is not None and (removal or not url.read_all("removal"))
    return Slicing(by, removal, cuts or ()) if readable else None


def _on_left_out(view: View, choice: Listing) -> str:
    if not (apart := [name for name in choice.focus.named if name not in view.systems]):
        return ""
    if idle := [name for name in apart if name not in choice.view.systems]:
        return f"Under this metric and severity, no question is finished by {listed(idle)}, so the list has no δ."
    finished = count(int(choice.view.shared.sum()), "question")
    return (
        f"The filters leave out {listed(apart)}. This list has a cohort of its own, "
        f"from the {finished} finished by {listed(choice.focus.named)}."
    )


def _on_slice(choice: Listing) -> str:
    focus = choice.focus
    if not focus.slice or (focus.slicing and focus.slice in members(choice.view, focus.slicing, focus.systems)):
        return ""
    return f"The link names the slice “{focus.slice}”, which does not exist under these filters."


def _show_narrowing(choice: Listing) -> None:
    focus = choice.focus
    of_evidence = focus.slicing and focus.slicing.by == "evidence"
    under = title_of(focus.exit_under or focus.operator)
    terms = [
        focus.cause and f"the cause is “{label_of(focus.cause)}”",
        focus.slice and f"the slice is “{label_of(focus.slice) if of_evidence else isolated(focus.slice)}”",
        focus.versus and f"{isolated(focus.versus)} had it right and loses nothing",
        focus.also and f"{isolated(focus.also)} loses too",
        focus.reason and REASONS[focus.reason],
        focus.part and f"the outcome under {under} is “{label_of(focus.part)}”",
        focus.critical and on_listed(choice.view, focus.critical),
        focus.fix and "the repair needs the chosen fix",
        focus.exit and f"the exit under {under} is “{label_of(focus.exit)}”",
    ]
    if any(terms):
        with st.container(horizontal=True, vertical_alignment="center"):
            say(f"Only questions where {' and '.join(filter(None, terms))}.", tone="finding")
            st.button("Clear", on_click=go, kwargs=dict.fromkeys(_NARROWING + _PLACE))
