"""ReaRev (Mavromatis and Karypis, 2022): every layer follows all instructions, which are revised between rounds."""

import torch
from torch import Tensor, nn

from precompute.trained.batch import Batch
from precompute.trained.parts import Instructions, Network, Relations, Revision, send_both_ways, starting_states
from precompute.trained.settings import ReaRevSettings


class Layer(nn.Module):
    def __init__(self, settings: ReaRevSettings) -> None:
        super().__init__()
        self.dropout = nn.Dropout(settings.dropout)
        self.relation_map = nn.Linear(settings.width, settings.width)
        self.update = nn.Linear((2 * settings.instructions + 1) * settings.width, settings.width)

    def forward(
        self, batch: Batch, belief: Tensor, states: Tensor, instructions: Tensor, relations: tuple[Tensor, Tensor]
    ) -> Tensor:
        along, against = map(self.relation_map, relations)
        received = send_both_ways(batch, belief, along, against, instructions)
        return self.update(self.dropout(torch.cat([states, *received], -1))).relu()


class ReaRev(Network):
    def __init__(self, settings: ReaRevSettings, text_width: int) -> None:
        super().__init__(settings, text_width)
        self._rounds = settings.rounds
        self.instructions = Instructions(settings, text_width, settings.instructions)
        self.relations = Relations(settings.width)
        self.start = nn.Linear(settings.width, settings.width)
        self.layers = nn.ModuleList(Layer(settings) for _ in range(settings.layers))
        self.score = nn.Linear(settings.width, 1)
        self.revision = Revision(settings.width, settings.instructions)

    def forward(self, batch: Batch) -> Tensor:
        instructions = self.instructions(batch)
        relations = self.relations(batch, self.instructions.project)
        states = starting_states(batch, self.start(relations[0]))
        for done in range(self._rounds):
            if done:
                instructions = self.revision(batch, instructions, states)
            belief = batch.uniform(batch.is_seed)
            for layer in self.layers:
                states = layer(batch, belief, states, instructions, relations)
                belief = batch.softmax(self.score(self.dropout(states))[:, 0], self.candidates(batch))
        return belief
