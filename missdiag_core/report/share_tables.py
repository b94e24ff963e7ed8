"""The reactions to a missing answer and the fates of the evidence, laid out for reading."""

import pandas as pd

from missdiag_core.narrative.glossary import title_of
from missdiag_core.report.cells import estimate_cell, interval_cell, system_cell


def shares_table(shares: pd.DataFrame, heading: str) -> pd.DataFrame:
    """A row for each row of `shares.summarised`. `heading` says what its parts are."""
    rows = list(shares.itertuples())
    return pd.DataFrame(
        {
            "System": list(map(system_cell, rows)),
            "Operator": shares["operator"].array,
            heading: [title_of(row.part) for row in rows],
            "Instances": shares["instances"].array,
            "N": shares["n"].array,
            "%": shares["percent"].array,
            "95% interval": list(map(interval_cell, rows)),
        }
    )


def abstention_table(abstention: pd.DataFrame) -> pd.DataFrame:
    """A row for each system of `reactions.abstention`."""
    names = {"system": "System", "n": "N", "complete": "Abstains when complete, %", "after": "Abstains afterwards, %"}
    rise = [estimate_cell(row) for row in abstention.itertuples()]
    return abstention[list(names)].rename(columns=names).assign(Rise=rise)
