from collections import Counter

from missdiag_core.protocol.operators import PLACEBO
from tests.support.data import DANUBE, condition_rows, conditions_of, instance_of

SEVERITIES = [0, 0.3, 0.5]


def test_draw_0_keeps_the_ids_of_the_first_release():
    ids = [each.id for each in conditions_of(instance_of(), [0.3], draws=3, placebo=True)]
    assert ids[:5] == [
        "q/complete/0.0/d508171b21f0eb4e",
        "q/random/0.3/6c4462175092a963",
        "q/source_context/0.3/c56a4b6adbe1aa14",
        "q/relation/0.3/469f15efe0638acc",
        "q/answer_adjacent/0.3/469f15efe0638acc",
    ]


def test_later_draws_change_only_the_chances():
    instance = instance_of()
    conditions = conditions_of(instance, SEVERITIES, draws=12)
    first = {(each.operator, each.severity): each for each in conditions_of(instance, SEVERITIES)}
    assert conditions[: len(first)] == list(first.values())
    for each in conditions:
        twin = first[each.operator, each.severity]
        assert (len(each.version.removed), each.reason) == (len(twin.version.removed), twin.reason)

    def removed(operator, severity):
        chosen = [each for each in conditions if (each.operator, each.severity) == (operator, severity)]
        return {frozenset(instance.edges[edge] for edge in each.version.removed) for each in chosen}

    assert len(removed("random", 0.3)) > 5
    # Two edges have the commonest relation, so there is no tie. Any two of the answer's three edges may go.
    assert removed("relation", 0.3) == {frozenset(DANUBE[:2])}
    assert Counter(edge for each in removed("answer_adjacent", 0.3) for edge in each) == dict.fromkeys(DANUBE[:3], 2)


def test_every_row_has_an_id_of_its_own_even_where_graphs_are_the_same():
    for edges in (DANUBE, DANUBE[:2], DANUBE[:1], []):
        rows = list(condition_rows(instance_of(edges), SEVERITIES, draws=4, placebo=True))
        assert len({row["condition_id"].rpartition("/")[0] for row in rows}) == len(rows)
        assert [row["draw"] for row in rows if row["operator"] == PLACEBO] == [0, 1, 2, 3]
    assert "draw" not in next(condition_rows(instance_of(), SEVERITIES, placebo=True))


def test_the_placebo_gives_the_same_edges_in_another_order_that_can_be_mapped_back():
    for edges, orders in ((DANUBE, 6), (DANUBE[:2], 1)):
        instance = instance_of(edges)
        complete, *others = conditions_of(instance, [], draws=6, placebo=True)
        for each in others:
            given = each.version.edges
            assert given != instance.edges
            assert sorted(given) == sorted(edges)
            assert given == tuple(instance.edges[position] for position in each.version.given)
        assert len({each.version.key for each in others} - {complete.version.key}) == orders
    assert len({each.version.key for each in conditions_of(instance_of(DANUBE[:1]), [], placebo=True)}) == 1
