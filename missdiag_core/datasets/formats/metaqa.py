"""MetaQA's question files: `question with [its entity]<TAB>answer|answer`."""

import re
from collections.abc import Iterator
from pathlib import Path

from missdiag_core.datasets.formats.record import Record
from missdiag_core.datasets.formats.streams import read_lines

LINE = re.compile(r"(?P<before>[^\t\[]*)\[(?P<source>[^\t]+)\](?P<after>[^\t\]]*)\t(?P<answers>[^\t]*)")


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
