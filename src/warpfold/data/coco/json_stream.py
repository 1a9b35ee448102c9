"""A large JSON object, read a piece at a time.

`json.load` would hold a Python object for every number, several times the size of the file, and know no lines.
"""

import json
import re
from collections.abc import Collection, Iterator
from typing import Any

from ..report import DatasetError

_MARK = re.compile(r"[ \t\n\r]*(.?)[ \t\n\r]*", re.DOTALL)
_decode = json.JSONDecoder().raw_decode


class JsonStream:
    """Reads the top level of a JSON object itself, and leaves each piece to `json`. `name` is for messages."""

    def __init__(self, name: str, text: str) -> None:
        self._name = name
        self._text = text
        self._at = self._counted = 0
        self.line = 1
        """The line on which the latest piece starts."""

    def pieces(self, lists: Collection[str]) -> Iterator[tuple[str, Any]]:
        """Yield each key with its value. A key among `lists` comes once for each element of its value."""
        seen = set()
        self._expect("{", "an object, in { }")
        for _ in self._until("}"):
            key = self._value()
            if not isinstance(key, str) or key in seen:
                raise self._error(f"the key {key!r} is given twice" if isinstance(key, str) else "expected a key")
            seen.add(key)
            self._expect(":", "':'")
            if key not in lists:
                yield key, self._value()
            elif self._text.startswith("null", self._at):
                self._value()
            else:
                self._expect("[", f"a list of {key}")
                for _ in self._until("]"):
                    yield key, self._value()
        if self._at < len(self._text):
            raise self._error("more follows the end of the JSON")

    def _until(self, end: str) -> Iterator[None]:
        """Yield once before each element, which the caller reads. Consume the commas and the closing bracket, `end`."""
        if self._text.startswith(end, self._at):
            self._expect(end, end)
            return
        yield
        while self._expect("," + end, f"',' or '{end}'") == ",":
            yield

    def _expect(self, marks: str, what: str) -> str:
        """Consume one of these characters, and return it. `what` describes them in the error."""
        found: Any = _MARK.match(self._text, self._at)
        if not found[1] or found[1] not in marks:
            self._at = found.start(1)
            raise self._error(f"expected {what}, but found {repr(found[1]) if found[1] else 'the end of the file'}")
        self._at = found.end()
        return found[1]

    def _value(self) -> Any:
        self.line += self._text.count("\n", self._counted, self._at)
        self._counted = self._at
        try:
            value, self._at = _decode(self._text, self._at)
        except json.JSONDecodeError as error:
            self._at = error.pos
            raise self._error(f"this is not JSON: {error.msg.removesuffix(' at')}") from None
        except (RecursionError, ValueError):
            raise self._error("it is nested too deeply, or holds a number of thousands of digits") from None
        return value

    def _error(self, message: str) -> DatasetError:
        line, column = self._text.count("\n", 0, self._at) + 1, self._at - self._text.rfind("\n", 0, self._at)
        return DatasetError(f"{self._name}, line {line}, column {column}: {message}")
