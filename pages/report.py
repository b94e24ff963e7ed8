from typing import Any

import streamlit as st

from missdiag_core.analysis.view import View
from missdiag_core.dashboard import navigation, url
from missdiag_core.dashboard.frame import show_page
from missdiag_core.dashboard.text import say
from missdiag_core.narrative.provenance import protocol_paragraph
from missdiag_core.report.document import MOST_PINS, resolve_pin, write_report


def body(view: View) -> None:
    pinned = {pin: found for pin in url.read_all("pin")[:MOST_PINS] if (found := resolve_pin(view, pin))}
    saving: dict[str, Any] = {"type": "primary", "icon": ":material/download:", "on_click": "ignore"}
    st.download_button(
        "Download the report", lambda: write_report(view, list(pinned)), "report.html", "text/html", **saving
    )

    st.subheader("Pinned instances", anchor=False)
    if not pinned:
        say("None is pinned, so the report shows the most telling few. Pin your own on the Instance page.", tone="note")
    questions = view.study.instances.set_index("instance_id")["question"]
    for pin, (instance, operator, severity) in pinned.items():
        with st.container(horizontal=True, vertical_alignment="center", border=True):
            say(f"{questions[instance]} ({operator}, α = {severity:g})")
            navigation.link("instance", "Open", instance=instance, operator=operator, severity=severity)
            others = [other for other in pinned if other != pin]
            st.button("Unpin", key=f"unpin_{pin}", on_click=url.write, kwargs={"pin": others})

    st.subheader("The protocol that it states", anchor=False)
    say(protocol_paragraph(view), tone="note")


show_page(
    "report",
    "One HTML file for someone who has nothing installed: the findings, figures and pinned instances, under the "
    "filters that you have set. It opens with no server and no network, and prints.",
    body,
)
