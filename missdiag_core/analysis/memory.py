"""Tables that pages ask for again and again. They are forgotten with their study."""

from collections.abc import Callable, Hashable
from weakref import WeakKeyDictionary

import pandas as pd

from missdiag_core.analysis.study import Study

_KNOWN: WeakKeyDictionary[Study, dict[Hashable, pd.DataFrame]] = WeakKeyDictionary()
_MOST_KNOWN = 200


def remembered(study: Study, key: Hashable, work_out: Callable[[], pd.DataFrame]) -> pd.DataFrame:
    """The table that `work_out` gives, which is called once for each `key`."""
    known = _KNOWN.setdefault(study, {})
    if len(known) > _MOST_KNOWN:
        known.clear()
    if (table := known.get(key)) is None:
        table = known[key] = work_out()
    return table.copy(deep=False)
