"""The rows of an output table: which object each one is, and by which route it came."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ..geometry.clipping import Shape
from ..geometry.routes import Flags, Route
from ..geometry.shapes import Remains, carry_shapes
from .box_filters import passes_box_filters
from .box_formats import Indices


class Rows(NamedTuple):
    """An object has several rows if it appears several times, as it may beside a reflecting border."""

    routes: Sequence[Route]
    route_indices: Indices
    """The index of each row's route."""
    sources: Indices
    """The row of the input that each came from."""

    @staticmethod
    def product(routes: Sequence[Route], sources: Indices) -> "Rows":
        """Return a row for each of these objects on each route."""
        if len(routes) == 1:
            return Rows(routes, np.zeros(len(sources), np.intp), sources)
        return Rows(routes, np.arange(len(routes)).repeat(len(sources)), np.tile(sources, len(routes)))

    @staticmethod
    def unrouted(sources: Indices) -> "Rows":
        """Return the rows that a `Carrier` gave, of which only the sources are known."""
        return Rows((), sources, sources)

    @staticmethod
    def slotted(routes: Sequence[Route], visible: Flags, keep_all: bool) -> "Rows":
        """Return the objects in their given order, followed by their further appearances.

        `visible` is shaped (routes, objects). An object that only shows in a border's copies, or nowhere, keeps its
        place in the first part only if `keep_all`.
        """
        originals = visible[: sum(not route.copy for route in routes)]
        first = originals.argmax(axis=0)
        slots = np.flatnonzero(originals.any(axis=0) | keep_all)
        if len(routes) == 1:
            return Rows(routes, first[slots], slots)
        further = visible.copy()
        further[first[slots], slots] = False
        route_indices, sources = further.nonzero()
        return Rows(routes, np.concatenate((first[slots], route_indices)), np.concatenate((slots, sources)))

    def where(self, keep: Flags | Indices) -> "Rows":
        return Rows(self.routes, self.route_indices[keep], self.sources[keep])

    def mirrored(self) -> Flags:
        return np.array([route.mirrors for route in self.routes])[self.route_indices]

    def by_route(self) -> Iterator[tuple[Route, Indices]]:
        """Yield each route that has rows, with the indices of those rows."""
        for route_index in sorted(set(self.route_indices.tolist())):
            yield self.routes[route_index], (self.route_indices == route_index).nonzero()[0]

    def filtered(self, shapes: Sequence[Shape]) -> "Rows":
        """Return the rows whose objects, which have these shapes, pass every BoxFilter on their route."""
        if not any(route.box_filters for route in self.routes):
            return self
        keep = np.ones(len(self.sources), bool)
        for route, places in self.by_route():
            keep[places] = passes_box_filters(
                route, partial(carry_shapes, [shapes[row] for row in self.sources[places]])
            )
        return self.where(keep)

    def carry(self, shapes: Sequence[Shape]) -> Remains:
        """Return what is left, in each row, of its object's shape."""
        carried: list[Shape] = [[] for _ in self.sources]
        boxes = np.zeros((len(carried), 4))
        shares = np.zeros(len(carried))
        for route, places in self.by_route():
            boxes[places], shares[places], on_route = carry_shapes([shapes[row] for row in self.sources[places]], route)
            for place, shape in zip(places.tolist(), on_route):
                carried[place] = shape
        return Remains(boxes, shares, carried)
