import os
import shutil
from dataclasses import replace

import pytest

from missdiag_core.errors import MissDiagError
from missdiag_core.report.document import write_report
from missdiag_core.report.pins import QUESTION, Pin, Story, editing_story, question_pin, read_story, story_path
from tests.support.processes import missdiag
from tests.support.studies import HOSTILE, sweep, view_of


def test_the_report_opens_with_pins_of_any_data_set_and_says_which_have_gone(swept, db, tmp_path):
    shutil.copy(swept, db)
    sweep(db, "atlas:train", ["hub"], limit=12, severities=(0.5,))
    before, view = db.read_bytes(), view_of(swept)
    other = Pin.of("profiles", view).model_copy(update={"dataset": "atlas:train", "severity": 0.5, "note": "One."})
    gone = Pin.of("difference", view, first="hub", second="nobody").model_copy(update={"note": "Three."})
    with editing_story(db) as story:
        story.name(HOSTILE)
        for pin in (gone, question := question_pin(view, "dev-0002/random/0.10"), other, other):
            story.add(pin)
        story.annotate(question, "Two.")
        story.move(other, -5)
        story.move(gone, 1)
    missdiag("report", db, "--dataset", "atlas:dev", "--out", out := tmp_path / "report.html")
    text = out.read_text(encoding="utf-8").partition("<body>")[2]
    in_order = [
        "One.",
        "atlas:train: Δ exact F1 at α = 0.5",
        "Two.",
        "dev-0002: exact F1 at α = 0.1",
        "cannot be shown",
    ]
    places = [text.index(part) for part in (*in_order, "Three.", "The full results", "<h2>Profiles")]
    assert places == sorted(places)
    assert HOSTILE not in text
    assert str(tmp_path) not in text
    assert db.read_bytes() == before


def test_any_chart_can_be_pinned(swept):
    view, names = view_of(swept, "hub"), ["profiles", "severity", "slices", "causes", "metrics", "feasibility"]
    pins = [Pin.of(name, replace(view, severity=0.5)) for name in (*names, "published_slices")]
    report = write_report(view, Story(pins=pins))
    assert "cannot be shown" not in report
    _, *shown = report.partition('id="story"')[2].partition("The full results")[0].split('class="pin')
    assert ["drawChart(document" in each for each in shown] == [True] * len(pins)


def test_a_damaged_file_of_pins_is_reported_and_never_overwritten(db):
    story_path(db).write_text("{")
    with pytest.raises(MissDiagError, match=r"pins.json: the pins cannot be read"), editing_story(db):
        pass
    assert story_path(db).read_text() == "{"


def test_pins_of_a_read_only_folder_go_to_the_users_own(swept, db, tmp_path, monkeypatch):
    first, second = (Pin.of(QUESTION, view_of(swept), instance=name, operator="random") for name in "ab")
    with editing_story(db) as story:
        story.add(first)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "mine"))
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)
    with editing_story(db) as story:
        story.add(second)
    assert tmp_path / "mine" in story_path(db).parents
    assert read_story(db).pins == [first, second]
