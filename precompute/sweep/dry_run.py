"""`--dry-run`: what a sweep would still ask. No system is asked, and nothing is written."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from typing import Any

import pandas as pd

from missdiag_core.protocol.version import Version
from missdiag_core.render.terminal import aligned
from missdiag_core.store.dataset_store import DatasetStore
from missdiag_core.store.probes import ProbeStore
from precompute.backends.base import Call, ModelInfo
from precompute.contract import Request
from precompute.engine.cache import CallCache
from precompute.sweep.explain.search import EVERY_EDGE_UP_TO
from precompute.sweep.loans import Lenders, revises
from precompute.sweep.named_system import NamedSystem
from precompute.sweep.plan import Backlog, Plan

_CHARACTERS_PER_TOKEN = 4
Graph = tuple[str, str]
"""An instance's id, and the graph's key or, for a prediction file, the condition's id."""


@dataclass
class Cost:
    system: str
    graphs: int = 0
    """The distinct ones of the sweep, of which `stored` are answered already."""
    stored: int = 0
    calls: int = 0
    """Still to make: of its model, or else of the system itself."""
    prompt_tokens: int | None = 0
    """None for a user's own code."""
    calls_low: int = 0
    calls_high: int = 0
    is_served: bool = False
    notes: list[str] = field(default_factory=list)

    def record(self) -> dict[str, Any]:
        exact = ("calls_low", "calls_high") if self.calls_low == self.calls_high else ()
        return {key: value for key, value in vars(self).items() if key not in ("is_served", "notes", *exact)}


class DryRun:
    """Takes the systems in the order of the run, since each may use the calls and answers of those before it."""

    def __init__(self, store: DatasetStore, plan: Plan, lenders: Lenders, explain_budget: int) -> None:
        """An `explain_budget` of 0 is a run that explains nothing."""
        self._store, self._plan, self._lenders, self._budget = store, plan, lenders, explain_budget
        self._fresh = lenders.fresh
        self._cache_of = lru_cache(maxsize=1)(partial(CallCache, store=None if self._fresh else store))
        self._earlier: list[NamedSystem] = []
        self._to_come: defaultdict[str, set[str]] = defaultdict(set)

    def cost(self, named: NamedSystem) -> Cost:
        self._plan.require_fit(named)
        stored = set() if self._fresh else self._answered(named)
        if stored:
            named.require_own(row := self._store.systems()[named.name], self._store.writer.path)
            named.recall(row)
        else:
            named.learn(self._plan.background)
        graphs = {graph for graph, _ in self._sweep(named)}
        cost = Cost(named.name, len(graphs), len(graphs & stored))
        lender = None if self._fresh else self._lenders.of(named)
        if earlier := next((each.name for each in self._earlier if revises(named, each)), None):
            cost.notes.append(f"It revises the answers of {earlier}.")
            self._add_explaining(cost, named, probed=0)
        else:
            known = stored | (self._answered(lender) if lender else set())
            asked = self._add(cost, named, self._sweep(named), known)
            cost.notes += [f"It revises the stored answers of {lender.name}."] if lender else []
            self._add_explaining(cost, named, self._add(cost, named, self._single_edges(named), known | graphs))
            if named.core.is_opaque and (stored or (lender and asked)):
                cost.notes.append("A spot check first asks up to 30 stored graphs again, and more if it varies.")
        self._earlier.append(named)
        return cost

    def _answered(self, named: NamedSystem) -> set[Graph]:
        if not named.core.by_condition:
            return {(key.instance_id, key.graph_key) for key in self._store.answered(named.name)}
        ids = self._plan.condition_ids
        return {(slot.instance_id, ids[slot]) for slot in Backlog(self._store, named, self._plan).done if slot in ids}

    def _sweep(self, named: NamedSystem) -> Iterator[tuple[Graph, Version]]:
        for instance, conditions in self._plan:
            for each in (each for each in conditions if each.feasible):
                yield (instance.id, each.id if named.core.by_condition else each.version.key), each.version

    def _single_edges(self, named: NamedSystem) -> Iterator[tuple[Graph, Version]]:
        """The probes that an explanation makes whatever the answers are."""
        for instance, _ in self._plan if self._budget and not named.core.by_condition else ():
            if len(instance.edges) <= min(EVERY_EDGE_UP_TO, self._budget):
                for version in (Version(instance, (edge,)) for edge in range(len(instance.edges))):
                    yield (instance.id, version.key), version

    def _add(self, cost: Cost, named: NamedSystem, graphs: Iterable[tuple[Graph, Version]], known: set[Graph]) -> int:
        """Adds what the graphs that are not `known` take, and returns their number."""
        seen: set[Graph] = set()

        def requests() -> Iterator[Request]:
            for graph, version in graphs:
                if graph not in known and graph not in seen:
                    seen.add(graph)
                    yield Request(version)

        if not (model := named.core.language_model):
            asked = sum(not named.core.by_condition for _ in requests())
            cost.calls = cost.calls_low = cost.calls_high = cost.calls + asked
            cost.prompt_tokens = None if named.spec.family == "custom" and cost.calls else 0
            return len(seen)
        usual, most = named.core.calls_per_graph
        cached = self._cache_of(model)
        # Fresh answers that replace others are gathered in a file of their own, with its own calls.
        is_apart = self._fresh and bool(self._store.has_replies_of(model.key) or self._store.readings(named.name))
        to_come = self._to_come[named.name if is_apart else ""]
        certain = tokens = unfinished = every_token = 0
        for _, solving, _ in named.system.model_jobs(requests()):
            for key, call in cached.replay(solving):
                if key in cached.replies:
                    continue
                size = _token_counter(model)(call)
                unfinished, every_token = unfinished + 1, every_token + size
                if key not in to_come:
                    to_come.add(key)
                    certain, tokens = certain + 1, tokens + size
        likely = certain if most == 1 else max(certain, round(usual * unfinished))
        later = round((likely - certain) * every_token / max(1, unfinished))
        cost.calls, cost.prompt_tokens = cost.calls + likely, (cost.prompt_tokens or 0) + tokens + later
        cost.calls_low += certain
        cost.calls_high += certain + (most - 1) * unfinished
        cost.is_served |= bool(certain) and model.backend == "openai"
        return len(seen)

    def _add_explaining(self, cost: Cost, named: NamedSystem, probed: int) -> None:
        """Beyond the `probed` single edges, the search depends on the answers."""
        if not self._budget or named.core.by_condition:
            return
        searches = [] if self._fresh else ProbeStore(self._store, named.name).searches()
        settled = {row.instance_id for row in searches if cost.stored == cost.graphs}
        settled -= {row.instance_id for row in searches if not row.verified}
        sizes = [len(instance.edges) for instance, _ in self._plan if instance.id not in settled]
        most = max(0, self._budget * len(sizes) - probed)
        # Small graphs leave a loss or so to narrow down. Large ones are searched by halving.
        usual = min(
            most, sum(min(self._budget, 1 if size <= EVERY_EDGE_UP_TO else 6 * size.bit_length()) for size in sizes)
        )
        per_graph, most_per_graph = named.core.calls_per_graph
        if cost.prompt_tokens and cost.calls:
            cost.prompt_tokens += round(usual * per_graph * cost.prompt_tokens / cost.calls)
        cost.calls += round(usual * per_graph)
        cost.calls_high += most * most_per_graph


@cache
def _token_counter(model: ModelInfo) -> Callable[[Call], int]:
    if model.backend == "openai":
        return lambda call: round(sum(map(len, (call.instructions, *call.turns))) / _CHARACTERS_PER_TOKEN)
    from precompute.backends.vocabulary import Vocabulary

    vocabulary = Vocabulary(model)
    return lambda call: len(vocabulary.encode(vocabulary.render(call)))


def write_costs(costs: Sequence[Cost], as_json: bool) -> str:
    if as_json:
        return json.dumps([cost.record() for cost in costs], indent=2, ensure_ascii=False) + "\n"

    def row(cost: Cost) -> dict[str, str]:
        about = "" if cost.calls_low == cost.calls_high else "about "
        tokens = f"{'about ' if about or cost.is_served else ''}{cost.prompt_tokens or 0:,}"
        return {
            "System": cost.system,
            "Graphs": f"{cost.graphs:,}",
            "Stored": f"{cost.stored:,}",
            "Calls to come": f"{about}{cost.calls:,}" + (about and f" ({cost.calls_low:,} to {cost.calls_high:,})"),
            "Prompt tokens": "unknown" if cost.prompt_tokens is None else tokens,
        }

    notes = [f"{cost.system}: {' '.join(cost.notes)}\n" for cost in costs if cost.notes]
    if any(cost.is_served for cost in costs):
        notes.append(f"A server's tokens are taken to have {_CHARACTERS_PER_TOKEN} characters.\n")
    if any(cost.calls_low != cost.calls_high for cost in costs):
        notes.append("A range runs from the calls that are certain to all that max_calls and --explain-budget allow.\n")
    return "".join([aligned(pd.DataFrame(map(row, costs))), "\n", *notes, "Nothing was asked or written.\n"])
