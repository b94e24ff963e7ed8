"""The networks' mechanisms, with random text encodings and no dropout."""

import math
import zlib
from dataclasses import replace

import pytest
import torch

from precompute.trained.batch import Batch, Example, relation_text
from precompute.trained.checkpoint import new_network
from precompute.trained.nsm import Teacher, student_loss
from precompute.trained.nutrea import Rarity, backup
from precompute.trained.parts import matches, send
from precompute.trained.predict import answer_nodes, probabilities
from precompute.trained.settings import SETTINGS
from tests.support.scripted import task_of

CHAIN = "s r1 a; a r2 b; b r3 c"
BRANCHED = f"{CHAIN}; s r4 d; e r2 d"
each_kind = pytest.mark.parametrize("kind", SETTINGS)


def encode(texts):
    def state(word):
        return torch.randn(12, generator=torch.Generator().manual_seed(zlib.crc32(word.encode())))

    return [torch.stack([state(word) for word in (text, *text.split())]) for text in texts]


def example(triples=CHAIN, gold="b", question="what is it"):
    return Example.of(task_of(triples, "s", question), gold)


def batch_of(*examples):
    return Batch.of(examples, encode)


def network_of(kind, **settings):
    torch.manual_seed(0)
    network = new_network(kind, SETTINGS[kind](width=16, dropout=0, **settings), 12)
    network.prepare([example(BRANCHED), example()])
    return network


def by_node(one, values):
    return dict(zip(one.nodes, values.tolist(), strict=True))


def positive(one, values):
    return {node for node, value in by_node(one, values.reshape(len(one.nodes), -1).sum(1)).items() if value > 0}


def calls_of(module):
    """The arguments and the output of each call."""
    seen = []
    module.register_forward_hook(lambda _, arguments, output: seen.append((*arguments, output)))
    return seen


def nudged(instructions, which):
    return instructions + (torch.arange(instructions.shape[1]) == which)[None, :, None]


@each_kind
def test_a_distribution_depends_on_its_own_graph_alone(kind):
    network, one = network_of(kind), example(BRANCHED)
    alone = by_node(one, network(batch_of(one)))
    assert (sum(alone.values()), alone["s"]) == pytest.approx((1, 0))
    company = network(batch_of(example("s q x; x r1 y", "y", "a much longer question than that"), one))
    assert by_node(one, company[3:]) == pytest.approx(alone, abs=1e-6)

    last = len(one.nodes) - 1
    edges = [(last - head, relation, last - tail) for head, relation, tail in reversed(one.edges)]
    turned = replace(one, nodes=one.nodes[::-1], edges=edges, seeds=[last - one.seeds[0]], gold=[])
    assert by_node(turned, network(batch_of(turned))) == pytest.approx(alone, abs=1e-6)
    renamed = example(BRANCHED.replace("a", "z"))
    assert by_node(renamed, network(batch_of(renamed)))["z"] == pytest.approx(alone["a"], abs=1e-6)


def test_messages_are_linear_in_the_senders_probability():
    batch = batch_of(one := example())
    matched, (first, second) = torch.rand(len(batch.head), 1, 4), torch.rand(2, 4)
    assert torch.allclose(
        send(batch, 2 * first + second, matched), 2 * send(batch, first, matched) + send(batch, second, matched)
    )
    assert positive(one, send(batch, batch.uniform(batch.is_seed), matched)) == {"s", "a"}


@each_kind
def test_a_two_hop_set_can_be_overfitted(kind):
    graph = "s p a; s q b; a u c; a v d; b u e; b v f"
    examples = [
        example(graph, gold, question) for question, gold in {"p u": "c", "p v": "d", "q u": "e", "q v": "f"}.items()
    ]
    network, batch = network_of(kind), batch_of(*examples)
    optimiser = torch.optim.Adam(network.parameters(), lr=0.005, fused=True)
    for _ in range(250):
        optimiser.zero_grad()
        if (loss := network.loss(batch)) < 0.001:
            break
        loss.backward()
        optimiser.step()
    assert [answer_nodes(ranked, 0.95) for ranked in probabilities(network, examples, encode, "cpu")] == [
        ["c"],
        ["d"],
        ["e"],
        ["f"],
    ]


def test_the_set_rule():
    assert answer_nodes({"a": 0.6, "b": 0.3, "c": 0.08, "d": 0.02}, 0.95) == ["a", "b", "c"]
    assert answer_nodes({"a": 1.0, "source": 0.0}, 1) == ["a"]


@each_kind
def test_no_gold_node_gives_no_gradient_and_no_candidate_no_answer(kind):
    network = network_of(kind)
    network.loss(batch_of(example(gold=""))).backward()
    assert not any(parameter.grad.any() for parameter in network.parameters() if parameter.grad is not None)
    lonely = [example("", ""), Example.of(task_of(CHAIN, ""))]
    assert [answer_nodes(ranked, 0.95) for ranked in probabilities(network, lonely, encode, "cpu")] == [[], []]


def test_relation_names_become_words():
    assert [relation_text(name) for name in ("people.person.place_of_birth", "U.S. state")] == [
        "person place of birth",
        "U.S. state",
    ]


class TestNSM:
    @staticmethod
    def beliefs(one, **settings):
        network, batch = network_of("nsm", **settings), batch_of(one)
        return network.walk(batch, network.read(batch))[0]

    def test_an_instruction_acts_from_its_own_step_on(self):
        network, batch = network_of("nsm"), batch_of(example(BRANCHED))
        instructions, *relations = network.read(batch)
        before, after = (network.walk(batch, (each, *relations))[0] for each in (instructions, nudged(instructions, 1)))
        assert [torch.equal(*pair) for pair in zip(before, after, strict=True)] == [True, True, False, False]

    def test_mass_moves_one_hop_a_step_and_backwards_only_with_inverse_edges(self):
        one = example(f"{CHAIN}; x r s")
        assert [positive(one, belief) for belief in self.beliefs(one, inverse_edges=False)] == [
            {"s"},
            {"a"},
            {"a", "b"},
            {"a", "b", "c"},
        ]
        assert positive(one, self.beliefs(one)[1]) == {"a", "x"}

    def test_an_isolated_source_falls_back_to_a_uniform_step(self):
        one = example("a r2 b")
        assert by_node(one, self.beliefs(one)[1]) == {"s": 0, "a": 0.5, "b": 0.5}
        assert self.beliefs(one)[-1].isfinite().all()

    def test_the_teacher_walks_back_from_the_answers(self):
        teacher, batch = Teacher(network_of("nsm")), batch_of(one := example())
        _, backward = teacher.both_ways(batch)
        assert positive(one, backward[-1]) == {"b"}
        assert "s" in positive(one, backward[0])
        assert [(round(lesson.sum().item(), 5), lesson.requires_grad) for lesson in teacher.lessons(batch)] == [
            (1, False)
        ] * 2
        assert torch.equal(teacher(batch), teacher(batch_of(example(gold="c"))))

    def test_the_students_loss_is_the_plain_one_when_the_teacher_has_no_weight(self):
        batch, teacher = batch_of(example()), Teacher(network_of("nsm"))
        deaf, taught = network_of("nsm", teacher_weight=0), network_of("nsm")
        assert student_loss(deaf, teacher)(batch) == deaf.loss(batch)
        assert student_loss(taught, teacher)(batch) > taught.loss(batch)


class TestReaRev:
    def test_every_instruction_acts_in_the_first_layer_and_messages_run_backwards_too(self):
        network, one = network_of("rearev"), example("x r s; s r a; b r c")
        seen = calls_of(network.layers[0])
        network(batch_of(one))
        batch, belief, states, instructions, relations, output = seen[0]
        for which in range(2):
            changed = network.layers[0](batch, belief, states, nudged(instructions, which), relations)
            assert positive(one, (changed - output).abs()) == {"s", "x", "a"}

    def test_a_round_starts_from_the_sources_with_the_last_states(self):
        network = network_of("rearev")
        first, last = calls_of(network.layers[0]), calls_of(network.layers[-1])
        network(batch_of(example()))
        assert torch.equal(first[1][1], first[0][1])
        assert torch.equal(first[1][2], last[0][-1])

    def test_instructions_adapt_to_the_graph_unless_the_gate_is_shut(self):
        network = network_of("rearev")
        seen = calls_of(network.layers[0])
        network(batch := batch_of(example(), example(BRANCHED)))
        assert [torch.allclose(*call[3], atol=1e-6) for call in seen] == [True, False]
        for gate in network.revision.gates:
            gate.register_forward_hook(lambda _, __, output: torch.full_like(output, -torch.inf))
        network(batch)
        assert torch.equal(seen[2][3], seen[3][3])

    @pytest.mark.parametrize("rounds", [1, 2])
    def test_revision_learns_only_if_there_is_a_second_round(self, rounds):
        network = network_of("rearev", rounds=rounds)
        network.loss(batch_of(example())).backward()
        assert {each.grad is not None and bool(each.grad.any()) for each in network.revision.parameters()} == {
            rounds == 2
        }


class TestNuTrea:
    def test_rarity_matches_a_count_by_hand(self):
        rarity = Rarity.of([example("s p a; s p b; a q b"), example("s p b")])
        heads, tails = rarity.weights(["p", "q", "unseen"]).tolist()
        assert heads == pytest.approx([math.log(5 / 2), math.log(5), math.log(5), 0])
        assert tails == pytest.approx([math.log(5 / 3), math.log(5), math.log(5), 0])

    def test_predicting_leaves_rarity_untouched(self):
        network = network_of("nutrea")
        before = repr(network.statistics())
        network(batch_of(example("s new a", "a")))
        assert repr(network.statistics()) == before

    @staticmethod
    def pooled(triples, depth):
        batch = batch_of(one := example(triples))
        vectors = torch.stack([*(states[0] for states in encode(batch.relation_names)), torch.zeros(12)])
        matched = matches(batch, vectors, torch.ones(1, 1, 12))
        return one, backup(batch, matched, depth), send(batch, torch.ones(len(one.nodes)), matched)

    def test_backup_pools_at_the_sources_neighbours_as_deep_as_it_is_told(self):
        assert positive(*self.pooled(CHAIN, 1)[:2]) == positive(*self.pooled(CHAIN, 2)[:2]) == {"a"}
        for depth in (1, 2):
            assert torch.equal(self.pooled(CHAIN, depth)[1], self.pooled(CHAIN.replace("r3", "r9"), depth)[1]) == (
                depth == 1
            )

    def test_backup_takes_a_maximum_where_expansion_takes_a_sum(self):
        once, twice = self.pooled(CHAIN, 1), self.pooled(f"{CHAIN}; a r2 b", 1)
        assert torch.equal(once[1], twice[1])
        assert not torch.equal(once[2], twice[2])

    def test_a_constraint_acts_on_backup_and_not_on_expansion(self):
        network = network_of("nutrea")
        seen = calls_of(network.layers[0])
        network(batch_of(example()))
        *start, instructions, relations, (expanded, backed_up) = seen[0]
        after = network.layers[0](*start, nudged(instructions, 2), relations)
        assert torch.equal(after[0], expanded)
        assert not torch.equal(after[1], backed_up)


def test_predicting_asks_for_sums_in_a_fixed_order_and_leaves_that_setting_as_it_was():
    network, asked = network_of("rearev"), []
    network.register_forward_hook(lambda *_: asked.append(torch.are_deterministic_algorithms_enabled()))
    probabilities(network, [example()], encode, "cpu")
    assert (asked, torch.are_deterministic_algorithms_enabled()) == ([True], False)
