"""`--mask-names`: a data set's twin, whose names mean nothing."""

from missdiag_core.datasets.dataset import Dataset


def with_masked_names(dataset: Dataset, keep_name: bool) -> Dataset:
    """`keep_name` says that the user chose the name."""
    raise NotImplementedError
