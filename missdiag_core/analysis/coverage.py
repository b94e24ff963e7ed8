"""How many draws a system has done."""

import numpy as np

from missdiag_core.analysis.statistics import Array

NEARLY_ALL = 0.8
"""Below this share of the instances, a system or a draw is too far behind to be counted in."""


def draws_reached(done: Array, due: Array) -> Array:
    """How many draws, from draw 0 on, are all done on nearly all of the `due` instances; 0 where none is due.

    `done` has draws as its first axis and instances as its last. `due` and the result lack the first, and the result
    the last too. A few failures thus cost their instances, while a draw that has only been begun costs none.
    """
    whole = (np.logical_and.accumulate(done) & due).sum(-1)
    return ((whole > 0) & (whole >= NEARLY_ALL * due.sum(-1))).sum(0)
