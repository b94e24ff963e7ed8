import itertools
import json
import re
import shlex
from urllib.parse import parse_qs, urlsplit
from xml.etree import ElementTree

import pytest

import missdiag as api
from missdiag_core.dashboard.navigation import TITLES
from missdiag_core.errors import MissDiagError
from missdiag_core.findings.profile import numbers as profiles
from missdiag_core.findings.severity import gaps_in_curves
from missdiag_core.report.document import write_report
from missdiag_core.report.pins import read_story
from missdiag_core.resources import PINS_VARIABLE
from missdiag_core.sections.stamp import omissions
from tests.support.data import DANUBE, row, write_rows
from tests.support.pages import said
from tests.support.studies import sweep, view_of

CHARTS = {"instance": 0, "critical": 0, "report": 0, "published": 4, "profiles": 3}


def list_summary(app):
    """What Instance's list says of itself."""
    (listed,) = (each.proto for each in app.main.get("bidi_component") if each.proto.component_name == "missdiag_list")
    return json.loads(listed.json)["summary"]


def assert_drawn(app, page):
    assert "said error" not in said(app)
    assert len(app.get("plotly_chart")) == CHARTS.get(page, 1)


@pytest.mark.parametrize("page", TITLES)
@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"cohort": "feasible", "systems": ["hub", "guess"], "severity": "0.50", "metric": "recall", "measure": "left"},
    ],
)
def test_every_page_draws_with_everything_unfolded(visit, swept, page, parameters):
    app = visit(swept, page, **parameters)
    assert_drawn(app, page)
    assert "<b>x</b>" not in said(app)
    assert "The link names" not in said(app)
    # Identifiers belong in links, not in what is read.
    assert not re.search("answer_adjacent|source_context|answer_removed", re.sub("<[^>]*>", "", said(app)))


def test_an_error_in_place_of_a_chart_fails_that_check(visit, swept, monkeypatch):
    def broken(*_):
        raise MissDiagError("Something is amiss.")

    monkeypatch.setattr("missdiag_core.findings.profile.sections.profile_heatmap", broken)
    app = visit(swept, "profiles")
    assert "Something is amiss." in said(app)
    with pytest.raises(AssertionError):
        assert_drawn(app, "profiles")


@pytest.fixture(scope="module")
def meagre(tmp_path_factory):
    """No common cohort, an instance with no edges, and a system that always fails."""
    folder = tmp_path_factory.mktemp("meagre")
    data = write_rows(folder / "d.jsonl", [row(1, triples=DANUBE[:3]), row(2, triples=[])])
    sweep(folder / "r.duckdb", data, ["hub", "guess", ("broken", lambda *_: 1 / 0)], severities=(0.3,))
    return folder / "r.duckdb"


@pytest.mark.parametrize("page", TITLES)
@pytest.mark.parametrize(
    "parameters", [{}, {"cohort": "feasible", "instance": "q2", "measure": "kept"}, {"systems": "broken"}]
)
def test_every_page_copes_with_next_to_nothing(visit, meagre, page, parameters):
    assert "said error" not in said(visit(meagre, page, **parameters))


def test_a_missing_file_is_named_with_a_command_that_can_be_pasted(visit, tmp_path):
    app = visit(db := tmp_path / "my results.duckdb", "profiles")
    assert "There is no file" in said(app)
    assert shlex.split(app.code[0].value)[-1] == str(db)
    assert not db.exists()
    assert visit(db, "published").get("plotly_chart")


def stopping_after(answers):
    asked = itertools.count()

    def answer(question, sources, triples):
        if next(asked) >= answers:
            raise MissDiagError("Stopped.")
        return [triples[0][2]]

    answer.identity = dict
    return "mine", answer


def test_a_sweep_that_has_only_begun_and_one_that_failed_say_so(visit, tmp_path):
    with pytest.raises(MissDiagError, match="Stopped"):
        sweep(begun := tmp_path / "begun.duckdb", "atlas:dev", [stopping_after(0)], limit=2)
    assert re.search("its sweep is starting.*mine: unfinished, with 0 of 26", said(visit(begun, "profiles")))
    sweep(failed := tmp_path / "failed.duckdb", "atlas:dev", [("mine", lambda *_: 1 / 0)], limit=2)
    assert re.search("nothing that was tried succeeded.*26 conditions failed.*ZeroDiv", said(visit(failed, "profiles")))
    with pytest.raises(MissDiagError, match="nothing that was tried succeeded"):
        api.Results(failed)


def test_what_a_view_lacks_is_said_alike_on_pages_in_the_report_and_in_the_terminal(visit, db, caplog):
    with pytest.raises(MissDiagError, match="Stopped"):
        sweep(db, "atlas:dev", [stopping_after(120)], limit=20)
    sweep(db, "atlas:dev", ["guess"], limit=2)
    said_of = omissions(view := view_of(db))
    assert [sentence.split(" has ")[0] for sentence in said_of] == ["Incomplete: mine", "Left out: guess"]
    assert "unfinished" in said_of[0]
    api.Results(db)
    runs = said(visit(db, "runs"))
    for shown in (said(visit(db, "profiles")), runs, write_report(view), caplog.text):
        assert all(sentence in shown for sentence in said_of)
    assert "Every system has" not in runs


def test_a_point_on_a_severity_curve_is_the_profile_at_that_severity(db):
    sweep(db, "atlas:dev", ["hub"], limit=20)
    sweep(db, "atlas:dev", ["guess"], limit=4)
    sweep(db, "atlas:dev", ["guess"], limit=20, severities=(0.3,))
    curves, columns = profiles.curves(view := view_of(db)), ["system", "operator", "n", "delta"]
    for severity, points in curves.groupby("severity"):
        assert (
            points[columns].values.tolist() == profiles.profile(view_of(db, severity=severity))[columns].values.tolist()
        )
    assert set(curves["n"]) == {20}
    assert "No point is drawn at α = 0.1 and 0.5 for guess: too few" in gaps_in_curves(view, curves)[0]


def links_in(app):
    """The heading and text of each table cell that is a link, with the parameters that it leads to."""
    for table in re.findall("<table>.*?</table>", said(app), re.DOTALL):
        heading, *rows = ElementTree.fromstring(table).iter("tr")
        for cells in rows:
            for title, cell in zip(heading, cells, strict=True):
                if (link := cell.find("a")) is not None:
                    yield "".join(title.itertext()), link.text, parse_qs(urlsplit(link.get("href")).query)


@pytest.mark.parametrize(
    ("page", "counts", "means"),
    [
        ("profiles", ["N"], ["Δ", "Δ Relation"]),
        ("severity", ["N"], ["Δ"]),
        ("slices", ["N"], ["Δ Random"]),
        ("causes", ["Questions"], []),
        ("metrics", [], ["Δ Source-context"]),
        ("compare", ["Both break", "Only matcher breaks"], ["Δ of matcher"]),
        ("runs", ["Questions"], []),
    ],
)
def test_a_number_equals_the_list_behind_it(visit, swept, page, counts, means):
    links = list(links_in(visit(swept, page)))
    for heading in (*counts, *means):
        cells = [(text, parameters) for title, text, parameters in links if title == heading]
        text, parameters = cells[len(cells) // 3]
        listed = list_summary(visit(swept, "instance", **parameters))
        expected = rf"\b{text} questions?\b" if heading in counts else rf"mean δ {text.rstrip('*').strip()}"
        assert re.search(expected, listed), (heading, parameters)


def test_a_failed_read_is_a_message_and_not_a_figure(visit, db):
    db.write_text("not a database")
    app = visit(db, "profiles")
    assert "not a MissDiag results file" in said(app)
    assert not app.get("plotly_chart")


@pytest.mark.parametrize(
    ("page", "key", "noun"),
    [
        ("profiles", "systems", "system"),
        ("profiles", "severity", "severity"),
        ("profiles", "cohort", "cohort"),
        ("profiles", "dataset", "data set"),
        ("compare", "first", "system"),
        ("slices", "by", "way of slicing"),
        ("instance", "operator", "operator"),
        ("report", "pin", "pin"),
    ],
)
def test_a_stale_link_says_what_is_missing(visit, swept, page, key, noun):
    assert f"The link names the {noun} “gone”" in said(visit(swept, page, **{key: "gone"}))


def test_a_filter_is_written_to_the_url(visit, swept):
    app = visit(swept, "profiles")
    app.selectbox(key="url_metric").set_value("recall").run()
    assert app.query_params["metric"] in ("recall", ["recall"])
    assert "recall at α = 0.3" in said(app)


def test_the_measure_is_in_the_url_the_pin_and_the_report(visit, swept, tmp_path, monkeypatch):
    monkeypatch.setenv(PINS_VARIABLE, str(tmp_path / "pins.json"))
    app = visit(swept, "profiles", systems=["matcher", "oracle"])
    app.button_group(key="url_measure").set_value("kept").run()
    assert app.query_params["measure"] in ("kept", ["kept"])
    assert "the share kept runs from" in said(app)
    app.button(key="pin_profiles").click().run()
    story = read_story(swept)
    assert [pin.options for pin in story.pins] == [{"measure": "kept"}]
    pinned, _, full = write_report(view_of(swept), story).partition("<body>")[2].partition("The full results")
    assert "exact F1 kept (%) at α = 0.3" in pinned
    assert not [part for part in ("Score left", "Share kept", " against ", "the other never right") if part not in full]
