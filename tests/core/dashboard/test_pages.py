import pytest
import streamlit as st
from streamlit.testing.v1 import AppTest

from missdiag_core.dashboard.navigation import TITLES
from missdiag_core.resources import DATABASE_VARIABLE
from tests.support.data import DANUBE, REPOSITORY, row, write_rows
from tests.support.studies import sweep

FOLDS = [
    "table",
    "tests",
    "outside",
    "list",
    "unsupported",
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
    def visit(db, page, **parameters):
        monkeypatch.setenv(DATABASE_VARIABLE, str(db))
        st.cache_resource.clear()
        app = AppTest.from_file(REPOSITORY / "app.py", default_timeout=120).run()
        app.switch_page(f"pages/{page}.py")
        app.query_params.update(dict.fromkeys(FOLDS, "True") | parameters)
        assert not app.run().exception
        assert app.title[0].value == TITLES[page]
        return app

    return visit


def said(app):
    return " ".join(element.proto.body for element in app.main.get("html"))


@pytest.mark.parametrize("page", TITLES)
@pytest.mark.parametrize(
    "parameters", [{}, {"cohort": "feasible", "systems": "hub", "severity": "0.5", "metric": "recall"}]
)
def test_every_page_draws_with_everything_unfolded(visit, swept, page, parameters):
    text = said(visit(swept, page, **parameters))
    assert "cannot be read" not in text
    assert "<b>x</b>" not in text


@pytest.fixture(scope="module")
def meagre(tmp_path_factory):
    """No common cohort, an instance with no edges, and a system that always fails."""
    folder = tmp_path_factory.mktemp("meagre")
    data = write_rows(folder / "d.jsonl", [row(1, triples=DANUBE[:3]), row(2, triples=[])])
    sweep(folder / "r.duckdb", data, ["hub", "guess", ("broken", lambda *_: 1 / 0)], severities=(0.3,))
    return folder / "r.duckdb"


@pytest.mark.parametrize("page", TITLES)
@pytest.mark.parametrize("parameters", [{}, {"cohort": "feasible", "instance": "q2"}, {"systems": "broken"}])
def test_every_page_copes_with_next_to_nothing(visit, meagre, page, parameters):
    assert "cannot be read" not in said(visit(meagre, page, **parameters))


def test_a_missing_file_shows_the_command_that_fills_it(visit, db):
    assert f"--db {db}" in visit(db, "profiles").code[0].value
    assert not db.exists()
    assert visit(db, "published").get("plotly_chart")


def test_a_failed_read_is_a_message_and_not_a_figure(visit, db):
    db.write_text("not a database")
    app = visit(db, "profiles")
    assert "not a MissDiag results file" in said(app)
    assert not app.get("plotly_chart")


def test_a_stale_link_says_what_is_missing(visit, swept):
    assert "The link names gone, 0.9" in said(visit(swept, "profiles", systems="gone", severity="0.9"))


def test_a_filter_is_written_to_the_url(visit, swept):
    app = visit(swept, "profiles")
    app.selectbox(key="url_metric").set_value("recall").run()
    assert app.query_params["metric"] in ("recall", ["recall"])
    assert "recall at α = 0.3" in said(app)
