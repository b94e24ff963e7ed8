"""MindMap: retrieve paths and neighbours with no model, retell them as prose, and reason over the prose."""

from itertools import islice, product, zip_longest

from pydantic import Field

from precompute.llm.graph import Facts, Graph, Hop
from precompute.llm.model import Model
from precompute.llm.pipeline import Outcome, Pipeline, PipelineSettings
from precompute.systems.prompts import mindmap as prompts
from precompute.systems.replies.mindmap import THREE_PARTS

Path = list[Hop]


class MindMapSettings(PipelineSettings):
    depth: int = Field(5, ge=1)
    """The most edges in a path between two sources."""
    width: int = Field(5, ge=1)
    """The most chains, and the most neighbour lines."""


class MindMap(Pipeline[MindMapSettings]):
    settings_type = MindMapSettings
    default_max_tokens = 512

    async def solve(self, graph: Graph, model: Model) -> Outcome:
        prose = []
        if chains := self._chains(graph):
            prose.append(await model.text(prompts.PATHS, {"chains": _write_chains(graph, chains)}))
        if lines := self._neighbour_lines(graph):
            prose.append(await model.text(prompts.NEIGHBOURS, {"chains": _write_neighbours(graph, lines)}))
        fields = {"question": graph.question, "evidence": "\n".join(prose) or "(none)"}
        return Outcome(await model.answers(prompts.REASON, fields, THREE_PARTS), "evidence" if prose else "closed_book")

    def _chains(self, graph: Graph) -> list[Path]:
        """Paths from source to source. A source that cannot be reached ends a segment, and the next begins another."""
        width, pending = self.settings.width, list(graph.sources)
        segments: list[list[list[Path]]] = []
        while pending:
            start = pending.pop(0)
            segments.append([])
            while pending:
                target = pending.pop(0)
                paths = graph.shortest_paths(start, target, self.settings.depth)
                if not paths:
                    break
                paths.sort(key=lambda path: (len(text := _write_chains(graph, [path])), text))
                if through := next((path for path in paths if any(hop.far in pending for hop in path)), None):
                    paths, pending = [through], [node for node in pending if all(hop.far != node for hop in through)]
                segments[-1].append(paths[:width])
                start = target
        by_start = [islice(product(*legs), width) for legs in segments if legs]
        by_turns = [legs for turn in zip_longest(*by_start) for legs in turn if legs]
        return [[hop for leg in legs for hop in leg] for legs in by_turns[:width]]

    def _neighbour_lines(self, graph: Graph) -> list[list[Hop]]:
        """One line for each relation of each source; those of the next hop too, if there is room."""

        def lines_of(nodes: list[str], skip: set[int]) -> list[list[Hop]]:
            lines = [graph.hops([node], role) for node in nodes for role in graph.roles([node]).values()]
            return [kept for line in lines if (kept := [hop for hop in line if hop.edge not in skip])]

        lines = lines_of(list(graph.sources), set())
        if len(lines) <= self.settings.width:
            first_hop = [hop for line in lines for hop in line]
            further = list(dict.fromkeys(hop.far for hop in first_hop if hop.far not in graph.sources))
            lines += lines_of(further, {hop.edge for hop in first_hop})
        return lines[: self.settings.width]


def _write_chains(graph: Graph, chains: list[Path]) -> Facts:
    lines = (graph.write_chain(dict.fromkeys(hop.edge for hop in chain)) for chain in chains)
    return Facts("\n".join(lines), (hop.edge for chain in chains for hop in chain))


def _write_neighbours(graph: Graph, lines: list[list[Hop]]) -> Facts:
    def write(line: list[Hop]) -> str:
        triple = graph.label(line[0].near), line[0].role.relation, "; ".join(graph.names(hop.far for hop in line))
        return graph.write(triple[::-1] if line[0].role.incoming else triple)

    return Facts("\n".join(map(write, lines)), (hop.edge for line in lines for hop in line))
