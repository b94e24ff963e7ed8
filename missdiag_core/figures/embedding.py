"""The viewer inside a web page, with everything that it needs inline."""

from functools import cache
from importlib.resources import files
from typing import Any

from jinja2.utils import htmlsafe_json_dumps

_ASSETS = files("missdiag_core.figures") / "assets"
_SCRIPTS = ("layout.js", "marks.js", "panels.js", "editor.js", "viewer.js")


@cache
def viewer_script() -> str:
    """Defines `drawViewer`. pyvis's templates fetch scripts from elsewhere, so we take only its vis-network."""
    library = (files("pyvis") / "templates/lib/vis-9.1.2/vis-network.min.js").read_text(encoding="utf-8")
    ours = "\n".join((_ASSETS / name).read_text(encoding="utf-8") for name in _SCRIPTS)
    return (
        f"{library.partition('//# sourceMappingURL')[0]};\n(() => {{\n{ours}\nwindow.drawViewer = drawViewer;\n}})();"
    )


@cache
def viewer_styles() -> str:
    """The CSS of every element of the class `viewer`."""
    return (_ASSETS / "viewer.css").read_text(encoding="utf-8")


def viewer_assets() -> str:
    """Once for each page, before its viewers."""
    return f"<style>{viewer_styles()}</style><script>{viewer_script()}</script>"


def viewer_element(data: dict[str, Any], switchable: bool = False) -> str:
    """With `switchable`, the viewer has buttons of its own that enlarge a panel, and can be printed."""
    arguments = htmlsafe_json_dumps(data | {"switchable": switchable})
    call = f"drawViewer(document.currentScript.previousElementSibling, {arguments})"
    return f'<div class="viewer"></div><script>{call}</script>'
