"""The viewer inside a web page, with everything that it needs inline."""

from functools import cache
from importlib.resources import files
from typing import Any

from jinja2.utils import htmlsafe_json_dumps


@cache
def viewer_assets() -> str:
    """Once for each page. pyvis's templates fetch scripts from elsewhere, so we take only its vis-network."""
    library = (files("pyvis") / "templates/lib/vis-9.1.2/vis-network.min.js").read_text(encoding="utf-8")
    ours = files("missdiag_core.figures") / "assets"
    styles, script = ((ours / name).read_text(encoding="utf-8") for name in ("viewer.css", "viewer.js"))
    library = library.partition("//# sourceMappingURL")[0]
    return f"<style>{styles}</style><script>{library}</script><script>{script}</script>"


def viewer_element(data: dict[str, Any], switchable: bool = False) -> str:
    """With `switchable`, the viewer has buttons of its own that enlarge a panel."""
    arguments = htmlsafe_json_dumps(data | {"switchable": switchable})
    call = f"drawViewer(document.currentScript.previousElementSibling, {arguments})"
    return f'<div class="viewer"></div><script>{call}</script>'


def viewer_page(data: dict[str, Any]) -> str:
    return f'<!doctype html><meta charset="utf-8">{viewer_assets()}<body style="margin:0">{viewer_element(data)}</body>'


def viewer_height(data: dict[str, Any]) -> int:
    """In pixels, after `viewer.css`, with room for two lines of legend and of note."""
    panels = len(data["panels"])
    return (650 if panels == 1 else 378 * ((panels + 1) // 2)) + 58 + 44 * bool(data["note"])
