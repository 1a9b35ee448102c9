"""Users' formulas as transforms that fuse."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import make_dataclass
from functools import partial
from typing import Annotated, Any

from ..arguments import number, pair
from ..arguments.declaring import complete
from ..steps import Pixel, Steps
from .distortion.base import bend
from .fields import Border, Fill, Interpolation, MaskFill, MaskInterpolation, Pair, Probability, fixed
from .frame import Frame
from .interface import DualTransform, ImageOnlyTransform
from .rng import Rng
from .tracing import formula_of, located, trace

Function = Callable[..., Any]

_RANGE = Annotated[Pair, pair(number(), fixed)]
_WARP_FIELDS = [
    ("interpolation", Interpolation, "linear"),
    ("mask_interpolation", MaskInterpolation, "nearest"),
    ("border_mode", Border, "constant"),
    ("fill", Fill, 0),
    ("fill_mask", MaskFill, 0),
]


def _step(
    function: Function, frame: Frame, values: int | None, spread: bool, numbers: list[float], clamps: bool, seed: int
) -> Pixel:
    """Trace the user's function into a step. See `trace` for the arguments."""
    program, parameters = trace(function, frame.canvas, values, spread, numbers)
    count = None if isinstance(program.results, int) else len(program.results)
    if count != 2 if spread else count == 0 or (count and not values):
        expected = "x and y" if spread else "a list of channels, or one value" if values else "one value"
        raise located(TypeError(f"it must return {expected}"), function)
    return Pixel(formula_of(program, clamps), *parameters, seed=seed, channels=None if spread else count or values)


def _transform(function: Function, leading: int, draw: Callable[..., Steps], extra: Sequence[Any], base: type) -> Any:
    """The class for a user's function, whose parameters after the `leading` ones become fields, followed by `extra`."""
    fields = []
    for name, given in list(inspect.signature(function).parameters.items())[leading:]:
        if given.default is given.empty or given.kind is not given.POSITIONAL_OR_KEYWORD:
            raise TypeError(f"{function.__name__}: give the parameter {name!r} a default: a number or a range")
        if name in ("p", "draw", *(field[0] for field in extra)):
            raise TypeError(f"{function.__name__}: the name {name!r} has a meaning already")
        fields.append((name, _RANGE, _RANGE.__metadata__[0](given.default)))  # type: ignore[attr-defined]

    def drawn(self: Any, rng: Rng, frame: Frame) -> Steps:
        return draw(self, rng, frame, [rng.named(name, rng.uniform(*getattr(self, name))) for name, *_ in fields])

    namespace = {"draw": drawn, "__doc__": function.__doc__}
    kind = make_dataclass(
        function.__name__, [*fields, *extra, ("p", Probability, 0.5)], bases=(base,), namespace=namespace, repr=False
    )
    kind.__module__, kind.__qualname__ = function.__module__, function.__qualname__
    complete(kind)
    return kind


def pixel_transform(function: Function | None = None, *, mixes: bool = False, clamps: bool = True) -> Any:
    """Make `function(xp, value, parameter=range, ...)` a transform class. Black is 0, and white is 1.

    mixes: `value` is the list of all channels, and the result is a list of channels, or one value for all.
    clamps: the result is clamped to 0..1, if the image has a range.
    """
    if function is None:
        return partial(pixel_transform, mixes=mixes, clamps=clamps)

    def draw(self: Any, rng: Rng, frame: Frame, numbers: list[float]) -> Steps:
        return [_step(function, frame, frame.channels if mixes else None, False, numbers, clamps, rng.seed())]

    kind = _transform(function, 2, draw, (), ImageOnlyTransform)
    kind._assumes_range, kind._changes_units = clamps, not clamps
    return kind


def map_transform(function: Function) -> Any:
    """Make `function(xp, x, y, parameter=range, ...)` a transform class.

    The function returns the (x, y) in the input that the output shows at (x, y). Labels follow its inverse.
    """

    def draw(self: Any, rng: Rng, frame: Frame, numbers: list[float]) -> Steps:
        return [bend(_step(function, frame, 2, True, numbers, False, rng.seed()), frame.canvas, self)]

    return _transform(function, 3, draw, _WARP_FIELDS, DualTransform)
