"""The samples of a batch that are drawn natively and whose results are laid out alike, kept in columns."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, chain, compress, repeat
from typing import Any, NamedTuple

import numpy as np

from ..backends import Columns
from ..steps import Form, Steps
from ..steps.memory import place_of
from ..targets import Raster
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
"""The most samples of one native call, whose steps all lie in the workspace."""


class Outline(Sample):
    """Rasters, and a frame as a native draw leaves it. That is enough to lay results out."""

    def __init__(self, pipeline: Settings, rasters: Sequence[Raster], size: Sequence[int], kind: Kind) -> None:
        self.pipeline, self.rasters = pipeline, list(rasters)
        self.frame = frame = Frame(Form(tuple(size[:2]), kind.channels, kind.encoding), self, pipeline)
        frame.depth, frame.tensor_output, frame.pyramid = size[2] or None, kind.tensor_output, kind.pyramid
        self.frames = [frame] * len(rasters)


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
    signatures: Sequence[Signature] = ()
    drawn: Sequence[tuple[int, ...]] = ()
    words: Sequence[bytes] = ()

    def only(self, kept: Sequence[Any]) -> "_Draws":
        return self if all(kept) else _Draws(*(list[Any](compress(column, kept)) for column in self))


class Stacked:
    outline: Outline
    """Of the first sample that it has drawn for."""

    def __init__(
        self,
        bound: Bound,
        names: Sequence[str],
        seeds: Sequence[int],
        columns: Mapping[str, Any],
        stacks: Mapping[str, tuple[Raster, Any]],
    ) -> None:
        """`names` are those of the image or volume and of its mask. `columns` has each key's samples, and `stacks` the
        first raster and all pixels of those that are stacked."""
        self._bound, self._settings, self._seeds, self._columns = bound, bound.settings, seeds, columns
        self._names = [name for name in names if name in columns]
        is_stacked = all(name in stacks for name in self._names)
        self._stacks = [stacks[name][1] for name in self._names] if is_stacked else None
        self._first = bound.signature([stacks[name][0] for name in self._names]) if is_stacked else self._admitted(0)
        self._draws = _Draws()
        self.labels: dict[str, dict[int, Any]] = {}
        """The keys that change, but for the pictures."""

    @property
    def samples(self) -> Sequence[int]:
        """Those that need no draw in Python, as far as is known."""
        return self._draws.samples

    def _admitted(self, index: int) -> Signature | None:
        admitted = self._bound.admitted if self._names[0] == "image" else self._bound.admitted_volume
        picture, mask, *_ = *(self._columns[name][index] for name in self._names), None
        try:
            return admitted(picture, mask)
        except (TypeError, ValueError):
            return None

    def _labels(self, sample: int, signature: Signature) -> tuple[int, ...]:
        """Where a volume's label map lies, as in a Context."""
        if not signature.kind.labels:
            return NO_LABELS
        address, *strides = place_in(signature.rasters[1].pixels[0])
        return address + (sample * place_of(self._stacks[1])[1][0] if self._stacks else 0), *strides

    def draw(self) -> bool:
        """Return whether any sample needs no draw in Python."""
        first, runner, draws = self._first, self._settings.runner, self._bound.draws
        if not first or len(first.rasters) != len(self._names):
            return False
        device, count = first.rasters[0].device, len(self._seeds)
        if runner.wants_tensors if device is None else not runner.launches(device):
            return False
        self._settings.check_ranges(first.rasters)
        signatures = [first] * count if self._stacks else [first, *map(self._admitted, range(1, count))]
        samples = (
            range(count)
            if self._stacks
            else [at for at, own in enumerate(signatures) if own and own.outputs is first.outputs]
        )
        alike: list[Any] = list(map(signatures.__getitem__, samples))
        sizes = zip(*[own.size for own in alike])
        labels = zip(*map(self._labels, samples, alike)) if first.kind.labels else map(repeat, NO_LABELS)
        seeds, starts = map(self._seeds.__getitem__, samples), map(repeat, (0, self._seeds[0]))
        requests = list(map(pack_request, seeds, repeat(first.state), *sizes, *starts, *labels))
        drawn: list[tuple[int, ...]] = []
        words: list[bytes] = []
        for start in range(0, len(requests), _AT_ONCE):
            results, memory = draws.run(b"".join(part := requests[start : start + _AT_ONCE]), len(part))
            drawn += results
            words += [memory[own[9] : own[10]].tobytes() for own in results]
        leader = next((at for at, own in enumerate(drawn) if not own[0] and own[1] in draws.kinds), None)
        if leader is None:
            return False
        head, kind = drawn[leader][:5], draws.kinds[drawn[leader][1]]
        self.outline = Outline(self._settings, alike[leader].rasters, head[2:], kind)
        self._draws = _Draws(samples, alike, drawn, words).only([own[:5] == head for own in drawn])
        return True

    def queue(self, results: Results, moves: Moves) -> None:
        """If a target has no stack of results, it gives up all samples."""
        samples, signatures, _, words = self._draws
        views = list(map(results.views, self._names))
        last = self.outline.frame.steps  # those by which the results have changed its type
        if any(own is None for own in views):
            self._draws = _Draws()
            return
        for place, (raster, view) in enumerate(zip(self.outline.rasters, views)):
            apart = not self._stacks and {
                at: raster.items(own.rasters[place].pixels)[0] for at, own in zip(samples, signatures)
            }
            sources = self._stacks[place] if self._stacks else apart
            options = self._settings.options[raster.is_mask]
            form = raster.form._replace(canvas=canvas_of(raster))
            moves.move_columns(raster, Columns(samples, words, self._steps, last, form, options, sources, view))

    def _steps(self, sample: int) -> Steps:
        at, (_, signatures, drawn, words) = self.samples.index(sample), self._draws
        own = signatures[at]
        start = Start(self._seeds[sample], own.kind, own.size, 0, self._seeds[0], self._labels(sample, own))
        return [self._bound.draws.packed(Drawn.of(drawn[at]), words[at], start)]

    def move_labels(self) -> Sequence[int]:
        """Of the samples that it has done, while a device still works. Return those whose labels are left to move."""
        if not self.samples or self._columns.keys().isdisjoint(self._bound.formats):
            return ()
        return [
            at for at, signature, _, words in zip(*self._move_together()) if not self._move_alone(at, signature, words)
        ]

    def _move_together(self) -> _Draws:
        """Return those that it can't. Reading one's boxes and handing them back takes longer than moving them."""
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
        spans = (map([*accumulate(own)].__getitem__, samples) for own in ((0, *lengths), lengths))
        widths, heights, _ = zip(*[own.size for own in signatures])
        ends = table.carry_all(words, *spans, widths, heights)
        left = self._draws.only([end < 0 for end in ends]) if min(ends) < 0 else _Draws()
        if left.samples:
            samples, ends = [at for at, end in zip(samples, ends) if end >= 0], [end for end in ends if end >= 0]
        parts = list(map(slice, [0, *ends], ends))
        for name, joined in table.survivors(ends[-1] if ends else 0).items():
            self.labels[name] = dict(zip(samples, map(joined.__getitem__, parts)))
        return left

    def _move_alone(self, sample: int, signature: Signature, words: bytes) -> bool:
        data = {name: column[sample] for name, column in self._columns.items() if name not in self._names}
        moved = self._bound.labels(data, signature.size, words)
        for name, labels in (moved or {}).items():
            self.labels.setdefault(name, {})[sample] = labels
        return moved is not None
