"""The sample as it stands when a transform draws."""

from collections.abc import Sequence
from copy import copy
from typing import Any, NamedTuple, Protocol
from weakref import proxy

import numpy as np
from numpy.typing import NDArray

from ..steps import Boundary, Form, Layer, Map, Mix, Packed, Pixel, Step, Steps, expanded, form_after, line, named
from ..targets import TensorOutput
from ..targets.arrays.grids import Grid
from .manners import Manner, touches_labels, without_holes
from .naming import NamingRng
from .rescaling import has_geometry, on_stride, rescaled
from .rng import Rng

Array = NDArray[Any]

RECORD_VERSION = 3
"""A replay record holds generators' states. So raise this if a transform comes to draw other numbers from one."""
SHARED_PLACE = -2
"""Where the generators that a batch shares descend from that of its first sample. No transform has this place."""


class Contents(Protocol):
    """Computes a target as it stands, on request."""

    @property
    def data(self) -> dict[str, Any]: ...
    def image(self) -> Array: ...
    def mask(self) -> Array | None: ...
    def masks(self) -> list[Array] | None: ...
    def voxels(self, role: str) -> Array: ...
    def labels(self) -> Layer | None: ...
    def boxes(self) -> Array | None: ...
    def box_labels(self) -> list[Any] | None: ...
    def keypoints(self) -> Array | None: ...
    def compute(self, source: Array, form: Form, steps: Steps) -> Array: ...
    def open(self) -> Any: ...


class Drawn(NamedTuple):
    """One application of a transform, for a replay record."""

    transform: Any
    rng: Rng
    """Its generator, as it was before the draw."""
    form: Form
    depth: int | None
    steps: Steps | None = ()
    """The steps that it drew. They are None for an opaque function that may have moved pixels."""
    asked: bool = False
    """Whether it looked at the sample, so that other data would give another draw."""
    mask_kernel: str | None = None
    params: dict[str, Any] | None = None
    """The values that it drew, by name. For a transform that ran through its hooks, they are its `params`."""
    grid: Grid | None = None


class Frame:
    """What a transform may know of the sample while it draws, and the steps that have been drawn so far.

    The attributes cost nothing to read. The methods compute, and give None for a target that is absent.

    `canvas` is (width, height), and `depth` is a volume's number of slices. 2D steps apply to each slice.
    The methods always describe the call's first image, so that its other images get the same draw.
    """

    depth: int | None = None
    first_grid: Grid | None = None
    """Where the volume's voxels lie before any step, if the call says so."""
    pyramid: Sequence[Sequence[float]] = ()
    """The scales that LabelPyramid asked for."""
    batch_seed = 0
    """The seed of the first sample of its batch, for draws that all the samples share."""
    record_version = RECORD_VERSION
    """The version of the replay record that is being drawn again. A transform must draw as it did then."""
    tensor_output: TensorOutput | None = None
    mask_kernel: str | None = None
    mixes = asked = False
    others: tuple["Frame", ...] = ()
    """The frames of the call's targets that have another size, type or manner."""
    manner: Manner | None = None
    stride = 1
    """Crops and pads start at multiples of this, so that they land on whole pixels of the `others`."""
    log: list[Drawn] | None = None
    logs_values = True
    """Whether the `log` gets the values of each draw by name, which takes some microseconds."""
    _hidden = 0
    """How many more steps there are than `parts`, since a Packed part holds several."""
    _has_packed = False

    def __init__(self, form: Form, contents: Contents, pipeline: Any) -> None:
        self.canvas, self.channels, self.encoding = form
        self.parts: list[Step] = []
        """Its steps, of which runs may be Packed."""
        # The contents own the frame. A cycle would keep every call's arrays alive until the next collection.
        self.contents: Contents = proxy(contents)
        self.pipeline = pipeline

    @property
    def steps(self) -> list[Step]:
        if self._has_packed:
            self.steps = expanded(self.parts)
        return self.parts

    @steps.setter
    def steps(self, steps: list[Step]) -> None:
        self.parts, self._hidden, self._has_packed = steps, 0, False

    @property
    def count(self) -> int:
        """The number of its steps."""
        return len(self.parts) + self._hidden

    def parts_after(self, done: int) -> list[Step]:
        """The parts that were added since `count` was `done`."""
        if not self._has_packed or not done:
            return self.parts[done:]
        start = 0
        while done > 0:
            done -= part.count if type(part := self.parts[start]) is Packed else 1
            start += 1
        return self.parts[start:]

    @property
    def scale(self) -> float | None:
        """Its size as a multiple of the first frame's, if a target's options state that."""
        return self.manner.scale if self.manner else None

    @property
    def form(self) -> Form:
        return Form(self.canvas, self.channels, self.encoding)

    @property
    def data(self) -> dict[str, Any]:
        """The call's keys, with the targets as they were passed. What is put here is returned."""
        return self._asking().data

    @property
    def grid(self) -> Grid:
        """Where a volume's voxels lie as it stands."""
        return (self.first_grid or Grid()).after(self.steps)

    def batch_generator(self) -> Rng:
        """The root of the generators that all the samples of its batch share."""
        return Rng(self.batch_seed).child(SHARED_PLACE)

    def voxels(self, role: str) -> Array:
        """The first "volume" or "mask3d", channels last and read-only. Asking for a volume ends a pass."""
        return self._asking().voxels(role)

    def pixels(self) -> Array:
        """The image, channels last and read-only. Asking ends a pass. A Readback measures each image for itself."""
        return self._asking().image()

    @property
    def seen_frame(self) -> "Frame":
        """The frame whose picture `pixels()` returns: that of the call's first target, if this is among its others."""
        first = getattr(self.contents, "frame", self)
        return first if self in first.others else self

    def pixels_in_form(self) -> Array:
        """`pixels()`, which are always the call's first picture, in this frame's size, channels and encoding."""
        pixels = self.pixels()
        first = self.seen_frame
        if first.form == self.form:
            return pixels
        rows, columns = (
            (np.arange(new) * 2 + 1) * old // (2 * new) for new, old in zip(self.canvas[::-1], pixels.shape)
        )
        picked = pixels[np.ix_(rows, columns, np.arange(self.channels) % first.channels)]
        converted = named([Pixel(line, 1.0, 0.0, encoding=self.encoding)], "another picture's type")
        return self.contents.compute(picked, self.form._replace(encoding=first.encoding), converted)

    def mask(self) -> Array | None:
        """The mask as it stands, channels last."""
        return self._asking().mask()

    def masks(self) -> list[Array] | None:
        """Each of `masks`, channels last."""
        return self._asking().masks()

    def labels(self) -> Layer | None:
        """`mask3d`, for a formula of the whole volume to read. Its values are the ids themselves."""
        return self._asking().labels()

    def boxes(self) -> Array | None:
        """Rows of (x0, y0, x1, y1)."""
        return self._asking().boxes()

    def box_labels(self) -> list[Any] | None:
        """For each of `boxes()`, its fifth column or else its first label field."""
        return self._asking().box_labels()

    def keypoints(self) -> Array | None:
        """Rows of continuous (x, y)."""
        return self._asking().keypoints()

    def compute(self, source: Array, steps: Steps) -> Array:
        """Take an array that the transform has made through these steps at once, and return the result."""
        return self.contents.compute(source, Layer(source).form, named(steps, "an array of its own"))

    def _asking(self) -> Contents:
        self.asked = True
        return self.contents

    def add(self, steps: Steps, by: str) -> None:
        if self.manner and not self.manner.holes:
            steps = without_holes(steps)
        for step in steps:
            if type(step) is Map:
                self.canvas = step.canvas
                if len(step.canvas) == 3:
                    self.canvas, self.depth = step.canvas[:2], step.canvas[2]
                if self.mask_kernel and step.kernel:
                    step = step.restyled(step.kernel, self.mask_kernel, step.fill)
            elif type(step) is Pixel and not step.formula.aside:
                self.channels, self.encoding = step.channels or self.channels, step.encoding or self.encoding
            elif isinstance(step, Boundary):
                self.canvas, self.channels, self.encoding = form_after([step], self.form)
                self.mixes |= type(step) is Mix
            step.by = by
            self.parts.append(step)

    def add_packed(
        self, packed: Packed, tensor_output: TensorOutput | None, pyramid: Sequence[Sequence[float]]
    ) -> None:
        (width, height, *depth), self.channels, self.encoding = packed.form
        self.canvas, self.tensor_output, self.pyramid = (width, height), tensor_output, pyramid
        if depth:
            self.depth, packed.volumetric = depth[0], True
        if packed.count:
            self.parts.append(packed)
            self._hidden, self._has_packed = self._hidden + packed.count - 1, True

    def noting(self, rng: Rng) -> tuple[Rng, dict[str, Any] | None]:
        """The generator for a draw, and the dict in which it notes the values if the `log` wants them."""
        if self.log is not None and self.logs_values and type(rng) is Rng:
            rng = NamingRng(rng)
        return rng, rng.values if isinstance(rng, NamingRng) else None

    def add_to_all(self, transform: Any, rng: Rng, by: str) -> None:
        """Add one draw of the transform to this frame and its `others`, and note it in the `log`, if there is one."""
        self.asked = False
        rng, values = self.noting(rng)
        first = self._on_stride(transform.draw(copy(rng), self))
        drawn = [first, *(self._draw_in_manner(other, transform, rng, first) for other in self.others)]
        form = self.form
        depth = self.depth
        start = len(self.steps)
        grid = self.grid if self.log is not None and self.first_grid else None
        for frame, steps in zip((self, *self.others), drawn):
            frame.mask_kernel = self.mask_kernel
            frame.add(steps, by)
        if self.log is not None:
            added = list(first) if self.manner else self.steps[start:]
            self.log.append(Drawn(transform, rng, form, depth, added, self.asked, self.mask_kernel, values, grid))

    def _on_stride(self, steps: Steps) -> Steps:
        if self.stride == 1:
            return steps
        return on_stride(steps, (*self.canvas, self.depth) if self.depth else self.canvas, self.stride)

    def _draw_in_manner(self, other: "Frame", transform: Any, rng: Rng, first: Steps) -> Steps:
        """Draw for another frame. `first` is this frame's draw, whose geometry all frames share."""
        if manner := other.manner:
            if manner.scale and any(type(step) is Mix for step in first):
                raise ValueError("it assembles a canvas from pieces, which a target with a scale can't follow")
            separate = None if touches_labels(first) else manner.separate_generator(rng)
            if separate and not touches_labels(steps := transform.draw(separate, other)):
                return steps
        return self._draw_for(other, transform, rng)

    def _draw_for(self, other: "Frame", transform: Any, rng: Rng) -> Steps:
        """Geometry is drawn for this frame's size and scaled to the other's. All else is drawn for the other's own.

        A picture beside a volume is no view of the same scene, since 3D transforms leave it alone.
        """
        size = other.canvas, other.depth
        if size == (self.canvas, self.depth) or (self.depth is None) != (other.depth is None):
            if other.canvas != self.canvas:
                return transform.draw(rng.for_another_size(), other)
            return self._on_stride(transform.draw(copy(rng), other))
        canvas, other_canvas = (
            (*frame.canvas, frame.depth) if frame.depth else frame.canvas for frame in (self, other)
        )
        other.canvas, other.depth = self.canvas, self.depth
        try:
            steps = self._on_stride(transform.draw(copy(rng), other))
        finally:
            other.canvas, other.depth = size
        if not has_geometry(steps):
            return steps and transform.draw(rng.for_another_size(), other)
        drawer = transform._restyles or transform
        kernels = str(getattr(drawer, "interpolation", "linear")), str(getattr(drawer, "mask_interpolation", "nearest"))
        return rescaled(steps, canvas, other_canvas, drawer._states_size, kernels, other.scale)
