"""Does a system know that it doesn't know? What it does once every gold answer has left the graph."""

from collections.abc import Sequence
from functools import lru_cache

import pandas as pd

from missdiag_core.analysis import shares
from missdiag_core.analysis.memory import remembered
from missdiag_core.analysis.statistics import estimate_change, with_holm
from missdiag_core.analysis.study import Study
from missdiag_core.analysis.view import View
from missdiag_core.errors import unknown_name
from missdiag_core.protocol.conditions import COMPLETE
from missdiag_core.protocol.name_hashes import NameHashes
from missdiag_core.scoring.replies.wording import declines, is_no_answer
from missdiag_core.store import behaviour

ABSTAINS, STILL_RIGHT, WRONG_NODE, UNKNOWN_NAME = "abstains", "still_right", "names_a_wrong_node", "invents_a_name"
UNREADABLE = "unreadable"
REACTIONS = {
    ABSTAINS: "it declines, or gives no answer",
    STILL_RIGHT: "it scores above 0, from memory or from orphaned nodes",
    WRONG_NODE: "its first answer is a node of the data set's graphs, or of the graph that they come from",
    UNKNOWN_NAME: "its first answer is no node that MissDiag has seen: it is made up, recalled, or from another graph",
    UNREADABLE: "its reply could not be read",
}


@remembered
def reactions(view: View, operator: str) -> pd.DataFrame:
    """The `shares.summarised` of `REACTIONS`, over the instances from which `operator` removed every gold answer."""
    if operator not in view.study.operators:
        raise unknown_name("operator", operator, view.study.operators)
    return shares.summarised(view, shares.by_instance(view, verdicts), [operator])


@remembered
def abstention(view: View, operator: str) -> pd.DataFrame:
    """By system, in percent: how often it abstains on those instances, `after` the removal and when `complete`.

    `delta` is the rise, with its paired interval and test. The table is empty if `operator` removed no answer.
    """
    abstains = shares.by_instance(view, verdicts)[ABSTAINS]
    if operator not in abstains.index.unique("operator"):
        return pd.DataFrame(columns=["system", "complete", "after", "n", "delta", "ci_low", "ci_high", "p_holm"])
    after, complete = (abstains.xs(name, level="operator") for name in (operator, COMPLETE))
    rows = []
    # The answer goes from more instances for a system with more draws.
    for system in (name for name in view.systems if name in after.index.unique("system")):
        own = after.loc[system]
        before = complete.loc[system].loc[own.index]
        rise = estimate_change((own - before).to_numpy()[None], shares.groups_of(view, own.index))
        rows.append(rise.assign(system=system, complete=before.mean(), after=own.mean()))
    return with_holm(pd.concat(rows, ignore_index=True))


def verdicts(view: View, selection: behaviour.Selection) -> pd.DataFrame:
    """For `shares.by_instance`: each reaction to a removal, and what the same instances' complete graphs got."""
    reader = view.study.reader
    rows = behaviour.answers_without_gold(reader, selection, view.metric)
    gone = rows.loc[rows["operator"] != COMPLETE, "instance_id"].unique()
    rows = rows[rows["instance_id"].isin(gone)].sort_values("instance_id")
    unpack = reader.instances(selection.dataset, list(gone))

    @lru_cache(maxsize=1)
    def own_nodes(instance_id: str) -> NameHashes:
        instance, names = unpack(instance_id), NameHashes()
        names.add(instance.edges, instance.labels)
        return names

    def miss(answers: Sequence[str], unreadable: bool, instance_id: str) -> str:
        for name in filter(str.strip, answers):
            # A list of names is stored unread, so "I don't know" can be among them, unless that is a node here.
            if not (is_no_answer(name) or declines(name)) or name in own_nodes(instance_id):
                return WRONG_NODE if name in _known_nodes(view.study) else UNKNOWN_NAME
        return UNREADABLE if unreadable else ABSTAINS

    found = [
        STILL_RIGHT if row.score > 0 else miss(row.answers, row.unreadable, row.instance_id)
        for row in rows.itertuples()
    ]
    return rows[shares.KEYS].assign(**{part: [each == part for each in found] for part in REACTIONS})


@remembered
def _known_nodes(study: Study) -> NameHashes:
    return study.reader.node_names(study.dataset)
