"""NSM (He et al., 2021): one instruction for each step, and a teacher that also reasons backwards."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from precompute.trained.batch import Batch
from precompute.trained.parts import Instructions, Network, Relations, divergence, matches, send, starting_states
from precompute.trained.settings import NSMSettings

_BACKWARD_WEIGHT, _AGREEMENT_WEIGHT = 0.1, 0.01


class Reasoner(nn.Module):
    """Walks a distribution over the graph, one hop for each instruction."""

    def __init__(self, settings: NSMSettings, backwards: bool = False) -> None:
        super().__init__()
        width, steps = settings.width, range(settings.steps)
        self._settings, self._backwards = settings, backwards
        self.dropout = nn.Dropout(settings.dropout)
        self.relation_maps = nn.ModuleList(nn.Linear(width, width) for _ in steps)
        self.updates = nn.ModuleList(nn.Linear(2 * width, width) for _ in steps)
        self.score = nn.Linear(width, 1)

    def forward(
        self, batch: Batch, belief: Tensor, states: Tensor, reading: tuple[Tensor, Tensor, Tensor], allowed: Tensor
    ) -> tuple[list[Tensor], Tensor]:
        """The distribution before the first step and after each, and the last states."""
        instructions, relations, inverses = reading
        ways = [(relations, torch.ones_like(batch.is_loop), self._backwards)]
        if self._settings.inverse_edges:
            ways.append((inverses, ~batch.is_loop, not self._backwards))
        beliefs = [belief]
        for step, (to_relation, update) in enumerate(zip(self.relation_maps, self.updates, strict=True)):
            instruction = instructions[:, [-1 - step if self._backwards else step]]
            received, reached = torch.zeros_like(states), torch.zeros_like(belief)
            for vectors, walked, backwards in ways:
                matched = matches(batch, to_relation(vectors), instruction) * walked[:, None, None]
                received = received + send(batch, beliefs[-1], matched, backwards)
                reached += send(batch, beliefs[-1].detach(), walked[:, None], backwards)[:, 0]
            states = update(self.dropout(torch.cat([states, received], -1))).relu()
            open_nodes = allowed & (reached > 1e-10) if self._settings.reachability else allowed
            # Where no edge leads anywhere, every candidate is as likely as any other.
            stranded = batch.per_graph(open_nodes.float())[batch.graph] == 0
            scores = self.score(self.dropout(states))[:, 0] * ~stranded
            beliefs.append(batch.softmax(scores, open_nodes | (stranded & allowed)))
        return beliefs, states


class NSM(Network):
    def __init__(self, settings: NSMSettings, text_width: int) -> None:
        super().__init__(settings, text_width)
        self.settings = settings
        self.instructions = Instructions(settings, text_width, settings.steps, compares=False)
        self.relations = Relations(settings.width)
        # One word reversed is the same word, and NSM has no other way to tell an edge from its inverse.
        self.invert = nn.Linear(settings.width, settings.width)
        self.start = nn.Linear(settings.width, settings.width)
        self.reasoner = Reasoner(settings)

    def read(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        relations, inverses = self.relations(batch, self.instructions.project)
        return self.instructions(batch), relations, self.invert(inverses)

    def walk(self, batch: Batch, reading: tuple[Tensor, Tensor, Tensor]) -> tuple[list[Tensor], Tensor]:
        states = starting_states(batch, self.start(reading[1]))
        return self.reasoner(batch, batch.uniform(batch.is_seed), states, reading, self.candidates(batch))

    def forward(self, batch: Batch) -> Tensor:
        return self.walk(batch, self.read(batch))[0][-1]


class Teacher(Network):
    """The hybrid teacher: a plain NSM, and a walk back from the answers that starts from its last states."""

    def __init__(self, plain: NSM) -> None:
        super().__init__(plain.settings, plain.text_width)
        self.plain = plain
        self.backward = Reasoner(plain.settings, backwards=True)

    def forward(self, batch: Batch) -> Tensor:
        return self.plain(batch)

    def both_ways(self, batch: Batch) -> tuple[list[Tensor], list[Tensor]]:
        """p⁰ … pⁿ and b⁰ … bⁿ."""
        reading = self.plain.read(batch)
        forward, states = self.plain.walk(batch, reading)
        backward, _ = self.backward(
            batch, batch.uniform(batch.is_gold), states, reading, torch.ones_like(batch.is_seed)
        )
        return forward, backward[::-1]

    def loss(self, batch: Batch) -> Tensor:
        forward, backward = self.both_ways(batch)
        loss = divergence(batch, backward[-1], forward[-1]) + _BACKWARD_WEIGHT * divergence(
            batch, forward[0], backward[0]
        )
        for ahead, back in zip(forward[1:-1], backward[1:-1], strict=True):
            middle = (ahead + back) / 2
            loss = loss + _AGREEMENT_WEIGHT * (divergence(batch, ahead, middle) + divergence(batch, back, middle)) / 2
        return loss

    @torch.no_grad()
    def lessons(self, batch: Batch) -> list[Tensor]:
        """Where the walk should be after each step but the last."""
        forward, backward = self.eval().both_ways(batch)
        return [(ahead + back) / 2 for ahead, back in zip(forward[1:-1], backward[1:-1], strict=True)]


def student_loss(student: NSM, teacher: Teacher) -> Callable[[Batch], Tensor]:
    def loss(batch: Batch) -> Tensor:
        beliefs, _ = student.walk(batch, student.read(batch))
        steps = zip(teacher.lessons(batch), beliefs[1:-1], strict=True)
        taught = sum(divergence(batch, lesson, belief) for lesson, belief in steps)
        return divergence(batch, batch.uniform(batch.is_gold), beliefs[-1]) + student.settings.teacher_weight * taught

    return loss
