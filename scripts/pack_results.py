"""Pack a results file as the one that `missdiag demo` shows: python -m scripts.pack_results FILE"""

import gzip
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from missdiag_core.resources import DEMO_RESULTS
from missdiag_core.store import connection, schema

with TemporaryDirectory() as folder:
    # A fresh copy has none of the free blocks that many small commits leave.
    connection.create(copy := Path(folder) / "copy.duckdb")
    connection.verify(source := Path(sys.argv[1]))
    with duckdb.connect(source, read_only=True) as original, duckdb.connect(copy) as fresh:
        for table in schema.TABLES.keys() - {"missdiag"}:
            fresh.from_arrow(original.table(table).to_arrow_table()).insert_into(table)
    DEMO_RESULTS.write_bytes(gzip.compress(copy.read_bytes(), mtime=0))
print(f"{DEMO_RESULTS}: {DEMO_RESULTS.stat().st_size / 1e6:.1f} MB")
