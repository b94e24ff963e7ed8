"""What pipelines make of replies that stray from the format, decline, or are cut off."""

import pytest

from missdiag_core.answers import ABSTAINED, ANSWERED, CUT_OFF, OK, UNREADABLE
from missdiag_core.scoring.replies import READER_VERSION, ReplyReader
from precompute.backends.base import Reply
from precompute.llm import shared_prompts as shared
from precompute.llm.prompt import Style
from tests.support.scripted import PIPELINES, evenly, everything, play, task_of

CHAIN = "Ann r1 Bob; Bob r2 Cy; Cy r3 Dee"
PLAIN = {
    "retell paths": "Prose.",
    "retell neighbours": "Prose.",
    "reason": "Answer: Bob",
    "pick a relation": everything,
    "read": "Yes. Answer: Bob",
    "split the question": "1. a [Ann]\n2. b [none]",
    "match a clause": everything,
    "score relations": evenly,
    "enough?": "Yes. Answer: Bob",
    "plan": "1. Look.",
    "pick relations": everything,
    "update memory": "Known.",
    "go back?": "No",
    "think and act": ["Action: Search[Ann]", "Action: Finish[Bob]"],
    "answer": "Bob",
    "answer from memory": "Bob",
}


def knowing(*names):
    return ReplyReader("What is asked?", lambda: names)


@pytest.mark.parametrize("kind", ["direct", "closed_book", *PIPELINES])
class TestEverySystem:
    def test_the_last_reply_and_its_reading_are_returned(self, kind):
        answer = play(kind, task_of(CHAIN), PLAIN).answer
        assert (answer.answers, answer.reading, answer.truncated) == (["Bob"], ANSWERED, False)
        assert "Bob" in answer.text
        assert answer.reader_version == READER_VERSION

    @pytest.mark.parametrize("text", ["", "<think>Ann r1 Bob. Answer: Bob"])
    def test_any_call_that_is_cut_off_with_nothing_ends_the_condition_at_once(self, kind, text):
        for position in range(len(play(kind, task_of(CHAIN), PLAIN).calls)):
            replies = iter([*play(kind, task_of(CHAIN), PLAIN).replies[:position], Reply(text=text, cut_off=True)])
            run = play(kind, task_of(CHAIN), lambda *_, replies=replies: next(replies), max_tokens=77)
            assert (run.answer.status, run.answer.answers, len(run.calls)) == (CUT_OFF, [], position + 1)
            assert "raise max_tokens (now 77)" in run.answer.error

    def test_a_cut_in_the_reasoning_names_its_own_budget(self, kind):
        run = play(kind, task_of(CHAIN), lambda *_: Reply(cut_off=True, cut_off_while_thinking=True))
        assert "raise thinking_tokens" in run.answer.error

    def test_a_model_that_repeats_itself_does_not_fail(self, kind):
        answer = play(kind, task_of(CHAIN), lambda *_: Reply(text="it is the " * 30, cut_off=True)).answer
        assert (answer.status, answer.reading, answer.trace.exit) == (OK, UNREADABLE, "parse_failure")

    @pytest.mark.parametrize("mode", ["generate", "rank"])
    @pytest.mark.parametrize(
        "said", ["Yes, people speak of zed there.", "Yes. Answer: None", "Action: Finish[Unknown]"]
    )
    def test_the_complete_graphs_names_change_no_prompt(self, kind, mode, said):
        script = PLAIN | dict.fromkeys(["read", "enough?", "answer", "generate triples", "imagine a run"], said)
        script |= {"think and act": ["Action: Search[Ann]", said], "score entities": evenly}
        blind, seeing = (
            play(kind, task_of(CHAIN), script, mode, reader)
            for reader in (knowing(), knowing("Zed", "None", "Unknown"))
        )
        assert blind.sent == seeing.sent


@pytest.mark.parametrize(
    ("reply", "answers", "reading"),
    [
        ("It is Zed.", ["Zed"], ANSWERED),
        ("The facts do not say.", [], ABSTAINED),
        ("", [], UNREADABLE),
        (Reply(text="Zed | Bo", cut_off=True), ["Zed"], ANSWERED),
    ],
)
def test_a_direct_answer_is_the_reading_of_its_text(reply, answers, reading):
    reader = knowing("Zed")
    answer = play("direct", task_of(CHAIN), {"answer": reply}, reader=reader).answer
    assert (answer.answers, answer.reading, answer.reader_version) == (answers, reading, READER_VERSION)
    assert reader.read(answer.text, answer.truncated).answers == answers


@pytest.mark.parametrize(("kind", "step"), [("structgpt", "read"), ("tog", "enough?"), ("pog", "enough?")])
class TestIsItEnough:
    @pytest.mark.parametrize("reply", ["Answer: Cy", "Ann leads to Bob, and on.\nYes\nAnswer: **Cy**", "Cy\nYes"])
    def test_an_answer_is_a_yes(self, kind, step, reply):
        run = play(kind, task_of(CHAIN), PLAIN | {step: reply})
        assert (run.answer.answers, run.steps[-1], run.answer.trace.exit) == (["Cy"], step, "evidence")

    @pytest.mark.parametrize("reply", ["Yes", "Yes, the facts are enough.", "Yes, what we have on Ann is enough."])
    def test_a_yes_with_no_answer_is_asked_for_one(self, kind, step, reply):
        run = play(kind, task_of(CHAIN, question="Who is near Ann?"), PLAIN | {step: reply})
        assert (run.answer.answers, run.steps[-2:]) == (["Bob"], [step, "answer"])

    def test_a_verdict_before_the_cut_is_used(self, kind, step):
        replies = [Reply(text="No, because the", cut_off=True), "Yes. Answer: Cy"]
        assert play(kind, task_of(CHAIN), PLAIN | {step: replies}).answer.answers == ["Cy"]

    def test_a_dead_end_may_use_the_models_own_knowledge(self, kind, step):
        run = play(kind, task_of("Ann r1 Bob"), PLAIN | {step: "No"})
        assert run.answer.trace.exit == "dead_end"
        assert "your own knowledge" in run.sent[-1].instructions
        assert ("your own knowledge" in run.sent[run.steps.index(step)].instructions) == (kind != "structgpt")


@pytest.mark.parametrize("kind", ["structgpt", "kggpt", "tog", "pog", "gog"])
def test_a_relation_is_chosen_without_its_incoming_mark(kind):
    script = PLAIN | dict.fromkeys(["pick a relation", "match a clause", "pick relations"], "winner")
    script |= {"score relations": "winner = 1", "split the question": "1. a [Ann]"}
    assert "Bob -> winner -> Ann" in play(kind, task_of("Bob winner Ann; Ann other Xi"), script).calls[-1][1]


@pytest.mark.parametrize(("kind", "step"), [("structgpt", "pick a relation"), ("kggpt", "match a clause")])
def test_none_is_not_offered_where_the_original_does_not(kind, step):
    run = play(kind, task_of(CHAIN), PLAIN)
    assert "none" not in run.sent[run.steps.index(step)].instructions


def test_an_encoder_decoder_is_shown_sentences_in_its_examples_too():
    _, turns = Style(False, "rank", 1, 64, 1).lay_out(shared.ANSWER, {"facts": "F", "question": "Q"}, "", True)
    assert turns[0].startswith("Orvale Ferry operator Tessick Lines.\nTessick Lines founded by Mirela Dunhaven.\n")


@pytest.mark.parametrize(
    "reply",
    [
        "Chain: Ann -> Cy\nTree: Dee\nAnswer: Bob",
        "**Inference chain:** Ann -> Cy\n\n**Decision tree:**\nDee\n  answer: Cy\n\n**Final Answer:** Bob",
        "### 1. Answer\nBob\n### 2. Chain\nAnn -> Cy",
        "Chain: Ann -> Cy\nTree: Dee\n\nSo the answer is Bob.",
        "Bob Chain: Cy",
        "Chain: Ann to Cy. Tree: Dee. Answer: Bob",
        "Answer: Bob\nTree:\nIs it Dee?\n  Answer: No",
        Reply(text="Answer: Bob\nChain: Ann -> C", cut_off=True),
    ],
)
def test_mindmap_finds_its_answer_wherever_that_part_comes(reply):
    assert play("mindmap", task_of(CHAIN), PLAIN | {"reason": reply}).answer.answers == ["Bob"]


def test_mindmap_fails_if_cut_off_before_that_part():
    script = PLAIN | {"reason": Reply(text="Here goes.\nChain: Ann -> Cy\nTree: D", cut_off=True)}
    assert play("mindmap", task_of(CHAIN), script).answer.status == CUT_OFF


class TestKGGPT:
    def test_the_first_hop_goes_both_ways(self):
        script = PLAIN | {"split the question": "1. a [Ann]", "match a clause": "r"}
        assert "Ann -> r -> Bob\nCy -> r -> Ann" in play("kggpt", task_of("Ann r Bob; Cy r Ann"), script).calls[-1][1]

    @pytest.mark.parametrize(
        "reply",
        [
            "The clauses are:\n\n**1.** Ann has one [**Ann**]\n\n**2.** it has another [None].\n\nDone [I hope].",
            "- [Ann] has one\n- it has another",
            "1. Ann has one\n2. it has another",
            Reply(text="1. Ann has one [Ann]\n2. it has another [none]\n3. and", cut_off=True),
        ],
    )
    def test_clauses_in_other_dress(self, reply):
        run = play("kggpt", task_of(f"{CHAIN}; Ann other Xi"), PLAIN | {"split the question": reply})
        assert [prompt.split("\n")[0] for prompt in run.prompts("match a clause")] == [
            "Clause: Ann has one",
            "Clause: it has another",
        ]


class TestGenerateOnGraph:
    @staticmethod
    def run(*acts, invention="Bob | r2 | Zed"):
        script = PLAIN | {"think and act": list(acts), "generate triples": invention, "imagine a run": "Finish[Yo]"}
        return play("gog", task_of("Ann r1 Bob"), script)

    @pytest.mark.parametrize(
        "reply",
        [
            "Thought: I could Search[Ann] again, but I know.\nAction: Finish[Bob]",
            "**Thought 2:** Search[Ann] is done.\n**Action 2:** `Finish[**Bob**]` as shown in [1]",
            "Thought: I know.\nAction: Finish(Bob)",
            "Thought: I know.\nAction: Finish: Bob",
            "Finish[Bob]\nObservation 1: none\nAction: Search[Ann]",
            "Thought: I know.\nAnswer: Bob",
        ],
    )
    def test_the_action_line_is_obeyed(self, reply):
        run = self.run(reply)
        assert (run.answer.answers, run.steps) == (["Bob"], ["think and act"])

    def test_a_query_is_searched_by_the_entities_seen_that_it_names(self):
        assert "Ann -> r1 -> Bob" in self.run("Action: Search[Ann's friends]", "Action: Finish[Bob]").calls[-1][1]
        assert "r1" not in self.run("Action: Search[Bob's friends]", "Action: Finish[Bob]").calls[-1][1]

    def test_a_chain_is_several_triples_and_a_copy_is_no_invention(self):
        acts = "Action: Search[Ann]", "Action: Generate[r2]", "Action: Finish[Zed]"
        assert self.run(*acts, invention="Ann | r1 | Bob | r2 | Zed").answer.trace.invented == [("Bob", "r2", "Zed")]

    def test_a_plan_in_a_thought_is_no_action(self):
        assert self.run("Thought: I may Search[Ann] at some point.").steps == ["think and act", "imagine a run"]

    @pytest.mark.parametrize(("answer", "exit_taken"), [("Zed", "invented"), ("Yo", "invented"), ("Ann", "evidence")])
    def test_an_invented_answer_is_not_called_evidence(self, answer, exit_taken):
        run = self.run("Action: Search[Ann]", "Action: Generate[r2]", f"Action: Finish[{answer}]")
        assert run.answer.trace.exit == exit_taken

    @pytest.mark.parametrize(
        "invention",
        [
            "Sure, as asked, one fact\n1. Bob -> r2 -> Zed",
            "- (Bob, r2, Zed)",
            "Missing: r2\nR2 of Bob -> Zed",
            "| head | relation | tail |\n|---|---|---|\n| Bob | r2 | Zed |",
            Reply(text="Bob | r2 | Zed\nBob | r3 | Y", cut_off=True),
        ],
    )
    def test_inventions_in_other_dress(self, invention):
        run = self.run("Action: Generate[r2]", "Action: Finish[Zed]", invention=invention)
        assert run.answer.trace.invented == [("Bob", "r2", "Zed")]
