"""What the public functions accept."""

import os
from typing import Any

File = str | os.PathLike[str]


def listed(items: Any) -> list[Any]:
    """One item may stand where a list of them is expected."""
    return list(items) if isinstance(items, list | tuple) else [items]
