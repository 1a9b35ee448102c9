"""Where a batch's images and masks are written: one array for each target, if all its samples fit one."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..steps import Encoding, Pixel, Steps, expanded, line
from ..steps.memory import Pixels, axis_moved
from ..targets import Raster, TensorOutput
from ..targets.aliases import Given
from ..targets.arrays.rasters import Layout, RasterPixels, checked_buffer
from ..transforms.frame import Frame
from .buffers import buffers_by_name, check_apart
from .contents import layout_of
from .moving import Moves, has_gradient, passes, remaining
from .sample import Sample

_FLOATS = "float16", "bfloat16", "float32", "float64"


class OutputOptions(NamedTuple):
    """The arguments of `Compose.batch` that say where and how its results are stored."""

    out: object
    dtype: str | None
    channels_last: bool


def float_name(dtype: object) -> str:
    """Return the name of a float type of NumPy or torch. Any other type is an error."""
    name = str(dtype).removeprefix("torch.") if not isinstance(dtype, type) else dtype.__name__
    if name not in _FLOATS:
        raise ValueError(f"expected one of {', '.join(_FLOATS)}, not {dtype!r}")
    return name


@lru_cache(maxsize=64)
def _stored_as(encoding: Encoding, name: str) -> Steps:
    """Return the steps, if any are needed, that convert floats of this encoding to the type with this name."""
    if encoding.integer:
        raise ValueError(f"dtype={name} is for float results, but this one is {encoding.dtype}; end with ToFloat")
    dtype = np.dtype(name.replace("bfloat16", "float32"))
    return [] if dtype == encoding.dtype else [Pixel(line, 1.0, 0.0, encoding=replace(encoding, dtype=dtype))]


def _shape_of(raster: Raster, frame: Frame) -> tuple[object, ...]:
    """Return all that decides a result's layout. Results for which it is equal can share a stack."""
    values = raster.form[1:] if raster.is_mask else (frame.channels, frame.encoding.dtype, raster.form[1] > 1)
    count = raster.several and len(raster.pixels)
    return frame.canvas, frame.depth, frame.tensor_output, values, count, raster.flat, raster.library, raster.device


class _Column:
    """The results of one target. `raster` and `frame` are the first sample's."""

    def __init__(self, raster: Raster, frame: Frame, count: int, output_options: OutputOptions, stacks: bool) -> None:
        self.raster = raster.with_pixels(raster.pixels)
        self.tensor_output = frame.tensor_output
        self.output_options = output_options
        self.count = count
        self.stacks = stacks
        self.layout = layout_of(raster, frame, frame.tensor_output)
        self.shape = _shape_of(raster, frame) if stacks and not has_gradient(raster) else None
        self.whole: Pixels = None
        """The stack of results, if there is one."""
        self.views: Pixels = None
        """The same stack, with its channels last."""
        self.apart: dict[int, tuple[Raster, TensorOutput | None, Pixels]] = {}
        """The results that don't fit the stack, by their sample's index."""

    def allocate(self, out: object) -> None:
        raster = self.raster
        layout = self.layout._replace(shape=(self.count, *self.layout.shape))
        if out is not None:
            if self.shape is None:
                raise ValueError(f"out for {raster.name}: the results differ in shape, are a list, or need a gradient")
            self.whole = checked_buffer(raster.name, out, layout.shape, layout.dtype, raster.device)
        elif self.shape is not None:
            self.whole = self._empty(raster, layout)
        if self.whole is not None:
            self.views = layout.channels_last(self.whole)

    def _empty(self, raster: Raster, layout: Layout) -> Pixels:
        if not self.output_options.channels_last or layout.channels in (None, -1) or raster.is_mask:
            return raster.allocated(layout)
        shape = list(layout.shape)
        shape.append(shape.pop(layout.channels))
        return axis_moved(raster.allocated(layout._replace(shape=tuple(shape))), -1, layout.channels)

    def place(self, index: int, raster: Raster, frame: Frame) -> RasterPixels:
        """Return where this sample's result is to be written."""
        if _shape_of(raster, frame) == self.shape:
            return raster.shaped(self.views[index])
        layout = layout_of(raster, frame, frame.tensor_output)
        raster.bfloat16 = self.raster.bfloat16
        result = self._empty(raster, layout)
        self.apart[index] = raster, frame.tensor_output, result
        return raster.shaped(layout.channels_last(result))

    def handed_back(self) -> Given:
        """Return the results as the caller gets them: one stack if they all fit it, and otherwise a list."""
        raster = self.raster
        whole = self.whole
        if self.stacks and whole is None:
            # Writing each sample into one tensor would make the backward pass copy all of it once for each.
            axis = self.layout.channels if self.output_options.channels_last and not raster.is_mask else None
            results = [axis_moved(self.apart[index][2], axis or -1, -1) for index in range(self.count)]
            whole = axis_moved(sys.modules["torch"].stack(results), -1, axis or -1)
        elif self.apart:
            samples = (
                self.apart.get(index) or (raster, self.tensor_output, whole[index]) for index in range(self.count)
            )
            return [each.hand_back(result, tensor_output) for each, tensor_output, result in samples]
        if raster.library == "pillow" and not self.tensor_output:
            images = [raster.hand_back(result, None) for result in whole]
            return whole if isinstance(images[0], np.ndarray) else images
        return raster.returned(whole, raster.given, self.tensor_output)


class Results:
    """The results of all the images and masks of a batch."""

    def __init__(
        self,
        drawn: Sequence[Sample],
        count: int,
        output_options: OutputOptions,
        given_stacks: Mapping[str, tuple[Any, bool]],
    ) -> None:
        """`drawn` are the samples that have drawn so far, and `given_stacks` is `Batch._given_stacks()`."""
        self.output_options = output_options
        first = drawn[0]
        self._columns: dict[str, _Column] = {}
        self._retyped = set(map(id, drawn))
        if output_options.dtype:
            for sample in drawn:
                self._retype(sample)
        self._buffers = {} if output_options.out is None else buffers_by_name(output_options.out, first.rasters)
        for raster, frame in zip(first.rasters, first.frames):
            # How many masks a sample has is chance, and so would be whether they stack.
            stacks = not getattr(raster, "listed", False) and (
                raster.name in given_stacks or not raster.role.startswith("masks")
            )
            if stacks and (raster.device is not None or raster.name in self._buffers):
                pairs = (
                    pair for other in drawn for pair in zip(other.rasters, other.frames) if pair[0].name == raster.name
                )
                stacks = len({_shape_of(*pair) for pair in pairs}) == 1
            column = self._columns[raster.name] = _Column(raster, frame, count, output_options, stacks)
            column.raster.given, column.raster.bfloat16 = given_stacks.get(raster.name, (raster.given, raster.bfloat16))
            if output_options.dtype and not raster.is_mask:
                column.raster.bfloat16 = output_options.dtype == "bfloat16"
                if column.raster.bfloat16 and (
                    raster.name in self._buffers or not (frame.tensor_output or raster.library == "torch")
                ):
                    raise ValueError(f"{raster.name}: dtype=bfloat16 needs tensors as results, and no `out`")
            column.allocate(self._buffers.get(raster.name))
        if self._buffers:
            self._check_before_writing(drawn)

    def _retype(self, sample: Sample) -> None:
        """Append to each image's steps the conversion to the `dtype` that was asked for."""
        for raster, frame in zip(sample.rasters, sample.frames):
            if self.output_options.dtype and not raster.is_mask:
                frame.add(_stored_as(frame.encoding, self.output_options.dtype), "dtype")

    def _check_before_writing(self, drawn: Sequence[Sample]) -> None:
        """Raise any error of overlap or of planning now, while the caller's buffers are untouched."""
        rasters = [raster for sample in drawn for raster in sample.rasters]
        check_apart(rasters, {name: self._columns[name].whole for name in self._buffers})
        seen = set()
        for sample in drawn:
            for raster, frame in zip(sample.rasters, sample.frames):
                steps = expanded(remaining(raster, frame))
                if (key := (raster.name, raster.form[1:], *(step.structure for step in steps))) not in seen:
                    seen.add(key)
                    passes(sample.settings, raster, steps)

    def place(self, index: int, sample: Sample, moves: Moves) -> None:
        """Queue the moves that write this sample's results."""
        if self.output_options.dtype and id(sample) not in self._retyped:
            self._retype(sample)
        if sample.has_unshaped and (unshaped := sample.unshaped()):
            raise unshaped[0].refusal
        if len(sample.rasters) != len(self._columns):
            raise ValueError(f"it has {[raster.name for raster in sample.rasters]}, not {list(self._columns)}")
        for raster, frame in zip(sample.rasters, sample.frames):
            destination = self._columns[raster.name].place(index, raster, frame)
            moves.move(raster, remaining(raster, frame), destination, index)

    def views(self, name: str) -> Pixels:
        """Return the target's stack of results with its channels last, or None if it has no stack."""
        return self._columns[name].views

    def handed_back(self) -> dict[str, Any]:
        return {
            name: self._buffers[name] if name in self._buffers else column.handed_back()
            for name, column in self._columns.items()
        }
