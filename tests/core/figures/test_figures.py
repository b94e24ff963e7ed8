import json
from itertools import combinations

import pytest
from plotly.graph_objects import Figure

from missdiag_core.analysis import causes, metric_comparison, profiles, published, runs, slices
from missdiag_core.analysis.case import Case
from missdiag_core.figures import bars, curves, heatmap
from missdiag_core.figures.viewer import Drawing
from tests.support.data import DANUBE, row, write_rows
from tests.support.studies import HOSTILE, sweep, view_of

FIGURES = {
    "heatmap": lambda view: heatmap.profile_heatmap(profiles.profile(view), "F1"),
    "curves": lambda view: curves.severity_curves(profiles.curves(view), "F1", realised=True),
    "slices": lambda view: bars.slice_bars(slices.slice_table(view, slices.Slicing(), ["hub"]), "F1"),
    "difference": lambda view: bars.difference_bars(profiles.difference(view, "hub", "guess"), "F1", HOSTILE, "guess"),
    "metrics": lambda view: bars.metric_bars(metric_comparison.both_metrics(view)),
    "causes": lambda view: bars.cause_bars(causes.causes(view), profiles.profile(view), "F1"),
    "feasibility": lambda view: bars.feasibility_bars(runs.feasibility(view.study, 0.3)),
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
    figure = bars.slice_bars(table, "F1").to_dict()
    whiskers = [length for trace in figure["data"] for length in trace.get("error_y", {}).get("array", ())]
    assert 0 < len(whiskers) == drawn["ci_low"].notna().sum() < len(drawn) == sum(len(t["y"]) for t in figure["data"])
    assert [line["x0"] for line in figure["layout"]["shapes"]] == [1.5]


def drawn(tmp_path, triples):
    sweep(db := tmp_path / "r.duckdb", write_rows(tmp_path / "d.jsonl", [row(triples=triples)]), ["hub"])
    case = Case.of(view_of(db), "q1")
    return case, Drawing(case).data(case.operators)


def test_nodes_keep_their_places_and_removals_their_order(tmp_path):
    case, data = drawn(
        tmp_path, [*DANUBE, ("Vienna", "on", "Danube"), ("Danube", "names", "Vienna"), ("Austria", "is", "Austria")]
    )
    assert len({json.dumps([(node["x"], node["y"]) for node in panel["nodes"]]) for panel in data["panels"]}) == 1
    for panel in data["panels"]:
        numbered = sorted((edge["removed"], edge["title"]) for edge in panel["edges"] if edge["removed"])
        assert [title for _, title in numbered] == [
            " → ".join(case.instance.edges[e]) for e in case.conditions[panel["operator"]].removed
        ]
        parallel = [edge for edge in panel["edges"] if {"Vienna", "Danube"} <= set(edge["title"].split(" → "))]
        assert len({edge["bow"] * (1 if edge["from"] < edge["to"] else -1) for edge in parallel}) == 3
        assert len(panel["edges"]) == 10


def test_labels_do_not_pile_up(swept):
    view = view_of(swept)
    for instance_id in view.study.instances["instance_id"]:
        nodes = Drawing(Case.of(view, instance_id)).data(["complete"])["panels"][0]["nodes"]
        for first, second in combinations(nodes, 2):
            lines = [node["label"].split("\n") for node in (first, second)]
            wide, high = sum(3.7 * max(map(len, each)) for each in lines), sum(7.5 * len(each) for each in lines)
            assert abs(first["x"] - second["x"]) > wide or abs(first["y"] - second["y"]) > high, instance_id


def test_a_large_graph_opens_on_the_part_that_matters(tmp_path):
    _, data = drawn(tmp_path, [*DANUBE, *(("Austria", f"r{n % 9}", f"town {n}") for n in range(3000))])
    assert data["note"].startswith("Showing 14 of 3,007 edges")
    for panel in data["panels"]:
        assert {"◆ Vienna", "◆ Budapest", "★ Danube"} <= {node["label"] for node in panel["nodes"]}
        assert any(edge["removed"] for edge in panel["edges"])
