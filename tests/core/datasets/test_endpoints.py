"""`--kg URL`, against real servers."""

import gzip
import json
import re
import shlex
import time
from contextlib import closing
from random import Random

import duckdb
import pytest

from missdiag_core import rate_limits
from missdiag_core.datasets.endpoint.address import Address
from missdiag_core.datasets.endpoint.client import Client
from missdiag_core.datasets.load import load_dataset, read_dataset
from missdiag_core.datasets.options import Protocol
from missdiag_core.datasets.summary import summarise
from missdiag_core.errors import MissDiagError
from missdiag_core.protocol.rdf_terms import FREEBASE, WIKIDATA, local_name
from missdiag_core.protocol.version import Version
from precompute.sweep.config import SweepConfig
from tests.support.data import REPOSITORY, write_rows
from tests.support.endpoints import VIRTUOSO_GRAPH, oxigraph, proxy, update, virtuoso
from tests.support.processes import missdiag

XSD, LABEL = "http://www.w3.org/2001/XMLSchema#", "<http://www.w3.org/2000/01/rdf-schema#label>"
AWKWARD = 'Zoë "Z" O\'Neil \\ } #'
PEOPLE = 1500
# As a graph has it, its type, and as a benchmark gives it.
VALUES = [
    ("1962-08-06-08:00", "date", "1962-08-06"),
    ("1962-08:00", "gYear", "1962"),
    ("1962-08-08:00", "gYearMonth", "1962-08"),
    ("1952-03-11T00:00:00Z", "dateTime", "1952-03-11"),
    ("+111892", "decimal", "+111892"),
    ("1.50", "decimal", "1.50"),
    ("9826675.0", "double", "9.826675E6"),
    ("1234.567", "double", "1234.567"),
    ("1234567891", "double", "1,234,567,891"),
    ("8848.86", "float", "8848.86"),
    ("12.0", "float", "12"),
]


def fb(name):
    return f"<{FREEBASE}{name}>"


def triples():
    """People who all have one gender, a year and some friends. The first thirty marry through a nameless node."""
    random, name = Random(0), fb("type.object.name")
    yield fb("m.0male"), name, '"Male"@en'
    for n in range(PEOPLE):
        person = fb(f"m.0p{n}")
        yield person, name, f'"Person {n}"@en'
        yield person, name, f'"Aperson {n}"@de'
        yield person, fb("people.gender"), fb("m.0male")
        yield person, fb("people.born"), f'"{1900 + n % 20}"^^<{XSD}integer>'
        yield person, fb("common.topic.alias"), f'"P{n}"@en'
        yield from ((person, fb("people.knows"), fb(f"m.0p{random.randrange(PEOPLE)}")) for _ in range(2))
        yield f"<http://example.org/città/{n}é>", fb("location.near"), fb("m.0p1")
        yield fb("m.0p2"), fb("people.quote"), f'"Слово {n % 700} ~*"@{"ru" if n < 700 else "uk" if n < 1400 else "be"}'
    for n in range(30):
        yield fb(f"m.0p{n}"), fb("people.marriage"), fb(f"m.0w{n}")
        yield fb(f"m.0w{n}"), fb("marriage.spouse"), fb(f"m.0p{n + 100}")
    yield fb("m.0p3"), fb("people.knows"), fb("m.0p3")
    yield fb("m.0p3"), fb("people.alive"), f'"true"^^<{XSD}boolean>'
    yield fb("m.0p3"), fb("people.wed"), f'"1950-02-03"^^<{XSD}date>'
    yield from ((fb(f"m.0v{n}"), fb("a.value"), f'"{text}"^^<{XSD}{kind}>') for n, (text, kind, _) in enumerate(VALUES))
    yield from ((fb("m.0p4"), fb("a.reading"), f'"1000.{n:04}"^^<{XSD}double>') for n in range(140))
    yield fb("m.0lower"), name, '"person 8"@en'
    yield fb("m.0lower"), fb("people.gender"), fb("m.0male")
    yield f"<{WIKIDATA}Q42>", LABEL, json.dumps(AWKWARD, ensure_ascii=False) + "@mul"
    yield f"<{WIKIDATA}Q42>", "<http://www.wikidata.org/prop/direct/P19>", f"<{WIKIDATA}Q7>"
    yield f"<{WIKIDATA}P19>", LABEL, '"place of birth"@en'
    yield f"<{WIKIDATA}Q7>", LABEL, '"Ансград"@ru'


def questions():
    for n in range(6):
        yield {
            "id": n,
            "question": f"Whom did Person {n} marry?",
            "answers": [f"Person {n + 100}"],
            "sources": [f"m.0p{n}"],
        }
    spellings = ["Q42", f"{WIKIDATA}Q42", AWKWARD, "Ансград", "/m/0p7", "Person 8", "person_9", "m.0male"]
    for n, source in enumerate(spellings):
        yield {"id": f"s{n}", "question": f"Where was {AWKWARD} born?", "answers": ["Q7"], "sources": [source]}
    for n, (*_, gold) in enumerate(VALUES):
        yield {"id": f"v{n}", "question": "What is its value?", "answers": [gold], "sources": [f"m.0v{n}"]}


@pytest.fixture(scope="module")
def graph(tmp_path_factory):
    path = tmp_path_factory.mktemp("graph") / "graph.nt"
    path.write_text("".join(f"{' '.join(triple)} .\n" for triple in triples()), encoding="utf-8")
    return path


@pytest.fixture(scope="module")
def data(graph):
    return write_rows(graph.with_name("questions.jsonl"), questions())


@pytest.fixture(scope="module")
def url(graph):
    with oxigraph(graph, graph.with_name("store")) as url:
        yield url


@pytest.fixture
def server(url):
    with proxy(url) as server:
        yield server


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MISSDIAG_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def waits(monkeypatch):
    """Time passes only in waits, and at once."""
    waits = [0.0]
    monkeypatch.setattr(rate_limits, "monotonic", lambda: sum(waits))
    monkeypatch.setattr(rate_limits.RateLimiter, "sleep", lambda _, seconds: waits.append(max(seconds, 1e-6)))
    return waits


def load(data, kg, **options):
    return load_dataset(str(data), Protocol(kg=str(kg), **{"hops": 1, "max_degree": 12} | options))


def conditions(data, kg, **options):
    return list(load(data, kg, **options).rows(audit=True))


def run(data, kg, db, system="oracle", **options):
    protocol = {"kg": str(kg), "hops": 1, "max_degree": 12, "severities": [0.3]} | options
    values = {"data": str(data), "db": str(db), "system": [{"spec": system}], "protocol": protocol}
    SweepConfig.parse(values | {"metrics": ["exact_f1"]}, "test").sweep("test").run(db)
    with duckdb.connect(str(db), read_only=True) as connection:
        return connection.sql("SELECT count(*) FROM instances").fetchall()[0][0]


@pytest.mark.parametrize(
    "options",
    [
        {"hops": 2},
        {"max_degree": None, "context": 5, "limit": 4},
        {"hops": 2, "skip_relations": ("common.*", f"{FREEBASE}people.gender"), "mask_names": True},
    ],
)
def test_an_endpoint_gives_the_conditions_of_its_file(data, graph, url, options):
    expected = conditions(data, graph, **options)
    assert conditions(data, url, **options) == expected
    assert conditions(data, url, background=(url,), **options) == expected
    assert ("common.topic.alias" in json.dumps(expected)) == ("skip_relations" not in options)


def test_a_value_that_is_copied_from_the_graph_is_right_however_the_benchmark_spells_it(data, graph):
    instances = [each for each in load(data, graph) if each.id.startswith("v")]
    assert [list(each.gold.named_by(each.edges[0][2])) for each in instances] == [[0]] * len(VALUES)


def test_an_operators_file_may_give_its_triples_in_freebase_ids(data, graph, tmp_path):
    edits = write_rows(tmp_path / "edits.jsonl", [{"id": 0, "remove": [["m.0p0", "people.marriage", "m.0w0"]]}])
    rows = conditions(data, graph, operators=(f"crucial=file:{edits}",), limit=1)
    assert [edge["tail"] for edge in rows[1]["edges"] if edge["removed"]] == [f"{FREEBASE}m.0w0"]


def test_virtuosos_time_limit_is_found_though_its_rows_come_with_no_sign_of_it(graph, tmp_path):
    endless = (
        "SELECT DISTINCT ?a WHERE { ?a ?p ?b . ?c ?q ?d . ?e ?r ?f . ?g ?s ?h "
        'FILTER(STRSTARTS(MD5(CONCAT(STR(?a), STR(?d), STR(?f), STR(?h))), "000")) }'
    )
    with (
        virtuoso(graph, tmp_path / "virtuoso") as url,
        closing(Client(Address(f"{url}?timeout=1000"))) as client,
        pytest.raises(MissDiagError, match="gave up at its own time limit"),
    ):
        client.select(lambda _: endless, ["everything"])


def test_virtuoso_gives_them_too_under_a_low_row_limit(data, graph, tmp_path):
    with virtuoso(graph, tmp_path / "virtuoso", most_rows=130) as url:
        expected = conditions(data, graph, hops=2)
        assert conditions(data, url, hops=2) == expected
        assert conditions(data, f"{url}?default-graph-uri={VIRTUOSO_GRAPH}", hops=2) == expected
        with pytest.raises(MissDiagError, match="default graph is empty"):
            load(data, f"{url}?default-graph-uri=http://example.org/none")


def test_the_manuals_recipe_takes_a_tog_file_to_a_profile(tmp_path, server):
    rows = [
        {"ID": f"q{n}", "question": "Who is the spouse?", "answer": f"Person {n + 100}", "sparql": "SELECT ?secret"}
        | {"compositionality_type": "composition", "topic_entity": {f"m.0p{n}": "Someone"}}
        for n in range(12)
    ]
    (tmp_path / "cwq.json").write_text(json.dumps(rows))
    blocks = re.findall("```sh\n(.*?)```", (REPOSITORY / "docs" / "paper.md").read_text(encoding="utf-8"), re.DOTALL)
    (recipe,) = [block for block in blocks if "/sparql" in block]
    for line in recipe.replace("\\\n", "").replace("http://localhost:8890/sparql", server.url).splitlines():
        done = missdiag(*shlex.split(line)[1:], cwd=tmp_path)
    assert re.search(r"^oracle +12 +100\.0 ", done.stdout, re.MULTILINE)
    assert not any("Someone" in query for query in server.queries)


def test_sources_and_answers_are_found_by_id_or_label(data, url):
    instances = {each.id: each for each in load(data, url)}
    shown = [[each.label(node) for node in each.sources] for name, each in instances.items() if name.startswith("s")]
    assert shown == [[AWKWARD]] * 3 + [["Ансград"], ["Person 7"], ["Person 8"], ["Person 9"], ["Male"]]
    assert list(map(instances["s0"].triple, instances["s0"].edges)) == [(AWKWARD, "place of birth", "Ансград")]
    # Also where the support lacks it, an answer is known by its label.
    assert {each.answers for name, each in instances.items() if name.startswith("s")} == {("Ансград",)}
    assert instances["s0"].answer_nodes == (f"{WIKIDATA}Q7",)


@pytest.mark.parametrize("masked", [False, True])
def test_a_nameless_node_takes_no_hop_and_a_literal_leads_nowhere(data, graph, masked):
    first = next(iter(load(data, graph, mask_names=masked, context=0)))
    assert len(first.answer_nodes) == 1
    assert not Version(first).out_of_reach
    place = {first.triple(edge)[1]: position for position, edge in enumerate(first.edges)}
    assert Version(first, (place["people.marriage"],)).out_of_reach == {place["marriage.spouse"]}

    far = next(iter(load(data, graph, hops=2, max_degree=2000, skip_relations=("people.gender",), limit=1)))
    born = [head for head, _, tail in far.edges if tail == "1900"]
    assert 1 <= len(born) < 5


def test_reach_does_not_go_on_through_a_literal(tmp_path):
    (tmp_path / "g.ttl").write_text("@prefix : <http://x.org/> . :a :born 1900; :knows :b . :b :born 1900 .")
    rows = [{"id": 1, "question": "?", "answers": ["1900"], "sources": ["a"]}]
    (instance,) = load(write_rows(tmp_path / "q.jsonl", rows), tmp_path / "g.ttl", hops=2)
    knows = next(place for place, edge in enumerate(instance.edges) if edge[1].endswith("knows"))
    assert list(map(instance.triple, Version(instance, (knows,)).edges)) == [("a", "born", "1900")]


def test_a_hub_is_not_fetched_whole_and_a_crowded_relation_not_at_all(tmp_path, graph, server, monkeypatch, caplog):
    data = write_rows(tmp_path / "q.jsonl", [{"id": 1, "question": "?", "answers": ["x"], "sources": ["m.0male"]}])
    assert len(next(iter(load(data, server.url, context=0))).edges) == 12
    assert server.rows < PEOPLE / 2
    assert all(query.startswith("SELECT") for query in server.queries)
    assert server.headers[0]["User-Agent"].startswith("MissDiag/")
    assert "may have cut off 1 of 1 gold answer" in caplog.text

    for module in ("protocol.rdf_graph", "datasets.endpoint.queries"):
        monkeypatch.setattr(f"missdiag_core.{module}.MOST_OF_A_RELATION", PEOPLE - 1)
    assert next(iter(load(data, server.url))).edges == next(iter(load(data, graph))).edges == ()


def test_rows_in_any_order_and_cut_off_without_a_word_change_nothing(data, graph, server):
    def meddle(query, result):
        rows = result["results"]["bindings"]
        if "OFFSET" not in query:
            Random(len(rows)).shuffle(rows)
        del rows[90:]
        return result

    server.meddle = meddle
    assert conditions(data, server.url, hops=2) == conditions(data, graph, hops=2)


def test_a_time_limit_makes_the_queries_smaller_or_is_told(data, graph, server):
    def anytime(most):
        def meddle(query, result):
            if len(result["results"]["bindings"]) <= most:
                return result
            return 200, {"X-SQL-State": "S1TAT"}, json.dumps({"results": {"bindings": []}})

        return meddle

    server.meddle = anytime(30)
    assert conditions(data, server.url, limit=1, hops=1) == conditions(data, graph, limit=1, hops=1)
    with pytest.raises(MissDiagError, match=r"its own time limit.* at .*m\.0p[12]\b.*is kept"):
        load(data, server.url)


def test_retry_after_is_honoured(data, server, waits):
    server.meddle = lambda query, result: (429, {"Retry-After": "40"}, "") if len(server.queries) == 3 else result
    assert len(load(data, server.url, limit=1)) == 1
    assert max(waits) == pytest.approx(40)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ((200, {}, "<html><b>Welcome</b></html>"), r"no SPARQL result in JSON \(Welcome\)"),
        ((404, {}, "Not found"), "ends in /sparql"),
        ((401, {}, ""), "access is refused"),
        ((301, {"Location": "/other?key=abcdef"}, ""), r"redirects to http://127\.0\.0\.1:\d+/other\. "),
        ((503, {}, ""), "out of service"),
        ((500, {}, "no user ada:s3cr3t-word here"), r"HTTP 500 \(no user ada:\*\*\* here"),
        ((429, {"Retry-After": "9000"}, ""), "limits requests"),
        ((200, {}, '{"results": {"bindings": [{"a": {"type": "uri", "value": "b"}}]}}'), "does not count"),
    ],
)
def test_a_wrong_answer_gets_one_message(data, server, waits, reply, cause):
    server.meddle = lambda *_: reply
    with pytest.raises(MissDiagError, match=cause) as error:
        load(data, server.url.replace("//", "//ada:s3cr3t-word@"))
    assert str(error.value).startswith(f"{server.url}: ")
    assert "s3cr3t" not in str(error.value)


def test_a_server_that_hangs_or_is_down_gets_one_message(data, server, waits, monkeypatch):
    monkeypatch.setenv("MISSDIAG_KG_TIMEOUT", "0.2")
    server.meddle = lambda *_: time.sleep(0.5)
    with pytest.raises(MissDiagError, match=r"no answer within 0\.2 s"):
        load(data, server.url)
    server.stop()
    with pytest.raises(MissDiagError, match="cannot be reached"):
        load(data, server.url)


def test_a_run_resumes_and_extends_with_no_endpoint_and_stores_no_credential(data, server, db, cache, waits, caplog):
    url = server.url.replace("//", "//ada:s3cr3t-word@") + "?api_key=k3y-0f-mine"
    assert run(data, url, db, limit=6) == 6
    assert server.headers[0]["Authorization"].startswith("Basic ")
    asked = len(server.queries)
    assert run(data, url, db, "guess", limit=6, severities=[0.5]) == 6
    assert len(server.queries) == asked

    whole = conditions(data, url)
    copy = caplog.text.rpartition("give --kg ")[2].splitlines()[0]
    server.stop()
    assert run(data, url.replace("s3cr3t", "newer"), db) == len(list(questions()))
    assert "Warning: " + server.url + ": cannot be reached" in caplog.text
    assert conditions(data, copy) == whole
    with pytest.raises(MissDiagError, match="cannot be reached"):
        load(data, url, hops=2)
    with pytest.raises(MissDiagError, match="has nothing on"):
        load(data, copy, hops=2)

    with duckdb.connect(str(db), read_only=True) as connection:
        stored = [str(connection.table(name).fetchall()) for name in ("datasets", "systems")]
    stored += [gzip.decompress(path.read_bytes()).decode() + str(path) for path in cache.rglob("*.gz")]
    assert not any(secret in text for text in (*stored, caplog.text) for secret in ("s3cr3t", "k3y-0f"))


@pytest.fixture
def change(url):
    fact = f"{{ {fb('m.0p0')} {fb('people.won')} 'A prize' }}"
    yield lambda: update(url, f"INSERT DATA {fact}")
    update(url, f"DELETE DATA {fact}")


def test_two_states_are_never_mixed_and_a_new_run_gets_todays(data, url, db, change, tmp_path):
    run(data, url, db, limit=2)
    change()
    assert run(data, url, db, "guess", limit=2) == 2
    with pytest.raises(MissDiagError, match="graph around it, has changed"):
        run(data, url, db, limit=4)
    others = write_rows(tmp_path / "others.jsonl", list(questions())[3:5])
    with pytest.raises(MissDiagError, match="nothing shows that the endpoint's graph is the same"):
        run(others, url, db, name=load(data, url, limit=1).name)
    assert "A prize" in json.dumps(conditions(data, url, limit=2))
    assert run(data, url, db, "guess", limit=2) == 2


@pytest.mark.parametrize("changes", [False, True])
def test_an_interrupted_fetch_goes_on_unless_the_graph_has_changed(data, server, change, changes, caplog, cache):
    server.meddle = lambda query, result: (400, {}, "Gone") if len(server.queries) > 12 else result
    with pytest.raises(MissDiagError, match="What was fetched is kept"):
        load(data, server.url, hops=2, limit=1)
    with next(cache.rglob("*.unfinished")).open("ab") as torn:
        torn.write(gzip.compress(b'["edges", "x", [[')[:-5])
    if changes:
        change()
    server.meddle = lambda query, result: result
    continued = conditions(data, server.url, hops=2, limit=1)
    assert ("so it starts again" if changes else "Going on with the fetch") in caplog.text
    assert continued == conditions(data, server.url, hops=2, limit=1)
    assert ("A prize" in json.dumps(continued)) == changes


def test_what_an_endpoint_cannot_give_is_refused_or_told(data, graph, url, tmp_path, caplog):
    rows = [{"id": 1, "question": "Whom did Person 1 marry?", "answers": ["x"], "sources": ["> } . ?s ?p ?o"]}]
    with pytest.raises(MissDiagError, match="has no source of 1 of 1 question"):
        load(write_rows(tmp_path / "q.jsonl", rows), url)
    for operator, cause in [("wrong_fact", "--background FILE"), (f"snapshot:{graph}", "--kg must be a file")]:
        with pytest.raises(MissDiagError, match=cause):
            load(data, url, limit=1, operators=(operator,))
    options = {"limit": 1, "operators": ("wrong_fact",), "background": (str(graph),), "context": 0}
    assert conditions(data, url, **options) == conditions(data, graph, **options)

    update(url, f"INSERT DATA {{ {fb('m.0p0')} {fb('people.owns')} [] }}")
    try:
        summary = summarise(read_dataset(str(data), Protocol(kg=url, hops=1, limit=1, skip_relations=("kg.*",))))
    finally:
        update(url, f"DELETE WHERE {{ ?s {fb('people.owns')} ?o }}")
    assert "edges to blank nodes are left out at 1 node" in caplog.text
    assert "fits no relation near the questions: 'kg.*'" in caplog.text
    assert "1 nameless compound node" in summary


@pytest.mark.parametrize(
    ("iri", "name"),
    [
        ("http://x.org/resource/Tip/Top", "Tip/Top"),
        ("http://x.org/terms#on/off", "on/off"),
        ("http://x.org/TCP/IP", "TCP/IP"),
        ("http://x.org/wiki/9%2F11", "9/11"),
        ("http://x.org/Person/Ada", "Ada"),
        ("http://x.org/resource/person/Ada/", "Ada"),
        ("http://x.org/#/people/Ada", "Ada"),
    ],
)
def test_a_name_keeps_its_slash(iri, name):
    assert local_name(iri) == name


def test_english_is_preferred_and_then_the_name_in_all_languages(tmp_path):
    names = ':a l: "Zed"@mul, "Azed"@sr; :likes :b . :b l: "gray"@en, "Grey"@en-GB, "G"@mul .'
    (tmp_path / "g.ttl").write_text(f"@prefix : <http://x.org/> . @prefix l: {LABEL} . {names}")
    rows = [{"id": 1, "question": "What does Zed like?", "answers": ["gray"]}]
    (instance,) = load(write_rows(tmp_path / "q.jsonl", rows), tmp_path / "g.ttl")
    assert list(map(instance.triple, instance.edges)) == [("Zed", "likes", "gray")]
