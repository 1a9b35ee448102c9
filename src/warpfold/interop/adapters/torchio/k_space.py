"""TorchIO's spikes and ghosts. A spike in the spectrum is a wave, and ghosts need the spectrum of one axis."""

import math
from collections.abc import Iterable
from functools import partial

import numpy as np
import torch
import torchio
from scipy import fft  # type: ignore[import-untyped, unused-ignore]  # TorchIO requires SciPy

from ....steps import Call, Math, Pixel, Steps, Value, formula
from ....transforms.frame import Array
from ..scans import Original, Refusal, Rule
from .sample import Image, Sample, by_name, inherited
from .settings import RELEASES, settings


@formula("stepped", clamps=False, positional=True)
def _add_wave(xp: Math, value: Value, amplitude: Value, *counts_and_sides: Value) -> Value:
    """Add a cosine, which has `counts` periods over the `sides` of x, y and z.

    Whole turns are taken off in integers, which float32 holds exactly.
    """
    turns: Value = 0.0
    for at, count, side in zip(xp.position, counts_and_sides[:3], counts_and_sides[3:]):
        steps = xp.floor(at) * count
        turns = turns + (steps - xp.floor(steps / side) * side) / side
    return value + amplitude * xp.cos((turns - xp.floor(turns + 0.5)) * math.tau)


def _spike_heights(channel: Array, frequencies: Array, intensity: float) -> list[float]:
    """What each spike adds to the spectrum: a multiple of its greatest magnitude, to which the earlier spikes count."""
    is_alone = len(frequencies) == 1
    if is_alone and channel.min() >= 0:  # the greatest is the constant term
        return [float(channel.sum(dtype=np.float64 if channel.dtype.kind != "f" else None)) * intensity]
    if RELEASES.number < (1, 0):
        raise Refusal("before 1.0, TorchIO scales several spikes, or one among negative values, by a complex peak")
    spectrum = (torch.fft.rfftn if is_alone else torch.fft.fftn)(torch.from_numpy(channel)).numpy()
    heights = [float(np.abs(spectrum).max()) * intensity]
    for earlier in frequencies[:-1]:
        spectrum[tuple(earlier)] += heights[-1]
        heights.append(float(np.abs(spectrum).max()) * intensity)
    return heights


def _spike_steps(image: Image, positions: Array, intensity: float) -> Steps:
    if not intensity or not len(positions):
        return []
    shape = np.array(image.shape)
    frequencies = np.floor(positions * shape).astype(int) - shape // 2
    heights = np.array([_spike_heights(channel, frequencies, intensity) for channel in image.voxels()])
    if not np.isfinite(heights).all():
        raise Refusal(f"{image.name} is not finite")
    steps = [*image.floats()]
    for frequency, amplitudes in zip(frequencies.tolist(), (heights.T / shape.prod()).tolist()):
        steps.append(Pixel(_add_wave, tuple(amplitudes), *map(float, (*frequency[::-1], *image.form.canvas))))
    return steps


def _spike(native: Original, sample: Sample) -> None:
    ranges = native.num_spikes_range, native.intensity_range
    if draws := {image: native.get_params(*ranges) for image in sample.images(native, labels=False)}:
        steps = {image: _spike_steps(image, *draw) for image, draw in draws.items()}
        drawn = torchio.Spike(**by_name(draws, "spikes_positions", "intensity"), **inherited(native))
        sample.commit_drawn(drawn, steps)


def _filtered(axis: int, gains: Array, voxels: Array) -> Array:
    """Multiply the spectrum along one axis by these gains, which are for the frequencies from 0 up."""
    spectrum = fft.rfft(voxels, axis=axis, workers=torch.get_num_threads())
    spectrum *= gains.reshape([-1 if other == axis else 1 for other in range(voxels.ndim)])
    return fft.irfft(spectrum, voxels.shape[axis], axis, overwrite_x=True, workers=torch.get_num_threads())


def _ghost_steps(image: Image, count: int, axis: int, intensity: float, restore: float | None) -> Steps:
    """Every so many planes of the spectrum are weakened, but for the middle one or a share around it."""
    image.check_volumetric()
    if not count or not intensity:
        return []
    side = image.shape[axis]
    gains = np.ones(side)
    middle = side // 2
    gains[::count] = 1 - intensity
    half = None if restore is None else round(restore * side) // 2
    gains[slice(middle, middle + 1) if half is None else slice(middle - half, middle + half)] = 1
    # TorchIO keeps the real part, to which a frequency and its negative count equally.
    counts = np.arange(middle + 1)
    both = (gains[(middle + counts) % side] + gains[middle - counts]) / 2
    return [*image.floats(), Call(partial(_filtered, axis, both.astype(np.float32)))]


def _ghosting(native: Original, sample: Sample) -> None:
    ranges = tuple(map(int, native.num_ghosts_range)), native.axes, native.intensity_range, native.restore
    if draws := {image: native.get_params(*ranges) for image in sample.images(native, labels=False)}:
        steps = {image: _ghost_steps(image, *draw) for image, draw in draws.items()}
        drawn = torchio.Ghosting(**by_name(draws, "num_ghosts", "axis", "intensity", "restore"), **inherited(native))
        sample.commit_drawn(drawn, steps)


def _are_numbers(axes: Iterable[object]) -> bool:
    return all(type(axis) is int for axis in axes)


RULES = {
    "RandomSpike": Rule(_spike, settings("num_spikes_range intensity_range")),
    "RandomGhosting": Rule(_ghosting, settings("num_ghosts_range intensity_range restore", axes=_are_numbers)),
}
