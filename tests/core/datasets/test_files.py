import codecs
import gzip
import io
import json
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from missdiag_core.datasets.formats.streams import first_text, read_lines
from missdiag_core.datasets.graphs import read_graph
from missdiag_core.datasets.load import load_dataset
from missdiag_core.datasets.options import Protocol
from missdiag_core.errors import MissDiagError
from tests.support.data import row, saved, write_rows

ROWS = [
    {
        "id": "007",
        "question": "Où est Zürich?",
        "answers": ["None"],
        "triples": [["Zürich", "in", "None"], ["None", "is", "NaN"]],
    },
    {
        "id": "2",
        "question": "Who, then; and why?",
        "answers": ["Portland, Oregon", "007"],
        "triples": [["it's", "r", "007"]],
    },
]
LINES = "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in ROWS)
FRAME = pd.DataFrame(ROWS)
AS_JSON = FRAME.map(lambda cell: json.dumps(cell) if isinstance(cell, list) else cell)
CSV = AS_JSON.to_csv(index=False)


FILES = {
    "byte-order mark": LINES.encode("utf-8-sig"),
    "UTF-16": LINES.encode("utf-16"),
    "CRLF and blank rows": LINES.replace("\n", "\r\n\r\n").encode(),
    "gzip": gzip.compress(LINES.encode(), mtime=0),
    "array": json.dumps(ROWS, indent=1).encode(),
    "Parquet": saved(FRAME.to_parquet),
    "gzipped Parquet": gzip.compress(saved(FRAME.to_parquet), mtime=0),
    "CSV": CSV.encode(),
    "Windows-1252": CSV.encode("cp1252"),
    "a title": f"My questions\n\n{CSV}".encode(),
    "case and spaces": CSV.replace("id,question", " ID , Question ", 1).encode(),
    "semicolons": AS_JSON.to_csv(index=False, sep=";").encode(),
    "UTF-16 TSV": AS_JSON.to_csv(index=False, sep="\t").encode("utf-16"),
    "pandas lists and index": FRAME.to_csv().encode(),
    "NumPy arrays": pd.read_parquet(io.BytesIO(saved(FRAME.to_parquet))).to_csv().encode(),
    "xlsx": saved(AS_JSON.to_excel, startrow=2),
}


def read(path, **protocol):
    return list(load_dataset(str(path), Protocol(**protocol)))


@pytest.mark.parametrize("name", FILES)
def test_a_file_as_people_save_it_equals_a_clean_one(tmp_path, name):
    (path := tmp_path / "data.dat").write_bytes(FILES[name])
    clean = read(write_rows(tmp_path / "clean.jsonl", ROWS))
    assert read(path) == clean
    assert (clean[0].id, clean[0].answer_nodes) == ("007", ("None",))


def test_numbers_and_single_answers(tmp_path):
    (instance,) = read(
        write_rows(tmp_path / "d.jsonl", [row(id=7, answers=1969, triples=[["Apollo 11", "year", 1969]])])
    )
    assert (instance.id, instance.answer_nodes) == ("7", ("1969",))


def test_stray_spaces_do_not_split_a_node(tmp_path):
    (instance,) = read(
        write_rows(tmp_path / "d.jsonl", [row(triples=[["Black Sea", "r", "a"], [" Black\xa0Sea ", "r", "b"]])])
    )
    assert sorted(instance.nodes) == ["Black Sea", "a", "b"]


BROKEN = {
    "'question' is missing": json.dumps({key: value for key, value in row(2).items() if key != "question"}),
    "is repeated": json.dumps(row(1)),
    "no gold answer": json.dumps(row(2, answers=[])),
    "triple": json.dumps(row(2, triples=[["a", "b"]])),
    "cut off": json.dumps(row(2))[:-20],
    "nest": '{"id": ' + "[" * 5000 + "]" * 5000 + "}",
}


@pytest.mark.parametrize("cause", BROKEN)
def test_a_broken_row_is_named_or_counted(tmp_path, cause):
    (path := tmp_path / "bad.jsonl").write_text(f"{json.dumps(row(1))}\n{BROKEN[cause]}")
    with pytest.raises(MissDiagError, match=rf"bad\.jsonl, line 2: .*{cause}"):
        read(path)
    dataset = load_dataset(str(path), Protocol(skip_invalid=True))
    assert (len(dataset), dataset.about["skipped"]) == (1, 1)


def test_too_many_edges_are_refused(tmp_path):
    with pytest.raises(MissDiagError, match="200,000"):
        read(write_rows(tmp_path / "big.jsonl", [row(triples=[["a", "r", str(n)] for n in range(200_001)])]))


def loads_or_refuses(path, **protocol):
    try:
        assert all(instance.id and instance.digest for instance in read(path, **protocol))
    except MissDiagError as error:
        assert path.name in str(error)


@settings(max_examples=400)
@given(st.sampled_from(sorted(FILES)), st.integers(0, 2**32))
def test_damaged_files_raise_only_our_errors(tmp_path, name, seed):
    random, content = np.random.default_rng(seed), bytearray(FILES[name])
    for _ in range(random.integers(1, 4)):
        start = random.integers(len(content) + 1)
        filler = [b"", b'"', b"[", b"\0", b"\\ud800", b"\n", random.bytes(3)][random.integers(7)]
        content[start : start + random.choice([0, 1, 3, 10_000])] = filler
    (path := tmp_path / "damaged.dat").write_bytes(content)
    loads_or_refuses(path)
    try:
        read(write_rows(tmp_path / "q.jsonl", [row()]), kg=str(path), hops=1)
    except MissDiagError as error:
        assert path.name in str(error)


values = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(st.characters(), max_size=5),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(["text", "tuples", "kb_id"]), inner),
    max_leaves=8,
)


@settings(max_examples=300)
@given(
    st.dictionaries(
        st.sampled_from([*row(), "sources", "aliases", "group", "subgraph", "entities", "other"]), values, max_size=3
    )
)
def test_odd_values_raise_only_our_errors(tmp_path, fields):
    loads_or_refuses(write_rows(tmp_path / "odd.jsonl", [row(**fields)]))


PLACES = {
    "cp1252": "München Besançon Genève Malmö Guimarães",
    "cp1250": "Łódź Kraków Gdańsk Wrocław Poznań",
    "cp1251": "Москва Казань Новосибирск Самара Омск",
    "cp1253": "Αθήνα Πάτρα Λάρισα Βόλος Ηράκλειο",
    "cp1254": "İstanbul Eskişehir Muğla Diyarbakır Çorum",
    "koi8-r": "Москва Казань Новосибирск Самара Омск",
    "gb18030": "北京 上海 广州 深圳 成都",
    "cp949": "서울 부산 인천 대구 광주",
}


def text_in(path):
    return "".join(read_lines(path))


@pytest.mark.parametrize("plain_rows", [0, 100_000])
@pytest.mark.parametrize("encoding", PLACES)
def test_a_code_page_is_detected_and_named_once(tmp_path, caplog, encoding, plain_rows):
    text = "head,relation,tail\n" + "London,located in,England\n" * plain_rows
    text += "".join(f"{name},twinned with,Paris\n" for name in PLACES[encoding].split())
    (path := tmp_path / "graph.csv").write_bytes(text.encode(encoding))
    assert [head for head, _, _ in read_graph(path)[0][-5:]] == PLACES[encoding].split()
    (named,) = re.findall(r"graph\.csv: is not Unicode, and was read as (\S+)\. ", caplog.text)
    assert codecs.lookup(named).name == encoding


@pytest.mark.parametrize("plain_rows", [0, 100_000])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_unicode_is_read_without_a_notice(tmp_path, caplog, encoding, plain_rows):
    text = "London,located in,England\n" * plain_rows + "Москва,twinned with,Zürich\n"
    (path := tmp_path / "graph.csv").write_bytes(text.encode(encoding))
    assert text_in(path).endswith("Москва,twinned with,Zürich\n")
    assert not caplog.text


# Escapes of other encodings, declarations, and the first bytes of other formats.
MISLEADING = ["+AGE-", "~{<:Ky~}", "\x1b$B0!", "\x01", '<meta charset="koi8-r">', "# coding: cp1251\n", "%PDF-", "BM"]


@given(st.lists(st.sampled_from([*MISLEADING, "é", "Ж", "東", "😀", "a,b\n"]), max_size=5).map("".join))
def test_utf8_is_never_taken_for_anything_else(tmp_path, caplog, text):
    (path := tmp_path / "tiny.csv").write_bytes(text.encode())
    assert text_in(path) == text
    assert not caplog.text


def test_a_large_file_that_is_saved_again_in_another_encoding_is_read_in_that(tmp_path):
    path, text = tmp_path / "large.txt", "Zürich\n" * 200_000
    for encoding in ("utf-8", "cp1252"):
        path.write_text(text, encoding=encoding)
        assert first_text(path, 6) == "Zürich"
