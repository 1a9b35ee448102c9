"""MONAI's transforms. A dictionary form holds its array form, which has most of the settings."""

from collections.abc import Callable
from typing import Any

import numpy as np
from monai import transforms
from monai.data.utils import compute_shape_offset, zoom_affine
from monai.transforms.utils import is_positive

from ....steps import Steps
from ....targets.grids import spacing_of
from ....transforms.intensity.curves import scale_steps, shift_steps
from ....transforms.intensity.normalising import window_steps
from ....transforms.rng import Rng
from ....transforms.volumes.foreground import bounding_box, random_voxel
from ....transforms.volumes.maps import Style, quarter_turns, rearrange, resample, window
from ....transforms.volumes.patches import around
from ....transforms.volumes.turns import reorientation
from ..rules import Params, Settings
from ..scans import Case, Port, Refusal, Volume

ALONE = "image"
"""The name of an array form's one volume."""
_KERNELS = {"bilinear": "linear", "trilinear": "linear", "nearest": "nearest"}
_BORDERS = {"border": "replicate", "zeros": "constant", "reflection": "reflect"}
_INNER = "spacing_transform", "ornt_transform", "cropper", "flipper", "shifter", "scaler"


def _own(s: Settings) -> Any:
    is_dict = isinstance(s, transforms.MapTransform)
    return next((getattr(s, name) for name in _INNER if is_dict and hasattr(s, name)), s)


def _unless(**usual: Any) -> Callable[[Settings], Any]:
    """Refuses any other value of these settings. A dictionary form may have one for each key."""

    def refusal(s: Settings) -> Any:
        for name, value in usual.items():
            for given in (getattr(holder, name, value) for holder in (s, _own(s))):
                if not all(
                    own is value or (np.isscalar(own) and own == value)
                    for own in (given if type(given) is tuple else [given])
                ):
                    return name
        return None

    return refusal


def _for_key(s: Settings, name: str, volume: Volume) -> Any:
    if isinstance(s, transforms.MapTransform):
        return getattr(s, name)[list(map(str, s.keys)).index(volume.name)]
    return getattr(s.sp_resample, name)


def _spacing(s: Settings, params: Params, volume: Volume) -> Steps:
    mode, border = (str(_for_key(s, name, volume)) for name in ("mode", "padding_mode"))
    if mode not in _KERNELS or border not in _BORDERS or _for_key(s, "align_corners", volume):
        raise Refusal(f"it samples with {mode} and {border}, or aligns corners")
    affine, wanted = volume.affine, np.append(_own(s).pixdim, [_own(s).pixdim[-1]] * 2)[:3]
    wanted = np.where(abs(spacing_of(affine) - wanted) <= 1e-3, spacing_of(affine), wanted)
    new = zoom_affine(affine, wanted, diagonal=_own(s).diagonal)
    shape, new[:3, 3] = compute_shape_offset(volume.shape, affine, new)
    back, style = np.linalg.solve(affine, new), Style(_KERNELS[mode], _KERNELS[mode], _BORDERS[border])
    back = np.where(abs(back - back.round()) < 1e-7, back.round(), back)
    return [*volume.floats(), resample(back[:3, :3], back[:3, 3], shape, style)]


def _spacing_refusal(s: Settings) -> Any:
    bounded = not np.isnan([*_own(s).min_pixdim, *_own(s).max_pixdim]).all()
    return "min_pixdim or max_pixdim" if bounded else _unless(scale_extent=False, recompute_affine=False)(s)


def _orientation_refusal(s: Settings) -> Any:
    own = _own(s)
    plain = own.labels is None or "".join(map("".join, own.labels)) == "LRPAIS"
    return None if plain and (own.as_closest_canonical or len(own.axcodes) == 3) else "labels or axcodes"


def _orientation(s: Settings, params: Params, volume: Volume) -> Steps:
    return reorientation(volume.form.canvas, volume.affine, "RAS" if _own(s).as_closest_canonical else _own(s).axcodes)


def _crop_foreground(s: Settings, params: Params, case: Case) -> None:
    own, source = _own(s), case[getattr(s, "source_key", ALONE)]
    found = bounding_box(source.shape, lambda index: np.logical_or.reduce(source.at(index) > 0, axis=-1))
    if not found:
        raise Refusal("there is no foreground")
    start, stop = np.subtract(found[0], own.margin), np.add(found[1], own.margin)
    if own.allow_smaller:
        start, stop = np.maximum(start, 0), np.minimum(stop, source.shape)
    spare = -(stop - start) % np.maximum(own.k_divisible, 1)
    start, stop = start - spare // 2, stop + spare - spare // 2
    for name in case.dialect.names(s, case):
        steps = window(case[name].form.canvas, start[::-1].tolist(), tuple((stop - start)[::-1].tolist()))
        case[name].add(steps, type(s).__name__)
    if own is not s:
        corners = zip((s.start_coord_key, s.end_coord_key), (start, stop))
        case.value = {**case.value, **{key: corner for key, corner in corners if key is not None}}


def _crop_refusal(s: Settings) -> Any:
    padder = _own(s).padder
    odd_padding = padder.kwargs or any(str(mode) != "constant" for mode in getattr(s, "mode", [padder.mode]))
    return "padding" if odd_padding else _unless(select_fn=is_positive, channel_indices=None, return_coords=False)(s)


def _draw_centres(s: Settings, rng: Rng, case: Case) -> Params:
    own, labels, image = s.cropper, case[s.label_key], s.image_key and case[s.image_key]

    def marked(index: Any) -> Any:
        return np.logical_or.reduce(labels.at(index)[..., int(labels.form.channels > 1) :] != 0, axis=-1)

    def unmarked(index: Any) -> Any:
        return ~marked(index) & (not image or np.logical_or.reduce(image.at(index) > own.image_threshold, axis=-1))

    centres = []
    for _ in range(own.num_samples):
        first, second = (marked, unmarked) if rng.random() < own.pos_ratio else (unmarked, marked)
        centres.append(random_voxel(rng, labels.shape, first) or random_voxel(rng, labels.shape, second))
    if None in centres:
        raise Refusal("there is no place to sample")
    return {"centres": centres}


def _crop_around(s: Settings, params: Params, case: Case) -> None:
    canvas, wanted = case[s.label_key].form.canvas, np.broadcast_to(s.cropper.spatial_size, 3)[::-1].tolist()
    size = tuple([min(new, old) if new > 0 else old for new, old in zip(wanted, canvas)])
    names = case.dialect.names(s, case)
    if any(case[name].form.canvas != canvas for name in names) or (
        np.greater(wanted, size).any() and not s.cropper.allow_smaller
    ):
        raise Refusal("the volumes differ in size, or are smaller than the crop")
    forks = [case.fork() for _ in params["centres"]]
    for fork, centre in zip(forks, params["centres"]):
        for name in names:
            fork[name].add(window(canvas, around(list(centre)[::-1], canvas, size), size), type(s).__name__)
    case.forks = forks


def _flip(s: Settings, params: Params, volume: Volume) -> Steps:
    flipper: Any = getattr(s, "flipper", s)
    axes = flipper.spatial_axis
    return rearrange(
        volume.form.canvas, flipped=[axis % 3 for axis in (range(3) if axes is None else np.ravel(axes).tolist())]
    )


def _window(s: Settings, params: Params, volume: Volume) -> Steps:
    own = _own(s)
    factor = (own.b_max - own.b_min) / (own.a_max - own.a_min)
    return [
        *volume.floats(),
        *window_steps(factor, own.b_min - own.a_min * factor, (own.b_min, own.b_max) if own.clip else None),
    ]


def _window_refusal(s: Settings) -> Any:
    own = _own(s)
    return (
        "open or empty range"
        if None in (own.b_min, own.b_max) or own.a_min == own.a_max
        else _unless(dtype=np.float32)(s)
    )


def _line(limits: str, drawn: str, steps: Callable[[list[float], Volume], Steps]) -> Port:
    def draw(s: Settings, rng: Rng, case: Case) -> Params:
        channels = max((case[name].form.channels for name in case.dialect.names(s, case)), default=0)
        return {
            "each": [rng.uniform(*getattr(_own(s), limits)) for _ in range(channels if _own(s).channel_wise else 1)]
        }

    return Port(
        lambda s, params, volume: steps((params["each"] * volume.form.channels)[: volume.form.channels], volume),
        draw,
        lambda native, _: {"each": np.ravel(getattr(_own(native), drawn)).tolist()},
        _unless(factor_key=None, dtype=np.float32),
    )


def _shifted(offsets: list[float], volume: Volume) -> Steps:
    if volume.form.encoding.dtype != np.float32:
        raise Refusal(f"{volume.name} is {volume.form.encoding.dtype}")
    return shift_steps(offsets)


_BOTH_FORMS = {
    "Spacing": Port(_spacing, refusal=_spacing_refusal),
    "Orientation": Port(_orientation, refusal=_orientation_refusal),
    "CropForeground": Port(act=_crop_foreground, refusal=_crop_refusal),
    "Flip": Port(_flip),
    "RandFlip": Port(_flip),
    "RandRotate90": Port(
        lambda s, params, volume: quarter_turns(volume.form.canvas, params["k"], [axis % 3 for axis in s.spatial_axes]),
        lambda s, rng, case: {"k": rng.integer(1, s.max_k)},
        lambda native, _: {"k": native._rand_k},
    ),
    "ScaleIntensityRange": Port(_window, refusal=_window_refusal),
    "RandShiftIntensity": _line("offsets", "_offset", _shifted),
    "RandScaleIntensity": _line(
        "factors", "factor", lambda each, volume: [*volume.floats(), *scale_steps([1 + own for own in each])]
    ),
}
RULES = {
    **{name + form: port for name, port in _BOTH_FORMS.items() for form in ("", "d")},
    "RandCropByPosNegLabeld": Port(
        draw=_draw_centres,
        heard=lambda native, _: {"centres": native.cropper.centers},
        refusal=_unless(fg_indices_key=None, bg_indices_key=None),
        act=_crop_around,
    ),
}
