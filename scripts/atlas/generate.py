"""Drawing questions, each with its proof and some believable distractors."""

from collections.abc import Iterator
from random import Random
from typing import Any

from missdiag_core.generation.queries import run_query, walk
from missdiag_core.generation.support import Distractors
from missdiag_core.protocol.graph import nodes_of
from scripts.atlas.queries import TEMPLATES, Template, backwards
from scripts.atlas.world import BORDERS, CAPITAL, Atlas

SIZES = {"train": 1500, "dev": 300}
_MAX_TRIPLES, _MAX_ANSWERS = 15, 4
_SHARE_WITH_SEVERAL = 0.15
_TAKES_THE = (
    "United ",
    "Netherlands",
    "Philippines",
    "Bahamas",
    "Gambia",
    "Maldives",
    "Central African",
    "Dominican R",
)


def generate(world: Atlas, seed: int = 0) -> dict[str, list[dict[str, Any]]]:
    """A question belongs to the split, and the group, of the country that it starts from."""
    random = Random(seed)
    countries = random.sample(world.countries, len(world.countries))
    homes = {"dev": countries[: len(countries) // 4], "train": countries[len(countries) // 4 :]}
    asked: set[tuple[str, frozenset[str]]] = set()
    distractors = Distractors(world.notable, lambda edge: "(" not in edge[2], _MAX_TRIPLES)
    splits = {}
    for split, size in SIZES.items():
        rows: list[dict[str, Any]] = []
        room = {True: round(size * _SHARE_WITH_SEVERAL), False: size - round(size * _SHARE_WITH_SEVERAL)}
        for template, home, sources in _draws(world, homes[split], random):
            answers, proof = run_query(world, template, sources)
            query = template.name, frozenset(sources)
            usable = 0 < len(answers) <= _MAX_ANSWERS and len(proof) <= _MAX_TRIPLES - 4
            if (
                not usable
                or query in asked
                or not room[len(answers) > 1]
                or any("(" in n for n in (*sources, *answers))
            ):
                continue
            if set(answers) & set(sources):
                continue
            asked.add(query)
            room[len(answers) > 1] -= 1
            names = [f"the {n}" if n.startswith(_TAKES_THE) or "Republic of" in n else n for n in sources]
            question = random.choice(template.wordings).format(*names)
            final_relation = (template.then or template.branches[0])[-1][0]
            rows.append({
                "question": question[0].upper() + question[1:],
                "answers": answers,
                "sources": list(sources),
                "triples": [list(edge) for edge in distractors.around(proof, sources, answers, final_relation, random)],
                "group": home,
                "template": template.name,
                "shape": template.shape,
                "query_hops": template.hops,
            })  # fmt: skip
            if len(rows) == size:
                break
        random.shuffle(rows)
        splits[split] = [{"id": f"{split}-{number:04}", **row} for number, row in enumerate(rows, start=1)]
    return splits


def _draws(world: Atlas, homes: list[str], random: Random) -> Iterator[tuple[Template, str, tuple[str, ...]]]:
    while True:
        template = random.choices(TEMPLATES, [template.weight for template in TEMPLATES])[0]
        home, first = random.choice(homes), template.branches[0]
        if first[0][0] == BORDERS or first[0] == (CAPITAL, True):
            nearby = [home]
        else:
            nearby = sorted(set(nodes_of(world.touching[home])) - set(world.countries))
        starts = [start for start in nearby if walk(world, start, first)]
        if not starts:
            continue
        sources = [random.choice(starts)]
        meeting = random.choice(sorted(walk(world, sources[0], first)))
        for steps in template.branches[1:]:
            # Both branches must say something: the second may not pass through the first one's country.
            others = [
                node
                for node, edges in sorted(walk(world, meeting, backwards(steps)).items())
                if home not in nodes_of(edges)
            ]
            sources += random.sample(others, min(1, len(others)))
        if len(sources) == len(template.branches):
            yield template, home, tuple(sources)
