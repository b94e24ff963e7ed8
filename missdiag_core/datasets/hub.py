"""Data sets on the Hugging Face hub."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from missdiag_core.errors import MissDiagError, first_line

KGQAGEN = "lianglz/KGQAGen-10k"
KGQAGEN_REVISION = "145034b656c0009568697e370afe6a18f6c7c053"


def kgqagen_file(split: str) -> Path:
    from huggingface_hub import hf_hub_download

    name = f"data/{split}-00000-of-00001.parquet"
    with _explaining(KGQAGEN, name):
        return Path(hf_hub_download(KGQAGEN, name, repo_type="dataset", revision=KGQAGEN_REVISION))


def split_files(repository: str, split: str) -> list[Path]:
    """The Parquet files of one split, in order. `CONFIG/SPLIT` picks among several configurations."""
    from huggingface_hub import hf_hub_download, list_repo_files

    folder, _, name = split.rpartition("/")
    with _explaining(repository, "the split's Parquet files"):
        parquet = sorted(file for file in list_repo_files(repository, repo_type="dataset") if file.endswith(".parquet"))
        of_split = re.compile(rf"(^|/){re.escape(name)}(-\d+-of-[^/]+|/[^/]+|\.parquet)$")
        files = [file for file in parquet if of_split.search(file) and file.startswith(f"{folder}/" if folder else "")]
        if not files:
            raise MissDiagError(f"hf:{repository} has no split {split!r}. Its Parquet files: {parquet[:12] or 'none'}.")
        if len(folders := {str(PurePosixPath(file).parent) for file in files}) > 1:
            raise MissDiagError(
                f"hf:{repository} has the split {name!r} in several folders ({', '.join(sorted(folders))}). "
                f"Choose one, as in hf:{repository}:{min(folders).split('/')[0]}/{name}."
            )
        return [Path(hf_hub_download(repository, file, repo_type="dataset")) for file in files]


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
