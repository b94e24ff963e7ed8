"""Keeping large graphs in small groups of rows, which DuckDB never has to rewrite or to read whole.

DuckDB reads 2,048 rows at once, and after each commit merges a table's last groups until they are full. That suits
small rows. With a graph in each, it takes hundreds of megabytes, and leaves half the file empty. So a group of graphs
is filled up with rows of nulls, which take little space and belong to no data set.
"""

import pyarrow as pa

_FULL = 122_880
"""DuckDB's rows to a group."""
_WITH_EDGES = ("graphs", "labels", "conditions")
_LARGE_PART_BYTES, _LARGE_ROW_BYTES = 1_000_000, 1000


def filled(table: str, rows: pa.Table) -> str:
    """The query that gives `incoming`, which are these rows, as they are to be stored."""
    if table not in _WITH_EDGES or rows.nbytes < max(_LARGE_PART_BYTES, _LARGE_ROW_BYTES * len(rows)):
        return "FROM incoming"
    return f"FROM incoming UNION ALL BY NAME SELECT NULL AS dataset FROM range({-len(rows) % _FULL})"
