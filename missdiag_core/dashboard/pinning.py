"""The buttons that keep a finding for the report."""

import streamlit as st

from missdiag_core.analysis.view import View
from missdiag_core.dashboard import url
from missdiag_core.report.document import pin_for


def pin_question(view: View, instance_id: str, operator: str, system: str | None) -> None:
    """A button that pins one question as it is shown, or unpins it."""
    pins, pin = url.read_all("pin"), pin_for(instance_id, operator, view.severity)
    others = [each for each in pins if each != pin]
    label, after = ("Unpin", others) if pin in pins else ("Pin to report", [*others, pin])
    st.button(label, icon=":material/keep:", on_click=url.write, kwargs={"pin": after})
