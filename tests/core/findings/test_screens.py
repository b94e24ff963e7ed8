"""The layout of a section, the few systems that a chart draws, and the answer on draws and placebo."""

import numpy as np
import pytest

from missdiag_core.findings import all_findings
from missdiag_core.findings.checks import Checks, by_draw, on_checks
from missdiag_core.findings.profile.numbers import profile
from missdiag_core.sections import plots
from missdiag_core.sections.section import FEW, Options
from tests.support.studies import chart_named, families, view_of


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return families(tmp_path_factory.mktemp("screens") / "demo.duckdb")


def test_to_draw_few_systems_changes_no_test_and_no_sentence(demo):
    view = view_of(demo)
    table = profile(view)
    best = table[table["family"] != "control"].sort_values("complete").groupby("family")["system"].last()
    shown = Options(shown=FEW).shown(view)
    assert len(shown.systems) == 6 and set(best) < set(shown.systems)
    assert Options().shown(view).systems == tuple(view.systems)

    few, every = (
        next(iter(all_findings()["profiles"].sections(view, Options({"shown": each})))) for each in ("few", "all")
    )
    assert few.finding == every.finding and few.lead == few.finding[:1] and few.further == few.finding[1:]
    chart = few.opening[-1]
    hatched = chart.draw().to_dict()["data"][1]["marker"]["pattern"]["shape"]
    assert [not each for each in hatched] == shown.of(table)["distinct"].tolist()
    assert chart.options["shown"] == FEW and chart.stamp.systems == shown.systems
    assert "Drawn: 6 of 17" in " ".join(chart.caption())


def test_a_key_explains_only_what_is_drawn(demo):
    def key(system, measure):
        return " ".join(chart_named("profiles", view_of(demo, system), {"measure": measure}).key)

    assert "†" in key("NSM", "lost") and "Hatched" not in key("NSM", "lost")
    assert "†" not in key("hub", "lost") and "Hatched" in key("hub", "lost")
    assert "Hatched" not in key("hub", "left")


def test_the_checks_answer_first_and_name_only_the_systems_that_were_tested(demo, monkeypatch):
    checks = Checks(view_of(demo))
    said = on_checks(checks)[0]
    assert said.startswith("Neither, where it was checked: under Answer-adjacent, the loss of NSM")
    draws = by_draw(checks.view, checks.repeated).query("operator == 'answer_adjacent'")
    assert all(draws.loc[draws["system"] == name, "distinct"].all() for name in checks.repeated if name in said)
    # The order changes no answer of the trained networks, so their placebo shows nothing.
    assert said.endswith("in every draw; that of flan-t5-small is significantly above the placebo's.")
    assert on_checks(Checks(view_of(demo, "NSM")))[0].startswith("Not the seed:")
    assert on_checks(Checks(view_of(demo, "guess")))[0].startswith("It may be")
    assert on_checks(Checks(view_of(demo, "ToG")))[0].startswith("This run cannot tell")
    monkeypatch.setattr(Checks, "placebo", checks.placebo.assign(p_holm=np.nan, distinct=False))
    assert "placebo" not in on_checks(checks)[0]


def test_operators_that_are_drawn_together_never_look_alike():
    names = ["random", "wrong_fact", *(f"snapshot:{year}" for year in range(2000, 2020))]
    assert len({plots.mark_of(name, names) for name in names}) == len(names)
    assert len({plots.mark_of(name, names[:8])[0] for name in names[:8]}) == 8
    assert plots.mark_of("random", names) == plots.mark_of("random")
