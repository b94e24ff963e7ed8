"""What a row's cells and fields are taken to mean."""

import json
import unicodedata
from datetime import date

import duckdb
import pandas as pd
import pytest
from openpyxl import Workbook
from openpyxl.styles import Font

from missdiag_core.datasets.formats.detect import read_records
from missdiag_core.datasets.formats.workbook import sheets_of
from missdiag_core.datasets.load import load_dataset
from missdiag_core.datasets.options import Protocol
from missdiag_core.errors import MissDiagError
from tests.support.data import DANUBE, row, write_rows

TRIPLES = [*map(list, DANUBE), ["Vienna", "twinned with", "Ansa, Orvale"], ["Vienna", "song", "Rain; Again"]]


def only(path, **protocol):
    (instance,) = load_dataset(str(path), Protocol(context=0, **protocol))
    return instance


def one_row(tmp_path, **fields):
    return only(write_rows(tmp_path / "d.jsonl", [row(**fields)]))


@pytest.mark.parametrize(
    ("cell", "names"),
    [
        *((cell, ["Vienna", "Budapest"]) for cell in ("Vienna; Budapest;", "Vienna|Budapest", "Vienna\nBudapest")),
        ("Vienna, Budapest", ["Vienna", "Budapest"]),
        ("[Ansa, Orvale, Linz]", ["Ansa, Orvale", "Linz"]),
        ("Rain; Again; Vienna", ["Rain; Again", "Vienna"]),
        ("Linz; Graz", ["Linz", "Graz"]),
        ('["Linz; Graz"]', ["Linz; Graz"]),
        *((cell, [cell]) for cell in ("rain; again", "Vienna, Virginia", "1,200", "[REC]", "Bed &amp; Board")),
    ],
)
def test_a_cell_of_names_is_divided_unless_it_is_one_name(tmp_path, cell, names):
    pd.DataFrame([row(answers=cell, sources=cell, triples=json.dumps(TRIPLES))]).to_csv(path := tmp_path / "d.csv")
    instance = only(path)
    assert list(instance.answers) == names
    assert [source.lower() for source in instance.sources] == [name.lower() for name in names]


def test_a_json_text_is_divided_only_into_nodes(tmp_path):
    assert one_row(tmp_path, answers="Vienna; Linz").answers == ("Vienna", "Linz")
    assert one_row(tmp_path, answers="It rose; it fell").answers == ("It rose; it fell",)


def test_metaqa_titles_are_put_together_again(tmp_path):
    (kb := tmp_path / "kb.txt").write_text("Ansa, My Love|writer|Mirela\n10,000 Oars|writer|Mirela\nAnsa|writer|Mirela")
    (asked := tmp_path / "qa.txt").write_text("what did [Mirela] write\tAnsa|My Love|10|000 Oars|Ansa\n")
    assert only(asked, kg=str(kb), hops=1).answers == ("Ansa, My Love", "10,000 Oars", "Ansa")


def test_sources_as_ids_with_labels(tmp_path):
    sources = {"m.01": "Vienna", "m.02": "Unknown Name"}
    assert one_row(tmp_path, sources=sources, triples=[["Vienna", "r", "m.02"]]).sources == ("Vienna", "m.02")


@pytest.mark.parametrize("keys", ["hrt", ("Subject", "Predicate", "Object"), ("source", "type", "target")])
def test_triples_with_keys(tmp_path, keys):
    triples = [dict(sorted(zip(keys, edge, strict=True))) for edge in DANUBE]
    assert one_row(tmp_path, triples=triples) == one_row(tmp_path)


def test_dates_and_weights_after_a_triple_are_no_path(tmp_path, notices):
    triples = [[*DANUBE[0], "1815", "2020-01-02"], [*DANUBE[1], 0.5], [*DANUBE[2], None, "now"]]
    assert set(one_row(tmp_path, triples=triples).edges) == set(DANUBE[:3])
    assert "after its third are ignored" in notices[0] and "1815" in notices[0]


def test_two_encodings_of_a_name_are_one_node_and_one_encoding_is_kept(tmp_path):
    apart = unicodedata.normalize("NFD", "Győr")
    assert sorted(one_row(tmp_path, triples=[["a", "r", "Győr"], [apart, "r", "b"]]).nodes) == ["Győr", "a", "b"]
    assert apart in one_row(tmp_path, triples=[[apart, "r", "b"]]).nodes


@pytest.mark.parametrize("indent", [None, 1])
def test_rows_inside_an_object(tmp_path, indent):
    (path := tmp_path / "d.json").write_text(json.dumps({"tags": [{"a": 1}], "items": [row()]}, indent=indent))
    assert only(path) == one_row(tmp_path)
    path.write_text(json.dumps(row(), indent=indent))
    assert only(path) == one_row(tmp_path)
    path.write_text(json.dumps({"train": [row()], "dev": [row()]}, indent=indent))
    with pytest.raises(MissDiagError, match=r"several lists hold rows \(train, dev\)"):
        only(path)


@pytest.mark.parametrize("written", [float, str])
def test_nsm_ids_as_decimals_or_text(tmp_path, written):
    (tmp_path / "entities.txt").write_text("Mirela\n0\n")
    (tmp_path / "relations.txt").write_text("rank\n")
    zero, one = written(0), written(1)
    fields = {"entities": [zero], "answers": [{"kb_id": "0"}], "subgraph": {"tuples": [[zero, zero, one]]}}
    instance = only(write_rows(tmp_path / "dev.json", [{"id": 1, "question": "?"} | fields]))
    assert (instance.edges, instance.sources) == ((("Mirela", "rank", "0"),), ("Mirela",))


def test_a_workbook_with_notes_formats_and_far_styled_cells(tmp_path):
    cases = [
        (0.07, "0%", "7%"),
        (0.07, "0%", "0.07"),
        (0.125, "0%", "12.5%"),
        (1200.5, '"$"#,##0.00', "$1,200.50"),
        (date(1903, 5, 4), "[$-809]d\\ mmmm\\ yyyy;@", "4 May 1903"),
        (date(1903, 5, 4), "d-mmm-yy", "May 4, 1903"),
        (date(1903, 5, 4), "d mmmm yyyy", "1903-05-04"),
    ]
    book = Workbook()
    book.active.append(["question", "What is asked"])
    sheet = book.create_sheet("Rows")
    sheet.append(["id", "question", "answers", "triples", "note"])
    for number, (value, layout, node) in enumerate(cases, start=2):
        sheet.append([number, "Ansa?", value, json.dumps([["Ansa", "r", node]])])
        sheet.cell(number, 3).number_format = layout
    sheet["XFD1"].font = sheet["A20000"].font = Font(bold=True)
    book.save(path := tmp_path / "d.xlsx")
    assert [instance.answers for instance in load_dataset(str(path), Protocol())] == [(node,) for *_, node in cases]
    assert [len(cells) for _, cells in sheets_of(path)["Rows"]] == [5] + [4] * len(cases)


def test_parquet_with_a_duration(tmp_path):
    pd.DataFrame([row(took=pd.Timedelta(seconds=90))]).to_parquet(path := tmp_path / "d.parquet")
    assert only(path).edges == one_row(tmp_path).edges


def test_messages_name_the_remedy(tmp_path):
    with pytest.raises(MissDiagError, match=r"no gold answer.*--skip-invalid"):
        only(write_rows(tmp_path / "d.jsonl", [row(1, answers=[]), row(2)]))
    duckdb.connect(path := tmp_path / "results.duckdb").close()
    with pytest.raises(MissDiagError, match="such as a results file"):
        read_records(path, lambda names: "condition_id" in names)
