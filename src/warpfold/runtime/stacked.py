"""Drawing natively for a whole batch at once, for those samples whose results are laid out alike."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, chain, compress, repeat
from typing import Any, NamedTuple

import numpy as np

from ..backends import Columns
from ..jit.workspace import DONE
from ..steps import Form, Steps
from ..steps.memory import place_of
from ..targets import Raster
from ..targets.aliases import Given
from ..targets.arrays.tensors import is_tensor, to_array, to_tensor
from ..transforms.frame import Frame
from .bound import Bound, Signature
from .drawing import Kind
from .draws import NO_LABELS, Drawn, Start, pack_request, place_in
from .moving import Moves, canvas_of
from .results import Results
from .sample import Sample
from .settings import Settings

_AT_ONCE = 1024
"""The most samples of one native call, whose steps must all fit into the workspace."""
_STATUS, _STATE, _STOP, _START, _END = map(Drawn._fields.index, ("status", "state", "stop", "start", "end"))
"""Places among the fields of a Drawn, which stay plain tuples here. Those before _STOP decide the result's layout."""


class Outline(Sample):
    """A sample that has only rasters, and a frame as a native draw leaves it. That is enough to lay out results."""

    def __init__(self, settings: Settings, rasters: Sequence[Raster], size: Sequence[int], kind: Kind) -> None:
        self.settings = settings
        self.rasters = list(rasters)
        self.frame = frame = Frame(Form(tuple(size[:2]), kind.channels, kind.encoding), self, settings)
        frame.depth = size[2] or None
        frame.tensor_output = kind.tensor_output
        frame.pyramid = kind.pyramid
        self.frames = [frame] * len(rasters)


def _joined(column: Sequence[Given]) -> Given:
    """Concatenate the labels of all samples.

    Return None or raise TypeError if slices of the result would differ in type from what each sample would get alone.
    """
    if len(set(map(type, column))) > 1:
        return None
    if type(column[0]) is list:
        return list(chain.from_iterable(column))
    arrays = [to_array("", labels) for labels in column] if is_tensor(column[0]) else column
    if type(arrays[0]) is not np.ndarray:
        return None
    joined = np.concatenate(arrays, dtype=arrays[0].dtype, casting="no")
    joined = joined if arrays is column else to_tensor(joined)
    return joined if type(joined) is type(column[0]) else None


class _Draws(NamedTuple):
    """Columns with an entry for each sample. A loop over them in Python would cost more than the native draws."""

    samples: Sequence[int] = ()
    signatures: Sequence[Signature] = ()
    drawn: Sequence[tuple[int, ...]] = ()
    words: Sequence[bytes] = ()

    def only(self, kept: Sequence[bool]) -> "_Draws":
        """Return the entries whose flag is set."""
        return self if all(kept) else _Draws(*(list[Any](compress(column, kept)) for column in self))


class Stacked:
    """The samples of a batch that draw natively and end with the same layout as the first of them.

    No Python object is made for each sample. The batch draws for the others one by one.
    """

    outline: Outline
    """The outline of the first sample that it has drawn for."""

    def __init__(
        self,
        bound: Bound,
        names: Sequence[str],
        seeds: Sequence[int],
        columns: Mapping[str, Any],
        stacks: Mapping[str, tuple[Raster, Any]],
    ) -> None:
        """`names` are the keys of the image or volume and of its mask, and `columns` has each key's samples.

        `stacks` has the first sample's raster and all samples' pixels, for each target that was given as a stack.
        """
        self._bound = bound
        self._settings = bound.settings
        self._seeds = seeds
        self._columns = columns
        self._names = [name for name in names if name in columns]
        is_stacked = all(name in stacks for name in self._names)
        self._stacks = [stacks[name][1] for name in self._names] if is_stacked else None
        self._first = bound.signature([stacks[name][0] for name in self._names]) if is_stacked else self._admitted(0)
        self._draws = _Draws()
        self.labels: dict[str, dict[int, Any]] = {}
        """The moved tables and label fields, by key and then by sample."""

    @property
    def samples(self) -> Sequence[int]:
        """The indices of the samples that need no draw in Python, as far as is known."""
        return self._draws.samples

    def _admitted(self, index: int) -> Signature | None:
        """Return a sample's signature, or None if it needs the general path, which also reports its errors."""
        admitted = self._bound.admitted if self._names[0] == "image" else self._bound.admitted_volume
        picture, *masks = (self._columns[name][index] for name in self._names)
        try:
            return admitted(picture, masks[0] if masks else None)
        except (TypeError, ValueError):
            return None

    def _labels(self, sample: int, signature: Signature) -> tuple[int, ...]:
        """Return the address and the strides of a sample's label map, as a Context has them."""
        if not signature.kind.labels:
            return NO_LABELS
        address, *strides = place_in(signature.rasters[1].pixels[0])
        return address + (sample * place_of(self._stacks[1])[1][0] if self._stacks else 0), *strides

    def draw(self) -> bool:
        """Draw for all samples, and keep those that end alike. Return whether there are any."""
        first = self._first
        runner = self._settings.runner
        draws = self._bound.draws
        if not first or len(first.rasters) != len(self._names):
            return False
        device = first.rasters[0].device
        count = len(self._seeds)
        runs_natively = not runner.wants_tensors if device is None else runner.launches(device)
        if not runs_natively:
            return False
        self._settings.check_ranges(first.rasters)
        signatures = [first] * count if self._stacks else [first, *map(self._admitted, range(1, count))]
        samples = (
            range(count)
            if self._stacks
            else [at for at, signature in enumerate(signatures) if signature and signature.outputs is first.outputs]
        )
        alike: list[Any] = list(map(signatures.__getitem__, samples))
        sizes = zip(*[signature.size for signature in alike])
        labels = zip(*map(self._labels, samples, alike)) if first.kind.labels else map(repeat, NO_LABELS)
        seeds = map(self._seeds.__getitem__, samples)
        starts = map(repeat, (0, self._seeds[0]))
        requests = list(map(pack_request, seeds, repeat(first.state), *sizes, *starts, *labels))
        drawn: list[tuple[int, ...]] = []
        words: list[bytes] = []
        for start in range(0, len(requests), _AT_ONCE):
            part = requests[start : start + _AT_ONCE]
            results, memory = draws.run(b"".join(part), len(part))
            drawn += results
            words += [memory[fields[_START] : fields[_END]].tobytes() for fields in results]
        finished = (at for at, fields in enumerate(drawn) if fields[_STATUS] == DONE and fields[_STATE] in draws.kinds)
        leader = next(finished, None)
        if leader is None:
            return False
        head = drawn[leader][:_STOP]
        kind = draws.kinds[drawn[leader][_STATE]]
        self.outline = Outline(self._settings, alike[leader].rasters, head[2:], kind)
        self._draws = _Draws(samples, alike, drawn, words).only([fields[:_STOP] == head for fields in drawn])
        return True

    def queue(self, results: Results, moves: Moves) -> None:
        """Queue the moves of its samples. If a target has no stack of results, leave all samples to Python."""
        samples, signatures, _, words = self._draws
        views = list(map(results.views, self._names))
        last = self.outline.frame.steps  # the conversion to `dtype`, if Results has added one
        if any(view is None for view in views):
            self._draws = _Draws()
            return
        for place, (raster, view) in enumerate(zip(self.outline.rasters, views)):
            if self._stacks:
                sources = self._stacks[place]
            else:
                sources = {
                    at: raster.items(signature.rasters[place].pixels)[0] for at, signature in zip(samples, signatures)
                }
            options = self._settings.options[raster.is_mask]
            form = raster.form._replace(canvas=canvas_of(raster))
            moves.move_columns(raster, Columns(samples, words, self._steps, last, form, options, sources, view))

    def _steps(self, sample: int) -> Steps:
        """Return one sample's steps, for a back end that needs more than their words."""
        at = self.samples.index(sample)
        _, signatures, drawn, words = self._draws
        signature = signatures[at]
        start = Start(
            self._seeds[sample], signature.kind, signature.size, 0, self._seeds[0], self._labels(sample, signature)
        )
        return [self._bound.draws.packed(Drawn.of(drawn[at]), words[at], start)]

    def move_labels(self) -> Sequence[int]:
        """Move the labels of its samples, while a device may still be working on their pictures.

        Return the indices of the samples whose labels must be moved in Python.
        """
        if not self.samples or self._columns.keys().isdisjoint(self._bound.formats):
            return ()
        return [
            at for at, signature, _, words in zip(*self._move_together()) if not self._move_alone(at, signature, words)
        ]

    def _move_together(self) -> _Draws:
        """Move the boxes of all samples as one table, and return the samples for which that fails.

        Reading one sample's boxes and handing them back would take longer than moving them.
        """
        if "keypoints" in self._columns:
            return self._draws
        names = [name for name in ("bboxes", *self._settings.label_fields()) if name in self._columns]
        try:
            columns = {name: list(self._columns[name]) for name in names}
            lengths, *others = {tuple(map(len, column)) for column in columns.values()}
            data = {name: _joined(column) for name, column in columns.items()}
            if others or type(data["bboxes"]) is list:
                return self._draws
            table = self._bound.table("bboxes", data, self._bound.formats["bboxes"])
        except (TypeError, ValueError):
            return self._draws
        samples, signatures, _, words = self._draws
        firsts, stops = [0, *accumulate(lengths)], list(accumulate(lengths))
        spans = map(firsts.__getitem__, samples), map(stops.__getitem__, samples)
        widths, heights, _ = zip(*[signature.size for signature in signatures])
        ends = table.carry_all(words, *spans, widths, heights)
        left = self._draws.only([end < 0 for end in ends]) if min(ends) < 0 else _Draws()
        if left.samples:
            samples = [at for at, end in zip(samples, ends) if end >= 0]
            ends = [end for end in ends if end >= 0]
        parts = list(map(slice, [0, *ends], ends))
        for name, joined in table.survivors(ends[-1] if ends else 0).items():
            self.labels[name] = dict(zip(samples, map(joined.__getitem__, parts)))
        return left

    def _move_alone(self, sample: int, signature: Signature, words: bytes) -> bool:
        """Move one sample's labels natively, and return whether that worked."""
        data = {name: column[sample] for name, column in self._columns.items() if name not in self._names}
        moved = self._bound.labels(data, signature.size, words)
        for name, labels in (moved or {}).items():
            self.labels.setdefault(name, {})[sample] = labels
        return moved is not None
