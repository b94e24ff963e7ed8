"""One system's searches, advanced together in rounds so that their probes fill batches."""

import math
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from typing import NamedTuple

from missdiag_core.answers import TOO_LONG, VARYING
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
from precompute.sweep.explain.confirm import REPEATS, Asking, Settler, findings_repeat, first_scores, run_search
from precompute.sweep.explain.prober import Probe, Prober
from precompute.sweep.explain.search import NOTHING, Culprits, Removal, Search, expected_cost, losses_among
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

    def __init__(self, question: _Question, budget: int, may_vary: bool, varies: bool) -> None:
        self.instance, self.conditions, self.known = question
        self.search: Search | None = None
        """None in the end if the complete graph of a system that varies could not be asked often enough."""
        self.settled: dict[Removal, float] = {}
        self.repeats = True
        """False once a finding has not come again."""
        self._steps = self._confirming(budget) if varies else self._trusting(budget, may_vary)
        self.waiting: list[Probe] = []

    def advance(self, prober: Prober) -> bool:
        """Hand the search the scores that it waited for. False once it has ended."""
        scores = [prober.score(self.instance, probe.key.graph_key, probe.number) for probe in self.waiting]
        try:
            attempts = self._steps.send(scores) if self.waiting else next(self._steps)
        except StopIteration:
            return False
        self.waiting = [prober.probe(self.instance, attempt) for attempt in attempts]
        return True

    def _trusting(self, budget: int, may_vary: bool) -> Asking[None]:
        self.search = Search(len(self.instance.edges), evidence_edges(self.instance), self.known, budget)
        yield from run_search(self.search, first_scores)
        if may_vary:
            self.repeats = yield from findings_repeat(self.search)

    def _confirming(self, budget: int) -> Asking[None]:
        settler = Settler(self.known, budget)
        if known := (yield from settler.start()):
            self.search = Search(len(self.instance.edges), evidence_edges(self.instance), known, budget)
            yield from run_search(self.search, settler.scores)
            self.settled = settler.settled


def explain(
    entrant: Entrant,
    ledger: Ledger,
    plan: Plan,
    scorer: Scorer,
    engine: Engine,
    budget: int,
    quiet: bool,
    only: Collection[str] | None,
) -> None:
    """Find and store the culprits and edge effects of a system whose sweep is stored, under the first metric.

    `budget` is the most answers to ask for on one instance. `only` has the ids of the instances to explain, if not all.
    """
    if isinstance(entrant.system, Lookup) and entrant.system.by_condition:
        notify(f"{entrant.name}: cannot be explained, since a prediction file has no answers for new graphs.")
        return
    with ledger.reader.together():
        prober = Prober(entrant, ledger, scorer, engine)
    while not _Rounds(entrant, prober, ledger, plan, budget, only).run(quiet):
        notify(f"{entrant.name}: gave one graph two scores, so every finding is now confirmed by asking again.")
        ledger.set_verdict(entrant.name, VARYING)
        ledger.writer.commit()


class _Rounds:
    def __init__(
        self, entrant: Entrant, prober: Prober, ledger: Ledger, plan: Plan, budget: int, only: Collection[str] | None
    ) -> None:
        self._prober, self._ledger, self._plan, self._budget, self._only = prober, ledger, plan, budget, only
        self._system, self._may_vary = entrant.name, entrant.system.may_vary
        with ledger.reader.together():
            backlog = Backlog(ledger, entrant.name, plan)
            self._varies = ledger.systems()[entrant.name].verdict == VARYING
            self._stored = {_place(row): row for row in prober.store.searches()}
            self._probed = prober.store.probe_counts()
        self._done = backlog.done
        too_long = (row for row in backlog.outcomes.values() if row.status == TOO_LONG)
        self._left_out = {row.instance_id for row in too_long if row.operator != REORDER}
        # Of a system that varies, a loss with no culprit has been asked about as well.
        settled = (row for row in self._stored.values() if row.verified or (self._varies and not row.culprits))
        self._settled = {_place(row) for row in settled if row.metric == prober.metric}
        self._found: list[SearchRow] = []

    def run(self, quiet: bool) -> bool:
        """False if it stopped, because a system that was taken at its word turned out to vary."""
        self._start_clean()
        questions = self._announce()
        try:
            with progress_bar(f"{self._system}, explaining", questions, quiet, "questions") as advance:
                finished = self._search(advance)
        except BaseException:
            with suppress(MissDiagError):
                self._prober.save(wait=False)
            raise
        self._prober.save(wait=True)
        if finished:
            self._sum_up(questions)
        return finished

    def _start_clean(self) -> None:
        """Failed probes are asked again, and a system's searches are all under one metric."""
        self._prober.store.drop_failed_probes()
        if other := next((row.metric for row in self._stored.values() if row.metric != self._prober.metric), None):
            notify(f"{self._system}: its explanation under {other} makes way for one under {self._prober.metric}.")
            self._prober.store.drop_searches(other, list({row.instance_id for row in self._stored.values()}))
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
        cost = expected_cost(len(instance.edges), known)
        if self._varies:
            cost += REPEATS + 4 * len(losses)
        elif self._may_vary and losses:
            cost += 1 + len(losses) // 2
        return max(0, min(self._budget, cost) - self._probed.get(instance.id, 0))

    def _questions(self) -> Iterator[_Question]:
        """One for each instance whose complete graph is scored."""
        for instance, planned in self._plan:
            if self._only is not None and instance.id not in self._only:
                continue
            conditions = [
                each
                for each in planned
                if each.draw == 0 and each.operator != REORDER and slot_of(instance, each) in self._done
            ]
            scores = {frozenset(each.removed): self._prober.score(instance, each.graph_key) for each in conditions}
            known = {removal: score for removal, score in scores.items() if score is not None}
            if NOTHING in known and instance.id not in self._left_out:
                yield _Question(instance, conditions, known)

    def _search(self, advance: Callable[[int], None]) -> bool:
        queue = (_Inquiry(question, self._budget, self._may_vary, self._varies) for question in self._questions())
        active: list[_Inquiry] = []
        while active := _topped_up(active, queue):
            going_on = []
            for inquiry in active:
                if inquiry.advance(self._prober):
                    going_on.append(inquiry)
                elif not inquiry.repeats:
                    return False
                elif inquiry.search:
                    self._store(inquiry, inquiry.search)
            advance(len(active) - len(going_on))
            active = going_on
            self._prober.answer([probe for inquiry in active for probe in inquiry.waiting])
        return True

    def _store(self, inquiry: _Inquiry, search: Search) -> None:
        instance, losses, rows = inquiry.instance, losses_among(inquiry.known), []
        self._prober.settle(instance, inquiry.settled)
        for each in inquiry.conditions:
            place = self._ledger.dataset, self._system, instance.id, each.operator, each.severity, self._prober.metric
            if each.operator == COMPLETE:
                rows.append(SearchRow(*place, [], verified=len(search.effects) == len(instance.edges)))
            elif (removal := frozenset(each.removed)) in losses:
                culprits = search.culprits.get(removal, Culprits(NOTHING, verified=False))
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
        if by_chance := sum(not row.culprits for row in losses):
            lines.append(f"Asked again, {by_chance:,} could not be told from its own variation.")
        if unexplained := questions - sum(row.operator == COMPLETE for row in self._found):
            lines.append(
                f"{count(unexplained, 'question')} could not be asked {REPEATS} more times, and went unexplained."
            )
        if partly := sum(not row.verified for row in self._found if row.operator == COMPLETE):
            lines.append(f"In {partly:,} of {count(questions, 'graph')}, some edges were not tested alone.")
        if errors := self._prober.errors:
            lines.append(
                f"{count(len(errors), 'probe')} gave no score, and the next run asks again. The first: {errors[0]}"
            )
        elif unexplained or len(verified) + by_chance < len(losses):
            lines.append("A larger --explain-budget may settle more.")
        notify(" ".join(lines))


def _place(row: SearchRow) -> tuple[str, str, float]:
    return row.instance_id, row.operator, row.severity


def _got_further(earlier: SearchRow, row: SearchRow) -> bool:
    """What an earlier run found still holds, and a smaller budget must not undo it."""
    is_narrower = 0 < len(earlier.culprits) < (len(row.culprits) or math.inf)
    return not row.verified and (earlier.verified or is_narrower)


def _topped_up(active: list[_Inquiry], queue: Iterator[_Inquiry]) -> list[_Inquiry]:
    edges = sum(len(each.instance.edges) for each in active)
    while len(active) < _SEARCHES_AT_ONCE and edges < _EDGES_AT_ONCE and (inquiry := next(queue, None)):
        active.append(inquiry)
        edges += len(inquiry.instance.edges)
    return active
