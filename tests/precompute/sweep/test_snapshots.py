"""Snapshots, their repairs and the fix list, against cutting the other graph and against brute force."""

import csv
import json
import re
from itertools import combinations
from random import Random
from zlib import crc32

import pytest

import missdiag
from missdiag import MissDiagError, Results
from missdiag_core.findings.critical.fixes import fixes
from missdiag_core.findings.instances import Focus, instances_behind
from missdiag_core.protocol.operators.base import Draw
from missdiag_core.report.document import write_report
from missdiag_core.stats.fix_list import Fix, _greedy
from missdiag_core.store import managing, probes
from missdiag_core.store.reader import Reader
from tests.support.data import write_rows
from tests.support.processes import missdiag as command
from tests.support.studies import query, view_of

QUESTIONS = range(25)


def tsv(path, edges):
    path.write_text("".join("\t".join(edge) + "\n" for edge in sorted(edges)))
    return path


def two_graphs(seed):
    random = Random(seed)

    def some(number):
        return {(f"N{random.randrange(70)}", random.choice("ab"), f"N{random.randrange(70)}") for _ in range(number)}

    today = some(70) | {(f"N{n}", "a", f"N{n + 30}") for n in QUESTIONS}
    return today, set(random.sample(sorted(today), len(today) - 14)) | some(12)


def load(folder, graph, **options):
    rows = [{"id": f"q{n}", "question": f"N{n}?", "answers": [f"N{n + 30}"], "sources": [f"N{n}"]} for n in QUESTIONS]
    kg = tsv(folder / "today.tsv", graph)
    return missdiag.load(write_rows(folder / "q.jsonl", rows), **{"kg": kg, "hops": 2, "context": 0} | options)


def given(dataset, operator):
    rows = missdiag.perturb(dataset)
    return {row["instance_id"]: set(map(tuple, row["triples"])) for row in rows if row["operator"] == operator}


def cut(graph, source):
    near = {source, *(end for edge in graph if source in edge for end in edge[::2])}
    return {edge for edge in graph if near & set(edge[::2])}


@pytest.mark.parametrize("seed", range(3))
def test_under_kg_the_version_is_the_support_as_it_would_be_cut_from_the_file(tmp_path, seed):
    today, old = two_graphs(seed)
    dataset = load(tmp_path, today, operators=f"old=snapshot:{tsv(tmp_path / 'old.tsv', old)}")
    assert given(dataset, "old") == {f"q{n}": cut(old, f"N{n}") for n in QUESTIONS}
    for row in missdiag.perturb(dataset, audit=True):
        for edge in row["edges"]:
            triple = edge["head"], edge["relation"], edge["tail"]
            assert not edge["removed"] or triple in today - old
            assert not edge.get("added") or triple in old - today


def moody(question, sources, triples):
    """Any edge may matter, for better or for worse."""
    answer = f"N{int(sources[0][1:]) + 30}"
    is_upset = sum(crc32(str(tuple(triple)).encode()) % 7 == 0 for triple in triples) % 3 == 2
    return [answer, "N0"][: 1 + is_upset] if (sources[0], "a", answer) in map(tuple, triples) else []


def score(graph, n):
    answers = moody("", [f"N{n}"], cut(graph, f"N{n}"))
    return 2 / (1 + len(answers)) if answers else 0


def fixed(graph, rows):
    facts = {action: {tuple(row[1:]) for row in rows if row[0] == action} for action in ("add", "delete")}
    return (graph | facts["add"]) - facts["delete"]


@pytest.mark.parametrize("seed", range(3))
def test_every_repair_is_sufficient_and_minimal_and_every_total_is_what_the_fixed_graph_gives(db, tmp_path, seed):
    today, old = two_graphs(seed)
    dataset = load(tmp_path, today, operators=["wrong_fact", f"old=snapshot:{tsv(tmp_path / 'old.tsv', old)}"])
    results = missdiag.run(dataset, [moody], db, metrics="exact_f1", explain=True)
    stored = "SELECT instance_id, list([if(edit = 'added', 'delete', 'add'), head, relation, tail]), bool_and(verified)"
    repairs = query(db, f"{stored} FROM repairs GROUP BY ALL")
    losing = {f"q{n}" for n in QUESTIONS if score(old, n) < score(today, n)}
    assert {name for name, *_ in repairs} == losing and len(losing) > 1
    for name, repair, verified in repairs:
        n = int(name[1:])
        assert verified and score(fixed(old, repair), n) >= score(today, n)
        assert all(score(fixed(old, fewer), n) < score(today, n) for fewer in combinations(repair, len(repair) - 1))

    table = results.fixes()
    rows = table[["action", "head", "relation", "tail"]].to_numpy().tolist()
    gains = [sum(score(fixed(old, rows[:k]), n) - score(old, n) for n in QUESTIONS) for k in table["rank"]]
    assert table["total"].tolist() == pytest.approx([100 * gain / len(QUESTIONS) for gain in gains])
    lost = sum(score(today, int(name[1:])) - score(old, int(name[1:])) for name in losing)
    assert table["points"].sum() == pytest.approx(100 * lost / len(QUESTIONS))
    view = view_of(db).under("old")
    for row in fixes(view.study, "moody", "old").table.itertuples():
        listed = instances_behind(view, Focus(("moody",), "old", "everything", fix=row.key))["instance_id"]
        assert set(listed) == {name for name, repair, _ in repairs if rows[row.Index] in repair}


class Index:
    """`moody` as a service that looks two hops into its own copy of the graph."""

    def __init__(self, triples):
        self.triples = set(triples)

    def identity(self):
        return {}

    def hide(self, triples):
        self.triples -= set(triples)

    def restore(self, triples):
        self.triples |= set(triples)

    add = restore

    def present(self, triples):
        return self.triples.intersection(triples)

    def ask(self, question):
        seen = cut(self.triples, source := question.rstrip("?"))
        return {"answers": moody(question, [source], seen), "notes": str(sorted(seen))}


@pytest.mark.parametrize("seed", range(2))
def test_a_service_sees_the_snapshot_also_behind_its_added_edges(db, tmp_path, seed, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    today, old = two_graphs(seed)
    assert any((cut(today | old, f"N{n}") - cut(today, f"N{n}")) - old for n in QUESTIONS)
    dataset, index = load(tmp_path, today, operators=f"old=snapshot:{tsv(tmp_path / 'old.tsv', old)}"), Index(today)
    results = missdiag.run(dataset, [moody, index], db, metrics="exact_f1", explain=True)
    seen = "SELECT instance_id, trace FROM traces NATURAL JOIN outcomes WHERE system = 'Index' AND operator = 'old'"
    traces = dict(query(db, seen))
    assert all(str(sorted(cut(old, f"N{n}"))) in traces[f"q{n}"] for n in QUESTIONS)
    assert results.fixes(system="Index").equals(results.fixes(system="moody"))
    assert index.triples == today
    stored = probes.versions(Reader(db), dataset.name, "old", [f"q{n}" for n in QUESTIONS])
    made = [dataset.operators["old"].apply(Draw(instance), 0) for instance in dataset]
    assert {each.instance.id: each.lacking for each in stored} == {each.instance.id: each.lacking for each in made}


def test_fixes_go_by_points_for_each_and_a_question_counts_once_its_repair_is_whole():
    a, b, c, d = (Fix("add", name, "r", "x") for name in "abcd")
    repairs = {"1": {a, b}, "2": {a, b}, "3": {b}, "4": {c}, "5": {c, d}, "6": {Fix("delete", "e", "r", "x")}}
    losses = {"1": 1, "2": 1, "3": 0.5, "4": 1, "5": 0.25, "6": 0.5}
    steps = _greedy({name: frozenset(repair) for name, repair in repairs.items()}, losses)
    assert [(step.fix.head, len(step.questions), step.recovered) for step in steps] == [
        ("b", 3, 0.5), ("a", 2, 2), ("c", 2, 1), ("e", 1, 0.5), ("d", 1, 0.25),
    ]  # fmt: skip


def test_without_kg_an_edge_goes_if_the_file_lacks_it_and_a_new_one_comes_if_it_shares_a_relation_and_an_end(tmp_path):
    own = [("Burundi", "capital", "Gitega"), ("Burundi", "in", "Africa")]
    today = [*own, ("Kenya", "in", "Africa"), ("Kenya", "capital", "Nairobi")]
    new = [("Burundi", "capital", "Bujumbura"), ("Zaire", "in", "Africa")]
    old = [*new, ("burundi", "in", "AFRICA"), *today[2:], ("Burundi", "king", "Ntare"), ("Peru", "capital", "Lima")]
    data = write_rows(tmp_path / "q.jsonl", [{"id": "q", "question": "Burundi?", "answers": "Gitega", "triples": own}])
    options = {
        "background": tsv(tmp_path / "t.tsv", today),
        "operators": f"old=snapshot:{tsv(tmp_path / 'o.tsv', old)}",
    }
    assert given(missdiag.load(data, context=0, **options), "old") == {"q": {own[1], *new}}
    (masked,) = given(missdiag.load(data, context=0, mask_names=True, **options), "old").values()
    assert len(masked) == 3 and len({end for edge in masked for end in edge[::2]}) == 4 and "Buj" not in str(masked)


def export(path, edges, order):
    """As a graph database numbers its nodes. Two of them are called Springfield."""
    names = sorted({end for edge in edges for end in edge[::2]}, reverse=order < 0)
    nodes = [{"id": number, "name": name.rstrip("12")} for number, name in enumerate(names)]
    links = [{"source": names.index(head), "target": names.index(tail), "type": via} for head, via, tail in edges]
    path.write_text(json.dumps({"nodes": nodes, "links": links}))
    return path


def test_nodes_are_matched_by_name_where_ids_are_row_numbers_and_by_id_where_they_last(tmp_path):
    same = [("Ann", "lives in", "Springfield1"), ("Springfield1", "in", "Ohio"), ("Springfield2", "in", "Maine")]
    same += [("Ann", "visits", "Springfield2")]
    data = write_rows(tmp_path / "q.jsonl", [{"id": "q", "question": "Ann?", "answers": "Ohio", "sources": ["Ann"]}])

    def edits(today, old):
        dataset = missdiag.load(data, kg=today, hops=2, context=0, operators=f"old=snapshot:{old}")
        before, after = (given(dataset, name)["q"] for name in ("complete", "old"))
        return before - after, after - before

    today = export(tmp_path / "t.json", [*same, ("Ann", "has", "Cat")], 1)
    old = export(tmp_path / "o.json", [*same, ("Ann", "has", "Dog")], -1)
    assert edits(today, old) == ({("Ann", "has", "Cat")}, {("Ann", "has", "Dog")})
    old = export(tmp_path / "o.json", [*same, ("Ann", "has", "Dog")], 1)
    assert edits(today, old) == ({("Ann", "has", "Cat")}, {("Ann", "has", "Dog")})
    for path in (today, old):
        path.write_text(re.sub(r'("(?:id|source|target)": )(\d+)', r'\1"Q\2"', path.read_text()))
    assert edits(today, old) == (set(), set())
    today = tsv(
        tmp_path / "t.tsv", [("Ann", "lives in", "Ohio"), ("Ann", "born", "1950"), ("Ann", "wed", "1980-01-10")]
    )
    respelled = [("ANN", "livesIn", "Ohio"), ("Ann", "born", "1950.0"), ("Ann", "wed", "1980-01-10T00:00:00Z")]
    assert edits(today, tsv(tmp_path / "o.tsv", respelled)) == (set(), set())
    today = tsv(tmp_path / "t.tsv", [("Ann (Q1)", "in", "Ohio (Q2)"), ("Ann (Q1)", "saw", "Czechia (Q3)")])
    old = tsv(tmp_path / "o.tsv", [("Ann (Q1)", "in", "Ohio (Q2)"), ("Ann (Q1)", "saw", "Czech Republic (Q3)")])
    assert edits(today, old) == (set(), set())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda head, via, tail: (f"X{head}", via, f"X{tail}"), r"only 0 of its \d+ nodes .* It has 'XN.* has 'N"),
        (lambda head, via, tail: (head, f"has {via}", tail), "only 0 of its 2 relations"),
        (lambda head, via, tail: (tail, via, head), "the wrong way round"),
        (lambda head, via, tail: (head, via.replace("a", "c"), tail), "another name .* 'N0 -> c -> N30' is 'N0 -> a"),
        (lambda head, via, tail: (tail, via, head) if via == "a" else (head, via, tail), "the other way round"),
    ],
)
def test_a_file_that_is_no_version_of_todays_graph_is_refused(tmp_path, change, message):
    today = {(f"N{n}", "ab"[n % 2], f"N{n + 30}") for n in QUESTIONS}
    with pytest.raises(MissDiagError, match=message):
        load(tmp_path, today, operators=f"snapshot:{tsv(tmp_path / 'old.tsv', [change(*edge) for edge in today])}")


@pytest.mark.parametrize("known", [2, 100])
def test_a_fact_that_no_question_has_is_not_taken_for_outdated(tmp_path, known):
    whole = tsv(tmp_path / "old.tsv", [("Ann", "knows", f"N{n}") for n in range(known)])
    rows = [{"id": 1, "question": "Ann?", "answers": ["N0"], "triples": [["Ann", "knows", "N0"]]}]
    data = write_rows(tmp_path / "q.jsonl", rows)
    with pytest.raises(MissDiagError, match=f"no question has {known - 1} of .* 'Ann -> knows -> N1'"):
        missdiag.load(data, operators=f"snapshot:{whole}")
    dataset = missdiag.load(data, operators={"old": f"snapshot:{whole}"}, background=whole, context=0)
    assert given(dataset, "old") == {"1": {("Ann", "knows", "N0")}}


def test_under_kg_a_snapshot_needs_a_reach(db, tmp_path):
    today, old = two_graphs(0)
    dataset = load(tmp_path, today, reach="all", operators=f"snapshot:{tsv(tmp_path / 'old.tsv', old)}")
    with pytest.raises(MissDiagError, match="with --reach all, a graph cannot be cut"):
        missdiag.run(dataset, ["hub"], db, metrics="exact_f1")


@pytest.mark.parametrize(("prefix", "changed"), [("Q", 0), ("", 1)])
def test_a_new_name_beside_a_table_s_id_is_no_lag_unless_that_is_a_row_number(tmp_path, prefix, changed):
    def export(name, last):
        ends = [f"N{n + 30}" for n in QUESTIONS[:-1]] + [last]
        rows = [f"{prefix}{n},N{n},a,{prefix}{n + 30},{end}" for n, end in enumerate(ends)]
        (tmp_path / name).write_text("\n".join(["head_id,head,relation,tail_id,tail", *rows]))
        return tmp_path / name

    dataset = load(tmp_path, [], kg=export("now.csv", "N54"), operators=f"old=snapshot:{export('old.csv', 'Was')}")
    before, after = given(dataset, "complete"), given(dataset, "old")
    assert sum(before[name] != after[name] for name in before) == changed


def test_a_snapshot_that_only_lacks_facts_needs_no_background(tmp_path):
    own = [("Ann", "knows", "Bo"), ("Ann", "knows", "Cy")]
    old = tsv(tmp_path / "old.tsv", [own[1], ("Cy", "likes", "Di")])
    data = write_rows(tmp_path / "q.jsonl", [{"id": 1, "question": "Ann?", "answers": ["Bo"], "triples": own}])
    assert given(missdiag.load(data, operators={"old": f"snapshot:{old}"}), "old") == {"1": {own[1]}}


def test_days_in_an_ambiguous_form_are_refused_and_a_changed_day_is_lag(tmp_path):
    same = {(f"N{n}", "a", f"N{n + 30}") for n in QUESTIONS}

    def with_day(day):
        old = tsv(tmp_path / "old.tsv", {*same, ("N0", "born", day)})
        return load(tmp_path, {*same, ("N0", "born", "2024-02-01")}, operators=f"old=snapshot:{old}")

    with pytest.raises(MissDiagError, match="days in another form"):
        with_day("01/02/2024")
    assert ("N0", "born", "2024-01-02") in given(with_day("2024-01-02"), "old")["q0"]


def test_two_files_are_never_pooled_under_one_name(db, tmp_path):
    (today, old), older = two_graphs(0), two_graphs(1)[1]
    first, second = (
        load(tmp_path, today, limit=1, operators=f"old=snapshot:{tsv(tmp_path / 'old.tsv', edges)}")
        for edges in (old, older)
    )
    missdiag.run(first, "hub", db, metrics="exact_f1")
    with pytest.raises(MissDiagError, match="stored from a file with other triples"):
        missdiag.run(second, "hub", db, metrics="exact_f1")
    missdiag.run(second, "hub", other := tmp_path / "other.duckdb", metrics="exact_f1")
    with pytest.raises(MissDiagError, match="another snapshot"):
        managing.merge(db, [other])


def test_a_name_that_only_an_outdated_edge_brings_within_reach_is_misled(db, tmp_path):
    today = {("N0", "a", "Acme"), ("Acme", "in", "N30"), ("Dynamo", "in", "Lyon")}
    old = tsv(tmp_path / "old.tsv", today - {("N0", "a", "Acme")} | {("N0", "a", "Dynamo")})
    systems = {"towns": lambda question, sources, triples: [tail for _, via, tail in triples if via == "in"]}
    results = missdiag.run(
        load(tmp_path, today, limit=1, operators=f"old=snapshot:{old}"), systems, db, metrics="exact_f1"
    )
    assert results.outcomes()["misled"].tolist() == [0, 100]
    assert query(db, "SELECT added FROM predictions WHERE operator = 'old'") == [([["N0", "a", "Dynamo"]],)]


def test_the_bundled_graphs_differ_as_validate_says():
    said = command("validate", "atlas:dev", "--background", "atlas:today", "--operator", "snapshot:atlas:2019").stdout
    assert "2,453 triples: it lacks 431 of today's, and has 275" in said and "13 values changed" in said
    assert "touches 203 of 300 questions" in said


def test_snapshots_are_drawn_reported_exported_and_outlast_a_merge(db, tmp_path):
    (today, old), older = two_graphs(0), two_graphs(1)[1]
    files = [
        f"{name}=snapshot:{tsv(tmp_path / f'{name}.tsv', edges)}" for name, edges in [("old", old), ("older", older)]
    ]
    dataset = load(tmp_path, today, operators=["paper", *files])
    results = missdiag.run(dataset, [moody], db, metrics="exact_f1")
    with pytest.raises(MissDiagError, match="--explain"):
        results.fixes()
    assert list(results.figure("snapshots").data[0]["y"]) == results.profile()["delta"].tolist()[-2:]
    point = next(trace for trace in results.figure("foretold").data if trace.name == "Old" and trace.mode != "lines")
    edits, edges = "len(removed) + len(added) - reached", "support_edges + context_edges"
    share = f"SELECT avg(({edits}) / ({edges})) FROM conditions NATURAL JOIN instances WHERE operator = 'old'"
    assert list(point["x"]) == pytest.approx(query(db, share)[0])

    results = missdiag.run(dataset, [moody], db, metrics="exact_f1", explain=True)
    with pytest.raises(MissDiagError, match="Name one snapshot: old, older"):
        results.fixes()
    report = write_report(view_of(db))
    assert report.count("The first 5 fixes bring back") == 2 and "foretell the real lag" in report
    managing.merge(copy := tmp_path / "copy.duckdb", [db])
    command("results", "export", copy, "--view", "fixes", "--out", out := tmp_path / "fixes.csv")
    rows = [row for row in csv.DictReader(out.read_text().splitlines()) if row["operator"] == "old"]
    expected = Results(db).fixes(system="moody", operator="old")
    assert [float(row["total"]) for row in rows] == pytest.approx(expected["total"].tolist())
