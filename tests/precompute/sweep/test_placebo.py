from missdiag_core.findings import causes
from missdiag_core.findings.checks import Checks
from missdiag_core.store.codecs import unpack_trace
from precompute.systems.registry import parse_spec
from tests.support.data import conditions_of, instance_of, row, write_rows
from tests.support.servers import completion, refusal, serving
from tests.support.studies import query, sweep, view_of

TRACES = """
    SELECT trace, prompt FROM outcomes JOIN traces USING (system, instance_id, graph_key)
    JOIN calls ON call_key = (trace ->> '$.steps[0].calls[0]') WHERE operator = 'reorder' AND draw = 0
"""


def test_a_model_is_asked_in_the_new_order_and_a_placebo_that_does_not_fit_costs_no_instance(db, tmp_path, caplog):
    instance = instance_of(id="q1")
    _, placebo, too_long = conditions_of(instance, [], draws=2, placebo=True)

    def shows(prompt, condition):
        lines = [line for line in prompt.splitlines() if any(edge[1] in line for edge in instance.edges)][-7:]
        edges = [instance.edges[position] for position in condition.version.given]
        return len(lines) == 7 and all(term in line for line, edge in zip(lines, edges, strict=True) for term in edge)

    def respond(request, body):
        prompt = body["messages"][-1]["content"].rpartition("Question")[0]
        if shows(prompt, too_long):
            return refusal(400, "This model's maximum context length is 9 tokens.")
        return completion("Vienna" if shows(prompt, placebo) else "Danube")

    with serving(respond) as address:
        specs = [parse_spec(f"{kind}={kind}:m", {"base_url": address}) for kind in ("direct", "structgpt")]
        sweep(db, write_rows(tmp_path / "d.jsonl", [row()]), specs, draws=2, placebo=True, severities=[0, 0.3])
    assert "direct: 1 question too long under reorder" in caplog.text
    view = view_of(db, cohort="feasible")
    assert (view.systems, view.most_draws, view.shared.all()) == (["structgpt", "direct"], 2, True)
    own = Checks(view).placebo.query("operator == 'reorder'").set_index("system")
    assert own["answers_changed"].to_dict() == {"direct": 100, "structgpt": 0}
    assert own.at["direct", "delta"] == 100
    ((trace, _),) = [each for each in query(db, TRACES) if shows(each[1].rpartition("Question")[0], placebo)]
    assert sorted(unpack_trace(trace).steps[0].shown) == list(range(7))

    taken = causes.exits_taken(view).groupby("operator").size()
    assert (taken["complete"], taken["random"], "reorder" in taken) == (1, 2, False)
    exits = causes.exits(view)
    assert set(exits["instances"]) == {1}
    assert set(exits.groupby("operator")["percent"].sum()) == {100}
