import json

import pytest
from plotly.graph_objects import Figure

from missdiag_core.findings import causes, metrics, published, runs, slices
from missdiag_core.findings.causes import cause_bars
from missdiag_core.findings.metrics import metric_points
from missdiag_core.findings.profile import heatmap
from missdiag_core.findings.profile import numbers as profiles
from missdiag_core.findings.runs import feasibility_bars
from missdiag_core.findings.severity import severity_curves
from missdiag_core.findings.slices import slice_bars
from tests.support.studies import HOSTILE, chart_named, view_of

FIGURES = {
    "heatmap": lambda view: heatmap.profile_heatmap(profiles.profile(view), "F1"),
    "curves": lambda view: severity_curves(profiles.curves(view), "F1", realised=True),
    "slices": lambda view: slice_bars(slices.slice_table(view, slices.Slicing(), ["hub"]), "F1"),
    "difference": lambda view: chart_named("difference", view, {"first": HOSTILE, "second": "guess"}).draw(),
    "scores": lambda view: chart_named(
        "difference", view, {"first": "hub", "second": HOSTILE, "measure": "left"}
    ).draw(),
    "left": lambda view: chart_named("profiles", view, {"measure": "left"}).draw(),
    "kept": lambda view: chart_named("profiles", view, {"measure": "kept"}).draw(),
    "kept curves": lambda view: chart_named("severity", view, {"measure": "kept"}).draw(),
    "metrics": lambda view: metric_points(metrics.both_metrics(view)),
    "causes": lambda view: cause_bars(causes.causes(view), profiles.profile(view), "F1"),
    "feasibility": lambda view: feasibility_bars(runs.feasibility(view.study, 0.3)),
    "published": lambda _: heatmap.profile_heatmap(published.published_profile(), "F1"),
}


@pytest.mark.parametrize("name", FIGURES)
def test_figures_are_valid_and_show_names_as_text(swept, name):
    described = json.loads(FIGURES[name](view_of(swept)).to_json())
    assert Figure(described).data
    for trace in described["data"]:
        trace.pop("customdata", None)
    assert "<b>x</b>" not in json.dumps(described)


def test_the_heatmap_holds_the_profile_on_a_scale_centred_on_zero(swept):
    profile = profiles.profile(view_of(swept))
    colours, targets, _ = heatmap.profile_heatmap(profile, "F1").to_dict()["data"]
    assert [value for values in colours["z"] for value in values if value is not None] == profile["delta"].tolist()
    assert colours["zmin"] == -colours["zmax"]
    assert [not shape for shape in targets["marker"]["pattern"]["shape"]] == profile["distinct"].tolist()


def test_only_a_bar_with_an_interval_has_whiskers_and_two_partitions_are_divided(swept):
    table = slices.slice_table(view_of(swept), slices.Slicing(), ["hub"])
    drawn = table[table["operator"] != slices.GAP]
    figure = slice_bars(table, "F1").to_dict()
    whiskers = [length for trace in figure["data"] for length in trace.get("error_x", {}).get("array", ())]
    assert 0 < len(whiskers) == drawn["ci_low"].notna().sum() < len(drawn) == sum(len(t["y"]) for t in figure["data"])
    assert [each["text"] for each in figure["layout"]["annotations"]] == [
        "<b>By number of answers</b>",
        "<b>By size</b>",
    ]
