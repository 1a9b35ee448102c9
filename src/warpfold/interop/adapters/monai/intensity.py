"""MONAI's windows, shifts and scales of intensities."""

from numbers import Real

import numpy as np

from ....transforms.intensity.curves import scale_steps, shift_steps
from ....transforms.intensity.normalising import window_steps
from ..scans import Original, Refusal, Rule
from .sample import Sample, Tracked
from .settings import FLOAT32, UNSET, array_form, fires, for_each_key, settings


def _window(native: Original, sample: Sample) -> None:
    scaler = array_form(native, "scaler")
    volumes = sample.volumes_of(native)
    if scaler.a_min == scaler.a_max or (scaler.clip and scaler.b_min > scaler.b_max):
        raise Refusal("its a_min and a_max are equal, or it clips to a b_min above its b_max")
    for volume in volumes:
        wraps = volume.dtype.itemsize == 1 and scaler.a_min and not isinstance(scaler.a_min, float)
        if wraps or volume.dtype.kind == "b":
            raise Refusal(f"MONAI subtracts a_min in {volume.dtype}, where it wraps around")
    factor = (scaler.b_max - scaler.b_min) / (scaler.a_max - scaler.a_min)
    limits = (float(scaler.b_min), float(scaler.b_max)) if scaler.clip else None
    for volume in volumes:
        steps = window_steps(float(factor), float(scaler.b_min - scaler.a_min * factor), limits)
        volume.change(steps, native)


def _fires(native: Original, array_transform: Original, volumes: list[Tracked]) -> bool:
    """Draw, and return whether the transform fires. Its array form then holds the numbers."""
    if array_transform.channel_wise and len({volume.form.channels for volume in volumes}) > 1:
        raise Refusal("it is channel_wise, and the volumes differ in their channels")
    return fires(native, array_transform, np.empty(volumes[0].form.channels if volumes else 0))


def _for_channels(drawn: float | list[float], volume: Tracked) -> list[float]:
    return drawn if isinstance(drawn, list) else [drawn] * volume.form.channels


def _shift(native: Original, sample: Sample) -> None:
    shifter = array_form(native, "shifter")
    volumes = sample.volumes_of(native)
    for volume in volumes:
        if volume.dtype != np.float32:
            raise Refusal(f"{volume.name} is {volume.dtype}")
    if _fires(native, shifter, volumes):
        for volume in volumes:
            volume.add(shift_steps(_for_channels(shifter._offset, volume)), type(native).__name__)


def _scale(native: Original, sample: Sample) -> None:
    scaler = array_form(native, "scaler")
    volumes = sample.volumes_of(native)
    fired = _fires(native, scaler, volumes)
    for volume in volumes:
        if fired:
            steps = scale_steps([1 + factor for factor in _for_channels(scaler.factor, volume)])
            volume.change(steps, native)
        elif scaler is native:  # the array form converts even when it doesn't fire
            volume.change([], native)


def _is_number(value: object) -> bool:
    return isinstance(value, Real)


_WINDOW = settings("clip", dtype=FLOAT32, **dict.fromkeys(["a_min", "a_max", "b_min", "b_max"], _is_number))
_SHIFT = settings("offsets channel_wise _offset", _shifter=("ShiftIntensity", settings("offset safe")))
_SHIFT_KEYED = settings(
    "meta_keys meta_key_postfix", factor_key=for_each_key(UNSET), shifter=("RandShiftIntensity", _SHIFT)
)
_SCALE = settings("factors factor channel_wise", dtype=FLOAT32)

RULES = {
    "ScaleIntensityRange": Rule(_window, _WINDOW),
    "ScaleIntensityRanged": Rule(_window, settings(scaler=("ScaleIntensityRange", _WINDOW))),
    "RandShiftIntensity": Rule(_shift, _SHIFT),
    "RandShiftIntensityd": Rule(_shift, _SHIFT_KEYED),
    "RandScaleIntensity": Rule(_scale, _SCALE),
    "RandScaleIntensityd": Rule(_scale, settings(scaler=("RandScaleIntensity", _SCALE))),
}
