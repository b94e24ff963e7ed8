"""The brief's figures against SQL, its claims against systems that lose just what they are told to, and its limits."""

import re
from dataclasses import replace

import pytest

from missdiag import Results
from missdiag_core.errors import MissDiagError
from missdiag_core.findings.brief.sections import MOST_WORDS
from missdiag_core.resources import DEMO_RESULTS
from missdiag_core.stats.study import open_study
from missdiag_core.stats.view import choose_view
from tests.support.briefs import LONG_SYSTEMS, WORDY, numbers_in, pieces, sweep_long_names
from tests.support.data import DANUBE, QUESTION, row, write_rows
from tests.support.studies import families, query, sweep, unzipped, view_of

OURS = re.compile(
    r"[Ͱ-Ͽ†]|--\w|\b(operator|placebo|draws?|severity|support|culprit|cohort|instance|edge|gold|oracle|control|F1|Holm"
    r"|feasible|snapshot|metric|perturb\w*|adjacent|source.context|nan|None\.)s?\b",
    re.IGNORECASE,
)
FOUND, NEXT = "What we found", "What to do next"


def within_limits(view, others=(), title=""):
    told = pieces(view, others, title)
    text = " ".join([*told.values(), *(heading for heading in told if heading[0].isupper())])
    assert len(text.split()) <= MOST_WORDS
    assert not OURS.search(text), text
    assert all(told[heading] for heading in told if heading != "warnings")
    return told


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return open_study(families(tmp_path_factory.mktemp("demo") / "demo.duckdb"))


def test_the_figures_are_those_of_sql_and_the_example_is_stored_and_follows_its_rule(demo):
    db, told = demo.reader.path, within_limits(choose_view(demo))
    cells = "FROM results WHERE metric = 'exact_f1' AND severity = 0.3 AND operator = 'answer_adjacent'"
    means = query(db, f"SELECT system, 100 * avg(complete_score), 100 * avg(delta) {cells} GROUP BY 1 ORDER BY 3")
    means = [each for each in means if each[0] not in ("hub", "guess", "oracle", "closed_book")]
    before, loss = (sum(each[column] for each in means) / 13 for column in (1, 2))
    assert numbers_in(told[FOUND])[:3] == pytest.approx([before, before - loss, loss], abs=0.05)
    assert f"{before:.1f} → {before - loss:.1f}" in told["figure"]
    assert "13 question-answering systems 100 questions" in told["method"] and "4 simple baselines" in told["scope"]

    system = means[6][0]
    of_system = f"SELECT instance_id, delta {cells} AND draw = 0 AND system = ? QUALIFY delta = max(delta) OVER ()"
    lost = query(
        db, f"SELECT instance_id, question FROM ({of_system}) NATURAL JOIN instances ORDER BY position", system
    )
    name, question = min(lost, key=lambda each: max(60, len(each[1])))
    stored = "SELECT answers[1] FROM predictions WHERE system = ? AND instance_id = ? AND draw = 0 AND operator = ?"
    ((first,),), ((second,),) = (
        query(db, f"{stored} AND severity IN (0, 0.3)", system, name, each) for each in ("complete", "answer_adjacent")
    )
    example = told["An example"]
    assert example.startswith(f"“{question}” With all the facts, “{system}” answered “{first}” (right).")
    assert f"it answered “{second}” (wrong)" in example and f"of the {len(lost)} questions" in example


def test_a_card_and_a_comparison_quote_the_other_findings(demo):
    db, system = demo.reader.path, "flan-t5-small"
    told, results = within_limits(choose_view(demo, [system])), Results(db, systems=[system])
    shares = results.outcomes().set_index("operator")
    wanted = [*shares.loc[["answer_adjacent", "complete"], "wrong"], shares.at["answer_adjacent", "declined"]]
    assert numbers_in(told["Wrong, or silent?"]) == pytest.approx(wanted, abs=0.05)
    draws = results.draws().query("operator == 'answer_adjacent'")["delta"]
    assert numbers_in(told["Does it hold?"]) == pytest.approx([draws.min(), draws.max()], abs=0.05)
    assert "costs clearly more than merely shuffling" in told["Does it hold?"]
    fact = results.critical_facts().query("evidence > 0").iloc[0]
    assert (
        f"cost most points: “{fact['head']} → {fact['relation']} → {fact['tail']}”" in told["Facts to fix or protect"]
    )

    # It never sees the order, so the placebo shows nothing about it.
    assert within_limits(choose_view(demo, ["NSM"]))["Does it hold?"].endswith("changed no answer of “NSM”.")
    assert pieces(choose_view(demo, ["SmolLM3-3B"]))["Facts to fix or protect"] == "None were searched for."
    assert pieces(choose_view(demo, ["ToG"]))["Does it hold?"].count("not tested") == 2
    for pair in (["NSM", system], [system, "NSM"]):
        told = within_limits(choose_view(demo, pair))
        assert "“NSM” clearly loses more" in told[FOUND] and "“NSM” is clearly ahead in 2 of them" in told[FOUND]
        assert f"“{system}” kept 4.5 to 8.8 points more" in told["Does it hold?"]
    told = within_limits(choose_view(demo, ["NSM", "hub"], cohort="feasible", metric="hits_at_1", severity=0.1))
    assert "Only a simple baseline: “hub”" in told["scope"] and "Prefer" not in told[NEXT]


def test_a_system_with_only_its_remedy_gets_its_card_and_the_figures_of_the_other_findings(db):
    view = choose_view(open_study(unzipped(DEMO_RESULTS, db), "geography"))
    told, results = within_limits(view), Results(db, dataset="geography")
    assert told == within_limits(choose_view(view.study, ["flan-t5-base"]))
    assert "against" in within_limits(choose_view(view.study, view.systems))["title"]

    shares = results.outcomes().pivot(index="operator", columns="system")
    wrong, right = (shares[part][["flan-t5-base", "grounded"]] for part in ("wrong", "right"))
    worst = (right["grounded"] - right["flan-t5-base"]).idxmin()
    wanted = [*wrong.loc["answer_adjacent"], *right.loc["answer_adjacent"], *right.loc[worst]]
    assert numbers_in(told["Does a remedy help?"]) == pytest.approx(wanted, abs=0.051)
    assert told[NEXT].startswith("Prefer “grounded” if a wrong answer is worse than none")

    lag = results.profile().query("system == 'flan-t5-base' and operator == '2019'").iloc[0]
    total = results.fixes(system="flan-t5-base")["total"].head(5).iloc[-1]
    wanted = [*lag[["delta", "ci_low", "ci_high"]], total]
    assert numbers_in(said := told["Facts to fix or protect"]) == pytest.approx(wanted, abs=0.051)
    assert lag["ci_low"] < 0 and "could be chance" in said and "Make those fixes" not in told[NEXT]


def test_the_demo_claims_no_timing_and_a_system_finds_its_data_set(db):
    unzipped(DEMO_RESULTS, db)
    timed = "SELECT count(seconds) FROM answers UNION ALL SELECT count(*) FROM spending"
    assert query(db, f"{timed} UNION ALL SELECT count(reply ->> 'seconds') FROM calls") == [(0,)] * 3
    assert set(Results(db, systems=["top-5"]).profile()["dataset"]) == {"atlas:dev"}
    with pytest.raises(MissDiagError, match="several data sets"):
        Results(db, systems=["flan-t5-base"])


def told_to(before, after, silent=False, failing=()):
    def answer(question, sources, triples):
        number = int(question.split()[-1])
        if number in failing:
            raise RuntimeError
        right = number in (before if len(triples) == len(DANUBE) else after)
        return ["Danube"] if right else [] if silent else ["Rhine"]

    return answer


def test_it_claims_only_what_was_tested(db, tmp_path):
    systems = {
        "frail": told_to(range(40), range(10)),
        "twin": told_to(range(40), range(11)),
        "careful": told_to(range(40), range(10), silent=True),
        "steady": told_to(range(40), range(38)),
        "mute": told_to((), (), silent=True),
        "deaf": told_to(range(20), range(20)),
        "failing": told_to(range(40), range(10), failing=range(4)),
        "broken": told_to(range(40), range(10), failing=range(30)),
    }
    data = write_rows(tmp_path / "d.jsonl", (row(n, question=f"{QUESTION} {n}") for n in range(40)))
    sweep(db, data, systems.items(), context=0, severities=(0.3,))
    study = open_study(db)

    def brief(*names):
        return within_limits(choose_view(study, names))

    # All four operators cost the same.
    assert "clearly lowers its score from 100.0 to 25.0" in (frail := brief("frail"))[FOUND]
    assert "may cost as much" in frail[FOUND] and "clearly more" not in frail[FOUND]
    assert "say “I don't know”" in frail[NEXT] and "say “I don't know”" not in (careful := brief("careful"))[NEXT]
    assert numbers_in(careful["Wrong, or silent?"]) == [0, 0, 75] and "gave no answer" in careful["An example"]
    assert (steady := brief("steady"))[FOUND].startswith("No change clearly") and "hatched" in steady["figure"]
    assert "may ignore the facts" in brief("deaf")["warnings"]

    assert "clearly ahead in" not in (level := brief("frail", "twin"))[FOUND] and "Prefer" not in level[NEXT]
    assert "Prefer “steady”, where" in brief("frail", "steady")[NEXT]
    assert "Prefer “careful” if a wrong answer is worse" in brief("frail", "careful")[NEXT]
    assert "Prefer “frail”" in brief("frail", "mute")[NEXT] and "more questions" not in brief("deaf")[NEXT]
    assert "no system is clearly ahead" in brief("frail", "twin", "careful")[FOUND]
    assert "“steady” clearly scores most" in brief("frail", "twin", "steady")[FOUND]

    everyone = brief()
    assert "incomplete for “failing”" in everyone["warnings"] and everyone[NEXT].startswith("Finish")
    assert "“broken” without comparable results and 4 of the 40 questions" in everyone["scope"]

    sweep(db, data, list(systems.items())[:2], context=0, severities=(0.3,), limit=6, name="few")
    few = open_study(db, "few")
    for names in (["frail"], ["frail", "twin"]):
        told = within_limits(choose_view(few, names))
        assert "too few questions" in told[FOUND] and "clear" not in told[FOUND]
        assert told[NEXT].endswith("Test more questions before acting on this.")
    assert (
        "On “few”, it costs 0.0 points: no clear loss."
        in pieces(choose_view(study, ["frail"]), [choose_view(few, ["frail"])])[FOUND]
    )


def test_a_system_that_declines_without_facts_is_not_called_safe_from_false_ones(db, tmp_path):
    def trusting(question, sources, triples):
        return [tail for _, relation, tail in triples if relation == "capital"]

    rows = [
        row(n, sources=[f"L{n}"], answers=[f"C{n}"], triples=[[f"L{n}", "capital", f"C{n}"], [f"L{n}", "in", "Asia"]])
        for n in range(20)
    ]
    data, operators = write_rows(tmp_path / "d.jsonl", rows), ("paper", "wrong_fact")
    sweep(db, data, [("trusting", trusting)], context=0, severities=(0.3,), operators=operators)
    said = within_limits(view_of(db))["Wrong, or silent?"]
    assert numbers_in(said) == [0, 0, 100, 100] and "wrong after swapping in false facts" in said


def test_it_keeps_its_limits_whatever_the_names_and_operators(db, swept):
    view = view_of(sweep_long_names(db))
    for names in ([], LONG_SYSTEMS[:1], LONG_SYSTEMS[:2]):
        chosen = replace(view, chosen=tuple(names))
        within_limits(chosen, [chosen] * 5, WORDY * 20)
        for other in chosen.others[::5] if len(names) == 1 else ():
            within_limits(other)
    told = pieces(replace(view, chosen=tuple(LONG_SYSTEMS[:2])))
    assert "the first" in told["figure"] and "the second" in told["figure"]

    said = pieces(replace(view, chosen=tuple(LONG_SYSTEMS[:1])))["Facts to fix or protect"]
    fixes = Results(db).fixes(system=LONG_SYSTEMS[0], operator=view.study.snapshots[0])
    named = len(re.findall(r"(?:add|delete) “", said))
    assert numbers_in(said)[-1] == pytest.approx(fixes["total"][named - 1], abs=0.05)
    plain = view_of(swept, "matcher")
    for metric in plain.study.metrics:
        assert "full marks" not in within_limits(replace(plain, metric=metric))["figure"]
