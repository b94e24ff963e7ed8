"""A DataFrame or a list of rows, as the JSON Lines that it would be saved as."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Rows:
    """Stands where a file's path does. It is a copy, so a later change to the caller's rows changes nothing."""

    name: str
    """Follows from the content, so that other rows are never taken for more of the same data set."""
    description: str
    lines: tuple[str, ...] = field(repr=False)

    def __str__(self) -> str:
        return f"The {self.description}"

    def is_file(self) -> bool:
        return True

    def samefile(self, _: Path) -> bool:
        return False


Source = Path | Rows
Data = str | Rows
