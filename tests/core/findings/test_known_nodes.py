"""A name is unknown only if no graph that the run read has it."""

import pytest

import missdiag as api
from missdiag_core.protocol.name_hashes import NameHashes
from tests.support.data import DANUBE, row, write_rows
from tests.support.studies import altered, sweep

FAR_AWAY = [("Río Negro", "mouth", "The Amazon")]


def reactions(db, data, **protocol):
    says = {"far": "rio_negro", "article": "Amazon", "relation": "mouth", "made up": "Atlantis"}
    systems = [(name, lambda *_, word=word: [word]) for name, word in says.items()]
    sweep(db, data, systems, severities=(0.5,), **protocol)
    table = api.Results(db, cohort="feasible").reactions()
    return dict(table.loc[table["percent"] == 100, ["system", "part"]].to_numpy())


EXPECTED = dict.fromkeys(["far", "article"], "names_a_wrong_node") | dict.fromkeys(
    ["relation", "made up"], "invents_a_name"
)


@pytest.mark.parametrize("where", ["kg", "background", "a later row"])
def test_a_node_outside_the_questions_own_graph_is_no_invention(db, tmp_path, where):
    (graph := tmp_path / "graph.tsv").write_text("".join("\t".join(edge) + "\n" for edge in DANUBE + FAR_AWAY))
    later = row(2, question="Where does the Río Negro end?", answers=["The Amazon"], triples=FAR_AWAY)
    rows, protocol = {
        "kg": ([{key: value for key, value in row().items() if key != "triples"}], {"kg": str(graph), "hops": 2}),
        "background": ([row()], {"background": (str(graph),)}),
        "a later row": ([row(), later], {"limit": 1}),
    }[where]
    assert reactions(db, write_rows(tmp_path / "q.jsonl", rows), **protocol) == EXPECTED


def test_a_file_with_no_stored_names_knows_those_of_all_its_instances(db, tmp_path):
    data = write_rows(tmp_path / "q.jsonl", [row(), row(2, triples=DANUBE + FAR_AWAY)])
    reactions(db, data, context=0)
    altered(db, "TRUNCATE names")
    table = api.Results(db, cohort="feasible", systems=["far"]).reactions().set_index("part")
    assert table.at["names_a_wrong_node", "percent"] == 100


def test_packed_names_do_not_depend_on_their_order():
    one, other = NameHashes(), NameHashes()
    one.add(DANUBE, {"Vienna": "Wien"})
    other.add(DANUBE[::-1], {"Vienna": "Wien"})
    assert one.pack() == other.pack()
    assert [name in NameHashes([one.pack()]) for name in ("WIEN", "vienna.", "Linz")] == [True, True, False]
