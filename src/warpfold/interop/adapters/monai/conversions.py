"""MONAI's conversions of type, which often end a pipeline and then join its last pass."""

import numpy as np
import torch
from monai.data import get_track_meta
from monai.transforms import MapTransform

from ....steps import Encoding, Math, Pixel, Value, formula
from ..scans import Original, Refusal, Rule, among
from .sample import Sample
from .settings import UNSET, array_form, for_each_key, for_key, settings

_TYPES = {np.float32: np.float32, torch.float32: np.float32, np.uint8: np.uint8, torch.uint8: np.uint8, None: None}


@formula("stepped", clamps=False)
def _low_byte(xp: Math, value: Value) -> Value:
    """What a cast to uint8 leaves of a value: cut towards zero, and wrapped around."""
    whole = xp.where(value < 0.0, -xp.floor(-value), xp.floor(value))
    return whole - xp.floor(whole * (1 / 256)) * 256.0


def _convert(native: Original, sample: Sample) -> None:
    converter = array_form(native, "converter")
    plans = []
    for key in sample.keys_of(native):
        volume = sample[key]
        wanted = for_key(native, key, "dtype")
        if not (volume.has_meta and get_track_meta()):
            raise Refusal(f"{volume.name} is not a MetaTensor")
        plans.append(
            (volume, _TYPES[converter.dtype if wanted is None and isinstance(native, MapTransform) else wanted])
        )
    for volume, dtype in plans:
        if dtype is np.float32:
            volume.change([], native)
        elif dtype is np.uint8 and volume.dtype != dtype:
            volume.add([Pixel(_low_byte, encoding=Encoding.raw(np.dtype(dtype)))], type(native).__name__)


_DTYPE = among(*_TYPES)
_CAST = settings(dtype=_DTYPE)
_ENSURE = settings("wrap_sequence", data_type=among("tensor"), dtype=_DTYPE, device=UNSET, track_meta=among(True))

RULES = {
    "CastToType": Rule(_convert, _CAST),
    "CastToTyped": Rule(_convert, settings(dtype=for_each_key(_DTYPE), converter=("CastToType", _CAST))),
    "EnsureType": Rule(_convert, _ENSURE),
    "EnsureTyped": Rule(_convert, settings(dtype=for_each_key(_DTYPE), converter=("EnsureType", _ENSURE))),
}
