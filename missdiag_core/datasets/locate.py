"""From the DATA argument to files."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from missdiag_core.datasets import hub
from missdiag_core.errors import MissDiagError, unknown_name
from missdiag_core.notices import notify
from missdiag_core.resources import DATA


@dataclass(frozen=True)
class _Benchmark:
    file: Callable[[str], Path]
    splits: tuple[str, ...]
    """The splits that share no row."""
    unions: tuple[str, ...] = ()
    credit: str = ""


_BENCHMARKS = {
    "atlas": _Benchmark(
        lambda split: DATA / "atlas" / f"{split}.jsonl",
        ("train", "dev"),
        credit="template-generated geography questions over facts from GeoNames (CC BY 4.0)",
    ),
    "kgqagen": _Benchmark(
        hub.kgqagen_file, ("train", "dev", "test"), ("full",), "KGQAGen-10k (Zhang et al., NeurIPS 2025), over Wikidata"
    ),
}


@dataclass(frozen=True)
class Location:
    name: str
    files: list[Path]
    other_splits: Callable[[], list[Path]] = list
    """Fetched only if the default background is needed."""
    credit: str = ""


def locate(data: str) -> Location:
    path = Path(data).expanduser()
    prefix, _, split = data.rpartition(":")
    if path.is_file():
        path = path.absolute()
        stem = Path(path.name.removesuffix(".gz")).stem
        return Location(f"{path.parent.resolve().name}/{stem}".lstrip("/"), [Path(data).expanduser()])
    if path.is_dir():
        notify(f"{path} is a folder: reading its dev split. For another, write {path}:test.")
        return _in_folder(path, "dev")
    if prefix in _BENCHMARKS:
        benchmark = _BENCHMARKS[prefix]
        if split not in benchmark.splits + benchmark.unions:
            raise unknown_name(f"split of {prefix}", split, benchmark.splits + benchmark.unions)
        others = [other for other in benchmark.splits if other != split and split not in benchmark.unions]
        return Location(data, [benchmark.file(split)], lambda: list(map(benchmark.file, others)), benchmark.credit)
    if data.startswith("hf:"):
        if not re.fullmatch(r"hf:[\w.-]+/[\w.-]+", prefix) or not split:
            raise MissDiagError(f"{data}: a hub data set is written hf:OWNER/NAME:SPLIT.")
        return Location(data, hub.split_files(prefix.removeprefix("hf:"), split))
    if prefix and Path(prefix).is_dir():
        return _in_folder(Path(prefix), split)
    named = ", ".join(f"{name}:dev" for name in _BENCHMARKS)
    raise MissDiagError(f"{data}: no such file. DATA is a file, a benchmark ({named}) or hf:OWNER/NAME:SPLIT.")


def _in_folder(folder: Path, split: str) -> Location:
    for name in (f"{split}_simple.json", f"{split}.json", f"{split}.jsonl", f"qa_{split}.txt"):
        if (folder / name).is_file():
            return Location(f"{folder.resolve().name}/{split}", [folder / name])
    raise MissDiagError(
        f"{folder}: there is no {split}_simple.json or {split}.json here. Pass the question file itself."
    )
