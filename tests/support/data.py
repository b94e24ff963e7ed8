"""Small inputs of our own."""

import io
import json
from pathlib import Path

from missdiag_core.protocol.build import build_instance
from missdiag_core.protocol.conditions import conditions_at, exported, places_of
from missdiag_core.protocol.instance import Row
from missdiag_core.protocol.operators import OPERATORS, PAPER_OPERATORS, PLACEBO
from missdiag_core.protocol.version import Version

REPOSITORY = Path(__file__).resolve().parents[2]
FORMAT_1 = REPOSITORY / "tests" / "released" / "format1"
FORMAT_2 = REPOSITORY / "tests" / "released" / "format2"
FORMAT_1_DEMO = REPOSITORY / "tests" / "released" / "format1-demo.duckdb.gz"
"""The demo's results as the first release shipped them."""
DANUBE = [
    ("Danube", "flows through", "Vienna"),
    ("Danube", "flows through", "Budapest"),
    ("Danube", "mouth", "Black Sea"),
    ("Vienna", "capital of", "Austria"),
    ("Vienna", "twinned with", "Budapest"),
    ("Austria", "member of", "European Union"),
    ("Black Sea", "part of", "Atlantic Ocean"),
]
QUESTION = "Which river flows through both Vienna and Budapest?"


def instance_of(edges=DANUBE, question=QUESTION, answers=("Danube",), seed=0, **fields):
    fields = {"id": "q", "labels": {}} | fields
    return build_instance(Row(question=question, answers=tuple(answers), edges=tuple(edges), **fields), seed)


def row(number=1, **fields):
    return {
        "id": f"q{number}",
        "question": QUESTION,
        "answers": ["Danube"],
        "triples": list(map(list, DANUBE)),
    } | fields


def write_rows(path, rows):
    path.write_text("".join(json.dumps(each) + "\n" for each in rows), encoding="utf-8")
    return path


def saved(write, **options):
    """The bytes that `write` puts in a stream."""
    write(stream := io.BytesIO(), **options)
    return stream.getvalue()


def conditions_of(instance, severities, draws=1, placebo=False):
    """Under the paper's operators."""
    operators = [OPERATORS[name] for name in (*PAPER_OPERATORS, *[PLACEBO] * placebo)]
    return conditions_at(instance, places_of(operators, severities, draws), OPERATORS)


def condition_rows(instance, severities, audit=False, draws=1, placebo=False):
    conditions = conditions_of(instance, severities, draws, placebo)
    return (exported(each, draws > 1, audit) for each in conditions if each.feasible or audit)


def without(instance, removed=()):
    return Version(instance, tuple(removed))
