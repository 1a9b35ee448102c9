"""What the transforms of this package share: the kinds of their arguments, and a draw in two halves."""

from collections.abc import Mapping
from enum import Enum
from typing import Annotated, Any, ClassVar, Literal

from ...arguments import Parser, accepted_by, accepting
from ...steps import Steps
from ..fields import Kernel, interpolation
from ..frame import Frame
from ..interface import BasicTransform
from ..rng import Rng

Params = Mapping[str, Any]
"""One draw, under torchvision's names for its parameters where it has them."""

_OUR_NAMES = {"bilinear": "linear", "bicubic": "cubic", "nearest-exact": "nearest", "nearest_exact": "nearest"}


def lower_name(value: Any) -> Any:
    """The name of a member of torchvision's or Pillow's enumerations, in lower case. Other values stay as they are."""
    return value.name.lower() if isinstance(value, Enum) else value


@accepting(accepted_by(interpolation))
def _warp_interpolation(value: Any) -> Any:
    value = lower_name(value)
    return interpolation(_OUR_NAMES.get(value, value) if isinstance(value, str) else value)


@accepting(f"{accepted_by(interpolation)}, 'lanczos'")
def _resize_interpolation(value: Any) -> Any:
    return "lanczos" if lower_name(value) == "lanczos" else _warp_interpolation(value)


_SAMPLING = "How the image is sampled between pixels. torchvision's and Pillow's names and constants work too."
WarpInterpolation = Annotated[Kernel | Any, _SAMPLING, _warp_interpolation]
ResizeInterpolation = Annotated[Kernel | Literal["lanczos"] | Any, _SAMPLING, _resize_interpolation]


def named_params(rng: Rng, params: Params, readers: Mapping[str, Parser]) -> Params:
    """Name each of a draw's parameters by its key."""
    if not rng.names:
        return params
    # A seed got its name when it was drawn, and the flags of boxes follow from the crop.
    return {
        name: value if name in ("seed", "is_within_crop_area") else rng.named(name, value, read=readers.get(name))
        for name, value in params.items()
    }


class Parametrised(BasicTransform):
    """Draws parameters apart from turning them into steps, so that a draw of torchvision's can stand in."""

    _readers: ClassVar[Mapping[str, Parser]] = {}
    """The parsers of those parameters for which the form of the drawn value is no sufficient check."""

    def make_params(self, rng: Rng, frame: Frame) -> Params:
        """Draw the parameters."""
        raise NotImplementedError

    def steps(self, params: Params, frame: Frame, pil: bool = False) -> Steps:
        """The steps for these parameters. `pil` asks for the picture that torchvision gives for a PIL image."""
        raise NotImplementedError

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        return self.steps(named_params(rng, self.make_params(rng, frame), self._readers), frame)
