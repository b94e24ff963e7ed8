import gzip
import io
import json
import socket
import zipfile

import networkx as nx
import numpy as np
import pandas as pd
import pyoxigraph as ox
import pytest

from missdiag_core.datasets.graph_digest import graph_digest
from missdiag_core.datasets.graphs import read_graph
from missdiag_core.datasets.load import load_dataset
from missdiag_core.datasets.options import Protocol
from missdiag_core.errors import MissDiagError
from missdiag_core.protocol.hashing import digest
from tests.support.data import saved, write_rows

FACTS = [("Mirela", "runs", "Orvale Ferry"), ("Orvale Ferry", "serves", "Ansö"), ("Orvale Ferry", "owner", "Ilo Vant")]
NODES = ["Mirela", "Orvale Ferry", "Ansö", "Ilo Vant"]
NUMBERED = [(NODES.index(h), r, NODES.index(t)) for h, r, t in FACTS]
FRAME = pd.DataFrame(FACTS)


def each(template, facts=FACTS):
    return "".join(template.format(h=h, r=r, t=t, H=str(h).upper(), T=str(t).upper()) + "\n" for h, r, t in facts)


def each_node(template):
    return "".join(template.format(n=n, name=name) + "\n" for n, name in enumerate(NODES))


def network(attribute="relation", named_by=None):
    graph = nx.MultiDiGraph()
    graph.add_nodes_from(
        (n, {named_by: name}) if named_by else (name, {"label": "Thing"}) for n, name in enumerate(NODES)
    )
    graph.add_edges_from((h, t, {attribute: r, "weight": 0.5}) for h, r, t in (NUMBERED if named_by else FACTS))
    return graph


def graphml(graph):
    return saved(lambda stream: nx.write_graphml(graph, stream))


def with_notes_sheet(header):
    with pd.ExcelWriter(stream := io.BytesIO()) as book:
        pd.DataFrame([["About", "exported facts"]]).to_excel(book, sheet_name="Notes", header=False, index=False)
        FRAME.to_excel(book, sheet_name="Facts", header=header, index=False, startcol=1)
    return stream.getvalue()


N_TRIPLES = each("<http://x.test/{h}> <http://x.test/v#{r}> <http://x.test/{t}> .", NUMBERED) + each_node(
    '<http://x.test/{n}> <http://www.w3.org/2000/01/rdf-schema#label> "{name}"@en .'
)


def rdf(extension):
    quads = ox.parse(N_TRIPLES, ox.RdfFormat.N_TRIPLES)
    return ox.serialize(quads, format=ox.RdfFormat.from_extension(extension), prefixes={"x": "http://x.test/"})


LLAMA_INDEX = {
    "nodes": {name: {"label": "entity", "embedding": None, "properties": {}, "name": name} for name in NODES}
    | {"c1": {"label": "text_chunk", "embedding": [0.5], "properties": {}, "text": "Mirela runs it.", "id_": "c1"}},
    "relations": {f"{h}_{r}_{t}": {"label": r, "source_id": h, "target_id": t, "properties": {}} for h, r, t in FACTS},
    "triplets": [("c1", "SOURCE", "document"), *FACTS],
}
GRAPHS = {
    "source, target, type": "source,target,type\n" + each("{h},{t},{r}"),
    "another order": "Relation Type;Target ID;Source ID\n" + each("{r};{t};{h}"),
    "only the relation named": "firm,relation,other\n" + each("{h},{r},{t}"),
    "a Cypher query": "n.name,m.name,type(r)\n" + each("{h},{t},{r}"),
    "only the ends named": "from,to,weight,verb\n" + each("{h},{t},1,{r}"),
    "Gephi": "Source,Target,Type,Id,Label\n" + each("{h},{t},Directed,7,{r}"),
    "a header in a comment": "# source\ttarget\ttype\n" + each("{h}\t{t}\t{r}"),
    "joined files": 2 * ("h,r,t\n" + each("{h},{r},{t}")),
    "a title": "Ferries, 2024\n\n" + each("{h},{r},{t}"),
    "a count line": "3\n" + each("{h}|{r}|{t}"),
    "a comment and weights": "# ferries\n" + each("{h}\t{r}\t{t}\t0.5\t2020-01-02"),
    "pandas' numbers": FRAME.to_csv(),
    "pandas' numbers, no index": FRAME.to_csv(index=False),
    "an index, no header": FRAME.to_csv(header=False),
    "xlsx": with_notes_sheet(["Subject", "Predicate", "Object"]),
    "xlsx without a header": with_notes_sheet(False),
    "Neo4j import": ":START_ID(Thing),:END_ID(Thing),since:int,:TYPE\n" + each("{h},{t},1990,{r}"),
    "APOC CSV": "_id,_labels,name,_start,_end,_type,name\n"
    + each_node("{n},:Thing,{name},,,,")
    + each(",,,{h},{t},{r},x", NUMBERED),
    "APOC JSON": each_node('{{"type":"node","id":"{n}","labels":["Thing"],"properties":{{"id":"{name}"}}}}')
    + each('{{"type":"relationship","id":"0","label":"{r}","start":{{"id":"{h}"}},"end":{{"id":"{t}"}}}}', NUMBERED),
    "GraphRAG": saved(
        FRAME.set_axis(["source", "description", "target"], axis=1)
        .assign(id="a", weight=1.0, text_unit_ids=[["u"]] * 3, age=pd.Timedelta(1))
        .to_parquet
    ),
    "JSON triples": json.dumps(FACTS, indent=1),
    "JSON Lines of triples": "".join(json.dumps(fact) + "\n" for fact in FACTS),
    "JSON objects": json.dumps({"triples": [{"Subject": h, "Predicate": r, "Object": t} for h, r, t in FACTS]}),
    "pandas' split JSON": FRAME[[0, 2, 1]].set_axis(["source", "target", "type"], axis=1).to_json(orient="split"),
    "node-link": json.dumps(nx.node_link_data(network())),
    "node-link with ids": json.dumps(nx.node_link_data(network("label", "name"), edges="links"), sort_keys=True),
    "LlamaIndex": json.dumps(LLAMA_INDEX),
    "GraphML": graphml(network()),
    "GraphML with ids": gzip.compress(graphml(network("type", "label")), mtime=0),
    "yEd": '<graphml xmlns:y="y"><key id="g" yfiles.type="nodegraphics"/><graph>'
    + each_node('<node id="n{n}"><data key="g"><y:Shape> <y:NodeLabel>{name}</y:NodeLabel></y:Shape></data></node>')
    + each('<edge source="n{h}" target="n{t}"><data key="g"><y:EdgeLabel>{r}</y:EdgeLabel></data></edge>', NUMBERED)
    + "</graph></graphml>",
    "N-Triples in UTF-16": N_TRIPLES.encode("utf-16"),
    "N-Quads": N_TRIPLES.replace(" .\n", " <http://x.test/g> .\n"),
    **{extension: rdf(extension) for extension in ("ttl", "trig", "rdf", "jsonld")},
}


def written(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def triples(path, **columns):
    edges, labels = read_graph(path, columns)
    return [tuple(labels.get(term, term) for term in edge) for edge in edges]


@pytest.mark.parametrize("name", GRAPHS)
def test_every_export_gives_the_same_graph_as_kg_and_as_background(tmp_path, name):
    path = written(tmp_path / "graph.dat", GRAPHS[name])
    assert triples(path) == FACTS
    source = read_graph(path)[0][0][0]
    asked = {"id": 1, "question": "?", "answers": "Oslo", "sources": [source], "triples": [[source, "born", "Oslo"]]}
    (instance,) = load_dataset(str(write_rows(tmp_path / "q.jsonl", [asked])), Protocol(background=(str(path),)))
    assert [instance.triple(instance.edges[position])[1:] for position in instance.context] == [FACTS[0][1:]]


def test_damaged_exports_raise_only_our_errors(tmp_path):
    random = np.random.default_rng(0)
    for content in [each for each in GRAPHS.values() if each[:2] != b"PK"] * 12:
        content = bytearray(content if isinstance(content, bytes) else content.encode())
        start = random.integers(len(content))
        filler = [b"", b'"', b"[", b"\0", b"\\ud800", b"\n", b",", b"</edge>", b"{}"][random.integers(9)]
        content[start : start + random.choice([0, 1, 3, 10_000])] = filler
        try:
            assert triples(written(tmp_path / "damaged.dat", bytes(content)))
        except MissDiagError as error:
            assert "damaged.dat" in str(error)


def test_columns_are_chosen_by_name_or_number(tmp_path):
    path = written(tmp_path / "own.csv", "note,b,a,how\n" + each("seen,{t},{h},{r}"))
    with pytest.raises(MissDiagError, match=r"own\.csv: its rows have 4 cells.*--kg-column"):
        triples(path)
    assert triples(path, head="A", relation="how", tail="b") == FACTS
    with pytest.raises(MissDiagError, match="no header has 'a' and 'why' and 'b'"):
        triples(path, head="a", relation="why", tail="b")
    assert triples(written(path, each("{h},{t},{r}")), relation="3") == FACTS
    with pytest.raises(MissDiagError, match="line 1: the relation is not clear among verb, note"):
        triples(written(path, "source,target,verb,note\n" + each("{h},{t},{r},seen")))


@pytest.mark.parametrize(
    ("content", "notice"),
    [
        ("firm,does,whom\n" + "".join(f"a{n},knows,b{n}\n" for n in range(20)), "If it is a header"),
        ("source,target,weight\n" + each("{h},{t},1"), "'related to' for 3 edges"),
    ],
)
def test_a_doubtful_table_is_remarked_on(tmp_path, notices, content, notice):
    triples(written(tmp_path / "g.csv", content))
    assert notice in "".join(notices)


@pytest.mark.parametrize("rows", [each("{h},{t},{r}"), "20\n" + "".join(f"{n} {n + 1} {n % 3}\n" for n in range(20))])
def test_a_table_whose_relation_seems_to_come_last_is_read_only_as_told(tmp_path, rows):
    with pytest.raises(MissDiagError, match=r"--kg-column relation=3 --kg-column tail=2.*--kg-column tail=3"):
        triples(path := written(tmp_path / "g.csv", rows))
    assert [(h, t, r) for h, r, t in triples(path, tail="3")] == triples(path, relation="3", tail="2")


def test_descriptions_are_not_taken_for_tails(tmp_path):
    facts = [(f"a{n}", f"Clerk {n} works there.", "Tessick") for n in range(20)]
    assert triples(written(tmp_path / "g.csv", each("{h},{r},{t}", facts))) == facts


@pytest.mark.parametrize("fact", [("start", "leads to", "end"), ("x", "r", "y"), ("#1 Record", "relation", "1990")])
def test_a_fact_that_looks_like_a_header_is_a_fact(tmp_path, fact):
    facts = [fact, (fact[2], fact[1], "Mirela"), *FACTS]
    assert triples(written(tmp_path / "g.tsv", each("{h}\t{r}\t{t}", facts))) == facts


def test_a_stray_comma_is_no_weight(tmp_path):
    with pytest.raises(MissDiagError, match="line 4: the row has 4 cells"):
        triples(written(tmp_path / "g.csv", each("{h},{r},{t}") + "Ansö,people,12,500\n"))


def test_lightrag_with_its_quotes_and_separators(tmp_path):
    graph = nx.Graph()
    described = {"description": '"She runs\nit."<SEP>"Since 1990."', "source_id": "chunk-1", "weight": 9.0}
    graph.add_edge('"MIRELA"', '"ORVALE FERRY"', keywords='"work, ships"<SEP>"work, ships"', **described)
    graph.add_edge('"ORVALE FERRY"', '"ANSÖ"', keywords="", description='"It calls there."')
    written(tmp_path / "graph_chunk_entity_relation.graphml", graphml(graph))
    assert triples(tmp_path) == [("MIRELA", "work, ships", "ORVALE FERRY"), ("ORVALE FERRY", "It calls there.", "ANSÖ")]
    assert triples(tmp_path, relation="description")[0][1] == "She runs it.; Since 1990."


def test_neo4j_node_files_give_names_and_namesakes_stay_apart(tmp_path):
    written(tmp_path / "people.csv", "id:ID(Person),name,:LABEL\n1,Mirela,Person\n2,Mirela,Person\n")
    written(tmp_path / "ships.csv", "id:ID(Ship)|title|built:int\n1|Orvale Ferry|1990\n")
    written(tmp_path / "RUNS.csv", ":START_ID(Person),:END_ID(Ship)\n1,1\n")
    roles = written(tmp_path / "roles.csv", ":START_ID(Person),:END_ID(Person),:TYPE\n1,2,KNOWS\n")
    assert triples(roles) == [("Mirela", "KNOWS", "Mirela")]
    assert triples(tmp_path) == [("Mirela", "RUNS", "Orvale Ferry"), ("Mirela", "KNOWS", "Mirela")]
    assert len({node for edge in read_graph(tmp_path)[0] for node in edge[::2]}) == 3


def test_a_source_may_be_an_exports_id_but_a_number_is_no_node(tmp_path):
    graph = written(tmp_path / "g.csv", GRAPHS["APOC CSV"])
    data = write_rows(tmp_path / "q.jsonl", [{"id": 1, "question": "How many?", "answers": 2, "sources": 1}])
    (instance,) = load_dataset(str(data), Protocol(kg=str(graph), hops=1))
    assert (instance.sources, instance.gold.answers, instance.answer_nodes) == (("Orvale Ferry",), ["2"], ())


def test_rdf_ids_and_labels_are_those_that_results_were_stored_with(tmp_path):
    statements = r"""<http://x.test/Port%20Ansa> <http://x.test/prop/direct/P1> _:b1 .
_:b1 <http://x.test/v#size> "01"^^<http://www.w3.org/2001/XMLSchema#integer> .
_:b1 <http://x.test/v#says> "a\tb \uD83D\uDE00"@en .
<http://x.test/entity/P1> <http://schema.org/name> "Hafen"@de .
<http://x.test/entity/P1> <http://schema.org/name> "port"@en-GB .
"""
    edges, labels = read_graph(written(tmp_path / "g.nt", statements))
    assert edges[1:] == [("_:b1", "http://x.test/v#size", "1"), ("_:b1", "http://x.test/v#says", "a\tb 😀")]
    assert [labels[term] for term in edges[0]] == ["Port Ansa", "port", "_:b1"]
    assert graph_digest(edges * 5000, labels) == digest(edges * 5000, labels)


def test_anonymous_nodes_get_the_same_ids_each_time(tmp_path):
    path = written(tmp_path / "g.ttl", "<ferry> <route> [ <to> <Ansa> ] .")
    assert read_graph(path) == read_graph(path)
    assert read_graph(path)[0][0][1:] == ("to", "Ansa")


@pytest.mark.parametrize("tail", [r'"a\zb"', r'"\uWXYZ"', "<relative>", "<http://x.test/a b>", "1", '"a"@1', '"a'])
def test_invalid_n_triples_are_refused(tmp_path, tail):
    with pytest.raises(MissDiagError, match=r"g\.nt, line 1: this is not valid N-Triples"):
        read_graph(written(tmp_path / "g.nt", f"<http://x.test/s> <http://x.test/p> {tail} .\n"))


def test_no_entity_is_expanded_and_nothing_is_fetched(tmp_path):
    path, doctype = tmp_path / "g.dat", b'?><!DOCTYPE x [<!ENTITY e "Mirela">]>'
    with zipfile.ZipFile(io.BytesIO(GRAPHS["xlsx"])) as book, zipfile.ZipFile(copy := io.BytesIO(), "w") as changed:
        for name in book.namelist():
            changed.writestr(name, doctype[2:] * name.endswith("sheet2.xml") + book.read(name))
    for content in (*(GRAPHS[name].replace(b"?>", doctype, 1) for name in ("GraphML", "rdf")), copy.getvalue()):
        with pytest.raises(MissDiagError, match="entity 'e' is not expanded"):
            read_graph(written(path, content))
    with socket.create_server(("127.0.0.1", 0)) as server:
        context = f"http://127.0.0.1:{server.getsockname()[1]}/context"
        with pytest.raises(MissDiagError, match="nothing is fetched"):
            read_graph(written(path, json.dumps({"@context": context, "@id": "urn:a", "name": "b"})))
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
