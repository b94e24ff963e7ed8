"""A brief's sentences. They use no symbol, flag or term of ours, and call nothing clear that did not pass a test."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import pandas as pd

from missdiag_core.findings import doubts
from missdiag_core.findings.brief.numbers import Brief, Reply
from missdiag_core.findings.critical.numbers import explained_metrics
from missdiag_core.notices import count
from missdiag_core.protocol.conditions import COMPLETE
from missdiag_core.protocol.operators import OPERATORS, PLACEBO
from missdiag_core.protocol.operators.base import SNAPSHOT
from missdiag_core.stats import ranking
from missdiag_core.wording import DECLINED, LOST, RIGHT, WRONG, interval, isolated, joined, listed, points, shorten

_CHANGES = {
    "random": "removing facts at random",
    "source_context": "removing facts about the question's subject",
    "relation": "removing the commonest kinds of fact",
    "answer_adjacent": "removing facts around the answer",
    "wrong_fact": "swapping in false facts",
    "conflicting_fact": "adding false facts beside true ones",
    PLACEBO: "shuffling the facts",
    SNAPSHOT: "using the graph's version {}",
}
_REMEDIES = {"grounded": "declines answers that no facts lead to", "completed": "first infers missing facts"}
_FULL_MARKS = {
    "exact_f1": "naming all the right answers and no others",
    "semantic_f1": "naming just the right answers, in any wording",
    "precision": "naming only right answers",
    "recall": "naming all the right answers",
    "hits_at_1": "always naming a right answer first",
    "hits_any": "always naming a right answer",
    "hits_in_text": "always mentioning a right answer",
}
_LETTERS_PER_WORD = 8
_MUCH_MORE_WRONG = 5
"""In points."""


class Room(NamedTuple):
    """How much a brief may say of what has no bound."""

    name: int
    question: int
    """Both in words."""
    items: int
    """Of a list: facts, data sets or things to do."""
    changes: int
    """In the figure."""
    fixes: int


def clipped(text: str, words: int) -> str:
    """A user's text, with its middle cut if it is long."""
    parts = text.split()
    if len(parts) > words:
        parts = f"{' '.join(parts[: words // 2 + 1])}…{' '.join(parts[-((words + 1) // 2) :])}".split()
    return isolated(shorten(" ".join(parts), _LETTERS_PER_WORD * (words + 1)))


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


@dataclass(frozen=True)
class Words:
    brief: Brief
    room: Room
    elsewhere: Sequence[Brief] = ()
    """Of other data sets."""

    # Names

    @cached_property
    def names(self) -> dict[str, str]:
        names = {name: self._quoted(name) for name in self.brief.systems}
        if self.brief.is_pair and len(set(names.values())) == 1:
            return dict(zip(names, ("the first", "the second"), strict=True))
        return names

    def _short(self, name: str) -> str:
        return clipped(name, self.room.name)

    def _quoted(self, name: str) -> str:
        """A name may be a plain word."""
        return f"“{self._short(name)}”"

    def change(self, operator: str) -> str:
        kind = self.brief.view.study.all_operators[operator].kind or (operator if operator in OPERATORS else "")
        return _CHANGES.get(kind, "the change {}").format(self._quoted(operator))

    def _fact(self, triple: Iterable[str]) -> str:
        return f"“{joined(map(self._short, triple))}”"

    def _who(self, systems: Sequence[str]) -> str:
        return self.names.get(systems[0], self._quoted(systems[0])) if len(systems) == 1 else f"{len(systems)} systems"

    # What was done

    def title(self) -> str:
        brief = self.brief
        when = "when facts go missing" if brief.focus.study.is_paper else "when facts change"
        if brief.is_pair:
            return f"{' against '.join(map(self._quoted, brief.systems))} {when}"
        return f"How {self._who(brief.systems)} {'copes' if len(brief.systems) == 1 else 'cope'} {when}"

    def on_method(self) -> str:
        brief, many = self.brief, len(self.brief.systems)
        asked = "this question-answering system" if many == 1 else f"{many} question-answering systems"
        how = "removed" if all(view.study.is_paper for view in brief.views.values()) else "removed or changed"
        return (
            f"We gave {asked} {count(brief.loss['n'], 'question')} ({self._quoted(brief.view.study.dataset)}), first "
            f"with the related facts from a knowledge graph, then with some facts {how}."
        )

    def on_example(self) -> list[str]:
        case, brief = self.brief.example, self.brief

        def some(edges: Sequence[Iterable[str]]) -> str:
            return self._fact(edges[0]) + (f" and {count(len(edges) - 1, 'other fact')}" if len(edges) > 1 else "")

        edits = [f"{word} {some(edges)}" for word, edges in (("without", case.removed), ("with", case.added)) if edges]
        gold = "" if case.before.score == 100 else f" The right answer is {self._names(case.instance.gold.answers)}."
        story = (
            f"“{clipped(case.instance.question, self.room.question)}”{gold} With all the facts, "
            f"{self.names[case.system]} {self._reply(case.before)}. "
            f"{capital(', and '.join(edits) or 'with the same facts')}, it {self._reply(case.after)}."
        )
        if case.before.score <= case.after.score:
            return [story, "None of its answers got worse with this choice of facts."]
        rule = f"one of the {case.alike:,} questions" if case.alike > 1 else "the question"
        median = "the system with the median loss, and " if len(brief.systems) > 2 else ""
        return [story, f"We chose {median}{rule} where it lost most."]

    def _names(self, names: Sequence[str]) -> str:
        return self._quoted(names[0]) + (f" and {len(names) - 1:,} more" if len(names) > 1 else "")

    def _reply(self, reply: Reply) -> str:
        if reply.declined and not reply.score:
            return "gave no answer"
        verdict = "right" if reply.score == 100 else "partly right" if reply.score else "wrong"
        return f"answered {self._names(reply.answer.answers or [reply.answer.text or ''])} ({verdict})"

    # The finding

    def on_finding(self) -> list[str]:
        return [*(self._on_pair() if self.brief.is_pair else self._on_loss()), *self._on_elsewhere()]

    def _the_change(self) -> str:
        brief = self.brief
        size = f" ({brief.loss['realised']:.0%} of a question's facts)" if brief.focus.study.is_paper else ""
        return self.change(brief.operator) + size

    def _on_loss(self) -> list[str]:
        brief, loss, many = self.brief, self.brief.loss, len(self.brief.systems) > 1
        scores = (
            f"{'the average' if many else 'its'} score from {points(loss['complete'])} to "
            f"{points(loss['complete'] - loss['delta'])}"
        )
        if pd.isna(loss["p"]):
            return [f"{capital(self._the_change())} takes {scores}. There are too few questions to rule out chance."]
        ends = interval(loss["ci_low"], loss["ci_high"])
        if loss["clear"]:
            size = f"a loss of {points(loss['delta'])} points" + (f" (95% interval {ends})" if ends else "")
            said = [f"{capital(self._the_change())} clearly lowers {scores}, {size}.", self._on_rank()]
        else:
            said = [
                f"No change clearly lowers {'the average' if many else 'its'} score.",
                f"{capital(self._the_change())} takes {scores}" + "." * (not ends),
            ]
            said[-1] += f"; the loss could be anywhere from {ends} points." if ends else ""
        if many:
            cells = brief.cells.loc[brief.operator]
            clear = (cells["distinct"] & (cells["delta"] > 0)).sum()
            said.append(
                f"Of the {len(cells)} systems, {_of(clear, len(cells))} clearly {'loses' if clear == 1 else 'lose'}."
            )
            lead = ranking.best_afterwards(brief.focus)[brief.operator]
            if not lead.rivals and set(lead.means) == set(brief.systems):
                said.append(
                    f"Afterwards, {self.names[lead.best]} clearly scores most ({points(lead.means[lead.best])})."
                )
            else:
                said.append("Afterwards, no system is clearly ahead of all the others.")
        return said

    def _on_rank(self) -> str:
        """Only the paper's operators are ranked, since only they share their instances."""
        if (view := self.brief.focus).included.any(0).sum() == 1 or tuple(view.under_test) != self.brief.systems:
            return ""
        if (lead := ranking.worst_operator(view)).best == self.brief.operator and not lead.rivals:
            return "That is clearly more than the other removals cost."
        return "Another of the removals may cost as much."

    def _on_pair(self) -> list[str]:
        brief, gaps = self.brief, self.brief.gaps()
        first, second = self.names.values()
        before, after = gaps.loc[COMPLETE], gaps.loc[brief.operator]
        said = [
            f"With all the facts, {first} scores {points(before['first'])} and {second} {points(before['second'])}"
            f"{_gap(before)}. After {self._the_change()}, they score {points(after['first'])} and "
            f"{points(after['second'])}{_gap(after)}."
        ]
        if gaps["p"].isna().all():
            return [*said, "There are too few questions to rule out chance."]
        if len(brief.views) > 1:
            wins = {name: ahead for name, ahead in self._ahead(gaps.drop(COMPLETE)).items() if ahead}
            parts = [f"{self.names[name]} is clearly ahead in {wins[name]} of them" for name in wins]
            said.append(
                f"We tried {len(brief.views)} changes: {' and '.join(parts) or 'none leaves either clearly ahead'}."
            )
        if (lost := brief.gaps(LOST).loc[brief.operator])["distinct"]:
            said.insert(1, f"{first if lost['delta'] > 0 else second} clearly loses more.")
        return said

    def _ahead(self, gaps: pd.DataFrame) -> dict[str, int]:
        clear = gaps.loc[gaps["distinct"], "delta"]
        return dict(zip(self.brief.systems, (int((clear > 0).sum()), int((clear < 0).sum())), strict=True))

    def _on_elsewhere(self) -> list[str]:
        brief, said = self.brief, []
        for other in self.elsewhere[: self.room.items]:
            where = f"On {self._quoted(other.view.study.dataset)}"
            if brief.operator not in other.views:
                said.append(f"{where}, this change was not tested.")
            elif brief.is_pair and other.systems == brief.systems:
                row = other.gaps().loc[brief.operator]
                said.append(f"{where}, it leaves them {points(row['first'])} and {points(row['second'])}{_gap(row)}.")
            else:
                row = other.losses.loc[brief.operator]
                whom = "" if set(other.systems) == set(brief.systems) else ", with other systems tested"
                verdict = "a clear loss" if row["clear"] else "no clear loss"
                said.append(f"{where}{whom}, it costs {points(row['delta'])} points: {verdict}.")
        more = len(self.elsewhere) - len(said)
        return [*said, f"The full report has {count(more, 'more question set')}." if more else ""]

    def on_scores(self) -> str:
        return f"A score of 100 means {_FULL_MARKS.get(self.brief.view.metric, 'full marks')}."

    def on_silence(self) -> list[str]:
        brief, after = self.brief, f"After {self.change(self.brief.operator)}"
        shares = brief.shares(WRONG).assign(silent=brief.shares(DECLINED)["after"])
        if not brief.is_pair:
            wrong, before, silent = map(_percent, shares.mean())
            return [
                f"{after}, {wrong} of {'its' if len(shares) == 1 else 'all'} answers are wrong ({before} before), and "
                f"{silent} are “I don't know” or blank.",
                self._on_most_wrong(),
            ]
        (wrong, before, silent), (other, earlier, quiet) = shares.map(_percent).to_numpy()
        first, second = self.names.values()
        return [
            f"{after}, {first} is wrong in {wrong} of its answers ({before} before) and {second} in {other} "
            f"({earlier}){_gap(brief.gaps(WRONG).loc[brief.operator])}. They say “I don't know” or nothing in {silent} "
            f"and {quiet}.",
            self._on_most_wrong(),
        ]

    def _on_most_wrong(self) -> str:
        """A system may decline under the brief's own change, and be wrong under another."""
        shares = self.brief.wrong_shares
        means = shares.mean(axis=1)
        if means[worst := str(means.idxmax())] < means[self.brief.operator] + _MUCH_MORE_WRONG:
            return ""
        wrong = shares.loc[worst] if self.brief.is_pair else [means[worst]]
        return f"More are wrong after {self.change(worst)}: {' and '.join(map(_percent, wrong))}."

    def on_remedies(self) -> list[str]:
        said = [self._on_remedy(*each) for each in list(self.brief.remedies.items())[: self.room.items]]
        more = len(self.brief.remedies) - len(said)
        return [*said, f"The full report has {more} more." if more else ""]

    def _on_remedy(self, name: str, pair: Brief) -> str:
        """What it does to wrong answers after the brief's change, and where it costs most right ones."""
        wrong, right = pair.gaps(WRONG), pair.gaps(RIGHT)
        kinds = [each["kind"] for each in pair.view.study.systems.at[name, "settings"].get("wrappers", ())]
        does = f", which {_REMEDIES[kinds[0]]}" if len(kinds) == 1 and kinds[0] in _REMEDIES else ""
        after = f"wrong answers {_moved(wrong.loc[self.brief.operator])}"
        said = f"With {self._quoted(name)}{does}, {after}, and right ones {_moved(right.loc[self.brief.operator])}."
        worst = right["delta"].round(9).idxmin()
        if worst != self.brief.operator and round(right.at[worst, "delta"], 9) < 0:
            where = "with all the facts" if worst == COMPLETE else f"after {self.change(worst)}"
            said += f" It costs most {where}: right answers {_moved(right.loc[worst])}."
        return said

    # Whether it held

    def on_checks(self) -> list[str]:
        return [self._on_draws(), self._on_placebo() if self.brief.operator != PLACEBO else ""]

    def _on_draws(self) -> str:
        brief, rows = self.brief, self.brief.spread
        if rows.empty:
            fixed = not brief.focus.study.has_severity
            return (
                "That change is fixed, so it was tried once."
                if fixed
                else "Other choices of facts to change were not tested."
            )
        if brief.is_pair and len(gaps := brief.gaps_by_draw()) > 1:
            picks = f"Over {len(gaps)} different choices of facts"
            if gaps.min() <= 0 <= gaps.max():
                return f"{picks}, neither was always ahead after that change."
            leader = self.names[brief.systems[int(gaps.max() < 0)]]
            return f"{picks}, {leader} kept {_range(gaps.abs())} points more after that change."
        if len(brief.systems) > 1:
            return self._held(rows, "With other choices of facts, the loss was {}clear every time for {}")
        row = rows.iloc[0]
        clear = f", and clear in {_of(row['distinct'], row['draws'])} of them" if row["lowest"] > 0 else ""
        ends = _range(row[["lowest", "highest"]])
        return f"Over {row['draws']} different choices of facts, the loss was {ends} points{clear}."

    def _on_placebo(self) -> str:
        """A system that the order never moves passes that test for nothing, and is not said to."""
        rows, alone = self.brief.placebo, len(self.brief.systems) == 1
        tested, blind, said = rows[~rows["blind"]].dropna(subset="p_holm"), rows.loc[rows["blind"], "system"], []
        if len(tested) and alone:
            costs = "costs clearly" if tested["holds"].all() else "does not clearly cost"
            said.append(f"That change {costs} more than merely shuffling the facts.")
        elif len(tested):
            said.append(self._held(tested, "That change did {}clearly cost more than merely shuffling for {}"))
        if len(blind):
            said.append(f"Shuffling the facts changed no answer of {self._who(list(blind))}.")
        return " ".join(said) or "Whether merely shuffling the facts costs as much was not tested."

    def _held(self, rows: pd.DataFrame, sentence: str) -> str:
        """`sentence` has a place for a “not”, and one for the systems of `rows`."""
        holds, tested = rows["holds"].sum(), f"the {len(rows)} systems retested"
        if len(rows) == 1:
            who = self._who(list(rows["system"])) + ", the only one retested"
        else:
            who = f"{_of(holds, len(rows)) if holds else 'any'} of {tested}"
        return f"{sentence.format('' if holds else 'not ', who)}."

    # Facts

    def on_facts(self) -> list[str]:
        if self.brief.fix_list:
            return self._on_fixes()
        if not (found := self.brief.protection):
            other = not set(self.brief.systems).isdisjoint(explained_metrics(self.brief.view))
            return [f"None were searched for{' under this score' * other}."]
        whose = {1: self._who(found.systems), 2: "both systems"}.get(len(found.systems), "several systems")
        searched = f"We {'partly ' * found.is_partial}searched {count(found.questions, 'question')}"
        if found.facts.empty:
            return [f"{searched}, and found no one fact behind an answer whose loss alone hurts {whose}."]
        facts = (
            f"{self._fact((row.head, row.relation, row.tail))} ({count(row.questions, 'question')})"
            for row in found.facts.head(self.room.items).itertuples()
        )
        lost = found.facts["points"].round(9).tolist()
        is_tied = len(lost) > self.room.items and lost[self.room.items - 1] == lost[self.room.items]
        first = "Among those that cost most points" if is_tied else "Those that cost most points"
        return [f"{searched} for facts whose loss alone hurts {whose}. {first}: {'; '.join(facts)}."]

    def _on_fixes(self) -> list[str]:
        assert self.brief.fix_list
        system, operator, found = self.brief.fix_list
        rows = found.table.head(self.room.fixes)
        todo = "; ".join(f"{row.action} {self._fact((row.head, row.relation, row.tail))}" for row in rows.itertuples())
        score = "" if found.metric == self.brief.view.metric else " by another score"
        doubt = "" if self._fixes_are_due else self._doubt(operator, system, with_interval=not score)
        if pd.isna(total := rows["total"].iloc[-1]):
            gain = "What that brings back was not measured"
        else:
            gain = f"Retested, that brings back {points(total)}"
        return [
            f"{capital(self.change(operator))} costs {self.names[system]} {points(found.lost)} points{score}{doubt}.",
            f"Fix first: {todo}. {gain}.",
        ]

    @cached_property
    def _fixes_are_due(self) -> bool:
        """Whether the loss behind the fix list is clear."""
        if not (found := self.brief.fix_list) or (cell := (found[1], found[0])) not in self.brief.cells.index:
            return False
        return bool(self.brief.cells.at[cell, "distinct"] and self.brief.cells.at[cell, "delta"] > 0)

    def _doubt(self, operator: str, system: str, with_interval: bool) -> str:
        if not with_interval or (operator, system) not in self.brief.cells.index:
            return ", as measured"
        ends = interval(*self.brief.cells.loc[(operator, system), ["ci_low", "ci_high"]])
        return ", which could be chance" + (f" (95% interval {ends})" if ends else "")

    # What to do next, and what to bear in mind

    def on_next(self) -> list[str]:
        brief, loss = self.brief, self.brief.loss
        steps = ["Finish the incomplete runs."] if self._incomplete else []
        steps += ["Check the replies and the set-up."] if self._doubted(empty=0) or self._unmoved else []
        if pd.isna(loss["p"]):
            return [*steps, "Test more questions before acting on this."]
        steps += [self._choice()] if brief.is_pair and not self._controls(brief.systems) else []
        steps += [Words(pair, self.room)._choice() for pair in list(brief.remedies.values())[:1]]
        if brief.fix_list:
            steps.append("Make those fixes." if self._fixes_are_due else "Test more before making those fixes.")
        if not loss["clear"]:
            may_lose = not brief.is_pair and (brief.losses["delta"].round(9) > 0).any()
            steps += ["Test more questions: a smaller loss may have been missed."] if may_lose else []
            return steps[: self.room.items + 1] or ["Nothing here calls for a change."]
        if not brief.fix_list and brief.protection and len(brief.protection.facts):
            steps.append("Make sure that the graph keeps those facts.")
        wrong, silent = (brief.shares(part).eval("after - before").mean() for part in (WRONG, DECLINED))
        if wrong > silent and not brief.remedies:
            them = "system" if len(brief.systems) == 1 else "systems"
            steps.append(f"Make the {them} say “I don't know” when the facts fall short, and test again.")
        if not (brief.fix_list or brief.protection):
            steps.append("Have MissDiag search for the facts that the answers depend on.")
        return steps[: self.room.items + 1] or ["Keep the graph complete and correct around the answers that matter."]

    def _choice(self) -> str:
        brief, wrong = self.brief, self.brief.gaps(WRONG)
        higher = [name for name, ahead in self._ahead(brief.gaps()).items() if ahead]
        worse = [name for name, ahead in self._ahead(wrong).items() if ahead]
        # One that gets nothing right is never wrong, and still of no use.
        useful = brief.cells.loc[brief.operator, "complete"] > 0
        safer = [name for name in brief.systems if name not in worse and useful[name]] if worse else []
        if len(higher) == 1 and (higher[0] not in worse or not useful.all()):
            return f"Prefer {self.names[higher[0]]}, where it is clearly ahead."
        if safer:
            otherwise = f", and otherwise {self.names[worse[0]]}" if higher == worse else ""
            return f"Prefer {self.names[safer[0]]} if a wrong answer is worse than none{otherwise}."
        return "Choose by the change that you expect." if higher or worse else "To choose, test more questions."

    @cached_property
    def _incomplete(self) -> list[str]:
        rows = self.brief.view.study.systems.loc[list(self.brief.systems)]
        return list(rows.index[rows["running"] | (rows["failed"] > 0)])

    def _doubted(self, **ignored: int) -> list[str]:
        """The systems whose replies get a warning, were the `ignored` counts as given."""
        study = self.brief.view.study
        replies, families = study.replies.assign(**ignored), study.systems["family"]
        return [name for name in self.brief.systems if doubts.reply_warnings(replies.loc[[name]], families)]

    @cached_property
    def _unmoved(self) -> list[str]:
        view = self.brief.view
        suspects = {name: view.family(name) for name in doubts.without_any_delta(view) if name in self.brief.systems}
        return list(doubts.unmoved(doubts.changes_in(view.study), suspects).index) if suspects else []

    def warnings(self) -> list[str]:
        said = {
            "Results are incomplete for {}.": self._incomplete,
            "Many replies of {} were unreadable.": self._doubted(empty=0),
            "Even with all the facts, {} often gave no answer.": self._doubted(unread=0, unreadable=0),
            "No change moved an answer of {}, which may ignore the facts.": self._unmoved,
        }
        return [sentence.format(self._who(systems)) for sentence, systems in said.items() if systems]

    def on_scope(self) -> list[str]:
        brief, view = self.brief, self.brief.view
        own, aside = self._controls(brief.systems), self._controls(brief.left_out)
        lacking = [name for name in brief.left_out if name not in aside]
        left_out = [count(len(aside), "simple baseline")] if aside else []
        left_out += [f"{self._who(lacking)} without comparable results"] if lacking else []
        if unused := len(view.study.instances) - brief.loss["n"]:
            left_out.append(f"{unused:,} of the {len(view.study.instances):,} questions (not testable, or unanswered)")
        if more := len(view.every_operator) - min(len(brief.views), self.room.changes):
            left_out.append(count(more, "other change"))
        return [
            "“Clear” means that a test makes chance an unlikely cause.",
            f"Only a simple baseline: {self._who(own)}." if own else "",
            f"Left out: {listed(left_out, len(left_out))}." if left_out else "",
            f"Data: {clipped(credit, self.room.question // 2)}." if (credit := view.study.about.get("credit")) else "",
            "Made with MissDiag.",
        ]

    def _controls(self, systems: Iterable[str]) -> list[str]:
        return [name for name in systems if self.brief.view.family(name) == "control"]


def _of(some: int, every: int) -> str:
    return "none" if not some else str(some) if some < every else "both" if every == 2 else "all"


def _range(values: pd.Series) -> str:
    return " to ".join(dict.fromkeys(map(points, (values.min(), values.max()))))


def _gap(row: pd.Series) -> str:
    if row["distinct"]:
        return ", a clear gap"
    return "" if pd.isna(row["p"]) else ", no clear gap"


def _moved(row: pd.Series) -> str:
    """A share without a remedy and with it."""
    if not round(row["delta"], 9):
        return f"stay at {_percent(row['first'])}"
    verb = "rise" if row["delta"] > 0 else "fall"
    said = f"{verb} from {_percent(row['second'])} to {_percent(row['first'])}"
    return f"clearly {said}" if row["distinct"] else f"{said} (which could be chance)"


def _percent(share: float) -> str:
    """A rare case must not read as none."""
    return "under 0.1%" if 0 < share < 0.05 else f"{points(share)}%"
