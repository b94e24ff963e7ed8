"""A public view of a results file, as CSV, JSON Lines or Parquet."""

import csv
import json
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from missdiag_core.errors import MissDiagError
from missdiag_core.files import drafted, replacing
from missdiag_core.findings.critical.fixes import PUBLIC_COLUMNS, fixes, repaired
from missdiag_core.render.downloads import spreadsheet_text
from missdiag_core.stats.study import Study
from missdiag_core.store.reader import Reader


def export_view(db: Path, view: str, out: Path) -> int:
    """Write all rows of `view` to `out`, in the format that its suffix names. Returns how many there are."""
    writers = {".csv": _write_csv, ".jsonl": _write_lines, ".parquet": _write_parquet}
    if (suffix := out.suffix.lower()) not in writers:
        raise MissDiagError(f"{out}: the name must end in {', '.join(writers)}, which chooses the format.")
    if view == "fixes":
        return writers[suffix](pa.Table.from_pandas(_fix_lists(Reader(db)), preserve_index=False).to_reader(), out)
    with Reader(db).view(view) as batches:
        return writers[suffix](batches, out)


def _fix_lists(reader: Reader) -> pd.DataFrame:
    """They are no SQL view, since their order takes a search."""
    studies = [Study(reader, dataset) for dataset in reader.datasets()]
    tables = [
        fixes(study, system, operator).table.assign(dataset=study.dataset, system=system, operator=operator)
        for study in studies
        for system, operator in repaired(study)
    ]
    if not tables:
        raise MissDiagError(f"{reader.path}: has no fix list. Run with --operator snapshot:FILE --explain.")
    return pd.concat(tables)[["dataset", "system", "operator", *PUBLIC_COLUMNS]].round(6)


def _write_parquet(batches: pa.RecordBatchReader, out: Path) -> int:
    rows = 0
    with drafted(out) as draft, parquet.ParquetWriter(draft, batches.schema) as writer:
        for batch in batches:
            writer.write_batch(batch)
            rows += len(batch)
    return rows


def _write_lines(batches: pa.RecordBatchReader, out: Path) -> int:
    rows = 0
    with replacing(out) as stream:
        for batch in batches:
            stream.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in batch.to_pylist())
            rows += len(batch)
    return rows


def _write_csv(batches: pa.RecordBatchReader, out: Path) -> int:
    """A list goes into its cell as JSON."""

    def cell(value: object) -> object:
        return json.dumps(value, ensure_ascii=False) if isinstance(value, list) else spreadsheet_text(value)

    rows = 0
    with replacing(out) as stream:
        writer = csv.writer(stream)
        writer.writerow(batches.schema.names)
        for batch in batches:
            writer.writerows(map(cell, row.values()) for row in batch.to_pylist())
            rows += len(batch)
    return rows
