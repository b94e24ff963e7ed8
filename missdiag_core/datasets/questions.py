"""Reading question files into rows, and accounting for every row that is not read."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from missdiag_core.datasets import layouts
from missdiag_core.datasets.formats.detect import METAQA, read_records
from missdiag_core.datasets.formats.record import Record, field_name
from missdiag_core.datasets.limits import BadRow
from missdiag_core.datasets.nsm import NsmFolder
from missdiag_core.errors import MissDiagError, unknown_name
from missdiag_core.protocol.instance import Row


class QuestionReader:
    def __init__(self, columns: Mapping[str, str], skip_invalid: bool = False, with_triples: bool = True) -> None:
        for ours in columns:
            if ours not in layouts.FIELDS:
                raise MissDiagError(f"--column: {unknown_name('field', ours, layouts.FIELDS)}")
        self._chosen = {ours: field_name(theirs) for ours, theirs in columns.items()}
        self._skip_invalid = skip_invalid
        self._with_triples = with_triples
        self.description = ""
        """The layout and format last seen."""
        self.skipped: list[str] = []
        self.ignored_own_triples = False

    def holds_questions(self, path: Path) -> bool:
        """As against a bare graph."""
        found = read_records(path, self._is_header)
        first = next(found[1], None) if found else None
        return first is not None and bool(first.problem or self._is_header(list(first.fields)))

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

    def _is_header(self, names: list[str]) -> bool:
        return self._chosen.get("question", "question") in names

    def _no_rows(self, path: Path) -> str:
        return (
            f"{path}: no questions were found. Expected JSON Lines, a JSON array, Parquet, MetaQA text, or a table "
            f"with a column {self._chosen.get('question', 'question')!r} (name another with --column question=NAME)."
        )

    def _rows_of(self, path: Path) -> Iterator[tuple[str, Row]]:
        if not (found := read_records(path, self._is_header)):
            raise MissDiagError(self._no_rows(path))
        file_format, records = found
        if file_format == METAQA and self._with_triples:
            raise MissDiagError(f"{path}: MetaQA's questions carry no triples. Add --kg kb.txt --hops H.")
        folder = NsmFolder(path.parent)
        for record in records:
            layout = layouts.recognise(record.fields)
            try:
                yield record.place, self._row(record, layout, folder)
            except BadRow as problem:
                self._reject(path, record.place, str(problem))
            else:
                self.description = f"{'MetaQA' if file_format == METAQA else layout.name} rows in {file_format}"

    def _row(self, record: Record, layout: layouts.Layout, folder: NsmFolder) -> Row:
        if record.problem:
            raise BadRow(record.problem)
        fields = folder.generic_fields(record.fields) if layout is layouts.NSM else record.fields
        columns = layouts.columns_of(layout, fields, self._chosen)
        self.ignored_own_triples |= not self._with_triples and bool(fields.get(columns["triples"]))
        return layouts.row_of(fields, layout, columns, self._with_triples)

    def _reject(self, path: Path, place: str, cause: str) -> None:
        message = f"{path}, {place}: {cause}.".encode(errors="backslashreplace").decode()
        if not self._skip_invalid:
            raise MissDiagError(message)
        self.skipped.append(message)
