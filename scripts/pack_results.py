"""Pack a results file as the one that `missdiag demo` shows: python -m scripts.pack_results FILE"""

import gzip
import sys
import tomllib
from pathlib import Path
from shutil import copyfile
from tempfile import TemporaryDirectory

import duckdb

from missdiag_core.resources import DEMO_RESULTS
from missdiag_core.store.managing import merge

# The results come from several runs on shared machines, so their seconds are not what an answer costs. Its calls and
# tokens are, and stay.
_WITHOUT_TIMES = """
DELETE FROM spending;
UPDATE answers SET seconds = NULL;
UPDATE calls SET reply = json_merge_patch(reply, '{"seconds": null}') WHERE json_exists(reply, 'seconds');
"""

story = tomllib.loads(DEMO_RESULTS.with_name("story.toml").read_text(encoding="utf-8"))["protocol"]["name"]
with TemporaryDirectory() as folder:
    copyfile(sys.argv[1], edited := Path(folder) / "edited.duckdb")
    with duckdb.connect(edited) as database:
        database.execute(_WITHOUT_TIMES)
        # The dashboard opens on the first data set.
        database.execute("UPDATE datasets SET position = (dataset <> ?)::INTEGER", [story])
    # A fresh copy has none of the free blocks that many small commits leave.
    merge(copy := Path(folder) / "copy.duckdb", [edited])
    DEMO_RESULTS.write_bytes(gzip.compress(copy.read_bytes(), mtime=0))
print(f"{DEMO_RESULTS}: {DEMO_RESULTS.stat().st_size / 1e6:.1f} MB")
