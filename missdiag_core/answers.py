"""What systems produce."""

from dataclasses import dataclass, field

from missdiag_core.protocol.graph import Edge

OK, FAILED, CUT_OFF, TOO_LONG = "ok", "failed", "cut_off", "too_long"
"""An answer's status. Only `OK` is scored. `CUT_OFF` is a reply whose token budget ended before any answer."""
FAILURES = (FAILED, CUT_OFF)
ANSWERED, ABSTAINED, UNREADABLE = "answered", "abstained", "unreadable"
"""How a reply that is scored was read."""
SAME, VARYING, CHANGED = "same", "varying", "changed"
"""What asking a system its stored graphs again has shown."""

EXITS = {
    "evidence": "answered from the evidence",
    "dead_end": "ran out of graph, and answered from what it had",
    "closed_book": "answered with no triples",
    "parse_failure": "could not read the model's reply",
    "budget": "used up its steps or calls",
    "invented": "answered from triples that it made up",
}


@dataclass
class Step:
    """One typed request to the model, which can take several calls."""

    name: str
    calls: list[str]
    """The keys of its prompts and replies among the stored calls."""
    result: str
    shown: list[int]
    """The edges in the prompt, by position among the retained edges."""
    parsed: bool = True
    options: list[str] = field(default_factory=list)
    """What the step ranked, in the order of its call's scores."""


@dataclass
class Trace:
    steps: list[Step] = field(default_factory=list)
    exit: str | None = None
    invented: list[Edge] = field(default_factory=list)
    prompt_tokens: int = 0
    reply_tokens: int = 0
    probabilities: dict[str, float] = field(default_factory=dict)
    """For trained models: the likeliest nodes."""
    retrieved: list[int] | None = None
    """For a system that retrieves: the edges that it did, by position among the retained edges."""
    notes: str | None = None
    """Whatever else a user's system had to say."""
    sampled: bool | None = None
    """Whether a server sampled any of the replies, for taking no temperature. None where that is not known."""
    inferred: list[Edge] = field(default_factory=list)
    """The edges that a wrapper added to the graph: their nodes by id, and their relation by label."""


@dataclass
class Answer:
    """What a system says about one graph."""

    answers: list[str]
    """Best first."""
    trace: Trace | None = None
    status: str = OK
    error: str | None = None
    text: str | None = None
    """The reply that gave the answers, where there was one."""
    truncated: bool = False
    """Whether that reply ran into its token budget, after it had given an answer."""
    reading: str | None = None
    """`ANSWERED`, `ABSTAINED` or `UNREADABLE`, where a reply was read."""
    reader_version: int | None = None
    """Set where `answers` is nothing but the reader's reading of `text`, so that it can be read again; or, with no
    `text`, where it is a wrapper's revision of such a reading."""
    reader: str | None = None
    """The model that read `text`, where that is prose which the rules leave to one."""
    seconds: float | None = field(default=None, compare=False)
    """How long it took, with each model call at what it took when it was first made. None where that is not known."""
