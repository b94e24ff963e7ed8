"""MindMap: retrieve paths and neighbours with no model, retell them as prose, and reason over the prose."""

import re
from itertools import islice, product, zip_longest
from typing import Any

from pydantic import Field

from missdiag_core.scoring.replies import wording
from precompute.llm.forms import Form
from precompute.llm.graph import Facts, Graph, Hop
from precompute.llm.model import Model
from precompute.llm.pipeline import Outcome, Pipeline, PipelineSettings
from precompute.llm.prompt import Prompt
from precompute.llm.schemas import STRING, STRINGS, Shape, answer_passage
from precompute.llm.shared_prompts import QUESTION

Path = list[Hop]

_RETELL = "{chains}\nWrite these facts as sentences."

PATHS = Prompt(
    "retell paths",
    "Each line is a chain of facts from a knowledge graph. Retell each as one plain sentence, keeping every name. "
    "Start them with 'Path 1:', 'Path 2:' and so on.",
    _RETELL,
)
NEIGHBOURS = Prompt(
    "retell neighbours",
    "Each line gives facts about one entity from a knowledge graph. Retell each as one plain sentence, keeping every "
    "name. Start them with 'Neighbour 1:', 'Neighbour 2:' and so on.",
    _RETELL,
)
REASON = Prompt(
    "reason",
    "Think the question through, using the evidence and your own knowledge.",
    "{evidence}\nQuestion: {question}",
    (
        (
            {
                "question": QUESTION,
                "evidence": "Neighbour 1: Tessick Lines operates the Orvale Ferry.\n"
                "Neighbour 2: Mirela Dunhaven founded Tessick Lines.",
            },
            "Answer: Mirela Dunhaven\nChain: Orvale Ferry -> Tessick Lines (Neighbour 1) -> Mirela Dunhaven (Neighbour "
            "2)\nTree:\nOrvale Ferry\n  operator: Tessick Lines (Neighbour 1)\n    founder: Mirela Dunhaven (Neighbour "
            "2)",
        ),
    ),
)


# An indented "Answer:" is a leaf of the tree.
_HEADING = r"^(?! {2})[#*\d. ]{0,8}(?:part \d\W{1,3})?"
_PART = re.compile(
    rf"(?:(?:{_HEADING}|(?<=\w\. ))(?P<answer>(?:final )?answers?)"
    rf"|(?:{_HEADING}|(?<=\s)\**)(?:inference |reasoning |decision )?(?:chain|tree))\**(?::|[ \t]*$)",
    re.IGNORECASE | re.MULTILINE,
)
_CLOSING_ANSWER = re.compile(r"^\S[^\n]{0,300}\banswers?\b", re.IGNORECASE | re.MULTILINE)


def _answer_part(text: str, cut_off: bool) -> str | None:
    """The part so labelled, wherever it comes; else a closing line that speaks of the answer; else what precedes."""
    parts = list(_PART.finditer(text))
    if not parts:
        return text
    ends = [*(part.start() for part in parts[1:]), len(text)]
    if answers := [text[part.start() : end] for part, end in zip(parts, ends, strict=True) if part["answer"]]:
        return answers[-1] if "final" in answers[-1][:30].lower() else answers[0]
    if closing := list(_CLOSING_ANSWER.finditer(text, parts[-1].end())):
        return text[closing[-1].start() :]
    # In a reply that was cut off, the answer may have been about to come last.
    before = text[: parts[0].start()].strip()
    return None if cut_off and wording.is_sentence(before) else before or None


def _example(text: str) -> dict[str, Any]:
    _, answers, chain, tree = (part.strip() for part in re.split(r"(?:Answer|Chain|Tree):", text))
    return {"answers": answers.split(" | "), "chain": chain, "tree": tree}


_CHAIN = "with the steps that lead to it, citing the evidence by number"
_TREE = "with a small decision tree whose branches are tagged with their evidence"
THREE_PARTS = Form(
    f"Reply in three parts. 'Answer:' with the answer's name only, and | between several. 'Chain:' {_CHAIN}. "
    f"'Tree:' {_TREE}.",
    _answer_part,
    Shape(
        f'Reply in JSON: "answers" with the name of each answer, "chain" {_CHAIN}, and "tree" {_TREE}.',
        {"answers": STRINGS, "chain": STRING, "tree": STRING},
        lambda value: answer_passage(value["answers"]),
        _example,
    ),
)


class MindMapSettings(PipelineSettings):
    depth: int = Field(5, ge=1)
    """The most edges in a path between two sources."""
    width: int = Field(5, ge=1)
    """The most chains, and the most neighbour lines."""


class MindMap(Pipeline[MindMapSettings]):
    settings_type = MindMapSettings
    usual_calls = 1.6
    default_max_tokens = 512

    async def solve(self, graph: Graph, model: Model) -> Outcome:
        prose = []
        if chains := self._chains(graph):
            prose.append(await model.text(PATHS, {"chains": _write_chains(graph, chains)}))
        if lines := self._neighbour_lines(graph):
            prose.append(await model.text(NEIGHBOURS, {"chains": _write_neighbours(graph, lines)}))
        fields = {"question": graph.question, "evidence": "\n".join(prose) or "(none)"}
        return Outcome(await model.answers(REASON, fields, THREE_PARTS), "evidence" if prose else "closed_book")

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
