"""TorchIO's RescaleIntensity, with exact percentiles."""

import math

import numpy as np
import torch
import torchio

from ....steps import Math, Pixel, Steps, Value, clip, formula
from ....transforms.frame import Array
from ..scans import Original, Refusal, Rule
from .sample import Image, Sample
from .settings import settings

_SAMPLED = 8192
"""About so many values are sorted to guess where a rank lies."""


def _ranked(values: Array, first: int, last: int, sampled: Array) -> Array:
    """The values that sorting would put at these two ranks. Only those between two guesses are gathered."""
    middle = first * len(sampled) // len(values)
    margin = 3 * math.isqrt(len(sampled))
    low, high = sampled[max(middle - margin, 0)], sampled[min(middle + margin, len(sampled) - 1)]
    if middle <= margin or middle + margin >= len(sampled):
        low, high = (values.min(), high) if middle <= margin else (low, values.max())
    above = values > low
    start = len(values) - np.count_nonzero(above)
    between = np.sort(values[above & (values < high)])
    # Equal values, such as a background, are counted and not gathered.
    has_missed = first < start and first < np.count_nonzero(values < low)
    if has_missed or (last >= start + len(between) and last >= np.count_nonzero(values <= high)):
        return np.partition(values, (first, last))[[first, last]]
    return np.concatenate([[low], between, [high]])[np.clip([first - start + 1, last - start + 1], 0, len(between) + 1)]


def percentile(values: Array, percent: float) -> float:
    """NumPy's linear percentile of a flat array of finite values."""
    rank = percent / 100 * (len(values) - 1)
    # An odd step meets every column of a volume whose sides are powers of two.
    sampled = np.sort(values[:: len(values) // _SAMPLED | 1])
    below, above = map(float, _ranked(values, math.floor(rank), math.ceil(rank), sampled))
    return below + (above - below) * (rank % 1)


@formula(clamps=False)
def _rescaled(
    xp: Math, value: Value, low: Value, high: Value, start: Value, span: Value, new_start: Value, new_span: Value
) -> Value:
    """Clip and rescale in TorchIO's order of operations, which takes the ends of the range exactly to the new ones."""
    return (clip(xp, value, low, high) - start) / span * new_span + new_start


def _measured(native: Original, voxels: Array, sample: Sample) -> Array:
    """Those of the voxels, which have their channels first, that the masking method selects."""
    method = native.masking_method
    if method is None:
        return voxels.ravel("K")
    if not isinstance(method, str):
        return voxels[method(torch.from_numpy(voxels)).numpy()]
    labels = sample.find(method)
    if not labels or not labels.is_label or (labels.form.channels, *labels.shape) != voxels.shape:
        raise Refusal(f"its masking_method={method!r} is not a label map of the image's shape")
    return voxels[labels.voxels() != 0]


def _rescaling_steps(native: Original, image: Image, sample: Sample) -> Steps:
    values = _measured(native, image.voxels(), sample)
    if not len(values):
        raise Refusal(f"its masking_method selects nothing of {image.name}")
    ends = {0: float(values.min()), 100: float(values.max())}
    if not math.isfinite(ends[100] - ends[0]):
        raise Refusal(f"{image.name} is not finite")
    low, high = (np.float32(ends[at] if at in ends else percentile(values, at)) for at in native.percentiles)
    start, stop = native.in_min_max or (low, high)
    if start == stop:
        raise Refusal(f"{image.name} has no range to rescale")
    numbers = low, high, start, stop - start, native.out_min, native.out_max - native.out_min
    return [*image.floats(), Pixel(_rescaled, *map(float, numbers))]


def _rescale(native: Original, sample: Sample) -> None:
    sample.commit(native, {image: _rescaling_steps(native, image, sample) for image in sample.images(native, False)})


def _is_known_mask(method: object) -> bool:
    return method is None or method is torchio.RescaleIntensity.mean or type(method) is str


RULES = {
    "RescaleIntensity": Rule(
        _rescale, settings("out_min_max out_min out_max in_min_max percentiles", masking_method=_is_known_mask)
    )
}
