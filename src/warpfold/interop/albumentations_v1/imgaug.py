"""The IAA classes, through which 1.x ran imgaug."""

from dataclasses import KW_ONLY
from typing import Annotated, Any, Literal

from ...arguments import accepting, dataclass, integer, number, optional, pair
from ...steps import Map, Steps
from ...steps.matrix import invert
from ...transforms import filters, geometry, noise
from ...transforms.base import Transform
from ...transforms.fields import Fill, Flag, NonNegative, Pair, Probability, Symmetric, fixed, from_zero
from ...transforms.frame import Frame
from ...transforms.geometry.affine import named_matrix
from ...transforms.interface import DualTransform, ImageOnlyTransform
from ...transforms.rng import Rng
from .conversions import skimage_border, skimage_order
from .removed import Succeeded
from .warps import PerspectiveV1, PiecewiseAffineV1, sheared_first

ToOne = Annotated[Pair, pair(number(0), accepting("the range between n and 1")(lambda end: (end, 1)))]
"""A range; one number n means from n to 1."""


def _kept(parse: Any) -> Any:
    """Checks a value but keeps its spelling, since "reflect" means one border here and another once translated."""

    def check(value: Any) -> Any:
        parse(value)
        return value

    return check


Mode = Annotated[
    Literal["constant", "edge", "symmetric", "reflect", "wrap"] | Any,
    'What lies outside the picture, in scikit-image\'s words: "constant", "edge", "symmetric", "reflect" or "wrap".',
    _kept(skimage_border),
]
Order = Annotated[
    Literal[0, 1, 3, "nearest", "linear", "cubic"],
    "How the image is sampled between pixels. The degrees 0, 1 and 3 work too.",
    skimage_order,
]


@dataclass
class IAAFliplr(Succeeded, DualTransform):
    """1.x only: HorizontalFlip."""

    _: KW_ONLY
    p: Probability = 0.5

    def _successor(self) -> Transform:
        return geometry.HorizontalFlip()


@dataclass
class IAAFlipud(Succeeded, DualTransform):
    """1.x only: VerticalFlip."""

    _: KW_ONLY
    p: Probability = 0.5

    def _successor(self) -> Transform:
        return geometry.VerticalFlip()


@dataclass
class IAAEmboss(Succeeded, ImageOnlyTransform):
    """1.x only: Emboss.

    Args:
        alpha: The share of the relief that is blended in.
        strength: How far the relief spreads from the diagonal.
    """

    alpha: NonNegative = (0.2, 0.5)
    strength: NonNegative = (0.2, 0.7)
    _: KW_ONLY
    p: Probability = 0.5

    def _successor(self) -> Transform:
        return filters.Emboss(self.alpha, self.strength)


@dataclass
class IAASharpen(Succeeded, ImageOnlyTransform):
    """1.x only: Sharpen.

    Args:
        alpha: The share of the sharpened image that is blended in.
        lightness: The weight of the pixel itself in the sharpened image.
    """

    alpha: NonNegative = (0.2, 0.5)
    lightness: NonNegative = (0.5, 1.0)
    _: KW_ONLY
    p: Probability = 0.5

    def _successor(self) -> Transform:
        return filters.Sharpen(self.alpha, self.lightness)


@dataclass
class IAASuperpixels(Succeeded, ImageOnlyTransform):
    """1.x only: Superpixels.

    Args:
        p_replace: The probability that a patch gets its mean colour.
        n_segments: About how many patches the image is cut into.
    """

    p_replace: Annotated[Pair, pair(number(0, 1), fixed)] = 0.1
    n_segments: Annotated[Pair, pair(integer(1), fixed)] = 100
    _: KW_ONLY
    p: Probability = 0.5

    def _successor(self) -> Transform:
        return filters.Superpixels(self.p_replace, self.n_segments)


@dataclass
class IAAAdditiveGaussianNoise(Succeeded, ImageOnlyTransform):
    """1.x only: GaussNoise in 8-bit levels.

    Args:
        loc: The mean of the noise, in 8-bit levels.
        scale: The standard deviation of the noise, in 8-bit levels.
        per_channel: Whether each channel gets noise of its own.
    """

    loc: Annotated[Pair, pair(number(-255, 255), fixed)] = 0
    scale: Annotated[Pair, pair(number(0, 255), from_zero)] = (0.01 * 255, 0.05 * 255)
    per_channel: Flag = False
    _: KW_ONLY
    p: Probability = 0.5

    def _successor(self) -> Transform:
        std, mean = ([end / 255 for end in ends] for ends in (self.scale, self.loc))
        return noise.GaussNoise(std, mean, self.per_channel)


@dataclass
class IAAPerspective(Succeeded, DualTransform):
    """1.x only: Perspective as 1.x drew it.

    Args:
        scale: The standard deviation of each corner's move, as a share of the side.
        keep_size: Scale the result back to the input's size.
    """

    scale: ToOne = (0.05, 0.1)
    keep_size: Flag = True
    _: KW_ONLY
    p: Probability = 0.5

    def _successor(self) -> Transform:
        return PerspectiveV1(self.scale, self.keep_size)


@dataclass
class IAACropAndPad(Succeeded, DualTransform):
    """1.x only: CropAndPad, with a cubic kernel.

    Args:
        px: What to crop (negative) or pad (positive) on each side, in pixels, as for CropAndPad.
        percent: The same as a share of each side, in place of `px`.
        pad_cval: The value of the padding, in the image's own units. It must be one number.
        keep_size: Stretch the result back to the input's size.
    """

    px: Any = None
    percent: Any = None
    pad_mode: Mode = "constant"
    pad_cval: Fill = 0
    keep_size: Flag = True
    _: KW_ONLY
    p: Probability = 1.0

    def _successor(self) -> Transform:
        if isinstance(self.pad_cval, tuple):
            raise ValueError("pad_cval: a value drawn from a range has no successor; give one number")
        style: Any = {"border_mode": skimage_border(self.pad_mode), "fill": self.pad_cval, "interpolation": "cubic"}
        return geometry.CropAndPad(self.px, self.percent, self.keep_size, **style)


@dataclass
class IAAPiecewiseAffine(Succeeded, DualTransform):
    """1.x only: PiecewiseAffine as 1.x drew it.

    Args:
        scale: The standard deviation of each control point's move, as a share of the side.
        nb_rows: The number of rows of control points.
        nb_cols: The number of columns of control points.
        cval: The value outside the picture under the mode "constant", in the image's own units.
    """

    scale: NonNegative = (0.03, 0.05)
    nb_rows: Annotated[Pair, pair(integer(2), fixed)] = 4
    nb_cols: Annotated[Pair, pair(integer(2), fixed)] = 4
    order: Order = 1
    cval: Annotated[float, number()] = 0
    mode: Mode = "constant"
    _: KW_ONLY
    p: Probability = 0.5

    def _successor(self) -> Transform:
        border = skimage_border(self.mode)
        return PiecewiseAffineV1(self.scale, self.nb_rows, self.nb_cols, self.order, border_mode=border, fill=self.cval)


@dataclass
class IAAAffine(DualTransform):
    """1.x only: an affine map that turns clockwise, and draws one scale, shift and shear for both axes.

    Args:
        scale: The factor by which the picture is enlarged.
        translate_percent: The shift, as a share of each side.
        translate_px: The shift in pixels, in place of `translate_percent`.
        rotate: The clockwise angle, in degrees.
        shear: The angle of the shear, in degrees.
        cval: The value outside the picture under the mode "constant", in the image's own units.
    """

    scale: ToOne = 1.0
    translate_percent: Annotated[Pair, optional(pair(number(), from_zero))] = None
    translate_px: Annotated[Pair, optional(pair(integer(), from_zero))] = None
    rotate: Symmetric = 0.0
    shear: Symmetric = 0.0
    order: Order = 1
    cval: Annotated[float, number()] = 0
    mode: Mode = "reflect"
    _: KW_ONLY
    p: Probability = 0.5

    def _check(self) -> None:
        if self.translate_percent and self.translate_px:
            raise ValueError("give translate_percent or translate_px, not both")
        self._style: Any = self.order, "nearest", skimage_border(self.mode), self.cval

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        scale, shear = rng.named("scale", rng.uniform(*self.scale)), -rng.named("shear", rng.uniform(*self.shear))
        canvas = frame.canvas
        share, pixels = rng.uniform(*self.translate_percent or (0, 0)), rng.integer(*self.translate_px or (0, 0))
        shift = rng.named("translate", (share * canvas[0] + pixels, share * canvas[1] + pixels))
        forward = sheared_first(
            canvas, -rng.named("rotate", rng.uniform(*self.rotate)), (scale, scale), (shear, shear), shift
        )
        return [Map(named_matrix(rng, invert(forward)), canvas, *self._style)]
