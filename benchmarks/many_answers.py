"""`semantic_f1` on one question with very many gold answers and near misses."""

import random
import time

import typer

from missdiag_core.protocol.build import build_instance
from missdiag_core.protocol.instance import Row
from precompute.sweep.judges import make_scorer


def main(gold: int = 2000, misses: int = 100) -> None:
    scorer, draw = make_scorer(["semantic_f1"], None, {}), random.Random(0)
    words = ["".join(draw.choice("bdgkmprst") + draw.choice("aeiou") for _ in range(3)) for _ in range(2 * gold)]
    names = [f"{words[number]} {words[-number - 1]}".title() for number in range(gold)]
    dated = [f"{name} {1900 + number % 120}" for number, name in enumerate(names)]
    kinds = {"warm-up": names[:2], "names with years": dated, "plain names": names, "names with aliases": dated}
    for kind, answers in kinds.items():
        aliases = {name: (f"m.{number}",) for number, name in enumerate(answers) if "aliases" in kind}
        edges = tuple(("Club", "player", name) for name in answers)
        instance = build_instance(Row(kind, "Who played for Club?", tuple(answers), edges, aliases=aliases))
        started = time.process_time()
        (scores,) = scorer.score([(instance, [name.replace(" ", "n ", 1) for name in answers[:misses]], None)])
        print(f"{kind}: {time.process_time() - started:.1f} s of CPU, semantic_f1 {scores.values['semantic_f1']:.6f}")


if __name__ == "__main__":
    typer.run(main)
