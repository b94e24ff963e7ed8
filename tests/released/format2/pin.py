"""Pins one of each chart, and two questions, as the dashboard of commit 4216b4d did."""

from pathlib import Path

from missdiag_core.analysis.case import Case
from missdiag_core.analysis.edits import edit_parameters
from missdiag_core.analysis.study import open_study
from missdiag_core.analysis.view import choose_view
from missdiag_core.report.story import Pin, editing_story

db = Path("results.duckdb")
view = choose_view(open_study(db))
edit = edit_parameters(Case.of(view, "dev-0001").instance, [1])
charts = {
    "profiles": {"measure": "left"},
    "severity": {"axis": "realised"},
    "slices": {"by": "evidence", "removal": "relation", "system": ["hub"]},
    "reactions": {"operator": "answer_adjacent"},
    "difference": {"first": "direct", "second": "hub", "measure": "left"},
}
charts |= {name: {} for name in ("causes", "checks", "fragility", "losses", "feasibility", "published_slices")}
with editing_story(db) as story:
    for name, options in charts.items():
        story.add(Pin.of(name, view, **options))
    story.add(Pin.of("question", view, instance="dev-0001", operator="relation", system="direct", draw="1"))
    story.add(
        Pin.of("question", view, instance="dev-0001", operator="random", system="direct", graph="effects", **edit)
    )
