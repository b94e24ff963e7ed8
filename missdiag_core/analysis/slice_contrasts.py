"""Whether one slice suffers more than another."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from missdiag_core.analysis.memory import remembered
from missdiag_core.analysis.slices import PAPER, Slicing, members, partition_of, slice_values
from missdiag_core.analysis.statistics import FEWEST_GROUPS, LEVEL, exceeds
from missdiag_core.analysis.view import View

_COLUMNS = ["partition", "operator", "more", "less", "more_delta", "less_delta", "distinct"]


@remembered
def contrasts(view: View, slicing: Slicing, systems: Sequence[str]) -> pd.DataFrame:
    """A row for each operator, or the gap, and each two slices of one partition that are large enough to test.

    The slice `more` has the larger figure. `distinct` is corrected for all the rows (Bonferroni). Widest first.
    """
    parts = {
        name: chosen
        for name, chosen in members(view, slicing, systems).items()
        if len(np.unique(view.groups[chosen])) >= FEWEST_GROUPS
    }
    names, values = list(parts), slice_values(view, slicing, systems)
    partitions = [partition_of(name) if slicing.by == PAPER else "" for name in names]
    pairs = [pair for pair in combinations(range(len(names)), 2) if partitions[pair[0]] == partitions[pair[1]]]
    if not pairs:
        return pd.DataFrame(columns=_COLUMNS)
    level = LEVEL / (len(pairs) * len(values))
    clear = exceeds(np.array(list(values.values())), view.groups, list(parts.values()), level)
    rows = []
    for column, (operator, each) in enumerate(values.items()):
        means = [each[chosen].mean() for chosen in parts.values()]
        for pair in pairs:
            less, more = sorted(pair, key=means.__getitem__)
            figures = means[more], means[less], clear[more, less, column]
            rows.append((partitions[more], operator, names[more], names[less], *figures))
    table = pd.DataFrame(rows, columns=_COLUMNS)
    return table.iloc[np.argsort(table["less_delta"] - table["more_delta"], kind="stable")]
