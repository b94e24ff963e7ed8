"""Exports whose triples are easily taken from the wrong place."""

import json

import networkx as nx
import pandas as pd
import pytest

from missdiag_core.datasets.graphs import holds_graph, read_graph, read_graph_file
from missdiag_core.errors import MissDiagError
from missdiag_core.protocol.details import Details
from tests.core.datasets.test_graphs import FACTS, GRAPHS, each, graphml, triples, written
from tests.support.data import saved

OWNS = [("Ilo", "OWNS", "Skiff")]


def apoc_exports(nodes, edges):
    """Nodes are (labels, name), and edges (head, type, tail, properties), with nodes by position."""
    keys = list(dict.fromkeys(key for *_, properties in edges for key in properties))

    def data(properties):
        return "".join(f'<data key="{key}">{value}</data>' for key, value in properties.items())

    xml = [f'<node id="n{n}" labels="{kind}">{data({"name": name})}</node>' for n, (kind, name) in enumerate(nodes)]
    xml += [f'<edge source="n{h}" target="n{t}" label="{r}">{data(more)}</edge>' for h, r, t, more in edges]
    lines = [
        {"type": "node", "id": n, "labels": kind.split(":")[1:], "properties": {"name": name}}
        for n, (kind, name) in enumerate(nodes)
    ] + [
        {"type": "relationship", "label": r, "start": {"id": h}, "end": {"id": t}, "properties": more}
        for h, r, t, more in edges
    ]
    rows = [["_id", "_labels", "name", "_start", "_end", "_type", *keys]]
    rows += [[n, kind, name, "", "", "", *[""] * len(keys)] for n, (kind, name) in enumerate(nodes)]
    rows += [["", "", "", h, t, r, *(more.get(key, "") for key in keys)] for h, r, t, more in edges]
    yield f'<graphml><graph id="G" edgedefault="directed">{"".join(xml)}</graph></graphml>'
    yield "\n".join(map(json.dumps, lines))
    yield "\n".join(",".join(map(str, row)) for row in rows)


@pytest.mark.parametrize("names", ["relationship", "subject object", "head tail predicate", "Source Target type"])
def test_an_edges_properties_replace_neither_its_type_nor_its_ends(tmp_path, names):
    properties = dict.fromkeys([*names.split(), "role"], "keeper")
    for content in apoc_exports([(":Person", "Ilo"), (":Boat", "Skiff")], [(0, "OWNS", 1, properties)]):
        assert triples(path := written(tmp_path / "g.dat", content)) == OWNS
        assert triples(path, relation="role") == [("Ilo", "keeper", "Skiff")]


def test_networkx_keeps_its_keys_and_its_ends(tmp_path):
    graph = nx.MultiDiGraph([("Ilo", "Skiff", key, {"subject": "Bill", "object": "Oar"}) for key in ("OWNS", "P127")])
    for content in (graphml(graph), json.dumps({"links": nx.node_link_data(graph)["edges"]})):
        assert triples(written(tmp_path / "g.dat", content)) == [*OWNS, ("Ilo", "P127", "Skiff")]
    for key in (0, "e7", "Ilo-Skiff", "5f0c2a9e-11aa"):
        graph = nx.MultiDiGraph([("Ilo", "Skiff", key, {"verb": "OWNS"})])
        assert triples(written(tmp_path / "g.dat", graphml(graph))) == OWNS
    swapped = nx.Graph([("Skiff", "Ilo", {"subject": "Ilo", "predicate": "OWNS", "object": "Skiff"})])
    assert triples(written(tmp_path / "g.dat", graphml(swapped))) == OWNS


def test_edges_to_source_documents_are_no_facts(tmp_path, notices):
    nodes = [(":Person", "Ilo"), (":Boat", "Skiff"), (":Document", "a.pdf"), (":Chunk:__Node__", "c1")]
    nodes += [(":Document", "Logbook"), (":Document:__Entity__", "Deed")]
    sources = [(2, "MENTIONS", 0), (3, "PART_OF", 2), (3, "HAS_ENTITY", 1)]
    facts = [(0, "OWNS", 1), (0, "WROTE", 4), (4, "MENTIONS", 1), (5, "MENTIONS", 1)]
    for content in apoc_exports(nodes, [(*edge, {}) for edge in sources + facts]):
        assert triples(written(tmp_path / "g.dat", content)) == [(nodes[h][1], r, nodes[t][1]) for h, r, t in facts]
        assert "left out 3 edges to source documents" in notices[-1]
    written(tmp_path / "nodes.csv", ":ID,name,:LABEL\n" + "".join(f"{n},{b},{a}\n" for n, (a, b) in enumerate(nodes)))
    assert triples(written(tmp_path / "r.csv", ":START_ID,:TYPE,:END_ID\n2,MENTIONS,0\n0,OWNS,1\n")) == OWNS


def test_no_reader_cuts_a_name_at_a_slash(tmp_path):
    for name, content in GRAPHS.items():
        if isinstance(content, str) or name == "GraphML":
            content = content if isinstance(content, bytes) else content.encode()
            path = written(tmp_path / "g.dat", content.replace(b"Mirela", b"Ebb/Flow"))
            assert triples(path)[0] == ("Ebb/Flow", *FACTS[0][1:]), name


@pytest.mark.parametrize(
    ("header", "end"),
    [("source,type,weight", "tail"), ("Subject,Relation,Score", "tail"), ("holder,type,target", "head")],
)
def test_a_header_without_an_end_is_no_triple(tmp_path, header, end):
    frame = pd.DataFrame(FACTS, columns=header.split(","))
    for content in (frame.to_csv(index=False), saved(lambda stream: frame.to_excel(stream, index=False))):
        with pytest.raises(MissDiagError, match=f"has no {end} column.*--kg-column {end}=NAME"):
            triples(path := written(tmp_path / "g.dat", content))
        assert triples(path, head="1", relation="2", tail="3") == FACTS


@pytest.mark.parametrize("order", ["{h},{t},{r},East,West", "{h},{r},{t},East,West", "{h},East,{r},{t}"])
def test_the_columns_that_a_refusal_offers_give_the_facts(tmp_path, order):
    with pytest.raises(MissDiagError, match="For example") as refusal:
        triples(path := written(tmp_path / "g.csv", each(order)))
    offered = dict(word.split("=") for word in str(refusal.value).split() if "=" in word)
    assert triples(path, **offered) == FACTS


def test_openke(tmp_path):
    written(tmp_path / "entity2id.txt", "4\r\nOrvale Ferry\t0\r\nMirela\t1\r\n1\t2\r\nMirela 3\r\n")
    written(tmp_path / "relation2id.txt", "berth\t1\nrun by\t0\n")
    train, _ = written(tmp_path / "train2id.txt", "2\n0 1 0\n0\t2\t1\n"), written(tmp_path / "test2id.txt", "1\n0 3 0")
    facts = [("Orvale Ferry", "run by", "Mirela"), ("Orvale Ferry", "berth", "1")]
    assert holds_graph(tmp_path) and triples(train) == facts and triples(tmp_path) == [*facts, facts[0]]
    for content, message in (("3\n0 1 0\n", "announces 3 rows"), ("1\n0 1 2\n", "line 2: relation2id.txt has no '2'")):
        with pytest.raises(MissDiagError, match=message):
            triples(written(train, content))


def test_only_entities_that_abbreviate_a_namespace_are_expanded(tmp_path):
    def owl(declarations):
        return written(
            tmp_path / "g.owl",
            f'<!DOCTYPE rdf:RDF [<!ENTITY x "http://x.test/#" ><!ENTITY r "http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
            f'{declarations}]><rdf:RDF xmlns:rdf="&r;" xmlns:x="&x;"><rdf:Description rdf:about="&x;Ilo">'
            '<x:OWNS rdf:resource="&x;Skiff"/></rdf:Description></rdf:RDF>',
        )

    assert triples(owl('<!-- ours --><!ENTITY x "http://x.test/#">')) == OWNS
    outside = written(tmp_path / "outside.txt", "text")
    nested = ('<!ENTITY y "&x;a">', '<!ENTITY x "a:&r;&r;">', '<!-- <!ENTITY y "&x;"> -->', '<!ENTITY y "a:&#38;x;">')
    for declaration in (*nested, f'<!ENTITY y SYSTEM "{outside.as_uri()}">', '<!ENTITY % y "a:b">'):
        with pytest.raises(MissDiagError, match="is not expanded"):
            triples(owl(declaration))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("// boats\n\nCREATE (a:Person {name: 'Ilo', born: 1970, port: 'Ansa'})\n", "a Cypher script"),
        (":begin\nCREATE CONSTRAINT one FOR (n:Boat) REQUIRE n.id IS UNIQUE;\n:commit\n", "a Cypher script"),
        ("merge (a)-[:OWNS]->(b);\n", "a Cypher script"),
        ('<?xml version="1.0"?>\n<Ontology xmlns="http://www.w3.org/2002/07/owl#"/>', "save it as RDF/XML"),
        ("Prefix(:=<http://x.test/>)\nOntology(<http://x.test/>)", "save it as RDF/XML"),
    ],
)
def test_a_script_or_another_syntax_is_told_what_it_is(tmp_path, content, message):
    with pytest.raises(MissDiagError, match=message):
        triples(written(tmp_path / "g.txt", content))
    facts = [("Match (film)", "genre", "drama"), ("CREATE", "is", "keyword")]
    assert triples(written(tmp_path / "g.txt", each("{h}\t{r}\t{t}", facts))) == facts


def test_details_follow_the_nodes_names(tmp_path):
    graph = nx.Graph([(1, 2, {"relation": "OWNS", "description": "Ilo bought it."})])
    graph.add_nodes_from([(1, {"name": "Ilo", "type": "Person"}), (2, {"name": "Skiff", "type": "Boat"})])
    frame = pd.DataFrame([[*OWNS[0], "Ilo bought it.", "Person", "Boat", "Undirected"]])
    frame.columns = ["head", "relation", "tail", "description", "head_type", "tail_type", "Type"]
    for content in (
        graphml(graph),
        json.dumps(dict(reversed(nx.node_link_data(graph).items()))),
        frame.to_csv(),
        saved(frame.to_parquet),
    ):
        assert read_graph_file(written(tmp_path / "g.dat", content), {}, details := Details()).edges == OWNS
        assert details == Details({OWNS[0]: "Ilo bought it."}, {}, {"OWNS"}, {"Ilo": "Person", "Skiff": "Boat"})


@pytest.mark.parametrize("save", ["to_csv", "to_parquet"])
def test_namesakes_stay_apart_in_a_table_that_has_their_ids(tmp_path, save):
    rows = [
        (1, "Mirela", "runs", 2, "Ferry"),
        (2, "Ferry", "serves", 1, "Ansa"),
        (4, "Ferry", "serves", 5, "Elsewhere"),
    ]
    table = pd.DataFrame(rows, columns=["source_id", "source_name", "type", "target_id", "target_name"])
    getattr(table, save)(path := tmp_path / "graph", index=False)
    edges, labels = read_graph(path)
    assert [tuple(labels.get(term, term) for term in edge) for edge in edges] == [row[1:3] + row[4:] for row in rows]
    assert edges[0][2] == edges[1][0] != edges[2][0]


def test_gephis_edges_need_no_label(tmp_path):
    (path := tmp_path / "edges.csv").write_text("Source,Target,Type,Id,Label,Weight\nMirela,Ferry,Directed,0,,1\n")
    assert read_graph(path)[0] == [("Mirela", "related to", "Ferry")]
