"""Arguments that check themselves. A field's annotation carries the function that parses what the user gave."""

from .checked import Checked, parsers_of
from .declaring import dataclass
from .parsers import (
    Parser,
    PerAxis,
    accepted_by,
    accepting,
    flag,
    integer,
    number,
    numbers,
    one_of,
    optional,
    pair,
    parsed,
    per_axis,
    sequence,
    string,
)
from .plain import to_plain
from .rebuild import from_plain
from .spelling import suggestion

__all__ = [
    "Checked",
    "Parser",
    "PerAxis",
    "accepted_by",
    "accepting",
    "dataclass",
    "flag",
    "from_plain",
    "integer",
    "number",
    "numbers",
    "one_of",
    "optional",
    "pair",
    "parsed",
    "parsers_of",
    "per_axis",
    "sequence",
    "string",
    "suggestion",
    "to_plain",
]
