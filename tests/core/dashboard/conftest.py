import pytest
import streamlit as st
from streamlit.components.v2.component_manager import BidiComponentManager
from streamlit.testing.v1 import AppTest

from missdiag_core.dashboard.navigation import TITLES
from missdiag_core.resources import DATABASE_VARIABLE
from tests.support.data import REPOSITORY

FOLDS = [
    "table",
    "tests",
    "draws",
    "placebo",
    "fates",
    "losses",
    "rows",
    "unsupported",
    "shares",
    "outcomes",
    "reactions",
    "exits",
    "chart",
    "order",
    "pairs",
    "questions",
    "troubles",
    "sizes",
    "settings",
    "metrics",
    "slices",
]


@pytest.fixture
def visit(monkeypatch):
    """Opens a page by its link, with nothing cached."""
    # Each AppTest would search every installed package for components. The dashboard declares its own in code.
    monkeypatch.setattr(BidiComponentManager, "discover_and_register_components", lambda *_, **__: None)

    def visit(db, page, **parameters):
        monkeypatch.setenv(DATABASE_VARIABLE, str(db))
        st.cache_resource.clear()
        app = AppTest.from_file(REPOSITORY / "app.py", default_timeout=120).switch_page(f"pages/{page}.py")
        app.query_params.update(dict.fromkeys(FOLDS, "True") | parameters)
        assert not app.run().exception
        assert app.title[0].value == TITLES[page]
        return app

    return visit
