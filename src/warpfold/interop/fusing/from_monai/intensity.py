"""MONAI's windows, shifts and scales of intensities."""

from numbers import Real
from typing import Any

import numpy as np
import torch

from ....transforms.intensity.curves import scale_steps, shift_steps
from ....transforms.intensity.normalising import window_steps
from ..scans import Refusal, Rule, among
from .sample import Sample, Tracked
from .settings import array_form, for_each_key, settings


def _window(native: Any, sample: Sample) -> None:
    own, volumes = array_form(native, "scaler"), sample.volumes_of(native)
    if own.a_min == own.a_max or (own.clip and own.b_min > own.b_max):
        raise Refusal("its a_min and a_max are equal, or it clips to a b_min above its b_max")
    for volume in volumes:
        wraps = volume.dtype.itemsize == 1 and own.a_min and not isinstance(own.a_min, float)
        if wraps or volume.dtype.kind == "b":
            raise Refusal(f"MONAI subtracts a_min in {volume.dtype}, where it wraps around")
    factor = (own.b_max - own.b_min) / (own.a_max - own.a_min)
    limits = (float(own.b_min), float(own.b_max)) if own.clip else None
    for volume in volumes:
        steps = window_steps(float(factor), float(own.b_min - own.a_min * factor), limits)
        volume.add([*volume.floats(), *steps], type(native).__name__)


def _fires(native: Any, own: Any, volumes: list[Tracked]) -> bool:
    """Make the draw. `own` is the array form, which holds the numbers."""
    if own.channel_wise and len({volume.form.channels for volume in volumes}) > 1:
        raise Refusal("it is channel_wise, and the volumes differ in their channels")
    if own is not native:
        native.randomize(None)
        if not native._do_transform or not volumes:
            return False
    own.randomize(np.empty(volumes[0].form.channels))
    return bool(own._do_transform)


def _for_channels(drawn: float | list[float], volume: Tracked) -> list[float]:
    return drawn if isinstance(drawn, list) else [drawn] * volume.form.channels


def _shift(native: Any, sample: Sample) -> None:
    own, volumes = array_form(native, "shifter"), sample.volumes_of(native)
    for volume in volumes:
        if volume.dtype != np.float32:
            raise Refusal(f"{volume.name} is {volume.dtype}")
    if _fires(native, own, volumes):
        for volume in volumes:
            volume.add(shift_steps(_for_channels(own._offset, volume)), type(native).__name__)


def _scale(native: Any, sample: Sample) -> None:
    own, volumes = array_form(native, "scaler"), sample.volumes_of(native)
    fires = _fires(native, own, volumes)
    for volume in volumes:
        if fires:
            steps = scale_steps([1 + factor for factor in _for_channels(own.factor, volume)])
            volume.add([*volume.floats(), *steps], type(native).__name__)
        elif own is native and volume.floats():  # the array form converts even when it doesn't fire
            volume.add(volume.floats(), type(native).__name__)


def _is_number(value: object) -> bool:
    return isinstance(value, Real)


_FLOAT32 = among(np.float32, torch.float32)
_WINDOW = settings("clip", dtype=_FLOAT32, **dict.fromkeys(["a_min", "a_max", "b_min", "b_max"], _is_number))
_SHIFT = settings("offsets channel_wise _offset", _shifter=("ShiftIntensity", settings("offset safe")))
_SHIFT_KEYED = settings(
    "meta_keys meta_key_postfix", factor_key=for_each_key(among(None)), shifter=("RandShiftIntensity", _SHIFT)
)
_SCALE = settings("factors factor channel_wise", dtype=_FLOAT32)

RULES = {
    "ScaleIntensityRange": Rule(_window, _WINDOW),
    "ScaleIntensityRanged": Rule(_window, settings(scaler=("ScaleIntensityRange", _WINDOW))),
    "RandShiftIntensity": Rule(_shift, _SHIFT),
    "RandShiftIntensityd": Rule(_shift, _SHIFT_KEYED),
    "RandScaleIntensity": Rule(_scale, _SCALE),
    "RandScaleIntensityd": Rule(_scale, settings(scaler=("RandScaleIntensity", _SCALE))),
}
