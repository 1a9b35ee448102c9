"""Users' formulas as transforms that fuse."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import make_dataclass
from functools import cache, partial
from typing import Annotated, Any

import numpy as np

from ..arguments import number, pair
from ..steps import Formula, Math, Pixel, Steps, Value
from ..steps.numpy_math import NumPyMath
from .base import Transform
from .distortion.base import bend
from .fields import Border, Fill, Interpolation, Pair, Probability, fixed
from .frame import Frame
from .rng import Rng
from .tracing import Namespace, Varying, located, unwrapped

Function = Callable[..., Any]

_RANGE = Annotated[Pair, pair(number(), fixed)]
_WARP_FIELDS = [
    ("interpolation", Interpolation, "linear"),
    ("mask_interpolation", Interpolation, "nearest"),
    ("border_mode", Border, "constant"),
    ("fill", Fill, 0),
    ("fill_mask", Fill, 0),
]


def _evaluate(function: Function, spread: bool, xp: Math, value: Value, *numbers: Value) -> tuple[Value, Namespace]:
    """`numbers` are the width, the height and the parameters. With `spread`, a list is passed as arguments."""
    namespace = Namespace(xp, numbers[0], numbers[1], has_channel=not isinstance(value, list))
    wrap = partial(Varying, namespace)
    given: Any = list(map(wrap, value)) if isinstance(value, list) else wrap(value)
    try:
        return unwrapped(function(namespace, *(given if spread else [given]), *map(wrap, numbers[2:]))), namespace
    except (TypeError, ValueError, AttributeError, IndexError) as error:
        raise located(error, function) from error


@cache
def _traced(function: Function, spread: bool, clamps: bool, listed: int, parameters: int) -> tuple[Formula, int]:
    """Try the function on one pixel, or on a list of `listed` values. Return its formula, and how many it gives."""
    one = np.ones(1, np.float32)
    with np.errstate(all="ignore"):
        result, used = _evaluate(
            function, spread, NumPyMath([one] * 2), [one] * listed or one, *[one] * (2 + parameters)
        )
    count = len(result) if isinstance(result, list) else None
    if count != 2 if spread else count == 0 or (count and not listed):
        expected = "x and y" if spread else "a list of channels, or one value" if listed else "one value"
        raise located(TypeError(f"it must return {expected}"), function)
    texture: Any = "noise" if used._draws else "stepped" if used._stepped else "smooth"
    formula = Formula(
        lambda *given: _evaluate(function, spread, *given)[0], texture, bool(listed), clamps, used._positional
    )
    return formula, count or listed


def _transform(function: Function, leading: int, draw: Callable[..., Steps], extra: Sequence[Any]) -> Any:
    fields = []
    for name, given in list(inspect.signature(function).parameters.items())[leading:]:
        if given.default is given.empty or given.kind is not given.POSITIONAL_OR_KEYWORD:
            raise TypeError(f"{function.__name__}: give the parameter {name!r} a default: a number or a range")
        if name in ("p", "draw", *(field[0] for field in extra)):
            raise TypeError(f"{function.__name__}: the name {name!r} has a meaning already")
        fields.append((name, _RANGE, _RANGE.__metadata__[0](given.default)))  # type: ignore[attr-defined]

    def drawn(self: Any, rng: Rng, frame: Frame) -> Steps:
        return draw(self, rng, frame, [rng.uniform(*getattr(self, name)) for name, *_ in fields])

    namespace = {"draw": drawn, "__doc__": function.__doc__}
    kind = make_dataclass(
        function.__name__, [*fields, *extra, ("p", Probability, 0.5)], bases=(Transform,), namespace=namespace
    )
    kind.__module__, kind.__qualname__ = function.__module__, function.__qualname__
    return kind


def pixel_transform(function: Function | None = None, *, mixes: bool = False, clamps: bool = True) -> Any:
    """Make `function(xp, value, parameter=range, ...)` a transform class. Black is 0, and white is 1.

    mixes: `value` is the list of all channels, and the result is a list of channels, or one value for all.
    clamps: the result is clamped to 0..1, if the image has a range.
    """
    if function is None:
        return partial(pixel_transform, mixes=mixes, clamps=clamps)

    def draw(self: Any, rng: Rng, frame: Frame, numbers: list[float]) -> Steps:
        formula, channels = _traced(function, False, clamps, frame.channels * mixes, len(numbers))
        return [Pixel(formula, *frame.canvas, *numbers, seed=rng.seed(), channels=channels or None)]

    return _transform(function, 2, draw, ())


def map_transform(function: Function) -> Any:
    """Make `function(xp, x, y, parameter=range, ...)` a transform class.

    The function returns the (x, y) in the input that the output shows at (x, y). Labels follow its inverse.
    """

    def draw(self: Any, rng: Rng, frame: Frame, numbers: list[float]) -> Steps:
        formula, _ = _traced(function, True, False, 2, len(numbers))
        return [bend(Pixel(formula, *frame.canvas, *numbers, seed=rng.seed()), frame.canvas, self)]

    return _transform(function, 3, draw, _WARP_FIELDS)
