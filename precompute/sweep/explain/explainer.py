"""One system's searches, advanced together in rounds so that their probes fill batches."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from missdiag_core.answers import OK, VARYING
from missdiag_core.notices import count, notify
from missdiag_core.protocol.conditions import COMPLETE, Condition
from missdiag_core.protocol.evidence import evidence_edges
from missdiag_core.protocol.instance import Instance
from missdiag_core.protocol.operators import PAPER_OPERATORS
from missdiag_core.protocol.version import Version, all_additions, positions_in
from missdiag_core.scoring.scorer import Scorer
from missdiag_core.stats.fix_list import FixList
from missdiag_core.store.codecs import probe_row
from missdiag_core.store.dataset_store import DatasetStore
from missdiag_core.store.probes import ProbeStore
from missdiag_core.store.rows import AnswerKey, RepeatRow, SearchRow
from precompute.engine.stops import stops_held
from precompute.sweep.explain.confirm import (
    REPEATS,
    Asking,
    Settler,
    find_repair,
    findings_repeat,
    first_scores,
    run_search,
)
from precompute.sweep.explain.search import NOTHING, Culprits, Edits, Score, Search, expected_cost, losses_among
from precompute.sweep.named_system import NamedSystem
from precompute.sweep.plan import Backlog, Plan, drops_instance, slot_of
from precompute.sweep.progress import progress_bar
from precompute.sweep.session import Answered, Keyed, Session

_SEARCHES_AT_ONCE = 512
_EDGES_AT_ONCE = 500_000


@dataclass(frozen=True)
class Probe(Keyed):
    number: int
    """As in `Attempt`."""


class _Question:
    """An instance with its answered conditions of draw 0."""

    def __init__(
        self, instance: Instance, conditions: Sequence[Condition], scores: Sequence[float], snapshots: Collection[str]
    ) -> None:
        self.instance, self.conditions = instance, conditions
        self.snapshots = [each for each in conditions if each.operator in snapshots]
        self.all = all_additions(instance, (each.version for each in conditions))
        """Its positions are those by which the search knows the edges."""
        self.known = {self.edits_of(each): score for each, score in zip(conditions, scores, strict=True)}

    def edits_of(self, condition: Condition) -> Edits:
        return frozenset(positions_in(self.all, condition.version, condition.version.edits))

    def version_of(self, edits: Edits) -> Version:
        """True edges come within reach only as they do in a snapshot that has all these edits."""
        version = self.all.with_edits(edits)
        having = (each.version for each in self.snapshots if version.added and edits <= self.edits_of(each))
        like = next((each for each in having if each.reached or each.lacking), Version(self.instance))
        return replace(version, reached=like.reached, lacking=like.lacking)


class _Inquiry:
    """The search on one instance, and the probes that it is waiting for."""

    def __init__(self, question: _Question, budget: int, may_vary: bool, varies: bool) -> None:
        self.question = question
        self.search: Search | None = None
        """None in the end if the complete graph of a system that varies could not be asked often enough."""
        self.settled: dict[Edits, float] = {}
        self.repairs: dict[str, Culprits] = {}
        """By snapshot."""
        self.repeats = True
        """False once a finding has not come again."""
        self.steps = self._confirming(budget) if varies else self._trusting(budget, may_vary)
        self.waiting: list[Probe] = []

    def _trusting(self, budget: int, may_vary: bool) -> Asking[None]:
        budget = yield from self._repair(self.question.known, budget, first_scores)
        self.search = self._search(self.question.known, budget)
        yield from run_search(self.search, first_scores)
        if may_vary:
            self.repeats = yield from findings_repeat(self.search)

    def _confirming(self, budget: int) -> Asking[None]:
        settler = Settler(self.question.known, budget)
        if known := (yield from settler.start()):
            budget = yield from self._repair(known, budget, settler.scores)
            self.search = self._search(known, budget)
            yield from run_search(self.search, settler.scores)
            self.settled = settler.settled

    def _repair(
        self, known: Mapping[Edits, float], budget: int, scores_of: Callable[[Sequence[Edits]], Asking[Sequence[Score]]]
    ) -> Asking[int]:
        """With at most half of the budget. Returns what is left of it."""
        kept, budget = budget // 2, budget - budget // 2
        for each in self.question.snapshots:
            if (edits := self.question.edits_of(each)) in losses_among(known):
                self.repairs[each.operator], budget = yield from find_repair(edits, known, budget, scores_of)
        return kept + budget

    def _search(self, known: Mapping[Edits, float], budget: int) -> Search:
        instance = self.question.instance
        first = (each for each in self.question.conditions if each.operator in (COMPLETE, *PAPER_OPERATORS))
        later = known.keys() - map(self.question.edits_of, first)
        return Search(len(instance.edges), evidence_edges(instance), known, budget, later)


class Explainer:
    """Finds and stores the culprits and edge effects of a system whose sweep is stored, under the first metric.

    `budget` is the most answers to ask for on one instance. `only` has the ids of the instances to explain, if not all.
    """

    def __init__(
        self,
        named: NamedSystem,
        store: DatasetStore,
        plan: Plan,
        session: Session,
        scorer: Scorer,
        budget: int,
        only: Collection[str] | None,
    ) -> None:
        self._named, self._store, self._plan, self._budget, self._only = named, store, plan, budget, only
        self._system, self._metric, self._probes = named.name, scorer.metrics[0].name, ProbeStore(store, named.name)
        with store.reader.together():
            self._session, backlog = session, Backlog(store, named, plan)
            self._varies = store.systems()[named.name].verdict == VARYING
            self._scores, self._singles = self._probes.scores(self._metric), self._probes.single_removals()
            self._repeats = {AnswerKey(*row[:5]): row for row in self._probes.repeats(self._metric)}
        self._done = backlog.done
        self._left_out = {row.instance_id for row in backlog.outcomes.values() if drops_instance(row)}
        self._asked = 0
        self._errors: list[str] = []
        self._stored: dict[tuple[str, str, float], SearchRow] = {}
        self._repairs: dict[tuple[str, str, float], SearchRow] = {}
        self._found: list[SearchRow] = []

    def run(self, quiet: bool) -> None:
        while True:
            self._start_clean()
            questions = self._announce()
            with self._session, progress_bar(f"{self._system}, explaining", questions, quiet, "questions") as advance:
                finished = self._search(advance)
            if finished:
                self._measure_fixes()
                return self._sum_up(questions)
            notify(f"{self._system}: gave one graph two scores, so every finding is now confirmed by asking again.")
            self._varies = True
            self._store.set_verdict(self._system, VARYING)
            self._store.writer.commit()

    # What there is to do

    def _start_clean(self) -> None:
        """Failed probes are asked again, and a system's searches are all under one metric."""
        self._stored, self._found = {_place(row): row for row in self._probes.searches()}, []
        self._probes.drop_failed_probes()
        if other := next((row.metric for row in self._stored.values() if row.metric != self._metric), None):
            notify(f"{self._system}: its explanation under {other} makes way for one under {self._metric}.")
            self._probes.drop_searches(other, list({row.instance_id for row in self._stored.values()}))
            self._stored = {}
        self._session.commit(wait=True)
        self._repairs = {_place(row): row for row in self._probes.repairs()}

    def _announce(self) -> int:
        """Say how much there is to do. Returns the number of questions."""
        probed = self._probes.probe_counts()
        costs = [max(0, self._expected_cost(each) - probed.get(each.instance.id, 0)) for each in self._questions()]
        notify(
            f"{self._system}: explaining {count(len(costs), 'question')} under {self._metric} takes about "
            f"{count(sum(costs), 'more answer')}, and at most {self._budget:,} for one question."
        )
        return len(costs)

    def _expected_cost(self, question: _Question) -> int:
        losses = losses_among(question.known)
        wanted = [
            each for each in question.conditions if each.operator == COMPLETE or question.edits_of(each) in losses
        ]
        stored = [self._stored.get(slot_of(each)[:3]) for each in wanted]
        # Of a system that varies, a loss with no culprit has been asked about as well.
        if all(row and (row.verified or (self._varies and not row.culprits)) for row in stored):
            return 0
        cost = expected_cost(len(question.instance.edges), question.known)
        if self._varies:
            cost += REPEATS + 4 * len(losses)
        elif self._named.core.may_vary and losses:
            cost += 1 + len(losses) // 2
        return min(self._budget, cost)

    def _questions(self) -> Iterator[_Question]:
        """One for each instance whose complete graph is scored. Another order of the edges has no edits to blame."""
        for instance, planned in self._plan:
            if instance.id in self._left_out or (self._only is not None and instance.id not in self._only):
                continue
            conditions = [
                each
                for each in planned
                if each.draw == 0
                and each.version.shuffle is None
                and slot_of(each) in self._done
                and self._key(each.version) in self._scores
            ]
            if any(each.operator == COMPLETE for each in conditions):
                scores = [self._scores[self._key(each.version)] for each in conditions]
                yield _Question(instance, conditions, scores, self._plan.snapshots)

    # Rounds

    def _search(self, advance: Callable[[int], None]) -> bool:
        """False if it stopped, because a system that was taken at its word turned out to vary."""
        queue = (_Inquiry(each, self._budget, self._named.core.may_vary, self._varies) for each in self._questions())
        active: list[_Inquiry] = []
        while active := _topped_up(active, queue):
            ended = [inquiry for inquiry in active if not self._advance(inquiry)]
            if not all(inquiry.repeats for inquiry in ended):
                return False
            self._keep(ended)
            advance(len(ended))
            active = [inquiry for inquiry in active if inquiry.waiting]
            self._ask([probe for inquiry in active for probe in inquiry.waiting])
        return True

    def _advance(self, inquiry: _Inquiry) -> bool:
        """Hand a search the scores that it waited for. False once it has ended."""
        scores, inquiry.waiting = list(map(self._score, inquiry.waiting)), []
        try:
            attempts = inquiry.steps.send(scores) if scores else next(inquiry.steps)
        except StopIteration:
            return False
        for edits, number in attempts:
            version = inquiry.question.version_of(edits)
            inquiry.waiting.append(Probe(version, self._key(version), number))
        return True

    def _key(self, version: Version) -> AnswerKey:
        return AnswerKey(self._store.dataset, self._system, version.instance.id, version.key, "")

    def _score(self, probe: Probe) -> Score:
        """None until it is answered, and if that failed."""
        if not probe.number:
            return self._scores.get(probe.key)
        scores = self._repeats_of(probe.key).scores
        return scores[probe.number - 1] if probe.number <= len(scores) else None

    def _repeats_of(self, key: AnswerKey) -> RepeatRow:
        return self._repeats.get(key) or RepeatRow(*key, self._metric, [], None)

    def _ask(self, probes: Sequence[Probe]) -> None:
        if first := [each for each in probes if not each.number and (self._score(each) is None or self._is_new(each))]:
            self._session.answer(first, self._add_probes, self._store)
        if again := [each for each in probes if each.number and self._score(each) is None]:
            self._session.answer(again, self._add_repeats, calls=None, again=True)

    def _is_new(self, probe: Probe) -> bool:
        """With a reach, removing one edge can leave a graph that other edits left too. Its effect needs a row."""
        version = probe.version
        is_single = len(version.removed) == 1 and not version.added
        return is_single and bool(version.out_of_reach) and (version.instance.id, *version.removed) not in self._singles

    def _add_probes(self, finished: Sequence[Answered[Probe]]) -> None:
        self._count(finished)
        self._scores |= {each.request.key: each.scores[self._metric] for each in finished if each.scores}
        self._probes.add_probes([probe_row(each.request.key, each.request.version, *each.status) for each in finished])
        for version in (each.request.version for each in finished if each.status[0] == OK):
            if len(version.removed) == 1 and not version.added:
                self._singles.add((version.instance.id, *version.removed))

    def _add_repeats(self, finished: Sequence[Answered[Probe]]) -> None:
        self._count(finished)
        rows = [(self._repeats_of(each.request.key), each.scores[self._metric]) for each in finished if each.scores]
        self._put_repeats([row._replace(scores=[*row.scores, score]) for row, score in rows])

    def _count(self, finished: Sequence[Answered[Probe]]) -> None:
        answers = [each.answer for each in finished if each.answer]
        self._asked += len(answers)
        self._errors += [answer.error or answer.status for answer in answers if answer.status != OK]

    def _put_repeats(self, rows: Iterable[RepeatRow]) -> None:
        by_key = {AnswerKey(*row[:5]): row for row in rows}
        self._repeats |= by_key
        self._probes.put_repeats(list(by_key.values()))

    # What was found

    def _keep(self, ended: Sequence[_Inquiry]) -> None:
        """Queue their searches, with the scores that those rest on where these need not be the stored answers'."""
        with stops_held():
            self._put_repeats(
                self._repeats_of(self._key(inquiry.question.version_of(edits)))._replace(settled=score)
                for inquiry in ended
                for edits, score in inquiry.settled.items()
            )
            for row in (row for each in ended if each.search for row in self._rows(each.question, each.search)):
                earlier = self._stored.get(_place(row))
                if earlier and (earlier == row or _got_further(earlier, row)):
                    self._found.append(earlier)
                else:
                    self._probes.put_search(row, replacing=earlier)
                    self._found.append(row)
            self._probes.put_repairs([row for each in ended for row in self._repair_rows(each)])

    def _repair_rows(self, inquiry: _Inquiry) -> Iterator[SearchRow]:
        question = inquiry.question
        for each in question.snapshots:
            if repair := inquiry.repairs.get(each.operator):
                place = self._store.dataset, self._system, question.instance.id, each.operator, each.severity
                row = SearchRow(
                    *place,
                    self._metric,
                    sorted(positions_in(each.version, question.all, repair.edges)),
                    repair.verified,
                )
                earlier = self._repairs.get(_place(row))
                if not (earlier and (earlier == row or _got_further(earlier, row))):
                    yield row

    def _measure_fixes(self) -> None:
        """Ask for each graph that the first rows of a fix list change."""
        for operator in self._plan.snapshots:
            fixes = FixList(self._store.reader, self._store.dataset, self._system, operator, self._metric)
            probes = (Probe(version, self._key(version), 0) for _, version in fixes.fixed_versions())
            with self._session:
                self._session.answer(
                    (each for each in probes if self._score(each) is None), self._add_probes, self._store
                )

    def _rows(self, question: _Question, search: Search) -> Iterator[SearchRow]:
        losses = losses_among(question.known)
        for each in question.conditions:
            place = self._store.dataset, self._system, question.instance.id, each.operator, each.severity, self._metric
            if each.operator == COMPLETE:
                yield SearchRow(*place, [], verified=len(search.effects) == len(question.instance.edges))
            elif (edits := question.edits_of(each)) in losses:
                culprits = search.culprits.get(edits, Culprits(NOTHING, verified=False))
                yield SearchRow(
                    *place, sorted(positions_in(each.version, question.all, culprits.edges)), culprits.verified
                )

    def _sum_up(self, questions: int) -> None:
        losses = [row for row in self._found if row.operator != COMPLETE]
        verified = [row for row in losses if row.verified]
        single = sum(len(row.culprits) == 1 for row in verified)
        lines = [
            f"{self._system}: {count(self._asked, 'answer')} traced {len(verified):,} of its {len(losses):,} "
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
        if errors := self._errors:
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
    return is_narrower if earlier.verified == row.verified else earlier.verified


def _topped_up(active: list[_Inquiry], queue: Iterator[_Inquiry]) -> list[_Inquiry]:
    edges = sum(len(each.question.instance.edges) for each in active)
    while len(active) < _SEARCHES_AT_ONCE and edges < _EDGES_AT_ONCE and (inquiry := next(queue, None)):
        active.append(inquiry)
        edges += len(inquiry.question.instance.edges)
    return active
