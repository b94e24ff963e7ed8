"""One system's searches, advanced together in rounds so that their probes fill batches."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from missdiag_core.answers import TOO_LONG
from missdiag_core.errors import MissDiagError
from missdiag_core.notices import count, notify
from missdiag_core.protocol.conditions import COMPLETE, Condition
from missdiag_core.protocol.instance import Instance
from missdiag_core.protocol.placebo import REORDER
from missdiag_core.protocol.routes import evidence_edges
from missdiag_core.scoring.scorer import Scorer
from missdiag_core.store.ledger import Ledger
from missdiag_core.store.rows import SearchRow
from precompute.contract import Lookup
from precompute.engine.engine import Engine
from precompute.sweep.entrant import Entrant
from precompute.sweep.explain.prober import Probe, Prober
from precompute.sweep.explain.search import NOTHING, Removal, Score, Search, expected_cost, losses_among
from precompute.sweep.plan import Backlog, Plan, slot_of
from precompute.sweep.progress import progress_bar

_SEARCHES_AT_ONCE = 512
_EDGES_AT_ONCE = 500_000


class _Question(NamedTuple):
    instance: Instance
    conditions: list[Condition]
    """Those that are answered, on draw 0."""
    known: dict[Removal, float]
    """The scores of their graphs."""


class _Inquiry:
    """The search on one instance, and the probes that it is waiting for."""

    def __init__(self, question: _Question, budget: int) -> None:
        self.instance, self.conditions = question.instance, question.conditions
        self.search = Search(len(self.instance.edges), evidence_edges(self.instance), question.known, budget)
        self._steps = self.search.run()
        self.waiting: list[Probe] = []

    def advance(self, prober: Prober) -> bool:
        """Hand the search the scores that it waited for. False once it has ended."""
        scores: list[Score] = [prober.score(self.instance, probe.key.graph_key) for probe in self.waiting]
        try:
            removals = self._steps.send(scores) if self.waiting else next(self._steps)
        except StopIteration:
            return False
        self.waiting = [prober.probe(self.instance, removal) for removal in removals]
        return True


def explain(
    entrant: Entrant, ledger: Ledger, plan: Plan, scorer: Scorer, engine: Engine, budget: int, quiet: bool
) -> None:
    """Find and store the culprits and edge effects of a system whose sweep is stored, under the first metric.

    `budget` is the most graphs to ask about for one instance.
    """
    if isinstance(entrant.system, Lookup) and entrant.system.by_condition:
        notify(f"{entrant.name}: cannot be explained, since a prediction file has no answers for new graphs.")
        return
    with ledger.reader.together():
        rounds = _Rounds(
            Prober(entrant, ledger, scorer, engine), ledger, Backlog(ledger, entrant.name, plan), plan, budget
        )
    rounds.run(quiet)


class _Rounds:
    def __init__(self, prober: Prober, ledger: Ledger, backlog: Backlog, plan: Plan, budget: int) -> None:
        self._prober, self._ledger, self._plan, self._budget = prober, ledger, plan, budget
        self._system, self._done = backlog.system, backlog.done
        too_long = (row for row in backlog.outcomes.values() if row.status == TOO_LONG)
        self._left_out = {row.instance_id for row in too_long if row.operator != REORDER}
        self._stored = {_place(row): row for row in prober.store.searches()}
        self._settled = {place for place, row in self._stored.items() if row.verified and row.metric == prober.metric}
        self._probed = prober.store.probe_counts()
        self._found: list[SearchRow] = []

    def run(self, quiet: bool) -> None:
        self._start_clean()
        questions = self._announce()
        try:
            with progress_bar(f"{self._system}, explaining", questions, quiet, "questions") as advance:
                self._search(advance)
        except BaseException:
            with suppress(MissDiagError):
                self._prober.save(wait=False)
            raise
        self._prober.save(wait=True)
        self._sum_up(questions)

    def _start_clean(self) -> None:
        """Failed probes are asked again, and a system's searches are all under one metric."""
        self._prober.store.drop_failed_probes()
        if other := next((row.metric for row in self._stored.values() if row.metric != self._prober.metric), None):
            notify(f"{self._system}: its explanation under {other} makes way for one under {self._prober.metric}.")
            self._prober.store.drop_searches(list({row.instance_id for row in self._stored.values()}))
            self._stored = {}
        self._prober.save(wait=True)

    def _announce(self) -> int:
        """Say how much there is to do. Returns the number of questions."""
        costs = [self._expected_cost(question) for question in self._questions()]
        notify(
            f"{self._system}: explaining {count(len(costs), 'question')} under {self._prober.metric} takes about "
            f"{count(sum(costs), 'more answer')}, and at most {self._budget:,} for one question."
        )
        return len(costs)

    def _expected_cost(self, question: _Question) -> int:
        instance, conditions, known = question
        losses = losses_among(known)
        wanted = [each for each in conditions if each.operator == COMPLETE or frozenset(each.removed) in losses]
        if all((instance.id, each.operator, each.severity) in self._settled for each in wanted):
            return 0
        return max(0, min(self._budget, expected_cost(len(instance.edges), known)) - self._probed.get(instance.id, 0))

    def _questions(self) -> Iterator[_Question]:
        """One for each instance whose complete graph is scored."""
        for instance, planned in self._plan:
            conditions = [
                each
                for each in planned
                if each.draw == 0 and each.operator != REORDER and slot_of(instance, each) in self._done
            ]
            scores = {frozenset(each.removed): self._prober.score(instance, each.graph_key) for each in conditions}
            known = {removal: score for removal, score in scores.items() if score is not None}
            if NOTHING in known and instance.id not in self._left_out:
                yield _Question(instance, conditions, known)

    def _search(self, advance: Callable[[int], None]) -> None:
        queue = (_Inquiry(question, self._budget) for question in self._questions())
        active: list[_Inquiry] = []
        while active := _topped_up(active, queue):
            going_on = []
            for inquiry in active:
                if inquiry.advance(self._prober):
                    going_on.append(inquiry)
                else:
                    self._store(inquiry)
            advance(len(active) - len(going_on))
            active = going_on
            self._prober.answer([probe for inquiry in active for probe in inquiry.waiting])

    def _store(self, inquiry: _Inquiry) -> None:
        search, instance = inquiry.search, inquiry.instance
        rows = []
        for each in inquiry.conditions:
            place = self._ledger.dataset, self._system, instance.id, each.operator, each.severity, self._prober.metric
            if each.operator == COMPLETE:
                rows.append(SearchRow(*place, [], verified=len(search.effects) == len(instance.edges)))
            elif culprits := search.culprits.get(frozenset(each.removed)):
                rows.append(SearchRow(*place, sorted(culprits.edges), culprits.verified))
        for row in rows:
            earlier = self._stored.get(_place(row))
            if earlier and (earlier == row or _got_further(earlier, row)):
                self._found.append(earlier)
            else:
                self._prober.store.put_search(row, replacing=earlier)
                self._found.append(row)

    def _sum_up(self, questions: int) -> None:
        losses = [row for row in self._found if row.operator != COMPLETE]
        verified = [row for row in losses if row.verified]
        single = sum(len(row.culprits) == 1 for row in verified)
        lines = [
            f"{self._system}: {count(self._prober.asked, 'answer')} traced {len(verified):,} of its {len(losses):,} "
            f"losses to a minimal set of edges, {single:,} of them to one edge."
        ]
        if partly := sum(not row.verified for row in self._found if row.operator == COMPLETE):
            lines.append(f"In {partly:,} of {count(questions, 'graph')}, some edges were not tested alone.")
        if errors := self._prober.errors:
            lines.append(
                f"{count(len(errors), 'probe')} gave no score, and the next run asks again. The first: {errors[0]}"
            )
        elif len(verified) < len(losses):
            lines.append("A larger --explain-budget would settle the other losses.")
        notify(" ".join(lines))


def _place(row: SearchRow) -> tuple[str, str, float]:
    return row.instance_id, row.operator, row.severity


def _got_further(earlier: SearchRow, row: SearchRow) -> bool:
    """What an earlier run found still holds, and a smaller budget must not undo it."""
    return not row.verified and (earlier.verified or len(earlier.culprits) < len(row.culprits))


def _topped_up(active: list[_Inquiry], queue: Iterator[_Inquiry]) -> list[_Inquiry]:
    edges = sum(len(each.instance.edges) for each in active)
    while len(active) < _SEARCHES_AT_ONCE and edges < _EDGES_AT_ONCE and (inquiry := next(queue, None)):
        active.append(inquiry)
        edges += len(inquiry.instance.edges)
    return active
