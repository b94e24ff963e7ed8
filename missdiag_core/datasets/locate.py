"""From the DATA argument to files."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from missdiag_core.datasets.formats.in_memory import Data, Rows, Source
from missdiag_core.datasets.limits import BadRow, listed
from missdiag_core.datasets.terms import text_of
from missdiag_core.errors import MissDiagError, first_line, unknown_name
from missdiag_core.notices import notify
from missdiag_core.protocol.hashing import digest
from missdiag_core.resources import DATA

KGQAGEN = "lianglz/KGQAGen-10k"
KGQAGEN_REVISION = "145034b656c0009568697e370afe6a18f6c7c053"


@dataclass(frozen=True)
class _Benchmark:
    files: Callable[[str], list[Path]]
    splits: tuple[str, ...]
    """Those that share no row. Each is background for the others."""
    alone: tuple[str, ...] = ()
    """Those that are their own background."""
    credit: str = ""


def _rog(name: str, revision: str, credit: str) -> _Benchmark:
    """No other split is background: they run to gigabytes, and a subgraph already holds its sources' edges."""
    return _Benchmark(
        lambda split: split_files(f"rmanluo/RoG-{name}", "validation" if split == "dev" else split, revision),
        (),
        ("train", "dev", "validation", "test"),
        f"{credit}, with the Freebase subgraphs of RoG (Luo et al., ICLR 2024)",
    )


_BENCHMARKS = {
    "atlas": _Benchmark(
        lambda split: [DATA / "atlas" / f"{split}.jsonl"],
        ("train", "dev"),
        credit="template-generated geography questions over facts from GeoNames (CC BY 4.0)",
    ),
    "kgqagen": _Benchmark(
        lambda split: [kgqagen_file(split)],
        ("train", "dev", "test"),
        ("full",),
        "KGQAGen-10k (Zhang et al., NeurIPS 2025), over Wikidata",
    ),
    "webqsp": _rog("webqsp", "c0632533135a06f8c5d536b420deec5fcb5c58f3", "WebQSP (Yih et al., ACL 2016)"),
    "cwq": _rog("cwq", "b0f6275586286312c4e99ef4b0adc65463c91f8e", "CWQ (Talmor and Berant, NAACL 2018)"),
}
GRAPHS = {"atlas:today": DATA / "atlas" / "today.tsv", "atlas:2019": DATA / "atlas" / "2019.tsv"}


def graph_path(name: str) -> Path:
    """A bundled graph, or a user's file or folder."""
    return GRAPHS.get(name) or Path(name).expanduser()


@dataclass(frozen=True)
class Location:
    name: str
    files: Sequence[Source]
    other_splits: Callable[[], list[Path]] = list
    """Fetched only if the default background is needed."""
    credit: str = ""


def locate(data: Data) -> Location:
    if isinstance(data, Rows):
        return Location(data.name, [data])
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
        if split not in benchmark.splits + benchmark.alone:
            raise unknown_name(f"split of {prefix}", split, benchmark.splits + benchmark.alone)
        others = [other for other in benchmark.splits if other != split and split not in benchmark.alone]
        return Location(
            data,
            benchmark.files(split),
            lambda: [file for other in others for file in benchmark.files(other)],
            benchmark.credit,
        )
    if data.startswith("hf:"):
        if not re.fullmatch(r"hf:[\w.-]+/[\w.-]+", prefix) or not split:
            raise MissDiagError(f"{data}: a hub data set is written hf:OWNER/NAME:SPLIT.")
        return Location(data, split_files(prefix.removeprefix("hf:"), split))
    if prefix and (folder := Path(prefix).expanduser()).is_dir():
        return _in_folder(folder, split)
    named = ", ".join(f"{name}:dev" for name in _BENCHMARKS)
    raise MissDiagError(f"{data}: no such file. DATA is a file, a benchmark ({named}) or hf:OWNER/NAME:SPLIT.")


def _in_folder(folder: Path, split: str) -> Location:
    for name in (f"{split}_simple.json", f"{split}.json", f"{split}.jsonl", f"qa_{split}.txt"):
        if (folder / name).is_file():
            return Location(f"{folder.resolve().name}/{split}", [folder / name])
    raise MissDiagError(
        f"{folder}: there is no {split}_simple.json or {split}.json here. Pass the question file itself."
    )


def rows_of(data: Any) -> Rows:
    """A DataFrame or a list of dicts, for `locate`."""
    import pandas as pd

    description = "DataFrame" if isinstance(data, pd.DataFrame) else "list"
    if isinstance(data, pd.DataFrame):
        if not data.columns.is_unique:
            raise MissDiagError(f"The DataFrame has the column {data.columns[data.columns.duplicated()][0]!r} twice.")
        named = [name for name in data.index.names if name is not None and name not in data.columns]
        data = (data.reset_index(named) if named else data).to_dict("records")
    elif not isinstance(data, Iterable) or isinstance(data, Mapping | bytes):
        raise MissDiagError(
            f"load: data is a file, a benchmark's name, a DataFrame or a list of dicts, not {type(data).__name__}."
        )

    def plain(value: Any) -> Any:
        if value is pd.NA or value is pd.NaT:
            return None
        if isinstance(value, Mapping | Set):
            return dict(value) if isinstance(value, Mapping) else sorted(value, key=str)
        return value.tolist() if hasattr(value, "tolist") else text_of(value, "each value")

    lines = []
    for number, row in enumerate(data, start=1):
        try:
            if not isinstance(row, Mapping):
                raise BadRow(f"a row must be a dict, not {type(row).__name__}")
            lines.append(json.dumps(row, default=plain))
        except (BadRow, TypeError, ValueError, RecursionError) as problem:
            raise MissDiagError(f"The {description}, row {number}: {first_line(problem)}.") from None
    return Rows(f"rows-{digest(sorted(lines))[:6]}", description, tuple(lines))


# Data sets on the Hugging Face hub.


def kgqagen_file(split: str) -> Path:
    from huggingface_hub import hf_hub_download

    name = f"data/{split}-00000-of-00001.parquet"
    with _explaining(KGQAGEN, name):
        return Path(hf_hub_download(KGQAGEN, name, repo_type="dataset", revision=KGQAGEN_REVISION))


def split_files(repository: str, split: str, revision: str | None = None) -> list[Path]:
    """The Parquet files of one split, in order. `CONFIG/SPLIT` picks among several configurations."""
    from huggingface_hub import hf_hub_download, list_repo_files

    if revision and (kept := _downloaded(repository, split, revision)):
        return kept
    folder, _, name = split.rpartition("/")
    with _explaining(repository, "the split's Parquet files"):
        files = list_repo_files(repository, repo_type="dataset", revision=revision)
        parquet = sorted(file for file in files if file.endswith(".parquet"))
        of_split = re.compile(rf"(^|/){re.escape(name)}(-\d+-of-[^/]+|/[^/]+|\.parquet)$")
        files = [file for file in parquet if of_split.search(file) and file.startswith(f"{folder}/" if folder else "")]
        if not files:
            raise MissDiagError(f"hf:{repository} has no split {split!r}. Its Parquet files: {parquet[:12] or 'none'}.")
        if len(folders := {str(PurePosixPath(file).parent) for file in files}) > 1:
            raise MissDiagError(
                f"hf:{repository} has the split {name!r} in several folders ({listed(sorted(folders))}). "
                f"Choose one, as in hf:{repository}:{min(folders).split('/')[0]}/{name}."
            )
        return [Path(hf_hub_download(repository, file, repo_type="dataset", revision=revision)) for file in files]


def _downloaded(repository: str, split: str, revision: str) -> list[Path]:
    """The split's files, if the hub's cache has them all. Listing them needs the hub, and a run must resume without."""
    from huggingface_hub.constants import HF_HUB_CACHE

    folder = Path(HF_HUB_CACHE, f"datasets--{repository.replace('/', '--')}", "snapshots", revision, "data")
    files = sorted(file for file in folder.glob(f"{split}-*.parquet") if file.is_file())
    return files if all(f"-of-{len(files):05}" in file.name for file in files) else []


@contextmanager
def _explaining(repository: str, wanted: str) -> Iterator[None]:
    try:
        yield
    except MissDiagError:
        raise
    except Exception as error:  # the hub client's errors and its HTTP library's share no base class
        raise MissDiagError(
            f"The Hugging Face hub cannot be reached, or does not serve {repository} ({first_line(error)}). "
            f"Download {wanted} from https://huggingface.co/datasets/{repository} and pass the file instead, "
            "as in: missdiag run dev.parquet ..."
        ) from error
