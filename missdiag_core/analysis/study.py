"""One data set of a results file, as arrays. DuckDB joins and numbers the rows, once for each metric."""

import json
import threading
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from missdiag_core.analysis.statistics import Array
from missdiag_core.protocol.conditions import COMPLETE
from missdiag_core.protocol.evidence import EVIDENCE_STATES
from missdiag_core.protocol.operators import OPERATORS
from missdiag_core.scoring.metrics import METRICS
from missdiag_core.store.reader import Reader

FAMILIES = ("trained", "prompting", "agent", "direct", "custom", "control")


class ScoreArrays(NamedTuple):
    """From 0 to 1; NaN where there is none."""

    complete: Array
    """Systems × instances."""
    perturbed: Array
    """Severities × systems × instances × operators."""


class Removals(NamedTuple):
    """Each is severities × instances × operators."""

    feasible: Array
    support: Array
    context: Array
    evidence: Array
    """Positions in `EVIDENCE_STATES`."""
    answer_present: Array


class Study:
    def __init__(self, reader: Reader, dataset: str) -> None:
        self.reader, self.dataset = reader, dataset
        described = reader.rows("SELECT protocol, about, judge FROM datasets WHERE dataset = ?", dataset)[0]
        self.protocol, self.about, self.judge = (json.loads(text or "{}") for text in described)
        self.instances = reader.frame(
            "SELECT instance_id, question, array_to_string(answers, ' | ') AS gold, group_id, metadata, answer_count, "
            "support_edges, context_edges, hops, dense_rank() OVER (ORDER BY group_id, "
            "CASE WHEN group_id IS NULL THEN instance_id END) AS cluster FROM instances WHERE dataset = ? ORDER BY "
            "position",
            dataset,
        )
        self.systems = self._read_systems()
        """By name, family by family."""
        slots = reader.rows("SELECT DISTINCT operator, severity FROM conditions WHERE dataset = ?", dataset)
        self.operators = [name for name in OPERATORS if any(operator == name for operator, _ in slots)]
        self.severities = sorted({severity for operator, severity in slots if operator in OPERATORS})
        scored = reader.rows("SELECT DISTINCT metric FROM scores WHERE dataset = ?", dataset)
        self.metrics = [name for name in METRICS if (name,) in scored]
        self.removals = self._read_removals()
        self._scores: dict[str, ScoreArrays] = {}
        self._loading = threading.Lock()

    def scores(self, metric: str) -> ScoreArrays:
        with self._loading:
            if metric not in self._scores:
                self._scores[metric] = self._read_scores(metric)
        return self._scores[metric]

    def finished(self, metric: str, severity: float) -> Array:
        """Systems × instances: whether the complete graph and every feasible one at this severity are scored."""
        scores, at = self.scores(metric), self.severities.index(severity)
        feasible = self.removals.feasible[at]
        missing = (np.isnan(scores.perturbed[at]) & feasible).any(2)
        return ~np.isnan(scores.complete) & ~missing & feasible.any(1)

    def _read_systems(self) -> pd.DataFrame:
        systems = self.reader.frame(
            "SELECT system, kind, family, settings, versions, planned, seconds, coalesce(answered, 0) AS answered, "
            "coalesce(failed, 0) AS failed, coalesce(too_long, 0) AS too_long FROM systems LEFT JOIN ("
            "SELECT system, count(*) FILTER (status <> 'failed') AS answered, count(*) FILTER (status = 'failed') AS "
            "failed, count(DISTINCT instance_id) FILTER (status = 'too_long') AS too_long FROM answers WHERE dataset = "
            "$1 GROUP BY system) USING (system) WHERE dataset = $1 ORDER BY list_position($2, family), systems.rowid",
            self.dataset,
            list(FAMILIES),
        )
        parsed = {column: [json.loads(text) for text in systems[column]] for column in ("settings", "versions")}
        keeps_orphans = [bool(settings.get("keeps_orphans")) for settings in parsed["settings"]]
        return systems.assign(**parsed, keeps_orphans=keeps_orphans).set_index("system")

    def _numbered(self, columns: str, source: str, *parameters: Any) -> pd.DataFrame:
        """Rows with the positions of their severity (a), instance (i) and operator (o); o is −1 for complete graphs.

        A running sweep may have added rows since this study was made. The joins leave those out.
        """
        slots = [
            (name, alpha, a, o) for a, alpha in enumerate(self.severities) for o, name in enumerate(self.operators)
        ]
        return self.reader.frame(
            f"SELECT a::SMALLINT AS a, i::INTEGER AS i, o::SMALLINT AS o, {columns} FROM {source} "
            "JOIN known_instances USING (instance_id) JOIN known_slots USING (operator, severity) WHERE dataset = $1",
            self.dataset,
            *parameters,
            known_instances=self.instances[["instance_id"]].reset_index(names="i"),
            known_systems=self.systems[[]].reset_index().reset_index(names="s"),
            known_slots=pd.DataFrame([(COMPLETE, 0.0, 0, -1), *slots], columns=["operator", "severity", "a", "o"]),
        )

    def _read_removals(self) -> Removals:
        rows = self._numbered(
            "reason IS NULL AS feasible, support_removed AS support, context_removed AS context, "
            "list_position($2, evidence) - 1 AS evidence, answer_present",
            "conditions",
            list(EVIDENCE_STATES),
        ).query("o >= 0")
        arrays = []
        for name in Removals._fields:
            values = rows[name].to_numpy()
            arrays.append(np.zeros((len(self.severities), len(self.instances), len(self.operators)), values.dtype))
            arrays[-1][rows["a"], rows["i"], rows["o"]] = values
        return Removals(*arrays)

    def _read_scores(self, metric: str) -> ScoreArrays:
        rows = self._numbered(
            "s::SMALLINT AS s, score",
            "(SELECT * FROM scores WHERE metric = $2) JOIN known_systems USING (system)",
            metric,
        )
        shape = max(1, len(self.severities)), len(self.systems), len(self.instances), len(self.operators) + 1
        scores = np.full(shape, np.nan)
        scores[rows["a"], rows["s"], rows["i"], rows["o"]] = rows["score"]
        complete = scores[0, :, :, -1]
        if self.systems["too_long"].any():
            dropped = self._numbered(
                "s", "(SELECT * FROM answers WHERE status = 'too_long') JOIN known_systems USING (system)"
            )
            scores[:, dropped["s"], dropped["i"]] = np.nan
        return ScoreArrays(complete, scores[..., :-1])


def open_study(path: Path, dataset: str | None = None) -> Study:
    reader = Reader(path)
    return Study(reader, reader.dataset_named(dataset))
