"""The samples of a batch that a script can draw for. Their results are laid out like the first sample's."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, chain, compress
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..backends import Unbuilt
from ..backends.cpu.dispatch import replay_all
from ..backends.cpu.program import scratch
from ..steps import Form, Steps
from ..targets import Raster
from ..targets.tensors import is_tensor, to_array, to_tensor
from ..transforms.frame import Frame
from .express import Draw, Entry, Express, Route, pack_arrays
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
    """The samples' labels in a row. None or a TypeError, unless slices of that are what each sample would get alone."""
    if len(set(map(type, column))) > 1:
        return None
    if type(column[0]) is list:
        return list(chain.from_iterable(column))
    arrays = [to_array("", own) for own in column] if is_tensor(column[0]) else column
    if type(arrays[0]) is not np.ndarray:
        return None
    joined = np.concatenate(arrays, dtype=arrays[0].dtype, casting="no")
    joined = joined if arrays is column else to_tensor(joined)
    return joined if type(joined) is type(column[0]) else None


class _Draws(NamedTuple):
    """Columns with an entry for each sample. A loop over them in Python would cost more than the native draws."""

    samples: Sequence[int] = ()
    entries: Sequence[Entry] = ()
    routes: Sequence[Route] = ()
    numbers: Sequence[bytes] = ()

    def only(self, kept: Sequence[Any]) -> "_Draws":
        return self if all(kept) else _Draws(*(list[Any](compress(column, kept)) for column in self))


class ExpressBatch:
    outline: Outline
    """Of the first sample that it has drawn for."""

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
        self._draws = _Draws()
        self.labels: dict[str, dict[int, Any]] = {}
        """The keys that change, but for the pictures."""

    @property
    def samples(self) -> Sequence[int]:
        """Those that need no draw in Python, as far as is known."""
        return self._draws.samples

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
        self._pipeline._check_ranges(first.rasters)
        if self._stacks:
            entries = dict.fromkeys(range(count), first)
        else:
            admitted = enumerate([first, *map(self._admitted, range(1, count))])
            entries = {at: own for at, own in admitted if own and own.routes is first.routes}
        for at, entry in list(entries.items()):
            if leader := self._express.draw(self._seeds[at], entry):
                self.outline, alike = Outline(self._pipeline, entry.rasters, leader), list(entries.values())
                routes, numbers = self._express.draw_like(leader, list(map(self._seeds.__getitem__, entries)), alike)
                self._draws = _Draws(list(entries), alike, routes, numbers).only(routes)
                return True
            del entries[at]
        return False

    def _targets(self, results: Results) -> list[tuple[Any, Any]]:
        """For each, its pixels and its results by sample. If one has no stack of results, it gives up all samples."""
        views, (samples, entries, _, _) = list(map(results.views, self._names)), self._draws
        if any(own is None for own in views):
            self._draws = _Draws()
            return []
        if self._stacks:
            return list(zip(self._stacks, views))
        return [
            ({at: e.rasters[place].pixels for at, e in zip(samples, entries)}, own) for place, own in enumerate(views)
        ]

    def run(self, results: Results, threads: int) -> None:
        """On the host. Only those that it has done stay among its `samples`."""
        targets, size, listed, arrays = self._targets(results), scratch.block[2], list[bytes | None](), list[Any]()
        for at, _, route, numbers in zip(*self._draws):
            for (sources, views), result in zip(targets, route.results):
                arrays += (source := sources[at]), (view := views[at])
                listed += result.known.tapes, pack_arrays(id(source), id(view), size) + numbers
        if undone := {place // len(targets) for place in replay_all(listed, arrays, size, threads)}:
            self._draws = self._draws.only([place not in undone for place in range(len(self.samples))])

    def queue(self, results: Results, moves: Moves) -> None:
        """The same on a device."""
        samples, _, routes, numbers = self._draws
        patterns, encoding = [route.pattern for route in routes], routes[0].kind.encoding
        for raster, pixels in zip(self.outline.rasters, self._targets(results)):
            last, options = results.retyping(raster, encoding), self._pipeline._options[raster.is_mask]
            many = Unbuilt(samples, patterns, numbers, self._steps, last, raster.form, options, *pixels)
            moves.move_unbuilt(raster.name, many)

    def _steps(self, sample: int) -> Steps:
        entry = self._draws.entries[self.samples.index(sample)]
        return self._express.steps(self._seeds[sample], entry.rasters[0].form)

    def move_boxes(self) -> Sequence[int]:
        """Of the samples that it has done, while a device still works. Return those whose boxes are left to move."""
        if not self.samples or "bboxes" not in self._columns:
            return ()
        return [own[0] for own in zip(*self._move_together()) if not self._move_alone(*own)]

    def _move_together(self) -> _Draws:
        """Return those that it can't. Reading one's boxes and handing them back takes longer than moving them."""
        names = [name for name in ("bboxes", *self._pipeline._label_fields()) if name in self._columns]
        try:
            columns = {name: list(self._columns[name]) for name in names}
            lengths, *others = {tuple(map(len, column)) for column in columns.values()}
            data = {name: _joined(column) for name, column in columns.items()}
        except (TypeError, ValueError):
            return self._draws
        if others or type(data["bboxes"]) is list or not (table := self._express.table(data)):
            return self._draws
        (samples, entries, routes, numbers), cuts = self._draws, table.cuts
        spans = (map([*accumulate(own)].__getitem__, samples) for own in ((0, *lengths), lengths))
        _, widths, heights, _, _ = zip(*entries)
        ends = table.carry_all([route.boxes[cuts] for route in routes], numbers, *spans, widths, heights)
        left = self._draws.only([end < 0 for end in ends]) if min(ends) < 0 else _Draws()
        if left.samples:
            samples, ends = [at for at, end in zip(samples, ends) if end >= 0], [end for end in ends if end >= 0]
        parts = list(map(slice, [0, *ends], ends))
        for name, joined in table.survivors(ends[-1] if ends else 0).items():
            self.labels[name] = dict(zip(samples, map(joined.__getitem__, parts)))
        return left

    def _move_alone(self, sample: int, entry: Entry, route: Route, numbers: bytes) -> bool:
        data = {name: column[sample] for name, column in self._columns.items() if name not in self._names}
        if data["bboxes"] is None:
            return True
        moved = self._express.boxes(self._seeds[sample], data, entry, route, numbers)
        for name, labels in (moved or {}).items():
            self.labels.setdefault(name, {})[sample] = labels
        return moved is not None
