"""Views: the usual lists of them, and the map that one has for a given picture."""

import itertools
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from ..arguments import flag, number, parsed, sequence
from ..compose import Compose
from ..runtime import Sample
from ..steps import Canvas, Map, Mix, Step, Steps, named
from ..steps.matrix import invert
from ..steps.memory import Pixels
from ..targets import TensorOutput
from ..targets.annotations.box_formats import Floats
from ..targets.geometry.following import follow
from ..targets.geometry.routes import Flags, mapped
from ..transforms.base import Transform
from ..transforms.container_base import Container
from ..transforms.geometry import HorizontalFlip, RandomScale, Transpose, VerticalFlip
from ..transforms.volumes import Flip3D

View = Transform | Sequence[Transform]
"""A transform, or a list of them that are applied in order. The empty list shows the picture as it is."""
Views = list[list[Transform]]


def product(*lists: Iterable[View]) -> Views:
    """Every way to take one view from each list, and apply them in that order.

    Args:
        lists: Lists of views.
    """
    choices = [[[view] if isinstance(view, Transform) else view for view in views] for views in lists]
    return [list(itertools.chain(*chosen)) for chosen in itertools.product(*choices)]


def _with_and_without(transforms: Iterable[Transform]) -> Views:
    choices: list[Views] = [[[], [transform]] for transform in transforms]
    return product(*choices)


def flips(vertical: bool = False) -> Views:
    """The picture, and its mirror image from left to right.

    Args:
        vertical: Also turn both of them upside down, which makes four views.
    """
    upside_down = [VerticalFlip(p=1)] if parsed("flips: vertical", flag, vertical) else []
    return _with_and_without([*upside_down, HorizontalFlip(p=1)])


def symmetries() -> Views:
    """The eight symmetries of a square: each quarter turn, with and without a mirror."""
    return _with_and_without([Transpose(p=1), VerticalFlip(p=1), HorizontalFlip(p=1)])


def mirrors(axes: Sequence[int | str] = (0, 1, 2)) -> Views:
    """A volume with each subset of these axes reversed, the empty one included.

    Args:
        axes: 0, 1 or 2 for depth, height or width; or, if the call has an `affine`, letters of LRPAIS.
    """
    return _with_and_without(Flip3D([axis], flip_probability=1) for axis in Flip3D(axes).axes)


def scales(factors: Sequence[float]) -> Views:
    """The picture at several sizes. A volume keeps its depth.

    Args:
        factors: What the height and the width are multiplied by. The products are rounded down.
    """
    factors = parsed("scales: factors", sequence(number(0, above=True)), factors)
    return [[RandomScale((factor - 1, factor - 1), p=1)] for factor in factors]


def _check_certain(transform: Transform) -> None:
    """Refuse a transform that may be skipped, or whose map is unknown."""
    if getattr(transform, "_idle", False):
        return
    name = type(transform).__name__
    if transform._opaque:
        raise ValueError(f"{name} runs code whose map is unknown; call it in the model's function")
    if getattr(transform, "p", 1) != 1:
        raise ValueError(f"{name} would apply only by chance; give it p=1")
    for member in transform if isinstance(transform, Container) else ():
        _check_certain(member)


def pipeline_of(view: View) -> Compose:
    """Parse a view. A Compose keeps its settings, such as `antialias`."""
    pipeline = view if type(view) is Compose else Compose([view] if isinstance(view, Transform) else view)
    _check_certain(pipeline)
    return pipeline


def _through_slices(step: Step, depth: int) -> Step:
    """Return a map of slices as one of the volume, so that it fuses with a tile's crop. Other steps stay."""
    if type(step) is not Map or len(step.canvas) == 3:
        return step
    a, b, c, d, e, f, g, h, i = step.matrix
    if g or h:
        raise ValueError(f"{step.by} is a perspective, which a view of a volume can't be")
    matrix = a / i, b / i, 0.0, c / i, d / i, e / i, 0.0, f / i, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 1.0
    deep = Map(matrix, (*step.canvas, depth), step.kernel, step.mask_kernel, step.border, step.fill, step.fill_mask)
    return named([deep], step.by)[0]


class DrawnView:
    """One view of one picture. `forward` takes positions on the picture, of size `source`, to the view's `canvas`.

    `is_whole` says that the view cuts nothing off, and `index` is its place in the list of views.
    """

    def __init__(self, pipeline: Compose, index: int, role: str, data: Mapping[str, Pixels]) -> None:
        """`data` has the picture under its `role`, and may have a volume's `spacing` or `affine`."""
        compiled = pipeline._pipeline()
        self.index = index
        self._role = role
        self._picture = data[role]
        self._settings = compiled.settings
        sample = Sample(self._settings, dict(data))
        frame = sample.frame
        self.source: Canvas = (*frame.canvas, frame.depth) if frame.depth else frame.canvas
        compiled.draw(pipeline._stream.keyed + index, sample, True)
        self._tensor_output = frame.tensor_output
        self._steps: list[Step] = []
        canvas = self.source
        for step in frame.steps:
            if type(step) is Mix or (type(step) is Map and step.warp):
                raise ValueError(f"{step.by} can't be a view, since no matrix maps its outputs back")
            self._steps.append(_through_slices(step, canvas[2]) if len(canvas) == 3 else step)
            canvas = getattr(self._steps[-1], "canvas", canvas)
        routes, self.canvas = follow([step for step in self._steps if type(step) is Map], self.source)
        self._route = routes[0]
        self.forward = self._route.matrix
        self.backward = invert(self.forward)
        self.mirrors = self._route.mirrors
        corners = np.array(list(itertools.product(*[(0.0, side) for side in self.source])))
        self.is_whole = bool(self._route.carry(corners).visible.all())

    def shows(self, axes: Sequence[Floats]) -> Flags:
        """Return which points of the picture the view shows. `axes` has an array for each axis, and they broadcast."""
        return self._route.shows(mapped(self.forward, axes))

    def pixels(self, further: Steps) -> Pixels:
        """Compute the view after further steps. Only the pixels that those keep are computed."""
        return self._run(self._role, self._picture, [*self._steps, *further], self._tensor_output)

    def resampled(self, values: Pixels, step: Map) -> Pixels:
        """Take one output through a map, as a mask: its type stays, and nothing clamps it."""
        return self._run("mask3d" if len(step.canvas) == 3 else "mask", values, named([step], "the way back"), None)

    def _run(self, role: str, pixels: Pixels, steps: Steps, tensor_output: TensorOutput | None) -> Pixels:
        sample = Sample(self._settings, {role: pixels})
        sample.frame.tensor_output = tensor_output
        for step in steps:
            sample.frame.add([step], step.by)
        sample.run(None)
        return sample.data[role]
