"""The library's median and sharpening.

Their draws are cheap and need only the image's shape, so it makes them itself.
"""

import math
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import as_strided, sliding_window_view

from ....steps import Call, Dense, Math, Median, Pixel, Steps, Value, clamp, formula
from ....transforms.frame import Array
from ....transforms.intensity.base import channel_by_channel, per_channel
from ....transforms.intensity.statistics import GREATEST, LEAST, measures
from ..scans import Original, Rule, Settings
from .sample import Sample

_BAND = 1 << 16
"""So many values are partitioned at a time, which keeps them in the cache."""


def _even_median(sizes: tuple[int, ...], voxels: Array) -> Array:
    """SciPy's median of one channel in a box with even sides, which a Median step can't have.

    The box reaches one voxel further back than ahead, and the greater of the two middle values is taken.
    """
    padded = np.pad(voxels[..., 0], [(size // 2, (size - 1) // 2) for size in sizes], "symmetric")
    depth, height, width, _ = voxels.shape
    cells = math.prod(sizes)
    columns = sliding_window_view(padded, sizes[:2], (0, 1))
    result = np.empty_like(voxels)
    rows = max(_BAND // (width * cells), 1)
    for z in range(depth):
        for top in range(0, height, rows):
            # With each column's cells side by side, a voxel's box is one run of memory.
            band = np.ascontiguousarray(columns[z, top : top + rows]).reshape(-1, padded.shape[2], cells // sizes[2])
            boxes = as_strided(band, (len(band), width, cells), band.strides).copy()
            boxes.partition(cells // 2)
            result[z, top : top + rows, :, 0] = boxes[..., cells // 2]
    return result


def _median(native: Original, sample: Sample) -> None:
    def steps_of(size: int) -> Steps:
        sizes = sample.padded([size] * sample.dims, 1)
        if size % 2 == 0:
            return [Call(partial(_even_median, sizes))]
        return [Median(sizes[::-1], "reflect")] if size > 1 else []

    image = sample.host_volume("image")
    params = sample.drawn_by(native)
    each = [steps_of(size) if chosen else None for size, chosen in zip(params["filter_sizes"], params["apply_channel"])]
    image.add(channel_by_channel(each), type(native).__name__)


def _are_sizes(sizes: object) -> bool:
    listed = sizes if isinstance(sizes, tuple | list) and len(sizes) == 2 else [sizes]
    return all(isinstance(size, int) and size >= 1 for size in listed)


@formula(clamps=False)
def _within(xp: Math, value: Value, chosen: Value, low: Value, high: Value) -> Value:
    return xp.where(chosen > 0.0, clamp(xp, value, low, high), value)


def _sharpen(native: Original, sample: Sample) -> None:
    def steps_of(strength: float) -> Steps:
        distances = abs(np.indices((3,) * sample.dims) - 1).sum(axis=0)
        kernel = np.where(distances == 0, 1 + 2 * sample.dims * strength, -strength * (distances == 1))
        return [Dense(kernel.reshape(-1, 3, 3), "replicate")]

    image = sample.volume("image")
    params = sample.drawn_by(native)
    chosen = params["apply_channel"]
    steps = channel_by_channel(
        [steps_of(strength) if on else None for strength, on in zip(params["strengths"], chosen)]
    )
    clamped = [float(clamps and on) for clamps, on in zip(params["clamp_intensities"], chosen)]
    if any(clamped):
        steps = [*measures(LEAST, GREATEST), *steps, Pixel(_within, per_channel(clamped, 0.0), LEAST, GREATEST)]
    image.add(steps, type(native).__name__)


RULES = {
    "MedianFilterTransform": Rule(_median, Settings("p_same_for_each_channel p_per_channel", filter_size=_are_sizes)),
    "SharpeningTransform": Rule(
        _sharpen, Settings("strength p_same_for_each_channel p_per_channel p_clamp_intensities")
    ),
}
