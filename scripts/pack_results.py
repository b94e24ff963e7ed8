"""Pack a results file as the one that `missdiag demo` shows: python -m scripts.pack_results FILE"""

import gzip
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from missdiag_core.resources import DEMO_RESULTS
from missdiag_core.store.managing import merge

with TemporaryDirectory() as folder:
    # A fresh copy has none of the free blocks that many small commits leave.
    merge(copy := Path(folder) / "copy.duckdb", [Path(sys.argv[1])])
    DEMO_RESULTS.write_bytes(gzip.compress(copy.read_bytes(), mtime=0))
print(f"{DEMO_RESULTS}: {DEMO_RESULTS.stat().st_size / 1e6:.1f} MB")
