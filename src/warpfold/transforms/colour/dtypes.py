"""Between integers and floats."""

from typing import Annotated, Any, Literal, get_args

import numpy as np

from ...arguments import dataclass, number, one_of, optional
from ...arguments.codes import NoneReadsAs
from ...steps import Encoding, Math, Pixel, Steps, Value, clip, formula, line
from ...steps.form import saturation
from ..fields import Probability
from ..frame import Frame
from ..interface import ImageOnlyTransform
from ..rng import Rng

MaxValue = Annotated[float | None, optional(number(1e-30))]

BYTES = Encoding.of(np.dtype(np.uint8))

_StoredType = Literal["uint8", "uint16", "float16", "float32", "float64"]
_stored_type = one_of(*get_args(_StoredType))


@formula("stepped", clamps=False)
def _quantise(xp: Math, value: Value, factor: Value, offset: Value, white: Value) -> Value:
    """Round `value * factor + offset` to a whole level from 0 to `white`, and return that as a share of white."""
    return xp.floor(clip(xp, value * factor + offset, 0.0, white) + 0.5) * (1.0 / white)


def _type_name(value: object) -> str:
    return _stored_type(np.dtype(value).name if isinstance(value, type | np.dtype) else value)


def _rescale(frame: Frame, divisor: float, dtype: str, white: float) -> Pixel:
    """Return the step that converts the image to floats of `dtype`: `out = stored value / divisor * white`."""
    old = frame.encoding
    count = frame.channels
    bounded = old.bounded and frame.pipeline.value_range is not None
    new = Encoding.of(np.dtype(dtype), (0.0, float(white)) if bounded else None)
    factor = white / new.span / divisor
    return Pixel(line, (old.span * factor,) * count, (old.low * factor,) * count, encoding=new)


@dataclass
class ToFloat(ImageOnlyTransform):
    """Divide integers by `max_value`, or by their type's greatest, as float32. Floats only change their type.

    Args:
        max_value: The integer that becomes 1. None means the greatest of the image's type.
    """

    max_value: MaxValue = None
    p: Probability = 1.0

    _to_float = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        old = frame.encoding
        if old.integer:
            greatest = saturation(old.dtype)[1] if old.lacks_white else old.span
            return [_rescale(frame, self.max_value or greatest, "float32", 1.0)]
        new = Encoding.of(np.dtype(np.float32), (old.low, old.low + old.span) if old.bounded else None)
        return [] if old.dtype == new.dtype else [Pixel(line, 1.0, 0.0, encoding=new)]


@dataclass
class FromFloat(ImageOnlyTransform):
    """Multiply by `max_value`, or by the type's white, and store as `dtype`. Integers are rounded and saturated.

    Args:
        dtype: The result's type: uint8, uint16, float16, float32 or float64, as a name or as NumPy's type.
        max_value: What 1 becomes. None means the white of `dtype`.
    """

    dtype: Annotated[_StoredType | Any, _type_name] = "uint8"
    max_value: Annotated[MaxValue, NoneReadsAs(lambda to: Encoding.of(np.dtype(to.dtype)).span)] = None
    p: Probability = 1.0

    _changes_units = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        old = frame.encoding
        new = Encoding.of(np.dtype(self.dtype))
        white = self.max_value or new.span
        if new.integer:
            return [Pixel(_quantise, old.span * white, old.low * white, new.span, encoding=new)]
        return [_rescale(frame, 1.0, self.dtype, white)]
