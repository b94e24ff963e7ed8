"""Added edges, stand-ins, and the true edges that a snapshot brings within reach."""

import pytest

import missdiag
from missdiag_core.errors import MissDiagError
from missdiag_core.report.document import write_report
from missdiag_core.report.pins import Pin, Story
from missdiag_core.viewer.case import WHAT_IF, Case
from missdiag_core.viewer.drawing import Drawing
from missdiag_core.viewer.edits import edit_parameters, read_edit
from missdiag_core.viewer.sentences import on_answer, on_culprits, on_edit, on_misled
from missdiag_core.viewer.tables import edit_table, outcomes_table
from tests.support.data import write_rows
from tests.support.studies import view_of

CAPITAL, OLD_CAPITAL = ("Kazakhstan", "capital", "Astana"), ("Kazakhstan", "capital", "Almaty")
RIVER, HILL = ("Almaty", "on", "Esentai"), ("Almaty", "below", "Kok Tobe")
SHARED = {("Kazakhstan", "currency", "Tenge"), ("Peru", "capital", "Lima"), ("Almaty", "near", "Talgar")}


def last_capital(question, sources, triples):
    return sorted((tail for _, relation, tail in triples if relation == "capital"), key="Astana".__ne__)[-1:]


def rumour(question, sources, answers, triples, budget, rng):
    return [*triples, (sources[0], "capital", "Narnia")]


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    """The two snapshots make the same edits, and differ only beyond today's reach."""
    folder = tmp_path_factory.mktemp("additions")
    graphs = {"today": {CAPITAL, RIVER, HILL}, "old": {OLD_CAPITAL, RIVER}, "older": {OLD_CAPITAL, HILL}}
    for name, edges in graphs.items():
        (folder / f"{name}.tsv").write_text("".join("\t".join(edge) + "\n" for edge in sorted(edges | SHARED)))
    rows = [{"id": "q", "question": "Its capital?", "answers": ["Astana"], "sources": ["Kazakhstan"]}]
    snapshots = [f"{name}=snapshot:{folder / name}.tsv" for name in ("old", "older")]
    operators = ["random", "wrong_fact", "conflicting_fact", *snapshots, rumour]
    options = {"kg": folder / "today.tsv", "hops": 2, "context": 0, "operators": operators}
    dataset = missdiag.load(write_rows(folder / "q.jsonl", rows), **options)
    missdiag.run(dataset, [last_capital], folder / "r.duckdb", metrics="exact_f1", explain=True)
    return folder / "r.duckdb"


def case_of(db, operator):
    return Case.of(view_of(db).under(operator), "q")


def drawn(case, operator):
    (panel,) = Drawing(case, "last_capital", base=case.operators[0]).data([operator])["panels"]
    edges = {case.graph.edges[edge["id"]]: edge for edge in panel["edges"] if not edge["hidden"]}
    return edges, {node["label"]: node for node in panel["nodes"] if not node["hidden"]}, panel["summary"]


@pytest.mark.parametrize(
    ("operator", "name", "marks", "caption", "culprit", "kind"),
    [
        ("wrong_fact", "Lima", ("FALSE", "STAND-IN"), "and 1 false one added", "", "false"),
        ("conflicting_fact", "Lima", ("FALSE", "STAND-IN"), "0 of 2 edges removed", "the false edge <i>", "false"),
        ("old", "Almaty", ("SNAPSHOT", "VIA SNAPSHOT"), "is only in the snapshot", "", "only in the snapshot"),
        ("rumour", "Narnia", ("NEW", "NEW NODE"), "and 1 added", "Adding <i>Kazakhstan → capital → Narnia", "added"),
    ],
)
def test_a_panel_marks_its_own_additions_in_its_own_words(db, operator, name, marks, caption, culprit, kind):
    case, system = case_of(db, operator), "last_capital"
    edges, nodes, summary = drawn(case, operator)
    assert {edge[2]: each["added"] for edge, each in edges.items() if each["added"]} == {name: marks[0]}
    assert {label: node["stand_in"] for label, node in nodes.items() if node["stand_in"]} == {name: marks[1]}
    assert caption in summary and culprit in on_culprits(case, system, operator)
    assert set(case.culprits(system, operator).edges) <= case.edits(operator)
    assert kind in edit_table(case, operator)["edge"].tolist()
    assert f"misled: <i>{name}</i>" in on_misled(case, system, operator)
    assert on_answer(case, system, operator).endswith("misled)") and not on_misled(case, system, "complete")
    assert outcomes_table(case, operator)["After"].tolist() == [f"{name} (misled)"]


def test_reached_edges_are_ordinary_where_they_are_given_and_hidden_elsewhere(db):
    case = case_of(db, "old")
    edges, nodes, summary = drawn(case, "old")
    assert edges[RIVER]["fixed"] and not any(edges[RIVER][mark] for mark in ("added", "removed", "unreached"))
    assert HILL not in edges and "Kok Tobe" not in nodes and not nodes["Esentai"]["stand_in"]
    assert summary.startswith("1 of 2 edges removed") and "2 true edges came within reach." in summary
    for base, other in (("old", "complete"), ("random", "random")):
        edges, nodes, _ = drawn(case_of(db, base), other)
        assert set(edges) == set(case.instance.edges) and len(nodes) == 3
    with pytest.raises(MissDiagError, match="cuts edge"):
        read_edit(case, [str(min(case.reached("old")))])


def test_a_what_if_takes_an_added_edge_out_and_what_it_reached_fades(db):
    case = case_of(db, "old")
    edited = case.edited(case.edits("old") - case.added("old"))
    edges, _, summary = drawn(edited, WHAT_IF)
    assert edges[OLD_CAPITAL]["removed"] and edges[RIVER]["unreached"] and "came within reach" not in summary
    assert on_edit(edited, "old").endswith("Almaty</i> (only in the snapshot) taken out.")


@pytest.mark.parametrize("operator", ["old", "older", "wrong_fact", "conflicting_fact", "rumour"])
def test_a_what_if_with_an_operators_own_edits_is_its_stored_graph(db, operator):
    case = case_of(db, operator)
    address = edit_parameters(case, case.edits(operator))
    edited = case.edited(read_edit(case, [address["cut"]], address["cut_of"]))
    assert edited.conditions[WHAT_IF].version.key == case.conditions[operator].version.key


def test_the_report_says_what_is_false_and_who_was_misled(db):
    pins = [
        Pin.of("question", view_of(db).under(name), instance="q", operator=name, system="last_capital")
        for name in ("wrong_fact", "old")
    ]
    report = write_report(view_of(db), Story(pins=pins))
    assert "It added what is false: Kazakhstan → capital → Lima" in report and "A pin cannot be shown" not in report
    assert "It added what is only in the snapshot" in report and "misled: <i>Almaty</i>" in report
