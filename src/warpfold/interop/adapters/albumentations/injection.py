"""What `check` needs: the members of a pipeline, a call that suits it, and the same parameters for both versions.

The two libraries use up random numbers in different orders. So both are given generators that answer every request with
the same quantile of its range, whatever the order.
"""

import random
import warnings
from collections.abc import Mapping
from copy import deepcopy
from statistics import NormalDist
from typing import Any

import albumentations
import numpy as np

from ....targets.annotations.box_formats import from_corners
from ....transforms.base import Transform
from ....transforms.bits import Bits
from ....transforms.frame import Array, Frame
from ....transforms.rng import Rng
from ...fusing.libraries import Foreign, Injected
from ...fusing.rules import untranslated
from ...verify.synthetic_labels import boxes_on, mask_on, points_on
from .differences import differences
from .engine import Fused
from .seeds import walk
from .translation import RELEASES, refusal, translate

_DRAWN_OTHERWISE = {"AtLeastOneBBoxRandomCrop", "BBoxSafeRandomCrop", "RandomCropNearBBox", "RandomSizedBBoxSafeCrop"}
_DRAWN_OTHERWISE |= {"CubicSymmetry", "D4", "SquareSymmetry", "GridElasticDeform"}
_DRAWN_OTHERWISE |= {"ChannelDropout", "FancyPCA", "MaskDropout", "PlanckianJitter"}
"""These turn their random numbers into parameters by another procedure than ours, to the same distribution."""
_GOLDEN_STEP = 0.381966
"""Spreads the quantiles of successive seeds evenly."""
_FEW = 64
"""A request for up to this many numbers is taken for parameters. A larger one is for noise, which stays random."""


class _Quantile:
    """`share` is the quantile at which every range is drawn. `exact` turns False once anything is drawn at random."""

    def __init__(self, share: float) -> None:
        self.share = share
        self.exact = True


class _QuantileRandom(random.Random):
    """Replaces Python's generator, and always draws the quantile."""

    quantile: _Quantile

    def random(self) -> float:
        return self.quantile.share

    def gauss(self, mu: float = 0.0, sigma: float = 1.0) -> float:
        return mu + sigma * NormalDist().inv_cdf(self.quantile.share)

    def _randbelow(self, count: int) -> int:
        return int(count * self.quantile.share)


class _QuantileGenerator:
    """Replaces NumPy's generator, and draws the quantile. Methods that it doesn't define draw at random."""

    def __init__(self, quantile: _Quantile, seed: int) -> None:
        self._quantile = quantile
        self._free = np.random.default_rng(seed)
        self._python = _QuantileRandom()
        self._python.quantile = quantile

    def __getattr__(self, name: str) -> Any:
        if name[0] == "_":
            raise AttributeError(name)
        self._quantile.exact = False
        return getattr(self._free, name)

    def random(self, size: Any = None, dtype: Any = float) -> Any:
        if size is None:
            return self._quantile.share
        if np.prod(size) > _FEW:
            return self.__getattr__("random")(size, dtype)
        return np.full(size, self._quantile.share, dtype)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        return low + np.subtract(high, low) * self.random(size)

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        if np.prod(size or 1) > _FEW:
            return self.__getattr__("normal")(loc, scale, size)
        return loc + np.multiply(scale, np.full(size or (), NormalDist().inv_cdf(self._quantile.share)))

    def integers(self, low: Any, high: Any = None, size: Any = None, dtype: Any = int, endpoint: bool = False) -> Any:
        low, high = (0, low) if high is None else (low, high)
        return np.floor(self.uniform(low, np.add(high, endpoint), size)).astype(dtype)

    def shuffle(self, items: Any) -> None:
        items[:] = self.permutation(items)

    def permutation(self, items: Any) -> Any:
        items = np.arange(items) if np.ndim(items) == 0 else np.asarray(items)
        order = list(range(len(items)))
        self._python.shuffle(order)
        return items[order]

    def choice(self, items: Any, size: Any = None, replace: bool = True, p: Any = None) -> Any:
        items = np.arange(items) if np.ndim(items) == 0 else np.asarray(items)
        if not replace:
            return self.permutation(items)[:size]
        if p is None:
            return items[self.integers(len(items), size=size)]
        return items[np.searchsorted(np.cumsum(p), self.random(size), "right")]


class _QuantileRng(Rng):
    """Replaces our generator, and always draws the quantile."""

    __slots__ = ("quantile",)

    def __init__(self, quantile: _Quantile, seed: int) -> None:
        super().__init__(seed)
        self.quantile = quantile

    def child(self, place: int) -> Rng:
        return self

    def chance(self, place: int, p: float) -> Rng | None:
        return self if p == 1 or self.random() < p else None

    def __copy__(self) -> Rng:
        return self

    def random(self) -> float:
        return self.quantile.share

    def uniform(self, low: float, high: float) -> float:
        return low + (high - low) * self.quantile.share

    def integer(self, low: int, high: int) -> int:
        return low + int((high - low + 1) * self.quantile.share)

    def normal(self, mean: float = 0.0, std: float = 1.0) -> float:
        return mean + std * NormalDist().inv_cdf(self.quantile.share)

    def numpy(self) -> Any:
        return _QuantileGenerator(self.quantile, self._seed)

    def bits(self) -> Bits:
        self.quantile.exact = False
        return Rng(self._seed).bits()

    def seed(self) -> int:
        self.quantile.exact = False
        return Rng(self._seed).seed()


class _WithRng(Transform):
    """Fires a transform with the given generator in place of the pipeline's."""

    p = 1.0

    def __init__(self, transform: Transform, rng: Rng) -> None:
        self.transform = transform
        self.rng = rng

    def _fire(self, rng: Rng, frame: Frame) -> None:
        self.transform._fire(self.rng, frame)


def _draws_otherwise(native: Foreign) -> bool:
    """Whether the original and the translation would make different parameters from the same quantile."""
    modes = getattr(native, "fill", None), getattr(native, "mode", None)
    name = type(native).__name__
    if name in ("RandomCrop3D", "PadIfNeeded3D"):  # they count random padding from the other end
        return getattr(native, "pad_if_needed", False) or getattr(native, "position", None) == "random"
    return name in _DRAWN_OTHERWISE or any(str(mode) in ("random_uniform", "corner") for mode in modes)


def injected(native: Foreign, seed: int, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Injected:
    """Give both versions generators that draw one quantile. Trial calls show whether anything stays random."""
    twin = deepcopy(native)
    quantile = _Quantile((0.8137 + _GOLDEN_STEP * seed) % 1)
    for each in walk(twin):
        if hasattr(each, "p") and each.p and not isinstance(each, albumentations.OneOrOther):
            each.p = 1.0
    ours = Fused(twin, translate(twin), {})
    if ours._pipeline is not None:
        ours._pipeline.transforms = [_WithRng(member, _QuantileRng(quantile, seed)) for member in ours._pipeline]
    generator = _QuantileGenerator(quantile, seed)
    twin.set_random_state(generator, generator._python)
    for trial in (twin, ours):
        trial(*args, **deepcopy(dict(kwargs)))
    loose = any(map(_draws_otherwise, walk(twin))) or untranslated(ours.transform)
    return Injected(twin, ours, quantile.exact and not loose, differences(twin))


def _leaves(native: Foreign) -> list[Any]:
    opens = isinstance(native, albumentations.BaseCompose) and not refusal(native)
    if not opens or isinstance(native, albumentations.SelectiveChannelTransform):
        return [native]
    return [leaf for member in native.transforms for leaf in _leaves(member)]


def members(native: Foreign) -> list[Any] | None:
    """Wrap each member in a Compose with the pipeline's formats and limits. Such a wrapper has no members."""
    inner = _leaves(native)
    if inner == [native] or (isinstance(native, albumentations.Compose) and len(inner) == 1 and inner == list(native)):
        return None
    params = [getattr(native.processors.get(target), "params", None) for target in ("bboxes", "keypoints")]
    shared = *params, native.additional_targets, 1.0, getattr(native, "is_check_shapes", False)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Got processor for")
        return [albumentations.Compose([deepcopy(each)], *shared) for each in inner]


def _label_names(native: Foreign) -> list[str]:
    processors = getattr(native, "processors", {})
    return [name for target, each in processors.items() for name in (target, *(each.params.label_fields or ()))]


def call_for(native: Foreign, photo: Array) -> tuple[tuple[Any, ...], dict[str, Any]]:
    canvas = photo.shape[1::-1]
    data = {"image": photo, "mask": mask_on(photo)}
    if RELEASES.refusal:
        return (), {**data, **{name: [] for name in _label_names(native)}}
    processors = native.processors if isinstance(native, albumentations.Compose) else {}
    if "bboxes" in processors:
        data["bboxes"] = from_corners(boxes_on(photo), processors["bboxes"].params.format, canvas).astype(np.float32)
    if "keypoints" in processors:
        columns = dict(zip("xy", points_on(photo).T), z=0.0, a=1.0, s=3.0)
        rows = np.broadcast_arrays(*(columns[letter] for letter in processors["keypoints"].params.format))
        data["keypoints"] = np.stack(rows, axis=1).astype(np.float32)
    for target, processor in processors.items():
        data.update({field: list(range(len(data[target]))) for field in processor.params.label_fields or ()})
    data.update({name: data[role] for name, role in native._additional_targets.items() if role in ("image", "mask")})
    return (), data
