"""A public view of a results file, as a DataFrame, CSV, JSON Lines or Parquet."""

import csv
import json
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import compute, parquet

from missdiag_core.errors import MissDiagError
from missdiag_core.files import drafted, replacing
from missdiag_core.findings.critical.fixes import PUBLIC_COLUMNS, fixes, repaired
from missdiag_core.protocol.conditions import COMPLETE
from missdiag_core.render.downloads import spreadsheet_text
from missdiag_core.stats.study import Study
from missdiag_core.stats.view import View
from missdiag_core.store.reader import Reader

_CONDITION = ["system", "instance_id", "operator", "severity", "draw"]


def view_rows(view: View, name: str, **equal: str) -> pd.DataFrame:
    """The rows of an SQL view for the data set and the systems asked for, and with these values."""
    wanted = compute.field("system").isin(list(view.asked))
    for column, value in {"dataset": view.study.dataset, **equal}.items():
        wanted &= compute.field(column) == value
    with view.study.reader.view(name) as batches:
        table = pa.Table.from_batches((batch.filter(wanted) for batch in batches), batches.schema)
    # pandas would hold them as NumPy arrays, which compare and print unlike lists.
    lists = {each.name: table[each.name].to_pylist() for each in table.schema if pa.types.is_list(each.type)}
    return table.drop_columns(list(lists)).to_pandas().assign(**lists)[table.column_names]


def question_rows(view: View) -> pd.DataFrame:
    """`predictions` with its scores under the view's metric, in points, and whether a row enters the profile."""
    study, rows = view.study, view_rows(view, "predictions")
    scored = rows[_CONDITION].merge(view_rows(view, "results", metric=view.metric), how="left", on=_CONDITION)
    places = (
        study.systems.index.get_indexer(rows["system"]),
        pd.Index(study.instances["instance_id"]).get_indexer(rows["instance_id"]),
    )
    complete, is_complete = study.scores(view.metric).complete[places], rows["operator"] == COMPLETE
    counted, pairs = pd.Series(False, rows.index), pd.MultiIndex.from_frame(rows[["instance_id", "operator"]])
    for each in (view, *view.others):
        drawn = (rows["draw"] < rows["system"].map(each.draws)) & (is_complete | (rows["severity"] == each.severity))
        counted |= drawn & pairs.isin(pd.MultiIndex.from_frame(each.included_pairs))
    return rows.assign(
        complete_score=100 * complete,
        score=100 * scored["score"].mask(is_complete, complete),
        delta=100 * scored["delta"],
        cause=scored["cause"],
        in_profile=counted,
    )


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
