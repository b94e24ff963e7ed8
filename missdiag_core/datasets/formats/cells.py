"""Lists and mappings written into one cell: as JSON, as Python prints them, or as NumPy does."""

import ast
import re
import warnings
from typing import Any

from missdiag_core.datasets.formats.json_stream import DECODER, decimal_text
from missdiag_core.datasets.limits import MAX_NESTING, TOO_DEEP, BadRow

_TOKEN = re.compile(
    r"""(?P<skip>[\s,:]+|dtype=(?:'[^']*'|\w+))
    |(?P<text>'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")
    |(?P<call>(?:array|list|np\.\w+)\()
    |(?P<open>[\[({])|(?P<close>[\])}])
    |(?P<number>[+-]?\d+(?:\.\d*)?(?:e[+-]?\d+)?)
    |(?P<missing>None|nan|null)
    |(?P<other>.)""",
    re.VERBOSE | re.DOTALL,
)
_CLOSERS = {"[": "]", "(": ")", "{": "}"}
_STRUCTURE = re.compile(r"""[\[{]\s*(?:['"“‘\[({\]}]|array\(|list\(|np\.|[+-]?\d[\d\s.,+-]*\]$)|\(\s*['"(].*,""")


def unpack(value: Any) -> Any:
    """The list or mapping that a text holds. Anything else, such as the title `[REC]`, is returned as it is."""
    if not isinstance(value, str) or not _STRUCTURE.match(text := value.strip()):
        return value
    try:
        return DECODER.decode(text)
    except RecursionError:
        raise BadRow(TOO_DEEP) from None
    except ValueError:
        return _parse_printed(text)


def _parse_printed(text: str) -> Any:
    """Not `literal_eval` of the whole, which would glue NumPy's ['a' 'b'] into one name."""
    unreadable = BadRow(f"the list {text[:60]!r} is cut off or cannot be read")
    stack: list[tuple[str, list[Any]]] = [("", [])]
    for token in _TOKEN.finditer(text):
        kind, written = token.lastgroup, token[0]
        if kind in ("open", "call"):
            stack.append((written, []))
            if len(stack) > MAX_NESTING:
                raise BadRow(TOO_DEEP)
        elif kind == "close":
            opener, items = stack.pop()
            is_call, is_mapping = len(opener) > 1, opener == "{" and ":" in text
            if _CLOSERS.get(opener[-1:]) != written or (is_call and len(items) != 1):
                raise unreadable
            if is_mapping and (len(items) % 2 or not all(isinstance(key, str) for key in items[::2])):
                raise unreadable
            value: Any = dict(zip(items[::2], items[1::2], strict=True)) if is_mapping else items
            stack[-1][1].append(items[0] if is_call else value)
        elif kind == "text":
            stack[-1][1].append(_unquote(written, unreadable))
        elif kind in ("number", "missing"):
            stack[-1][1].append(decimal_text(written) if kind == "number" else None)
        elif kind == "other":
            raise unreadable
    if len(stack) != 1 or len(stack[0][1]) != 1:
        raise unreadable
    return stack[0][1][0]


def _unquote(written: str, unreadable: BadRow) -> str:
    if "\\" not in written:
        return written[1:-1]
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(written)
    except (SyntaxError, ValueError):
        raise unreadable from None
