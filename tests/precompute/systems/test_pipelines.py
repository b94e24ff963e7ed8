"""Each pipeline's own mechanism, with a scripted model."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from precompute.contract import system_input
from tests.support.data import conditions_of, instance_of, without
from tests.support.scripted import PIPELINES, evenly, everything, options_in, play, task_of

CHAIN = "Ann r1 Bob; Bob r2 Cy; Cy r3 Dee; Dee r4 Eve; Eve r5 Fay"


class TestMindMap:
    SCRIPT = {
        "retell paths": "PATHMARK",
        "retell neighbours": "NEARMARK",
        "reason": "Answer: Bob\nChain: Ann -> Cy\nTree: Dee",
    }

    def test_two_sources_give_three_calls_and_one_gives_two(self):
        assert play("mindmap", task_of(CHAIN, "Ann Cy"), self.SCRIPT).steps == list(self.SCRIPT)
        assert play("mindmap", task_of(CHAIN), self.SCRIPT).steps == list(self.SCRIPT)[1:]

    def test_only_the_shortest_path_is_retold(self):
        (prompt,) = play("mindmap", task_of(f"{CHAIN}; Ann r Xi; Xi r Yo; Yo r Cy", "Ann Cy"), self.SCRIPT).prompts(
            "retell paths"
        )
        assert "Ann -> r1 -> Bob; Bob -> r2 -> Cy" in prompt
        assert "Xi" not in prompt

    def test_without_the_bridge_there_is_no_path_call(self):
        assert "retell paths" not in play("mindmap", task_of("Ann r1 Bob; Cy r3 Dee", "Ann Cy"), self.SCRIPT).steps

    def test_reasoning_sees_the_prose_and_only_its_first_part_answers(self):
        run = play("mindmap", task_of(CHAIN, "Ann Cy"), self.SCRIPT)
        assert "PATHMARK\nNEARMARK" in run.prompts("reason")[0]
        assert "r1" not in run.prompts("reason")[0]
        assert run.answer.answers == ["Bob"]

    def test_seven_relations_give_five_lines(self):
        run = play("mindmap", task_of(";".join(f"Ann r{n} N{n}" for n in range(7))), self.SCRIPT)
        assert run.prompts("retell neighbours")[0].count("Ann -> r") == 5


class TestStructGPT:
    def test_it_sees_relations_first_and_then_only_the_chosen_triples(self):
        run = play(
            "structgpt", task_of(f"{CHAIN}; Ann other Xi"), {"pick a relation": "r1", "read": "Yes. Answer: Bob"}
        )
        (choosing,), (reading,) = run.prompts("pick a relation"), run.prompts("read")
        assert options_in(choosing) == ["other", "r1"]
        assert "Bob" not in choosing
        assert "Ann -> r1 -> Bob" in reading
        assert "Xi" not in reading
        assert (run.answer.answers, run.answer.trace.exit) == (["Bob"], "evidence")

    def test_more_is_needed_moves_the_frontier(self):
        run = play("structgpt", task_of(CHAIN), {"pick a relation": ["r1", "r2"], "read": ["No", "Yes. Answer: Cy"]})
        assert options_in(run.prompts("pick a relation")[1]) == ["r2"]
        assert "followed: r1" in run.prompts("pick a relation")[1]

    def test_an_isolated_source_gives_one_closed_book_call(self):
        run = play("structgpt", task_of("Bob r2 Cy"), {"answer from memory": "Zed"})
        assert (run.steps, run.answer.trace.exit) == (["answer from memory"], "closed_book")


class TestKGGPT:
    @staticmethod
    def run(triples, clauses="1. by r1 [Ann]\n2. by r2 [none]"):
        script = {"split the question": clauses, "match a clause": lambda prompt: prompt.split()[2], "answer": "Cy"}
        return play("kggpt", task_of(triples), script)

    def test_a_call_for_each_clause_unless_there_is_no_choice(self):
        assert len(self.run(f"{CHAIN}; Ann other Xi").steps) == 1 + 2 + 1
        assert len(self.run(CHAIN).steps) == 3

    def test_matching_sees_its_clause_and_not_the_question(self):
        (prompt,) = self.run(CHAIN).prompts("match a clause")
        assert "by r2" in prompt
        assert "What is asked" not in prompt

    def test_only_complete_paths_are_evidence(self):
        assert "Ann -> r1 -> Bob\nBob -> r2 -> Cy" in self.run(CHAIN).prompts("answer")[0]
        assert "Bob" not in self.run("Ann r1 Bob").prompts("answer")[0]

    def test_the_order_of_loose_clauses_does_not_matter(self):
        straight, swapped = (
            self.run(CHAIN, f"1. by r1 [Ann]\n2. by {a} [none]\n3. by {b} [none]")
            for a, b in (("r2", "r3"), ("r3", "r2"))
        )
        assert straight.prompts("answer") == swapped.prompts("answer")
        assert "Cy -> r3 -> Dee" in swapped.prompts("answer")[0]


class TestThinkOnGraph:
    SCRIPT = {
        "score relations": evenly,
        "score entities": evenly,
        "enough?": "No",
        "answer": "Bob",
        "answer from memory": "Zed",
    }

    def test_the_beam_keeps_the_best_products_and_expands_no_others(self):
        task = task_of(
            "Ann a Bob; Ann a Cy; Ann a Dee; Ann a Eve; Ann b Fay; Bob r U; Cy r V; Dee r W; Eve r X; Fay r Y"
        )
        scores = {
            "score relations": ["a = 0.6\nb = 0.4", evenly],
            "score entities": "Bob = 0.5\nCy = 0.3\nDee = 0.1\nEve = 0.1",
        }
        run = play("tog", task, self.SCRIPT | scores, depth=2)
        assert [prompt.split("Entity: ")[1].split()[0] for prompt in run.prompts("score relations")] == [
            "Ann",
            "Fay",
            "Bob",
            "Cy",
        ]

    def test_yes_ends_it_and_the_verdict_is_not_the_answer(self):
        run = play("tog", task_of(CHAIN), self.SCRIPT | {"enough?": "{Yes} So it is {Lima}."})
        assert (run.steps, run.answer.answers) == (["score relations", "enough?"], ["Lima"])

    def test_evidence_adds_up_and_is_thrown_away_at_the_last_depth(self):
        run = play("tog", task_of(CHAIN), self.SCRIPT)
        assert "Ann -> r1 -> Bob\nBob -> r2 -> Cy" in run.prompts("enough?")[1]
        assert run.steps == ["score relations", "enough?"] * 3 + ["answer from memory"]
        assert "Bob" not in run.calls[-1][1]

    def test_a_dead_end_answers_from_the_evidence(self):
        run = play("tog", task_of("Ann r1 Bob"), self.SCRIPT)
        assert "Ann -> r1 -> Bob" in run.prompts("answer")[0]
        assert run.answer.trace.exit == "dead_end"

    def test_the_call_budget_is_kept_and_unreadable_replies_are_counted(self):
        run = play("tog", task_of(CHAIN), self.SCRIPT | {"enough?": "Hmm"}, max_calls=2)
        assert [step.parsed for step in run.answer.trace.steps] == [True, False, True]
        assert run.answer.trace.exit == "budget"


class TestPlanOnGraph:
    SCRIPT = dict.fromkeys(["pick relations", "pick entities"], everything) | dict.fromkeys(
        ["enough?", "go back?"], "No"
    )
    SCRIPT |= {"plan": "GOALMARK", "update memory": "MEMOMARK", "answer": "Bob", "answer from memory": "Zed"}

    def test_the_plan_and_the_memory_are_carried_along(self):
        run = play("pog", task_of(CHAIN), self.SCRIPT)
        assert run.steps.count("plan") == 1
        assert all("GOALMARK" in prompt for prompt in run.prompts("pick relations") + run.prompts("update memory"))
        assert "MEMOMARK" in run.prompts("enough?")[0]
        assert "MEMOMARK" in run.prompts("update memory")[1]
        assert "Bob -> r2 -> Cy" in run.prompts("enough?")[1]
        assert "Ann -> r1 -> Bob" not in run.prompts("enough?")[1]

    def test_there_is_no_beam(self):
        run = play("pog", task_of(";".join(f"Ann r N{n}; N{n} s M{n}" for n in range(5))), self.SCRIPT, depth=2)
        assert len(run.prompts("pick relations")) == 1 + 5

    @pytest.mark.parametrize("goes_back", [True, False])
    def test_it_can_go_back_to_a_pruned_entity(self, goes_back):
        script = self.SCRIPT | {
            "pick entities": "Bob",
            "go back?": "Yes. Why not." if goes_back else "No",
            "go back to": "Cy",
        }
        run = play("pog", task_of("Ann r Bob; Ann r Cy; Bob s Dee; Cy t Eve"), script, depth=2)
        assert ("go back to" in run.steps) == goes_back
        assert any("Entity: Cy" in prompt for prompt in run.prompts("pick relations")) == goes_back


class TestGenerateOnGraph:
    @staticmethod
    def run(triples, *actions):
        script = {
            "think and act": [f"Thought: so.\nAction: {action}" for action in actions],
            "pick relations": everything,
        }
        return play(
            "gog",
            task_of(triples),
            script | {"generate triples": "Bob | r2 | Invented", "imagine a run": "Finish[Zed]"},
        )

    def test_an_invention_is_observed_but_never_joins_the_graph(self):
        run = self.run(
            "Ann r1 Bob; Xi r Yo", "Search[Ann]", "Generate[r2 of Bob]", "Search[Invented]", "Finish[Invented]"
        )
        assert (run.answer.answers, run.answer.trace.invented) == (["Invented"], [("Bob", "r2", "Invented")])
        assert "Bob -> r2 -> Invented" in run.prompts("think and act")[2]
        assert run.prompts("think and act")[3].endswith("Search[Invented]\nObservation:\n(none)")
        assert run.prompts("generate triples")[0].startswith("Facts:\nAnn -> r1 -> Bob\nMissing:")

    def test_unknown_erases_the_invention_and_searches_on(self):
        last = self.run(CHAIN, "Search[Ann]", "Generate[r2 of Bob]", "Finish[unknown]", "Finish[Cy]").calls[-1][1]
        assert "Invented" not in last
        assert "Search[Bob]" in last
        assert "Bob -> r2 -> Cy" in last

    def test_searching_for_ever_ends_in_the_fallback(self):
        run = self.run(CHAIN, "Search[Ann]\nObservation: Ann r1 Forged")
        assert (run.steps.count("think and act"), run.steps[-1], run.answer.trace.exit) == (
            6,
            "imagine a run",
            "budget",
        )
        assert all("Forged" not in prompt for _, prompt in run.calls)


def inquisitive(step, call):
    """Reads all that it is offered, repeats it where it may write, and is never content."""
    prompt = call.turns[-1]
    if call.options:
        return call.options[-1]
    if step == "think and act":
        return f"Action: Search[{' | '.join(f'N{n}x' for n in range(7) if f'N{n}x' in prompt)}]"
    fixed = {"enough?": "No", "read": "No", "go back?": "Yes", "split the question": "1. a [N0x]\n2. b [none]"}
    return fixed.get(step) or evenly(prompt) or prompt


@pytest.mark.parametrize("mode", ["generate", "rank"])
@pytest.mark.parametrize("kind", ["direct", "closed_book", *PIPELINES])
@settings(max_examples=20)
@given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6)), min_size=2, max_size=9))
def test_no_prompt_holds_a_removed_edge_or_an_orphan(kind, mode, links):
    edges = [(f"N{head}x", f"rel{number}x", f"N{tail}x") for number, (head, tail) in enumerate(links)]
    instance = instance_of(edges, "What joins N0x and N1x?", [edges[-1][2]], sources=("N0x", "N1x"))
    for condition in conditions_of(instance, [0.5]):
        task = system_input(without(instance, condition.version.removed))
        hidden = (
            {term for edge in edges for term in edge} - {term for edge in task.edges for term in edge} - {"N0x", "N1x"}
        )
        run = play(kind, task, inquisitive, mode)
        assert run.calls
        assert not [term for term in hidden for _, prompt in run.calls if term in prompt]
        assert all(task.edges[shown][1] in str(run.calls) for step in run.answer.trace.steps for shown in step.shown)


def test_a_ranking_stores_the_names_of_its_options():
    steps = play("tog", task_of(f"{CHAIN}; Ann other Xi", "Ann"), inquisitive, "rank").answer.trace.steps
    assert "other" in steps[0].options
    assert ["Yes", "No"] in [step.options for step in steps]
