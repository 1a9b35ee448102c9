"""The rows of the output: which object each one is, and which way it came."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ..geometry.clipping import Shape
from ..geometry.routes import Flags, Route
from ..geometry.shapes import Remains, carry_shapes
from .box_filters import sifted
from .box_formats import Indices


class Rows(NamedTuple):
    routes: Sequence[Route]
    ways: Indices
    """The index of each row's route."""
    sources: Indices
    """The row of the input that each came from."""

    @staticmethod
    def product(routes: Sequence[Route], sources: Indices) -> "Rows":
        """Each of these objects on each route."""
        if len(routes) == 1:
            return Rows(routes, np.zeros(len(sources), np.intp), sources)
        return Rows(routes, np.arange(len(routes)).repeat(len(sources)), np.tile(sources, len(routes)))

    @staticmethod
    def unrouted(sources: Indices) -> "Rows":
        """Those that a `Carrier` gave, which only say where they came from."""
        return Rows((), sources, sources)

    @staticmethod
    def slotted(routes: Sequence[Route], visible: Flags, keep_all: bool) -> "Rows":
        """Each object in its own place, and then its further appearances. `visible` is shaped (routes, objects)."""
        own = visible[: sum(not route.copy for route in routes)]
        first, slots = own.argmax(axis=0), np.flatnonzero(own.any(axis=0) | keep_all)
        if len(routes) == 1:
            return Rows(routes, first[slots], slots)
        further = visible.copy()
        further[first[slots], slots] = False
        ways, sources = further.nonzero()
        return Rows(routes, np.concatenate((first[slots], ways)), np.concatenate((slots, sources)))

    def where(self, keep: Flags | Indices) -> "Rows":
        return Rows(self.routes, self.ways[keep], self.sources[keep])

    def mirrored(self) -> Flags:
        return np.array([route.mirrors for route in self.routes])[self.ways]

    def by_route(self) -> Iterator[tuple[Route, Indices]]:
        """Each route that has rows, with their places."""
        for way in sorted(set(self.ways.tolist())):
            yield self.routes[way], (self.ways == way).nonzero()[0]

    def sifted(self, shapes: Sequence[Shape]) -> "Rows":
        """Those whose objects, of these shapes, pass every BoxFilter on their way."""
        if not any(route.sieves for route in self.routes):
            return self
        keep = np.ones(len(self.sources), bool)
        for route, places in self.by_route():
            keep[places] = sifted(route, partial(carry_shapes, [shapes[row] for row in self.sources[places]]))
        return self.where(keep)

    def carry(self, shapes: Sequence[Shape]) -> Remains:
        """What is left in each row of its object's shape."""
        carried: list[Shape] = [[] for _ in self.sources]
        boxes, shares = np.zeros((len(carried), 4)), np.zeros(len(carried))
        for route, places in self.by_route():
            boxes[places], shares[places], own = carry_shapes([shapes[row] for row in self.sources[places]], route)
            for place, shape in zip(places.tolist(), own):
                carried[place] = shape
        return Remains(boxes, shares, carried)
