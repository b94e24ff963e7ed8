"""What tells whether two data sets mean the same by one instance id."""

import pandas as pd

from missdiag_core.store.reader import Reader


def removal_marks(reader: Reader, dataset: str, severity: float) -> pd.DataFrame:
    """By instance id, over the conditions of one severity: the keys of the `graphs` left, and the positions `removed`.

    Each is text, and is only to be compared. Later draws follow from the seed, as draw 0 does.
    """
    return reader.frame(
        "SELECT instance_id, string_agg(graph_key, ' ' ORDER BY operator) AS graphs, "
        "md5(string_agg(list_sort(removed)::VARCHAR, ' ' ORDER BY operator)) AS removed "
        "FROM conditions WHERE dataset = $1 AND severity = $2 AND draw = 0 AND operator NOT IN ('complete', 'reorder') "
        "GROUP BY instance_id",
        *(dataset, severity),
    ).set_index("instance_id")
