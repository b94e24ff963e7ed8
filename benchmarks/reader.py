"""How well and how fast replies are read: python -m benchmarks.reader FILE [--reader MODEL] [--base-url URL]

Each line of FILE is JSON, with a `question`, its graph as `triples`, a reply's `text`, and the `expected` answers,
which are none for an abstention. It may list `allowed` ones too, which a reading may add.
"""

import argparse
import json
import time
from pathlib import Path
from typing import Any

from missdiag_core.answers import ABSTAINED
from missdiag_core.protocol.text import name_key
from missdiag_core.scoring.replies import Reading, ReplyReader
from precompute.engine.prose_reader import ProseReader


def by_rule(row: dict[str, Any]) -> Reading:
    names = [node for head, _, tail in row["triples"] for node in (head, tail)]
    return ReplyReader(row["question"], lambda: names).read(row["text"])


def is_right(row: dict[str, Any], reading: Reading) -> bool:
    if not row["expected"]:
        return reading.state == ABSTAINED
    found, expected = set(map(name_key, reading.answers)), set(map(name_key, row["expected"]))
    return expected <= found <= expected | set(map(name_key, row.get("allowed", ())))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--reader")
    parser.add_argument("--base-url")
    given = parser.parse_args()
    rows = [json.loads(line) for line in given.file.read_text(encoding="utf-8").splitlines() if line.strip()]
    reader = ProseReader.named(given.reader, {"base_url": given.base_url})
    reader.read([by_rule({"question": "Who?", "triples": [], "text": "Well, this only loads the model."})])

    first = list(map(by_rule, rows))
    began = time.perf_counter()
    readings = reader.read(first)
    seconds, prose = time.perf_counter() - began, sum(bool(each.prose) for each in first)

    pairs = list(zip(rows, readings, strict=True))
    wrong = [(row, reading) for row, reading in pairs if not is_right(row, reading)]
    for row, reading in wrong:
        print(f"{row['question']}\n  expected {row['expected']}, read {reading.answers or reading.state}")
    told = sum((reading.state == ABSTAINED) == (not row["expected"]) for row, reading in pairs)
    print(f"Of {len(rows)} replies, {len(wrong)} are misread, and {told} are rightly taken for an abstention or not.")
    print(f"{prose} needed the model, at {seconds / max(1, prose):.2f} s each.")


if __name__ == "__main__":
    main()
