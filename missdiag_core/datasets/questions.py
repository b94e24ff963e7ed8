"""Reading question files into rows, and accounting for every row that is not read."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

from missdiag_core.datasets import layouts
from missdiag_core.datasets.formats.detect import METAQA, binary_format, read_records
from missdiag_core.datasets.formats.record import Record, field_name
from missdiag_core.datasets.formats.streams import first_text
from missdiag_core.datasets.limits import MAX_ROW_CHARACTERS, BadRow
from missdiag_core.datasets.name_lists import NameLists
from missdiag_core.datasets.nsm import NsmFolder
from missdiag_core.errors import MissDiagError, unknown_name
from missdiag_core.notices import count, notify
from missdiag_core.protocol.instance import Row
from missdiag_core.protocol.neighbourhood import KnowledgeGraph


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
        self._skip_invalid = skip_invalid
        self._graph = graph
        self.description = ""
        """The layout and format last seen."""
        self.skipped: list[str] = []
        self._ignored_own_triples = False
        self._remarks: dict[str, list[str]] = {}

    def holds_questions(self, path: Path) -> bool:
        """As against a bare graph."""
        # Searching a large graph for a list of rows would take as long as reading it.
        word = self._question.partition("_")[0]
        if not binary_format(path) and word.isascii() and word not in first_text(path, MAX_ROW_CHARACTERS).lower():
            return False
        found = read_records(path, self._is_header)
        try:
            return found is not None and any(self._is_header(list(record.fields)) for record in islice(found[1], 20))
        except MissDiagError:  # such as a graph in one line of JSON, which is too large for a row
            return False

    def rows(self, paths: Sequence[Path]) -> Iterator[Row]:
        """The rows of the files, which together are one data set."""
        places: dict[str, str] = {}
        for path in paths:
            for place, row in self._rows_of(path):
                if row.id in places:
                    self._reject(path, place, f"the id {row.id!r} is repeated; it is first used in {places[row.id]}")
                else:
                    places[row.id] = place if len(paths) == 1 else f"{path.name}, {place}"
                    yield row
        if not places:
            raise MissDiagError(f"No row is valid. {self.skipped[0]}" if self.skipped else self._no_rows(paths[0]))

    def report(self) -> None:
        """Tell the user what was left out of the rows read so far, and what was read in one of two ways."""
        if self._ignored_own_triples:
            notify("The rows have triples of their own. With --kg, the support comes from the graph instead.")
        for remark, examples in self._remarks.items():
            notify(f"In {count(len(examples), 'row')}, {remark}. The first: {examples[0]}.")
        if self.skipped:
            more = [f"... and {len(self.skipped) - 5:,} more."] if len(self.skipped) > 5 else []
            notify("\n  ".join([f"Skipped {count(len(self.skipped), 'invalid row')}:", *self.skipped[:5], *more]))

    def _is_header(self, names: list[str]) -> int:
        others = {*layouts.FIELDS, "answer", *self._chosen.values()}
        return len(others.intersection(names)) if self._question in names else 0

    def _no_rows(self, path: Path) -> str:
        return (
            f"{path}: no questions were found. Expected JSON Lines, a JSON array, Parquet, MetaQA text, or a table "
            f"with a column {self._question!r} (name another with --column question=NAME)."
        )

    def _rows_of(self, path: Path) -> Iterator[tuple[str, Row]]:
        if not (found := read_records(path, self._is_header)):
            raise MissDiagError(self._no_rows(path))
        file_format, records = found
        if file_format == METAQA and self._graph is None:
            raise MissDiagError(f"{path}: MetaQA's questions carry no triples. Add --kg kb.txt --hops H.")
        folder, lists = NsmFolder(path.parent), NameLists(file_format, self._graph)
        for record in records:
            layout = layouts.recognise(record.fields)
            try:
                row = self._row(record, layout, folder, lists)
            except BadRow as problem:
                self._reject(path, record.place, str(problem))
                continue
            self.description = f"{'MetaQA' if file_format == METAQA else layout.name} rows in {file_format}"
            for remark, example in lists.remarks.items():
                self._remarks.setdefault(remark, []).append(f"{path}, {record.place}: {example}")
            yield record.place, row

    def _row(self, record: Record, layout: layouts.Layout, folder: NsmFolder, lists: NameLists) -> Row:
        if record.problem:
            raise BadRow(record.problem)
        fields = folder.generic_fields(record.fields) if layout is layouts.NSM else record.fields
        columns = layouts.columns_of(layout, fields, self._chosen)
        self._ignored_own_triples |= self._graph is not None and bool(fields.get(columns["triples"]))
        return layouts.row_of(fields, layout, columns, lists)

    def _reject(self, path: Path, place: str, cause: str) -> None:
        message = f"{path}, {place}: {cause}.".encode(errors="backslashreplace").decode()
        if not self._skip_invalid:
            # A missing column is missing from every row, and its message has a better remedy.
            remedy = "" if "--column" in cause else " To leave out such rows, add --skip-invalid."
            raise MissDiagError(message + remedy)
        self.skipped.append(message)
