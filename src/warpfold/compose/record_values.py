"""The named values in a replay record: writing them as plain data, and finding those that were edited since.

A draw's values depend on each other, as a matrix does on an angle. So each has a checksum, which tells the one that a
user changed from those that must now follow it.
"""

import json
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from ..arguments import from_plain, suggestion, to_plain
from ..transforms.base import Transform
from ..transforms.frame import Frame
from ..transforms.naming import NamingRng
from ..transforms.rng import Rng

Plain = Mapping[str, Any]


def _checksum(state: str, plain: Any) -> int:
    return zlib.crc32(json.dumps([state, plain], sort_keys=True, default=repr).encode())


def stored_values(state: str, values: Plain) -> Plain:
    """The entries of a draw that hold its values."""
    params = to_plain(values)
    return {"params": params, "checksums": {name: _checksum(state, plain) for name, plain in params.items()}}


class Values(NamedTuple):
    """The values of one draw of a record."""

    edited: Plain
    stored: Plain
    """All of them, if none was edited. Otherwise the rest are drawn again, so that they follow the edit."""

    def generator(self, draw: Plain, frame: Frame) -> Rng:
        """The generator that repeats the draw on this frame. Stored values serve the recorded size only."""
        rng = Rng.resumed(draw["state"])
        fits = all(recorded == side for recorded, side in zip(draw["size"][::-1], (*frame.canvas, frame.depth)) if side)
        return NamingRng(rng, self.edited, self.stored if fits else None) if self.edited or self.stored else rng


def _values(draw: Plain, shown: Any) -> Values:
    """`shown` is the copy of the draw's `params` beside the transform's arguments, where an edit counts too."""
    params, checksums = draw.get("params") or {}, draw["checksums"]
    edited = {}
    for name, plain in (*params.items(), *(shown.items() if isinstance(shown, Mapping) else ())):
        if name not in checksums:
            raise ValueError(f"nothing reads {name!r}{suggestion(str(name), map(str, checksums))}")
        if _checksum(draw["state"], plain) != checksums[name]:
            edited[name] = from_plain(plain)
    return Values(edited, {} if edited else {name: from_plain(plain) for name, plain in params.items()})


def values_of(record: Plain) -> Iterator[Values]:
    """Yield the values of each draw. Those of older records, and of transforms that run through hooks, are empty."""
    last = {tuple(draw["place"]): draw for draw in record["draws"]}
    for draw in record["draws"]:
        node = record
        for index in draw["place"]:
            node = node["transforms"][index]
        shown = node.get("params") if last[tuple(draw["place"])] is draw else None
        try:
            values = _values(draw, shown) if "checksums" in draw else Values({}, {})
        except (TypeError, ValueError) as error:
            raise ValueError(f"the record is damaged: params of the transform at {draw['place']}: {error}") from None
        yield values


@contextmanager
def blaming_edits(transform: Transform, values: Values) -> Iterator[None]:
    """Name the edited values if the draw's arithmetic fails on them, as it does on corners that lie on a line."""
    try:
        yield
    except ArithmeticError as error:
        if not values.edited:
            raise
        raise ValueError(
            f"{type(transform).__name__}: can't use the edited {', '.join(values.edited)}: {error}"
        ) from error
