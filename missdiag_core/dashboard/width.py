"""Whether the page is as narrow as a phone's. Only the browser knows."""

import streamlit as st

_KEY, _NARROW = "page_width", "is_narrow"
_REPORTER = st.components.v2.component(
    "missdiag_width",
    js="""export default ({ data, setTriggerValue }) => {
      const page = document.querySelector('[data-testid="stMain"]');
      const watch = new ResizeObserver(() => {
        const narrow = page.clientWidth < 680;
        if (page.clientWidth && narrow !== data.narrow) setTriggerValue("changed", { narrow });
      });
      page.widthWatch?.disconnect();
      (page.widthWatch = watch).observe(page);
    }""",
)


def watch_width() -> None:
    """Once on each page. It draws the page again if `is_narrow` is, or becomes, wrong."""

    def changed() -> None:
        if report := st.session_state[_KEY].get("changed"):
            st.session_state[_NARROW] = report["narrow"] is True

    _REPORTER(key=_KEY, data={"narrow": is_narrow()}, on_changed_change=changed)


def is_narrow() -> bool:
    return bool(st.session_state.get(_NARROW))
