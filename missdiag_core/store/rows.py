"""One type for each table's rows. Their fields are the columns, so a change here is a change of the format."""

from typing import NamedTuple

Positions = list[int]
"""Edges, by their position in an instance. Those past its last are the ones that a condition added, in their order."""
Triples = list[list[str]]


class DatasetRow(NamedTuple):
    dataset: str
    position: int
    protocol: str
    """JSON, as are `about` and `judge`."""
    about: str
    judge: str | None


class OperatorRow(NamedTuple):
    dataset: str
    operator: str
    position: int
    description: str
    has_severity: bool
    kind: str
    source: str


class NamesRow(NamedTuple):
    """The nodes of all the graphs that a run read, also those that no instance holds. A data set may have several."""

    dataset: str
    digest: str
    hashes: bytes
    """From `NameHashes.pack`."""


class InstanceRow(NamedTuple):
    dataset: str
    instance_id: str
    position: int
    digest: str
    question: str
    answers: list[str]
    group_id: str | None
    metadata: str
    answer_count: int
    support_edges: int
    context_edges: int
    hops: int | None


class GraphRow(NamedTuple):
    """The whole instance, packed."""

    dataset: str
    instance_id: str
    graph: bytes


class LabelsRow(NamedTuple):
    """The instance in labels, for the SQL views, which cannot unpack it."""

    dataset: str
    instance_id: str
    gold: list[str]
    labels: list[str]
    terms: list[int]
    """Each edge's head, relation and tail in turn, as positions in `labels`, counted from 1 as SQL does."""
    context: Positions


class ConditionRow(NamedTuple):
    dataset: str
    instance_id: str
    operator: str
    severity: float
    draw: int
    graph_key: str
    reason: str | None
    removed: Positions
    support_removed: int
    context_removed: int
    evidence: str
    answer_present: bool
    added: Triples
    """In labels, for the SQL views."""
    added_ids: Triples
    """The same in ids. After them comes each edge of `Version.lacking`, as its three ids and its three labels."""
    shuffle: int | None
    reached: int
    """How many at the end of `added` are no edits, but `Version.reached`."""


class SystemRow(NamedTuple):
    dataset: str
    system: str
    position: int
    kind: str
    family: str
    settings: str
    """JSON, as is `versions`."""
    versions: str
    planned: int
    """How many conditions it has been set, over all runs."""
    rules: int
    """The version of semantic matching's rules under which its answers were scored."""
    verdict: str | None
    """`SAME`, `VARYING` or `CHANGED`; None if it was never asked a graph again."""
    superseded: bool
    """Whether the last run under this name did not take these answers for its own: it was refused, or began afresh."""
    operators: list[str]
    """Those that it has been set, over all runs."""


class SpendingRow(NamedTuple):
    """What one run spent on one system, probes and checks included. None is unknown."""

    dataset: str
    system: str
    run: str
    """When it began, in UTC."""
    seconds: float
    graphs: int | None
    calls: int | None
    """Those that went to the model. The tokens are theirs."""
    cached_calls: int | None
    prompt_tokens: int | None
    reply_tokens: int | None


class AnswerKey(NamedTuple):
    """What an answer belongs to. The rows below begin with these fields."""

    dataset: str
    system: str
    instance_id: str
    graph_key: str
    variant: str
    """Empty, except for a prediction file: that answers each condition apart, even where two have one graph."""


class AnswerRow(NamedTuple):
    """An answer that can be scored. Failures are outcomes only."""

    dataset: str
    system: str
    instance_id: str
    graph_key: str
    variant: str
    answers: list[str]
    text: str | None
    truncated: bool
    reading: str | None
    reader_version: int | None
    reader: str | None
    seconds: float | None


class TraceRow(NamedTuple):
    dataset: str
    system: str
    instance_id: str
    graph_key: str
    variant: str
    exit: str | None
    steps: int
    calls: int
    prompt_tokens: int
    reply_tokens: int
    parse_failures: int
    sampled: bool | None
    trace: str


class ScoreRow(NamedTuple):
    dataset: str
    system: str
    instance_id: str
    graph_key: str
    variant: str
    metric: str
    score: float


class EquivalentRow(NamedTuple):
    """A pair that only semantic matching accepts."""

    dataset: str
    system: str
    instance_id: str
    graph_key: str
    variant: str
    predicted: str
    gold: str


class OutcomeRow(NamedTuple):
    """A condition that a system was run on, pointing to the graph's answer.

    Without these, a system that ran at one severity would seem to have run at another, on the graphs they share.
    """

    dataset: str
    system: str
    instance_id: str
    graph_key: str
    variant: str
    operator: str
    severity: float
    draw: int
    status: str
    error: str | None


class ProbeRow(NamedTuple):
    """As an outcome, for edits that are no condition's. It counts in no profile."""

    dataset: str
    system: str
    instance_id: str
    graph_key: str
    variant: str
    removed: Positions
    status: str
    error: str | None
    added: Triples
    added_ids: Triples


class RepeatRow(NamedTuple):
    """The scores of a graph that `--explain` asked again. They count in no profile."""

    dataset: str
    system: str
    instance_id: str
    graph_key: str
    variant: str
    metric: str
    scores: list[float]
    settled: float | None
    """For a system that varies: the score that the explanation rests on, in place of that of the stored answer."""


class SearchRow(NamedTuple):
    """The edges that a search by probes found behind a condition's loss.

    The row of the operator `complete` has no culprits. It says that the instance's edge effects have been searched
    for, and is `verified` if every edge was tested alone. Any other row with none is a loss that did not come again.
    In `repair_searches`, the edges are edits whose undoing brings the complete score back.
    """

    dataset: str
    system: str
    instance_id: str
    operator: str
    severity: float
    metric: str
    culprits: Positions
    verified: bool


class CallRow(NamedTuple):
    model_key: str | None
    """None for a reply that a trace still shows, but that no later call may be given."""
    call_key: str
    prompt: str
    reply: str
