"""Conditions as the rows that `missdiag perturb` writes."""

from collections.abc import Iterator, Sequence
from typing import Any

from missdiag_core.protocol.conditions import conditions_of
from missdiag_core.protocol.instance import Instance


def condition_rows(
    instance: Instance, severities: Sequence[float], audit: bool = False, draws: int = 1, placebo: bool = False
) -> Iterator[dict[str, Any]]:
    """One row per feasible condition. With `audit`, the infeasible ones too, and what a system must not see."""
    for condition in conditions_of(instance, severities, draws, placebo):
        if not (condition.feasible or audit):
            continue
        row: dict[str, Any] = {
            "condition_id": condition.id_in(instance),
            "instance_id": instance.id,
            "operator": condition.operator,
            "severity": condition.severity,
            **({"draw": condition.draw} if draws > 1 else {}),
            "question": instance.question,
            "sources": [instance.label(source) for source in instance.sources],
            "triples": [list(instance.triple(instance.edges[position])) for position in condition.given(instance)],
        }
        if audit:
            removed = set(condition.removed)
            row |= {
                "feasible": condition.feasible,
                "reason": condition.reason,
                "evidence": condition.evidence if condition.feasible else None,
                "answers": list(instance.answers),
                "source_ids": list(instance.sources),
                "answer_ids": list(instance.answer_nodes),
                "edges": [
                    dict(zip(("head", "relation", "tail"), edge, strict=True))
                    | {"context": position in instance.context, "removed": position in removed}
                    for position, edge in enumerate(instance.edges)
                ],
            }
            if instance.unmasked:
                row["unmasked"] = dict(instance.unmasked)
        yield row
