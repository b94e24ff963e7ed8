"""`--mask-names`: a data set's twin, whose names mean nothing."""

from collections.abc import Iterator
from dataclasses import replace

from missdiag_core.datasets.dataset import Dataset
from missdiag_core.errors import MissDiagError
from missdiag_core.notices import count, notify
from missdiag_core.protocol.instance import Instance
from missdiag_core.protocol.masks import Masks
from missdiag_core.protocol.names_in_text import KnownNames
from missdiag_core.spool import Spool


def with_masked_names(dataset: Dataset, known: KnownNames, keep_name: bool) -> Dataset:
    """`dataset`, less the rows that cannot be masked. `keep_name` says that the user chose the name."""
    masks, left_out = Masks(dataset.identity["seed"], known), []

    def masked() -> Iterator[Instance]:
        for instance in dataset:
            if twin := masks.masked(instance):
                yield twin
            else:
                left_out.append(instance.id)

    instances = Spool(masked())
    if not instances:
        raise MissDiagError(
            f"--mask-names: no question of {dataset.name!r} names all its sources as the graph does, so none can be "
            "masked. Word the questions with the nodes' labels."
        )
    if left_out:
        notify(
            f"--mask-names left out {len(left_out):,} of {count(len(dataset), 'row')}, such as {left_out[0]!r}, "
            "because a source cannot be found in the question."
        )
    # A protocol of its own, so that it is never pooled with a twin that was stored with the real names in relations.
    extent = "also in relations" if known.in_relations else True
    return replace(
        dataset,
        name=dataset.name if keep_name else f"{dataset.name}-masked",
        instances=instances,
        identity={**dataset.identity, "mask_names": extent},
        about={**dataset.about, "not_masked": len(left_out)},
    )
