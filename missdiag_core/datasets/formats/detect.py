"""Telling a file's format from its content, never from its name."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from missdiag_core.datasets.formats import json_text, tables, workbook
from missdiag_core.datasets.formats.in_memory import Rows, Source
from missdiag_core.datasets.formats.record import IsHeader, Record
from missdiag_core.datasets.formats.streams import first_bytes, first_text, read_lines
from missdiag_core.errors import MissDiagError
from missdiag_core.protocol.hashing import digest

PARQUET, XLSX, CSV, TSV, METAQA = "Parquet", "xlsx", "CSV", "TSV", "MetaQA text"
PATHQUESTION, DATAFRAME = "PathQuestion text", "a DataFrame"
LINE = re.compile(r"(?P<before>[^\t\[]*)\[(?P<source>[^\t]+)\](?P<after>[^\t\]]*)\t(?P<answers>[^\t]*)")


def binary_format(path: Path) -> str | None:
    start = first_bytes(path)
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        raise MissDiagError(f"{path}: this is an old or password-protected Excel file. Save it as xlsx or CSV.")
    if start[8:12] == b"DUCK":
        raise MissDiagError(
            f"{path}: this is a DuckDB database, such as a results file, and not a file of rows. A results file goes "
            "with --db. To take its answers out, use `missdiag results export`; to join two, `missdiag results merge`."
        )
    return {b"PAR1": PARQUET, b"PK\x03\x04": XLSX}.get(start[:4])


def read_records(path: Source, is_header: IsHeader) -> tuple[str, Iterator[Record]] | None:
    """The format's name and the records; None for text in which no header can be found."""
    if isinstance(path, Rows):
        return f"a {path.description}", json_text.records_in(path.lines, "row")
    if name := binary_format(path):
        return name, tables.read_parquet(path) if name == PARQUET else workbook.read_workbook(path, is_header)
    start = first_text(path)
    if re.match(r"\[\s*([{\]]|$)", start):
        return "JSON array", json_text.read_json_array(path)
    if start.startswith("{"):
        return json_text.read_json_object(path, is_header)
    if delimiter := tables.delimiter_of(path, is_header):
        return TSV if delimiter == "\t" else CSV, tables.under_header(tables.delimited_rows(path, delimiter), is_header)
    if LINE.fullmatch(start.partition("\n")[0].strip()):
        return METAQA, read_metaqa(path)
    if _path_question(start.partition("\n")[0]):
        return PATHQUESTION, read_path_questions(path)
    if not start or re.search(r'^\s*\{\s*"', start, re.MULTILINE):
        return "JSON Lines", json_text.read_json_lines(path)
    return None


# MetaQA's question files: `question with [its entity]<TAB>answer|answer`.


def read_metaqa(path: Path) -> Iterator[Record]:
    """A question's id is its number in the file, blank lines aside."""
    lines = ((number, line.strip()) for number, line in enumerate(read_lines(path), start=1) if line.strip())
    for position, (number, line) in enumerate(lines, start=1):
        if parts := LINE.fullmatch(line):
            question = parts["before"] + parts["source"] + parts["after"]
            answers, sources = parts["answers"].split("|"), [parts["source"]]
            yield Record(
                f"line {number}", {"id": position, "question": question, "answers": answers, "sources": sources}
            )
        else:
            yield Record(f"line {number}", problem="expected a question with its [entity], a tab, and the answers")


# PathQuestion's: `question<TAB>answer(answer/answer/)<TAB>source#relation#node#...`. In its authors' other files,
# such as WorldCup2014's, the answers follow the path, and `*` joins the paths from two sources.


def read_path_questions(path: Path) -> Iterator[Record]:
    for number, line in enumerate(read_lines(path), start=1):
        if fields := _path_question(line):
            yield Record(f"line {number}", fields)
        elif line.strip():
            yield Record(f"line {number}", problem="expected a question, answer(answer/.../) and a path, between tabs")


def _path_question(line: str) -> dict[str, Any] | None:
    """Of the path, only the sources are kept. Questions with the same sources and relations are paraphrases."""
    question, answer, path, answers, *_ = [cell.strip() for cell in line.split("\t")] + [""] * 3
    if answer.endswith("/)"):
        # Names have brackets too, so the list begins at the one before which stands a name of the list.
        divisions = ((answer[: at.start()], answer[at.end() : -1]) for at in re.finditer(r"\(", answer))
        answers = next((rest for first, rest in divisions if f"/{first}/" in f"/{rest}"), "")
    if not answers.endswith("/") or path.count("#") < 2:
        return None
    paths = [each.split("#") for each in re.split(r"#<end>#[^#*]*\*", path)]
    group = digest([[steps[0], *steps[1::2]] for steps in paths])[:8]
    return {
        "question": question,
        "answers": answers.split("/"),
        "sources": [steps[0] for steps in paths],
        "group": group,
    }
