"""Reading question files into rows, and accounting for every row that is not read."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from typing import NamedTuple

from missdiag_core.datasets import layouts
from missdiag_core.datasets.benchmarks import Fields
from missdiag_core.datasets.formats.detect import binary_format, read_records
from missdiag_core.datasets.formats.in_memory import Rows, Source
from missdiag_core.datasets.formats.record import Record, field_name
from missdiag_core.datasets.formats.streams import first_text
from missdiag_core.datasets.limits import MAX_ROW_CHARACTERS, BadRow, NoAnswer
from missdiag_core.datasets.name_lists import NameLists
from missdiag_core.datasets.nsm import NsmFolder
from missdiag_core.errors import MissDiagError, unknown_name
from missdiag_core.notices import count, notify
from missdiag_core.protocol.hashing import digest
from missdiag_core.protocol.instance import Row
from missdiag_core.protocol.neighbourhood import KnowledgeGraph
from missdiag_core.protocol.text import name_key

_LONGEST_CAUSE = 360
_LOOK_AHEAD = 1000
"""How many rows after a broken one are tried, to learn whether --skip-invalid would leave any."""


class _Rejected(NamedTuple):
    where: str
    cause: str
    is_unanswered: bool
    """Whether it is a benchmark's row, and lacks nothing but an answer."""

    @property
    def message(self) -> str:
        return f"{self.where}: {self.cause}."


class QuestionReader:
    def __init__(
        self, columns: Mapping[str, str], skip_invalid: bool = False, graph: KnowledgeGraph | None = None
    ) -> None:
        """With `graph`, the one big graph, the rows' own triples are not read."""
        for ours in columns:
            if ours not in layouts.FIELDS:
                raise MissDiagError(f"--column: {unknown_name('field', ours, layouts.FIELDS)}")
        self._chosen = {ours: field_name(theirs) for ours, theirs in columns.items()}
        self._question = self._chosen.get("question", "question")
        self._skip_invalid, self._graph = skip_invalid, graph
        self.description = ""
        """The layout and format last seen."""
        self._rejected: list[_Rejected] = []
        self._ignored_own_triples = False
        self._remarks: dict[str, list[str]] = {}
        self._made_ids: Counter[str] = Counter()
        self._with_several_answers = 0
        self._like_aliases: list[str] = []

    @property
    def skipped(self) -> list[str]:
        """Why each row was left out."""
        return [each.message for each in self._rejected]

    def holds_questions(self, path: Source) -> bool:
        """As against a bare graph."""
        if isinstance(path, Rows):
            return any(self._is_header(list(map(field_name, json.loads(line)))) for line in path.lines[:20])
        # Searching a large graph for a list of rows would take as long as reading it.
        word = self._question.partition("_")[0].partition(".")[0]
        if not binary_format(path) and word.isascii() and word not in first_text(path, MAX_ROW_CHARACTERS).lower():
            return False
        found = read_records(path, self._is_header)
        try:
            return found is not None and any(self._is_header(list(record.fields)) for record in islice(found[1], 20))
        except MissDiagError:  # such as a graph in one line of JSON, which is too large for a row
            return False

    def rows(self, paths: Sequence[Source]) -> Iterator[Row]:
        """The rows of the files, which together are one data set."""
        read, any_valid = self._read(paths), False
        for each in read:
            if isinstance(each, Row):
                any_valid = True
                yield each
            elif each.is_unanswered or self._skip_invalid:
                self._rejected.append(each)
            else:
                with suppress(MissDiagError):
                    any_valid = any_valid or any(isinstance(later, Row) for later in islice(read, _LOOK_AHEAD))
                raise MissDiagError(each.message + " To leave out such rows, add --skip-invalid." * any_valid)
        if any_valid:
            return
        if invalid := [each.message for each in self._rejected if not each.is_unanswered]:
            raise MissDiagError(f"No row is valid. {invalid[0]}")
        if self._rejected:
            raise MissDiagError(f"{paths[0]}: no question has a gold answer. Use a split that is published with them.")
        raise MissDiagError(self._no_rows(paths[0]))

    def report(self) -> None:
        """Tell the user what was left out of the rows read so far, and what was read in one of two ways."""
        if self._ignored_own_triples:
            notify("The rows have triples of their own. With --kg, the support comes from the graph instead.")
        if self._made_ids:
            advice = " To name a field that holds one, add --column id=NAME." * self.description.startswith("generic")
            notify(f"The rows have no id, so each gets one from its question.{advice}")
        for remark, examples in self._remarks.items():
            notify(f"In {count(len(examples), 'row')}, {remark}. The first: {examples[0]}.")
        # Some lists of real answers are alike too, as sequels' titles are, so one row proves nothing.
        if 3 * len(self._like_aliases) > self._with_several_answers:
            notify(
                f"Warning: in {len(self._like_aliases):,} of {count(self._with_several_answers, 'row')} with several "
                "answers, these look like aliases of one answer. As it is, a system must give them all for a full "
                f"score. {self._like_aliases[0]}."
            )
        if unanswered := [each.where for each in self._rejected if each.is_unanswered]:
            notify(f"Left out {count(len(unanswered), 'question')} with no gold answer. The first: {unanswered[0]}.")
        if invalid := [each.message for each in self._rejected if not each.is_unanswered]:
            more = [f"... and {len(invalid) - 3:,} more."] if len(invalid) > 3 else []
            notify("\n  ".join([f"Skipped {count(len(invalid), 'invalid row')}:", *invalid[:3], *more]))

    def _is_header(self, names: list[str]) -> int:
        has_question = self._question in names or self._question.partition(".")[0] in names
        if not (has_question or layouts.is_published_header(names)):
            return 0
        return max(1, len({*layouts.FIELDS, "answer", *self._chosen.values()}.intersection(names)))

    def _no_rows(self, path: Source) -> str:
        if isinstance(path, Rows):
            return f"{path} has no rows."
        return (
            f"{path}: no questions were found. Expected JSON, JSON Lines, Parquet, MetaQA's or PathQuestion's text, or "
            f"a table with a column {self._question!r} (name another with --column question=NAME)."
        )

    def _records(self, path: Source) -> tuple[str, Iterator[Record]]:
        if not (found := read_records(path, self._is_header)):
            raise MissDiagError(self._no_rows(path))
        return found

    def _read(self, paths: Sequence[Source]) -> Iterator[Row | _Rejected]:
        places: dict[str, str] = {}
        times_asked = cache(partial(self._times_asked, paths))
        for path in paths:
            file_format, records = self._records(path)
            folder, lists = NsmFolder(path), NameLists(file_format, self._graph)
            for record in records:
                where, layout = f"{path}, {record.place}", layouts.GENERIC
                try:
                    layout, fields = self._recognised(record, file_format)
                    fields = folder.generic_fields(fields) if layout.name == layouts.NSM.name else fields
                    columns = layouts.columns_of(layout, fields, self._chosen)
                    if self._graph is None and columns["triples"] not in fields and layout.lacks_graph:
                        raise MissDiagError(
                            f"{path}: {layout.name}'s questions carry no triples. Add the graph, with --kg FILE or "
                            "--kg URL, and --hops H."
                        )
                    self._ignored_own_triples |= self._graph is not None and bool(fields.get(columns["triples"]))
                    if columns["id"] in fields or "id" in self._chosen or not times_asked():
                        row = layouts.row_of(
                            layouts.required_text(fields, columns, "id"), fields, layout, columns, lists
                        )
                    else:
                        row = self._with_id(layouts.row_of("", fields, layout, columns, lists), fields, times_asked())
                    if row.id in places:
                        raise BadRow(f"the id {row.id[:100]!r} is repeated; it is first used in {places[row.id]}")
                except BadRow as problem:
                    cause = _shortened(str(problem)).encode(errors="backslashreplace").decode()
                    yield _Rejected(where, cause, isinstance(problem, NoAnswer) and layout.is_benchmark)
                    continue
                places[row.id] = record.place if len(paths) == 1 else f"{path.name}, {record.place}"
                self.description = f"{layout.name} rows in {file_format}"
                self._note(row, where, layout, columns["answers"], lists)
                yield row

    def _recognised(self, record: Record, file_format: str) -> tuple[layouts.Layout, Fields]:
        if record.problem:
            raise BadRow(record.problem)
        fields = layouts.with_nested(record.fields, self._chosen)
        layout = layouts.recognise(fields, file_format, self._chosen)
        return layout, layouts.with_derived(fields, layout)

    def _times_asked(self, paths: Iterable[Source]) -> Counter[str]:
        """How often each question occurs. Empty if some row has an id: then one without is broken."""
        times: Counter[str] = Counter()
        for file_format, records in map(self._records, paths):
            for record in records:
                with suppress(BadRow):
                    layout, fields = self._recognised(record, file_format)
                    if (columns := layouts.columns_of(layout, fields, self._chosen))["id"] in fields:
                        return Counter()
                    times[""] += 1  # even if no row has a question
                    times[name_key(layouts.required_text(fields, columns, "question"))] += 1
        return times

    def _with_id(self, row: Row, fields: Fields, times_asked: Mapping[str, int]) -> Row:
        """The id follows from the question alone, so that it outlasts a new order, and a changed answer is noticed."""
        identifier, group = digest(name_key(row.question))[:12], row.group
        if times_asked[name_key(row.question)] > 1:
            group = group or identifier
            identifier += "-" + digest(json.dumps(fields, sort_keys=True, default=str))[:6]
        self._made_ids[identifier] += 1
        # Only rows that are alike in every field are numbered, so it does not matter which is first.
        copy = self._made_ids[identifier]
        return replace(row, id=identifier if copy == 1 else f"{identifier}-{copy}", group=group)

    def _note(self, row: Row, where: str, layout: layouts.Layout, column: str, lists: NameLists) -> None:
        for remark, example in lists.remarks.items():
            self._remarks.setdefault(remark, []).append(f"{where}: {example}" if example else where)
        if len(row.answers) > 1:
            self._with_several_answers += 1
            if not row.aliases and (layout.has_one_answer or lists.seem_one_answer(row.answers)):
                names = ", ".join(repr(name[:40]) for name in row.answers[:3])
                self._like_aliases.append(f"If so, add --column aliases={column}. The first: {where}: {names}")


def _shortened(cause: str) -> str:
    """Without its middle, where a long value would stand."""
    half = _LONGEST_CAUSE // 2
    return cause if len(cause) <= _LONGEST_CAUSE else f"{cause[:half]} ... {cause[-half:]}"
