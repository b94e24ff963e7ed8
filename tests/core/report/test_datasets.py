"""Several data sets in one report, and what follows a pin through later changes to its file."""

import json
import re
import shutil
from base64 import b64decode

import pytest
from plotly.graph_objects import Figure

from missdiag_core.findings.datasets import best_table, profiles, side_by_side
from missdiag_core.report.choices import open_views
from missdiag_core.report.document import write_report
from missdiag_core.report.pins import QUESTION, Pin, Story, editing_story, read_story, story_path
from missdiag_core.stats.statistics import holm
from missdiag_core.stats.study import open_study
from missdiag_core.stats.view import choose_view
from missdiag_core.store import managing
from tests.support.processes import missdiag
from tests.support.studies import matcher, query, sweep

BOTH = "--dataset", "atlas:dev", "--dataset", "atlas:train"
HEATMAP = '"type": "heatmap"'


def first_tail(question, sources, triples):
    return [tail for head, _, tail in triples if head in sources][:1]


@pytest.fixture(scope="module")
def two(tmp_path_factory):
    db, systems = tmp_path_factory.mktemp("two") / "two.duckdb", [("matcher", matcher), ("first", first_tail), "oracle"]
    sweep(db, "atlas:dev", systems, limit=30, severities=(0.3,))
    sweep(db, "atlas:train", [*systems, "hub"], limit=20, severities=(0.3,))
    return db


def body_of(report):
    return report.partition("<body>")[2]


def test_stars_side_by_side_are_corrected_over_every_cell_shown(db):
    """At this size, one cell is significant only while each set of operators is corrected apart."""
    systems, size = [("matcher", matcher), ("first", first_tail), "oracle"], {"limit": 16, "severities": (0.3,)}
    sweep(db, "atlas:dev", systems, **size)
    sweep(db, "atlas:train", [*systems, "hub"], **size)
    sweep(db, "atlas:dev", systems[:2], operators=("wrong_fact",), **size)
    views = open_views(db, BOTH[1::2], (), None, None, "common")
    cells = profiles(views).query("n > 0")
    stars = sum(cell.mark == "*" for cell in best_table(views, "lost").frame.iloc[:, 2:].stack() if cell)
    assert "wrong_fact" in set(cells["operator"])
    assert stars == (holm(cells["p"].to_numpy(float)) < 0.05).sum() < cells["distinct"].sum()


def test_data_sets_stand_side_by_side_with_the_best_in_bold(two, tmp_path):
    views = open_views(two, BOTH[1::2], (), None, None, "common")
    for measure, figure, best in (("left", "score", max), ("lost", "delta", min)):
        frame = best_table(views, measure).frame
        for dataset in BOTH[1::2]:
            sql = (
                f"SELECT system, 100 * avg({figure}) FROM results WHERE dataset = ? AND operator = 'random' GROUP BY 1"
            )
            wanted = dict(query(two, sql, dataset))
            cells = {
                name.text: cell
                for name, cell in zip(frame["System"], frame[f"{dataset} · Random"], strict=True)
                if cell
            }
            assert {name: cell.value for name, cell in cells.items()} == pytest.approx(wanted)
            assert [name for name in cells if cells[name].bold] == [best("matcher", "first", key=wanted.get)]

    assert Figure(json.loads(side_by_side(views).exhibits[0].draw().to_json())).data

    missdiag("report", two, *BOTH, "--out", out := tmp_path / "report.html")
    shown = body_of(out.read_text(encoding="utf-8")).partition("<details")[0]
    brief, _, results = shown.partition("<nav>")
    assert "On “atlas:train”" in brief
    assert (results.count("drawChart("), results.count("<table")) == (1, 1)
    assert re.findall(r'colspan="5" class="group">([^<]+)', results) == list(BOTH[1::2])
    latex = b64decode(re.search(r'\.tex" href="data:[^,]+,([^"]+)', results)[1]).decode()
    assert re.findall(r"\\textbf\{([\d.]+)\}", latex) == re.findall(r"<b>([\d.]+)</b>", results) != []
    assert "controls aside" in results and "controls aside" in latex
    assert r"\textbf" in missdiag("profile", two, *BOTH, "--format", "latex").stdout


def test_a_command_of_one_data_set_refuses_two(two):
    before = two.read_bytes()
    for command in (["compare", two, "first", "matcher"], ["results", "remove", two], ["rescore", two]):
        assert "takes one --dataset, and was given 2" in missdiag(*command, *BOTH, expect=1).stderr
    assert two.read_bytes() == before


def test_a_pinned_chart_keeps_its_systems_and_is_not_shown_twice(two, db):
    shutil.copy(two, db)
    pin = Pin.of("profiles", view := choose_view(open_study(db, "atlas:dev")))
    story = Story(pins=[pin])

    assert body_of(write_report(view, story)).count(HEATMAP) == body_of(write_report(view)).count(HEATMAP)

    sweep(db, "atlas:dev", ["guess"], limit=30, severities=(0.3,))
    study = open_study(db, "atlas:dev")
    assert pin.view_in(study).systems == view.systems != choose_view(study).systems
    pinned, _, full = body_of(write_report(choose_view(study), story)).partition('id="story"')[2].partition("The full")
    assert "guess" not in pinned and HEATMAP in full
    assert story.position(Pin.of("profiles", choose_view(study, view.systems))) == 0
    assert story.position(Pin.of("profiles", choose_view(study))) is None

    managing.remove(db, "atlas:dev", "first")
    assert "since this was pinned: first." in write_report(choose_view(open_study(db, "atlas:dev")), story)


def test_a_published_chart_keeps_its_citation_and_caveat(two):
    view = choose_view(open_study(two, "atlas:dev"))
    names = "published_profiles", "published_metrics", "published_slices"
    report = body_of(write_report(view, Story(pins=[Pin.of(name, view) for name in names])))
    for pinned in report.partition("The full results")[0].split('class="pin"')[1:]:
        text = re.sub(r"<script>.*?</script>|<[^>]+>", "", pinned, flags=re.DOTALL)
        assert "Wang, Dong, Liu and Ren" in text and "Not measured here" in text


def test_a_rename_carries_pins_along(two, db):
    shutil.copy(two, db)
    dev, train = (choose_view(open_study(db, name)) for name in BOTH[1::2])
    missdiag("results", "rename", db, "centre", "--dataset", "atlas:train", "--system", "hub")
    assert not story_path(db).exists()
    with editing_story(db) as story:
        story.add(Pin.of("profiles", dev))
        story.add(Pin.of("slices", choose_view(dev.study, ["first"]), system=["first"]))
        story.add(Pin.of(QUESTION, dev, instance="dev-0001", operator="random", system="first"))
        story.add(Pin.of("difference", dev, first="first", second="matcher"))
        story.add(Pin.of("profiles", choose_view(train.study, ["first"])))
        story.add(Pin.of("difference", train, first="first", second="first", against="atlas:dev"))
    before = story_path(db).read_text()
    missdiag("results", "rename", db, "v2", "--dataset", "atlas:dev", "--system", "first")
    missdiag("results", "rename", db, "dev", "--dataset", "atlas:dev")
    *ours, theirs, across = (story := read_story(db)).pins
    renamed = re.sub(r'"first"(?!:)', '"v2"', before).replace("atlas:dev", "dev")
    assert [pin.model_dump() for pin in ours] == json.loads(renamed)["pins"][:4]
    assert (theirs.systems, across.options) == (["first"], {"first": "first", "second": "v2", "against": "dev"})
    assert "cannot be shown" not in write_report(choose_view(open_study(db, "dev")), Story(pins=story.pins[:5]))
