"""The samples of a batch that a script can draw for. Their results are laid out like the first sample's."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from ..backends.cpu.dispatch import replay_all
from ..backends.cpu.program import scratch
from ..backends.unbuilt import Unbuilt
from ..targets import Raster
from .express import Draw, Express, pack_arrays
from .moving import Moves
from .results import Results

if TYPE_CHECKING:
    from .sample import Sample


class _Ready(NamedTuple):
    rasters: Sequence[Raster]
    draw: Draw
    labels: dict[str, Any]


class ExpressBatch:
    def __init__(
        self,
        express: Express,
        first: "Sample",
        seeds: Sequence[int],
        columns: Mapping[str, Any],
        stacks: Mapping[str, Sequence[Raster]],
    ) -> None:
        """`columns` has each key's samples, and `stacks` the rasters of those that were borrowed as a whole."""
        self._express, self._seeds, self._columns = express, seeds, columns
        self._frame, self._names = first.frame, [raster.name for raster in first.rasters]
        listed = ({"image", "mask"} & columns.keys()) - stacks.keys()
        self._stacks = None if listed else [stacks[name] for name in self._names]
        self._entry = express.entry(first.rasters)
        self._ready: dict[int, _Ready] = {}
        self.labels: dict[int, dict[str, Any]] = {}
        """Of the samples that it has done: the keys that changed, but for the pictures."""

    def draw(self, index: int) -> bool:
        """Return whether the sample needs no draw in Python."""
        express, columns, entry = self._express, self._columns, self._entry
        if not entry:
            return False
        if self._stacks:
            rasters: Sequence[Raster] = [stack[index] for stack in self._stacks]
        else:
            try:
                own = express.admitted(columns["image"][index], columns["mask"][index] if "mask" in columns else None)
            except (TypeError, ValueError):
                return False
            if not own or own.routes is not entry.routes:
                return False
            entry, rasters = own, own.rasters
        draw = express.draw(self._seeds[index], entry)
        if not draw:
            return False
        labels: dict[str, Any] | None = {}
        if "bboxes" in columns and columns["bboxes"][index] is not None:
            data = {name: column[index] for name, column in columns.items() if name not in self._names}
            labels = express.boxes(self._seeds[index], data, entry, draw)
        if labels is not None:
            self._ready[index] = _Ready(rasters, draw, labels)
        return labels is not None

    def _fitting(self, indices: Iterable[int]) -> dict[int, _Ready]:
        """Those that have drawn a result like the first sample's."""
        frame = self._frame
        like = *frame.canvas, (frame.channels, frame.encoding, frame.delivery, None)
        ready = {index: self._ready.pop(index) for index in indices}
        return {index: own for index, own in ready.items() if (*own.draw[:2], own.draw[2].kind) == like}

    def run(self, results: Results, threads: int) -> list[int]:
        """On the host. Return the samples that are left to do."""
        size, indices = scratch.block[2], range(len(self._seeds))
        ready, views = self._fitting(filter(self.draw, indices)), list(map(results.views, self._names))
        listed: list[bytes | None] = []
        for index, (rasters, (_, _, route, numbers), _) in ready.items():
            for raster, own, result in zip(rasters, views, route.results):
                listed += result.known.tapes, pack_arrays(id(raster.pixels), id(own[index]), size) + numbers
        missed = {place // len(views) for place in replay_all(listed, size, threads)}
        self.labels.update(
            {index: own.labels for place, (index, own) in enumerate(ready.items()) if place not in missed}
        )
        return [index for index in indices if index not in self.labels]

    def queue(self, results: Results, moves: Moves) -> list[int]:
        """The same on a device, for all that have drawn."""
        ready, views = self._fitting(list(self._ready)), list(map(results.views, self._names))
        for index, (rasters, (_, _, route, numbers), labels) in ready.items() if all(views) else ():
            steps: Any = Unbuilt(route.structures, numbers, self._express.builder(self._seeds[index], rasters[0].form))
            for raster, own in zip(rasters, views):
                moves.move(raster, steps, own[index], index)
            self.labels[index] = labels
        return [index for index in range(len(self._seeds)) if index not in self.labels]
