"""JSON, with the line of every key."""

import json
import re
from typing import Any

from ...arguments.plain import MAX_DEPTH, TOO_DEEP
from ...arguments.rebuild import Lined, ParseError

_TOKENS = re.compile(r'"(?:[^"\\]|\\.)*"?(?P<key>\s*:)?|[][{}\n]', re.DOTALL)


def _lines_of_keys(text: str) -> list[list[int]]:
    """Return the lines of each object's keys, in the order in which the objects close, as `json` hands them over."""
    line = 1
    closed = []
    opened: list[list[int]] = [[]]
    for token in _TOKENS.finditer(text):
        if token["key"]:
            opened[-1].append(line)
        elif token[0] in "[{":
            opened.append([])
            if len(opened) > MAX_DEPTH:
                raise ParseError(TOO_DEEP, line)
        elif token[0] in "]}" and len(opened) > 1:
            lines = opened.pop()
            if token[0] == "}":
                closed.append(lines)
        line += token[0].count("\n")
    return closed


def parse(text: str) -> Any:
    lines = iter(_lines_of_keys(text))
    try:
        return json.loads(text, object_pairs_hook=lambda pairs: Lined.of(pairs, next(lines)))
    except json.JSONDecodeError as error:
        raise ParseError(f"this is not JSON: {error.msg} at column {error.colno}", error.lineno) from None


def dump(plain: object, indent: str = "") -> str:
    """Return JSON with a line for each key, but with a list of numbers on one line."""
    inner = indent + "  "
    if isinstance(plain, dict) and plain:
        ends = "{}"
        items = [f"{json.dumps(key)}: {dump(value, inner)}" for key, value in plain.items()]
    elif isinstance(plain, list) and any(isinstance(item, dict) for item in plain):
        ends = "[]"
        items = [dump(item, inner) for item in plain]
    else:
        return json.dumps(plain)
    return f"{ends[0]}\n{inner}" + f",\n{inner}".join(items) + f"\n{indent}{ends[1]}"
