"""The commonest calls, without drawing in Python: a script draws, and tapes plan and run what it drew.

It takes an image on the host, with or without a mask. Whatever it can't do is left to the ordinary call, which has the
same result, since a draw is a pure function of its seed. docs/architecture.md has the whole picture.
"""

import struct
import threading
from collections.abc import Hashable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..arguments import PerAxis, edits, parsers_of
from ..backends.cpu.dispatch import MOST_STRUCTURES, Known, known_for, replay_all
from ..backends.cpu.program import scratch
from ..backends.cpu.script import GIVE_UP, Script, finished
from ..steps import Canvas, Form
from ..targets import Raster
from ..targets.grids import GRID_KEYS
from ..targets.rasters import FILES
from ..transforms.containers import Container
from ..transforms.frame import Frame
from .taping import Kind, chance_of, record

if TYPE_CHECKING:
    from .compose import Compose

MOST_TAPES = 96
"""For each member."""
_CREDIT, _WORTH = 256, 4
"""It stops trying after this many misses, and a hit makes up for that many."""
_MOST_VALUES = 1 << 28
"""Python hardly counts beside more, and the ordinary call explains what is too large."""
_pack_arrays = struct.Struct("=3q").pack


class _Route(NamedTuple):
    """For one series of outcomes: the result's kind, and the tapes of the image and of any mask."""

    key: Hashable
    kind: Kind
    known: Sequence[Known]


def _parts(holder: Any) -> Iterator[Any]:
    """The objects that make up its members and their arguments."""
    for member in holder.transforms:
        yield member
        kind: Any = type(member)
        for name in ("p", *parsers_of(kind)):
            value = vars(member).get(name)
            yield from value.values() if isinstance(value, PerAxis) else (value,)
        if isinstance(member, Container):
            yield from _parts(member)


class Express:
    """For one state of a pipeline. It is dropped when that changes."""

    def __init__(self, pipeline: "Compose") -> None:
        self._seen, self._parts = edits.latest, list(_parts(pipeline))
        lists = (own.transforms for own in (pipeline, *self._parts) if isinstance(own, Container))
        self._mutables = [own for own in (*lists, pipeline.additional_targets) if own is not None]
        self._copies = [own.copy() for own in self._mutables]
        self._members = [(place, own) for place, own in enumerate(pipeline.transforms) if chance_of(own) != 0]
        self._others = frozenset((*pipeline._roles(), *GRID_KEYS)) - {"image", "mask"}
        self._declared, self._range, self._options = pipeline.value_range, pipeline._value_ranges[0], pipeline._options
        self._tapes: list[list[bytes]] = [[] for _ in self._members]
        self._outcomes: list[dict[tuple[Hashable, ...], int]] = [{} for _ in self._members]
        self._most_numbers = [0] * len(self._members)
        self._kinds: list[Kind] = []
        self._starts: dict[Hashable, int] = {}
        self._routes: dict[Hashable, _Route] = {}
        self._script, self._credit = Script([b""] * len(self._members), 0), _CREDIT
        self._learning = threading.Lock()

    def holds(self, pipeline: "Compose") -> bool:
        """Whether the pipeline is still as it was."""
        try:
            if self._mutables != self._copies:
                return False
        except ValueError:  # it compared a new member, of which an argument is an array
            return False
        if (latest := edits.latest) != self._seen:
            if list(map(id, _parts(pipeline))) != list(map(id, self._parts)):
                return False
            self._seen = latest
        return True

    def takes(self, data: dict[str, Any]) -> bool:
        return self._credit > 0 and "image" in data and data.keys().isdisjoint(self._others)

    def borrowed(self, image: Any, mask: Any) -> list[Raster] | None:
        for given in (image, mask):
            if given is not None and type(given) is not np.ndarray and isinstance(given, FILES):
                return None
        rasters = [Raster("image", image, False, self._range)]
        if mask is not None:
            rasters.append(Raster("mask", mask, True, None))
            if rasters[1].device is not None or rasters[1].form.canvas != rasters[0].form.canvas:
                return None
        return rasters if rasters[0].device is None else None

    def call(self, seed: int, data: dict[str, Any]) -> bool:
        """Put the results in `data`, if it can."""
        rasters = self.takes(data) and self.borrowed(data["image"], data.get("mask"))
        if not rasters or not (drawn := self.draw(seed, rasters)):
            return False
        canvas, (key, (channels, encoding, delivery), tapes), numbers = drawn
        _, start, size = scratch.block
        results = {}
        for raster, known in zip(rasters, tapes):
            if plain := channels > 1 and raster.library == "numpy" and not (delivery or raster.is_mask):
                result = view = np.empty((canvas[1], canvas[0], channels), encoding.dtype)
            else:
                result, view = raster.prepare(raster.layout(canvas, channels, encoding, delivery))
            if not known.replay(known.tapes, _pack_arrays(id(raster.pixels), id(view), size) + numbers, start):
                self._routes.pop(key, None)  # in case the back end has started afresh
                return False
            results[raster.name] = result if plain else raster.hand_back(result, delivery)
        data.update(results)
        return True

    def run_all(self, samples: Sequence[tuple[int, Sequence[Raster], Sequence[Any]]], first: Frame) -> list[int]:
        """Each sample is a seed, rasters and their destinations, which suit a result like that of the `first` sample.

        Return the places of those that are left to do.
        """
        like = first.canvas, (first.channels, first.encoding, first.delivery)
        _, start, size = scratch.block
        listed: list[bytes | None] = []
        for seed, rasters, views in samples:
            drawn = self.draw(seed, rasters)
            if drawn and (drawn[0], drawn[1].kind) == like:
                for raster, view, known in zip(rasters, views, drawn[1].known):
                    listed += known.tapes, _pack_arrays(id(raster.pixels), id(view), size) + drawn[2]
            else:
                listed += (None, None) * len(rasters)
        return sorted({place // len(samples[0][1]) for place in replay_all(listed, start)})

    def draw(self, seed: int, rasters: Sequence[Raster]) -> tuple[Canvas, _Route, bytes] | None:
        form = rasters[0].form
        start = self._starts.get(form[1:])
        if start is None:
            self._learn(self._admit, form)
            return None
        missed, width, height, kind, outcomes, numbers = self._script.draw(seed, form[0], start)
        canvas = int(width), int(height)
        if missed >= 0:
            self._credit -= 1
            if outcomes[missed] != GIVE_UP and len(self._tapes[missed]) < MOST_TAPES:
                self._learn(self._record, missed, seed, canvas, int(kind))
            return None
        if width * height * self._kinds[int(kind)][0] > _MOST_VALUES:
            return None
        if self._credit < _CREDIT:
            self._credit += _WORTH
        key = outcomes, start, rasters[-1].form[1:]
        route = self._routes.get(key)
        if not route or len(route.known) != len(rasters):
            structures = [one for table, index in zip(self._outcomes, outcomes) for one in list(table)[index][1:]]
            found = [known_for(structures, own.form, self._options[own.is_mask]) for own in rasters]
            if None in found:
                return None
            if len(self._routes) >= MOST_STRUCTURES:
                self._routes.clear()
            route = self._routes[key] = _Route(key, self._kinds[int(kind)], list(filter(None, found)))
        return canvas, route, numbers

    def _learn(self, how: Any, *arguments: Any) -> None:
        """No thread waits for another. So a fork can at worst leave a child that learns no more."""
        if self._learning.acquire(blocking=False):
            try:
                how(*arguments)
            finally:
                self._learning.release()

    def _number_of(self, kind: Kind) -> int:
        if kind not in self._kinds:
            self._kinds.append(kind)
        return self._kinds.index(kind)

    def _admit(self, form: Form) -> None:
        if len(self._starts) < MOST_TAPES:
            self._starts[form[1:]] = self._number_of(Kind(*form[1:], None))

    def _record(self, index: int, seed: int, canvas: Canvas, kind: int) -> None:
        (place, member), outcomes = self._members[index], self._outcomes[index]
        tape, taped = record(member, place, seed, canvas, self._kinds[kind], kind, self._declared)
        made = None
        if taped:
            after = self._number_of(taped.kind)
            outcome = outcomes.setdefault((after, *taped.structures), len(outcomes))
            if made := finished(tape, outcome, (*taped.canvas, after), taped.numbers):
                self._most_numbers[index] = max(self._most_numbers[index], len(taped.numbers))
                self._credit += 1
        self._tapes[index].append(made or finished(tape, GIVE_UP, (0, 0, 0), ()) or b"")
        self._script = Script(list(map(b"".join, self._tapes)), sum(self._most_numbers))
