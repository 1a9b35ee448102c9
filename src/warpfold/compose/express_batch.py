"""The samples of a batch that a script can draw for. Their results are laid out like the first sample's."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, chain
from typing import TYPE_CHECKING, Any

import numpy as np

from ..backends import Unbuilt
from ..backends.cpu.dispatch import replay_all
from ..backends.cpu.program import scratch
from ..steps import Form, Steps
from ..targets import Raster
from ..targets.tensors import is_tensor, to_array, to_tensor
from ..transforms.frame import Frame
from .express import Draw, Entry, Express, pack_arrays
from .moving import Moves
from .results import Results
from .sample import Sample

if TYPE_CHECKING:
    from .compose import Compose


class Outline(Sample):
    """Rasters, and a frame as a native draw leaves it. That is enough to lay results out."""

    def __init__(self, pipeline: "Compose", rasters: Sequence[Raster], draw: Draw) -> None:
        channels, encoding, delivery, _ = draw[2].kind
        self.pipeline, self.rasters = pipeline, list(rasters)
        self.frame = Frame(Form(draw[:2], channels, encoding), self, pipeline)
        self.frames, self.frame.delivery = [self.frame] * len(rasters), delivery


def _joined(column: Sequence[Any]) -> Any:
    """The samples' labels in a row, or None unless slices of that are what each sample would get alone."""
    if len(set(map(type, column))) > 1:
        return None
    if type(column[0]) is list:
        return list(chain.from_iterable(column))
    arrays = [to_array("", own) for own in column] if is_tensor(column[0]) else column
    if type(arrays[0]) is not np.ndarray or len({own.dtype for own in arrays}) > 1:
        return None
    joined = np.concatenate(arrays, dtype=arrays[0].dtype)
    joined = joined if arrays is column else to_tensor(joined)
    return joined if type(joined) is type(column[0]) else None


class ExpressBatch:
    def __init__(
        self,
        pipeline: "Compose",
        express: Express,
        seeds: Sequence[int],
        columns: Mapping[str, Any],
        stacks: Mapping[str, tuple[Raster, Any]],
    ) -> None:
        """`columns` has each key's samples, and `stacks` the first raster and all pixels of those that are stacked."""
        self._pipeline, self._express, self._seeds, self._columns = pipeline, express, seeds, columns
        self._names = [name for name in ("image", "mask") if name in columns]
        is_stacked = all(name in stacks for name in self._names)
        self._stacks = [stacks[name][1] for name in self._names] if is_stacked else None
        self._first = express.entry([stacks[name][0] for name in self._names]) if is_stacked else self._admitted(0)
        self._entries: dict[int, Entry] = {}
        self.draws: dict[int, Draw] = {}
        """Of the samples that need no draw in Python, as far as is known."""
        self.labels: dict[str, dict[int, Any]] = {}
        """The keys that change, but for the pictures."""

    def _admitted(self, index: int) -> Entry | None:
        masks = self._columns.get("mask")
        try:
            return self._express.admitted(self._columns["image"][index], None if masks is None else masks[index])
        except (TypeError, ValueError):
            return None

    def draw(self, retypes: bool) -> bool:
        """Return whether any sample needs no draw in Python. `retypes` is whether a last step changes the type."""
        first, runner = self._first, self._pipeline._runner
        if not first or len(first.rasters) != len(self._names):
            return False
        device, count = first.rasters[0].device, len(self._seeds)
        if runner.wants_tensors or retypes if device is None else not runner.launches(device):
            return False
        if self._stacks:
            self._entries = dict.fromkeys(range(count), first)
        else:
            entries = enumerate([first, *map(self._admitted, range(1, count))])
            self._entries = {index: own for index, own in entries if own and own.routes is first.routes}
        self.draws = self._express.draw_all(self._seeds, self._entries)
        return bool(self.draws)

    def _leader(self) -> tuple[Sequence[Raster], Draw]:
        """The first sample that it has drawn for."""
        index, draw = next(iter(self.draws.items()))
        return self._entries[index].rasters, draw

    def outline(self) -> Outline:
        return Outline(self._pipeline, *self._leader())

    def _keep_fitting(self, results: Results) -> None:
        """Those that have drawn a result like the outline's."""
        _, (width, height, route, _) = self._leader()
        draws = self.draws.items() if all(results.views(name) is not None for name in self._names) else ()
        self.draws = {
            index: own for index, own in draws if own[0] == width and own[1] == height and own[2].kind == route.kind
        }

    def _sources(self, place: int) -> Any:
        """The pixels of one target, by sample."""
        if self._stacks:
            return self._stacks[place]
        return [self._entries[at].rasters[place].pixels if at in self.draws else None for at in range(len(self._seeds))]

    def run(self, results: Results, threads: int) -> None:
        """On the host. Only the samples that it has done stay in `draws`."""
        self._keep_fitting(results)
        size, listed = scratch.block[2], list[bytes | None]()
        targets = [(list(self._sources(at)), list(results.views(name))) for at, name in enumerate(self._names)]
        for index, (_, _, route, numbers) in self.draws.items():
            for (sources, views), result in zip(targets, route.results):
                listed += result.known.tapes, pack_arrays(id(sources[index]), id(views[index]), size) + numbers
        indices = list(self.draws)
        for place in replay_all(listed, size, threads):
            self.draws.pop(indices[place // len(targets)], None)

    def queue(self, results: Results, moves: Moves) -> None:
        """The same on a device."""
        rasters, (_, _, route, _) = self._leader()
        self._keep_fitting(results)
        patterns = [own[2].pattern for own in self.draws.values()]
        numbers = [own[3] for own in self.draws.values()]
        for place, raster in enumerate(rasters) if self.draws else ():
            last, options = results.retyping(raster, route.kind.encoding), self._pipeline._options[raster.is_mask]
            pixels = self._sources(place), results.views(raster.name)
            many = Unbuilt(list(self.draws), patterns, numbers, self._steps, last, raster.form, options, *pixels)
            moves.move_unbuilt(raster.name, many)

    def _steps(self, index: int) -> Steps:
        return self._express.steps(self._seeds[index], self._entries[index].rasters[0].form)

    def move_boxes(self) -> Sequence[int]:
        """Of the samples that it has done, while a device still works. Return those whose boxes are left to move."""
        if not self.draws or "bboxes" not in self._columns:
            return ()
        left = self._move_together()
        return [index for index in self.draws if not self._move_alone(index)] if left is None else left

    def _move_together(self) -> list[int] | None:
        """Reading a sample's boxes and handing them back takes several times as long as moving them."""
        names = [name for name in ("bboxes", *self._pipeline._label_fields()) if name in self._columns]
        try:
            columns = {name: list(self._columns[name]) for name in names}
            counts = {tuple(map(len, column)) for column in columns.values()}
            data = {name: _joined(column) for name, column in columns.items()}
        except (TypeError, ValueError):
            return None
        if len(counts) > 1 or type(data["bboxes"]) is list or not (table := self._express.table(data)):
            return None
        starts, entries, cuts = [0, *accumulate(counts.pop())], self._entries, table.cuts
        ends = table.carry_all(
            (route.boxes[cuts], starts[at], starts[at + 1], entries[at].width, entries[at].height, numbers)
            for at, (_, _, route, numbers) in self.draws.items()
        )
        left, parts, start = [], {}, 0
        for index, end in zip(self.draws, ends):
            if end < 0:
                self._express.uncarried(end, self._seeds[index], entries[index], self.draws[index], cuts)
                left.append(index)
            else:
                parts[index] = slice(start, start := end)
        for name, joined in table.survivors(start).items():
            self.labels[name] = dict(zip(parts, map(joined.__getitem__, parts.values())))
        return left

    def _move_alone(self, index: int) -> bool:
        data = {name: column[index] for name, column in self._columns.items() if name not in self._names}
        if data["bboxes"] is None:
            return True
        moved = self._express.boxes(self._seeds[index], data, self._entries[index], self.draws[index])
        for name, labels in (moved or {}).items():
            self.labels.setdefault(name, {})[index] = labels
        return moved is not None
