"""The commonest calls, without drawing in Python: a script draws, and tapes plan and run what it drew.

It takes an image with or without a mask and boxes, or a volume with or without its mask. Whatever it can't do is left
to the ordinary call, which has the same result, since a draw is a pure function of its seed. See docs/architecture.md.
"""

import struct
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import proxy

import numpy as np

from ..arguments import PerAxis, edits, parsers_of
from ..backends.cpu.boxes import MISSED
from ..backends.cpu.dispatch import MOST_STRUCTURES, Known, known_for
from ..backends.cpu.program import scratch
from ..backends.cpu.script import GIVE_UP
from ..backends.unbuilt import Pattern
from ..steps import Form, Steps
from ..targets import Raster, Stack
from ..targets.grids import GRID_KEYS
from ..targets.rasters import FILES, Layout
from ..transforms.containers import Container
from ..transforms.functions import NoOp
from .express_boxes import BoxTable, BoxTapes
from .moving import has_gradient
from .scripting import Scripted
from .taping import Kind

if TYPE_CHECKING:
    from .compose import Compose

_CREDIT, _WORTH = 256, 4
"""It stops trying after this many misses, and a hit makes up for that many."""
_MOST_VALUES = 1 << 28
"""Python hardly counts beside more, and the ordinary call explains what is too large."""
pack_arrays = struct.Struct("=3q").pack


class _Result(NamedTuple):
    """How a raster's result is made. Its shape is `lead`, the height, the width and `trail`."""

    known: Known
    lead: tuple[int, ...]
    trail: tuple[int, ...]
    layout: Layout


class Route(NamedTuple):
    """For one series of outcomes."""

    outcomes: bytes
    kind: Kind
    pattern: Pattern
    results: Sequence[_Result]
    """On the host."""
    boxes: dict[bool, BoxTapes]


class Entry(NamedTuple):
    """A call's rasters, and the routes of all that differ from them only in size."""

    rasters: Sequence[Raster]
    width: int
    height: int
    start: int
    routes: dict[bytes, Route]


Draw = tuple[int, int, Route, bytes]
"""The result's width and height, the route, and the steps' numbers."""


def _parts(members: Sequence[Any]) -> Iterator[Any]:
    """The objects that make up these transforms and their arguments."""
    for member in members:
        yield from (member, isinstance(member, NoOp) and member._idle)
        kind: Any = type(member)
        for name in ("p", *parsers_of(kind)):
            value = vars(member).get(name)
            yield from value.values() if isinstance(value, PerAxis) else (value,)
        if isinstance(member, Container):
            yield from _parts(member.transforms)
        elif inner := getattr(member, "_restyles", None):
            yield from _parts([inner])


class Express:
    """For one state of a pipeline. It is dropped when that changes."""

    def __init__(self, pipeline: "Compose") -> None:
        self._pipeline = proxy(pipeline)
        self._seen, self._parts = edits.latest, list(_parts(pipeline.transforms))
        lists = (own.transforms for own in (pipeline, *self._parts) if isinstance(own, Container))
        self._mutables = [own for own in (*lists, pipeline.additional_targets) if own is not None]
        self._copies = [own.copy() for own in self._mutables]
        targets = frozenset((*pipeline._roles(), *GRID_KEYS))
        self._beside_image = targets - {"image", "mask", *pipeline._member.express_objects}
        self._beside_volume = targets - {"volume", "mask3d"}
        self._ranges, self._options, self._params = pipeline._value_ranges, pipeline._options, pipeline.bbox_params
        self._scripted, self._credit, self._stays = Scripted(pipeline), _CREDIT, pipeline._runner.wants_tensors
        self._routes: dict[Hashable, dict[bytes, Route]] = {}
        self._arrays: dict[Hashable, Entry] = {}
        """By the types and shapes of NumPy arrays, which spares borrowing them."""

    def holds(self, pipeline: "Compose") -> bool:
        """Whether the pipeline is still as it was."""
        try:
            if self._mutables != self._copies:
                return False
        except ValueError:  # it compared a new member, of which an argument is an array
            return False
        if (latest := edits.latest) != self._seen:
            if list(map(id, _parts(pipeline.transforms))) != list(map(id, self._parts)):
                return False
            self._seen = latest
        return True

    def takes(self, data: Mapping[str, Any]) -> bool:
        return self._credit > 0 and "image" in data and data.keys().isdisjoint(self._beside_image)

    def call(self, seed: int, data: dict[str, Any]) -> bool:
        """Put the results in `data`, if it can."""
        if self.takes(data):
            image, mask, axes = data["image"], data.get("mask"), 3
        elif self._credit > 0 and data.get("volume") is not None and data.keys().isdisjoint(self._beside_volume):
            image, mask, axes = data["volume"], data.get("mask3d"), 4
        else:
            return False
        key: Any = None
        if type(image) is np.ndarray and (mask is None or type(mask) is np.ndarray):
            key = axes, image.dtype, image.shape, None if mask is None else (mask.dtype, mask.shape)
        if entry := self._arrays.get(key):
            sources: Sequence[Any] = image, mask
        elif entry := self._on_host(image, mask, axes, key):
            sources = [own.items(own.pixels)[0] for own in entry.rasters]
        if entry and axes == 3 and not entry.rasters[0].form.encoding.integer:
            self._pipeline._check_ranges([entry.rasters[0].with_pixels(sources[0])])
        if not entry or not (drawn := self.draw(seed, entry)):
            return False
        width, height, route, numbers = drawn
        done = {} if data.get("bboxes") is None else self.boxes(seed, data, entry, route, numbers)
        if done is None:
            return False
        _, start, size = scratch.block
        for raster, source, (known, lead, trail, layout) in zip(entry.rasters, sources, route.results):
            result = np.empty((*lead, height, width, *trail), layout.dtype)
            reads = source if source.ndim == axes else source[..., None]
            writes = result if trail else layout.channels_last(result)
            if not known.replay(known.tapes, pack_arrays(id(reads), id(writes), size) + numbers, start):
                entry.routes.pop(route.outcomes, None)  # in case the back end has started afresh
                return False
            done[raster.name] = raster.hand_back(result, route.kind.delivery)
        data.update(done)
        return True

    def admitted(self, image: Any, mask: Any) -> Entry | None:
        if isinstance(image, FILES) or isinstance(mask, FILES):
            return None
        rasters = [Raster("image", image, False, self._ranges[0], self._stays)]
        if mask is not None:
            rasters.append(Raster("mask", mask, True, None, self._stays))
        return self.entry(rasters)

    def _admitted_volume(self, volume: Any, mask: Any) -> Entry | None:
        given = {"volume": volume} if mask is None else {"volume": volume, "mask3d": mask}
        return self.entry([Stack(name, own, name, self._ranges[1], (1, 1)) for name, own in given.items()])

    def _on_host(self, image: Any, mask: Any, axes: int, key: Hashable) -> Entry | None:
        entry = None if self._stays else (self.admitted if axes == 3 else self._admitted_volume)(image, mask)
        if not entry or entry.rasters[0].device is not None:
            return None
        if key and all(own.given.dtype.isnative for own in entry.rasters):
            if len(self._arrays) >= MOST_STRUCTURES:
                self._arrays.clear()
            self._arrays[key] = entry._replace(rasters=[own.emptied() for own in entry.rasters])
        return entry

    def entry(self, rasters: Sequence[Raster]) -> Entry | None:
        image, last = rasters[0], rasters[-1]
        if last.device != image.device or last.form.canvas != image.form.canvas or last.depth != image.depth:
            return None
        if image.device is not None and any(map(has_gradient, rasters)):
            return None
        if (start := self._scripted.start(image.form, image.depth)) is None:
            return None
        alike = image.device, image.depth, *[(own.form[1:], own.library, own.flat) for own in rasters]
        width, height = image.form.canvas
        return Entry(rasters, width, height, start, self._routes.setdefault(alike, {}))

    def draw(self, seed: int, entry: Entry) -> Draw | None:
        rasters, width, height, start, routes = entry
        missed, width, height, kind, outcomes, numbers = self._scripted.script.draw(seed, width, height, start)
        if missed >= 0:
            if outcomes[missed] == GIVE_UP or not self._scripted.learn(missed, seed, (width, height), kind):
                self._credit -= 1
            return None
        if self._credit < _CREDIT:
            self._credit += _WORTH
        if not (route := routes.get(outcomes)):
            if not (route := self._route(outcomes, self._scripted.kinds[kind], rasters)):
                return None
            if len(routes) >= MOST_STRUCTURES:
                routes.clear()
            routes[outcomes] = route
        values = width * height * (route.kind.depth or 1) * route.kind.channels
        return (width, height, route, numbers) if values <= _MOST_VALUES else None

    def draw_like(self, first: Draw, seeds: Sequence[int], entries: Sequence[Entry]) -> tuple[list[Any], list[bytes]]:
        """The routes and numbers of samples that share their routes. `first` is what the first of them has drawn.

        A sample has no route unless its result is laid out like the first's.
        """
        _, widths, heights, starts, (known, *_) = zip(*entries)
        heads, outcomes, numbers = self._scripted.script.draw_all(seeds, widths, heights, starts)
        routes, size, kind = list(map(known.get, outcomes)), first[:2], first[2].kind
        self._credit = min(self._credit + _WORTH * (alike := heads.count(heads[0])), _CREDIT)
        for at, head in enumerate(heads) if alike < len(heads) or not all(routes) else ():
            if head != heads[0] or not routes[at]:
                own = self.draw(seeds[at], entries[at])  # which may learn something
                routes[at], numbers[at] = own[2:] if own and own[:2] == size and own[2].kind == kind else (None, b"")
        return routes, numbers

    def _route(self, outcomes: bytes, kind: Kind, rasters: Sequence[Raster]) -> Route | None:
        structures, results = self._scripted.structures(outcomes), []
        for raster in rasters if rasters[0].device is None else ():
            canvas = (0, 0, kind.depth) if kind.depth else (0, 0)
            if not (known := known_for(structures, raster.form._replace(canvas=canvas), self._options[raster.is_mask])):
                return None
            layout = raster.layout(canvas, kind.channels, kind.encoding, kind.delivery)
            rows = layout.shape.index(0)
            results.append(_Result(known, layout.shape[:rows], layout.shape[rows + 2 :], layout))
        return Route(outcomes, kind, {}, results, defaultdict(BoxTapes))

    def steps(self, seed: int, form: Form) -> Steps:
        """Those that the script drew."""
        return self._scripted.steps(seed, form)

    def table(self, data: Mapping[str, Any]) -> BoxTable | None:
        try:
            return BoxTable(data, self._params) if self._params else None
        except (TypeError, ValueError):
            return None

    def boxes(self, seed: int, data: Mapping[str, Any], entry: Entry, route: Route, numbers: bytes) -> Any:
        """One sample's and their label fields by name, or None if the ordinary call must see to them."""
        if not (table := self.table(data)):
            return None
        if (kept := table.carry(route.boxes[table.cuts], entry.width, entry.height, numbers)) >= 0:
            return table.survivors(kept)
        if kept == MISSED:
            form = entry.rasters[0].form
            route.boxes[table.cuts].learn(form.canvas, table.cuts, partial(self.steps, seed, form))
        return None
