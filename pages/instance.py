import pandas as pd
import streamlit as st

from missdiag_core.analysis.case import Case
from missdiag_core.analysis.listing import Focus, instances_behind
from missdiag_core.analysis.view import View
from missdiag_core.dashboard import url
from missdiag_core.dashboard.exhibits import table
from missdiag_core.dashboard.focus import choose_focus
from missdiag_core.dashboard.frame import show_page
from missdiag_core.dashboard.inspector import choose_layout, inspect
from missdiag_core.dashboard.pinning import pin_question
from missdiag_core.dashboard.text import say
from missdiag_core.narrative.wording import points
from missdiag_core.notices import count
from missdiag_core.report import tabulate


def show_list(listed: pd.DataFrame, focus: Focus) -> None:
    mean = f", mean δ {points(listed['delta'].mean())}" if listed["delta"].notna().any() else ""
    order = "gain" if focus.show == "gain" else "loss"
    with url.expander(f"{count(len(listed), 'instance')}{mean}; largest {order} first", "list") as part:
        if part.open:
            here = {key: url.read_all(key) for key in st.query_params}
            ids = listed["instance_id"]
            table(
                tabulate.instances_table(listed), "instances", lambda row, _: here | {"instance": ids[row]}, most_rows=6
            )


def show_steps(view: View, ids: list[str], current: str, operator: str) -> None:
    place = ids.index(current) if current in ids else -1
    for label, step in {"Previous": place - 1, "Next": place + 1}.items():
        target = ids[step] if 0 <= step < len(ids) else None
        st.button(label, disabled=target is None, on_click=url.write, kwargs={"instance": target})
    say(f"{place + 1:,} of {len(ids):,}" if place >= 0 else "Not in this list", tone="note")
    pin_question(view, current, operator, None)


def body(view: View) -> None:
    if not view.systems:
        say("None of these systems has finished an instance under this metric and severity.", tone="warning")
        return
    focus = choose_focus(view)
    listed = instances_behind(view, focus)
    show_list(listed, focus)
    ids = listed["instance_id"].tolist()
    current = url.read("instance", view.study.instances["instance_id"].tolist(), ids[0] if ids else None)
    if current is None:
        say("No instance matches. Widen the search, or list them all.", tone="warning")
        return
    # So that the question stays while the severity or the operator changes.
    url.hold(instance=current)
    with st.container(horizontal=True, vertical_alignment="center"):
        show_steps(view, ids, current, focus.operator)
        layout = choose_layout()
    inspect(Case.of(view, current), focus, layout)


show_page(
    "instance",
    "One question's graph under each operator, with the removed edges dashed. Below it: what each system answered.",
    body,
    needs_cohort=False,
)
