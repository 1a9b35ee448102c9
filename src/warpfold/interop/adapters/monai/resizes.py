"""MONAI's resizes and zooms, which follow `torch.nn.functional.interpolate`."""

import math
from collections.abc import Hashable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from monai.utils import TraceKeys, ensure_tuple

from ....backends import Queue
from ....transforms.frame import Array
from ..scans import Original, Refusal, Rule, among
from .boxes import PAD_MODE, centre_box, crop, pad, sizes_for
from .maps import Shape, resampling, selection
from .sample import RELEASES, Sample, Tracked, nested, operation
from .settings import FLOAT32, array_form, for_each_key, for_key, is_empty, settings

_LINEAR = "linear", "bilinear", "trilinear"


class _Style(NamedTuple):
    """The arguments of `interpolate` for one key."""

    mode: str
    align_corners: bool | None

    def extra_info(self) -> dict[str, Any]:
        corners = TraceKeys.NONE if self.align_corners is None else self.align_corners
        return {"mode": self.mode, "align_corners": corners, "dtype": "float32"}


def _style(native: Original, array_transform: Original, key: Hashable) -> _Style:
    mode = for_key(native, key, "mode")
    align_corners = for_key(native, key, "align_corners")
    align_corners = array_transform.align_corners if align_corners is None else align_corners
    if align_corners is not None and mode not in _LINEAR:
        raise Refusal(f"its align_corners is set with mode={str(mode)!r}")
    return _Style(mode, align_corners)


@lru_cache(maxsize=1024)
def _nearest(old: int, new: int, mode: str) -> Array:
    """Which voxels torch takes along one axis. That depends on its rounding errors, so torch is run on the indices."""
    indices = torch.arange(old, dtype=torch.float32)[None, None]
    return torch.nn.functional.interpolate(indices, new, mode=mode)[0, 0].numpy()


def _scaling(old: Shape, new: Shape, align_corners: bool | None) -> Array:
    """The homogeneous matrix from the new indices to the old."""
    if align_corners:
        return np.diag([*((a - 1) / (b - 1) if b > 1 else 0.0 for a, b in zip(old, new)), 1.0])
    matrix = np.diag([*(a / b for a, b in zip(old, new)), 1.0])
    matrix[:-1, -1] = [(a / b - 1) / 2 for a, b in zip(old, new)]
    return matrix


def _pool(volume: Tracked, shape: Shape) -> None:
    """The mode "area" averages windows of whole voxels, whose sizes vary. No map does that, so torch pools them."""
    queue = Queue(volume.runner)
    voxels = volume.tensor(queue)
    queue.run(torch.get_num_threads())
    pool = torch.nn.functional.adaptive_avg_pool3d if len(shape) == 3 else torch.nn.functional.adaptive_avg_pool2d
    volume.hold(pool(voxels, shape))
    if volume.notes is not None:
        volume.notes.append("  then torch pools it, for mode='area'")


def _interpolate(volume: Tracked, shape: Shape, style: _Style, by: object) -> None:
    """Resize a volume for the transform `by`, and move its affine."""
    old = volume.shape
    mode = str(style.mode)
    if shape == old:
        volume.change([], by)
    elif mode in _LINEAR:
        volume.change([resampling(_scaling(old, shape, style.align_corners), shape, "linear", "replicate")], by)
    elif mode == "area":
        volume.change([], by)
        volume.convert()
        _pool(volume, shape)
    else:
        volume.change([selection([_nearest(a, b, mode) for a, b in zip(old, shape)])], by)
    # Before release 1.6, MONAI's affine ignores align_corners.
    volume.follow(_scaling(old, shape, style.align_corners and RELEASES.number >= (1, 6) and shape != old))


def _check_size(shape: Shape, style: _Style) -> None:
    if min(shape) < (2 if style.align_corners else 1):
        raise Refusal("its size leaves too few voxels along an axis")


def _new_shape(resizer: Original, shape: Shape) -> Shape:
    if resizer.size_mode == "longest" and isinstance(resizer.spatial_size, int):
        return tuple([round(side * (resizer.spatial_size / max(shape))) for side in shape])
    if resizer.size_mode == "longest" or len(ensure_tuple(resizer.spatial_size)) != len(shape):
        raise Refusal(f"its spatial_size is not for size_mode={resizer.size_mode!r} and {len(shape)} axes")
    return sizes_for(resizer.spatial_size, shape)


def _resize(native: Original, sample: Sample) -> None:
    resizer = array_form(native, "resizer")
    keys = sample.keys_of(native)
    plans = [(sample[key], _new_shape(resizer, sample[key].shape), _style(native, resizer, key)) for key in keys]
    for volume, shape, style in plans:
        _check_size(min(shape, volume.shape, key=min), style)
    for volume, shape, style in plans:
        volume.record(operation(resizer, volume.shape, {**style.extra_info(), "new_dim": 0}))
        _interpolate(volume, shape, style, native)


def _zoomed_shape(shape: Shape, factors: Any) -> Shape:
    factors = ensure_tuple(factors)
    if len(factors) not in (1, len(shape)):
        raise Refusal(f"its zoom is not for {len(shape)} axes")
    return tuple([math.floor(float(side) * factor) for side, factor in zip(shape, factors * len(shape))])


def _zoom_by(
    zoomer: Original, volume: Tracked, factors: Any, style: _Style, padding_mode: str, by: object
) -> dict[str, Any]:
    """Zoom a volume for the transform `by`, and return the `extra_info` of its record."""
    old = volume.shape
    new = _zoomed_shape(volume.shape, factors)
    _interpolate(volume, new, style, by)
    extra_info = {**style.extra_info(), "do_padcrop": False, "padcrop": {}}
    if zoomer.keep_size and new != old:
        parts = {"crop_info": nested("CenterSpatialCrop", new, crop(volume, centre_box(new, old), by), zoomer)}
        inside = volume.shape
        widths = (0, 0), *(((a - b) // 2, a - b - (a - b) // 2) for a, b in zip(old, inside))
        parts["pad_info"] = nested("SpatialPad", inside, pad(volume, widths, padding_mode, by), zoomer)
        extra_info.update(do_padcrop=True, padcrop=nested("ResizeWithPadOrCrop", new, parts, zoomer))
    return extra_info


def _check_zoom(zoomer: Original, shape: Shape, least: Any, style: _Style, padding_mode: str) -> None:
    """Refuse a zoom that can't be translated at its `least` factors."""
    smallest = _zoomed_shape(shape, least)
    _check_size(min(smallest, shape, key=min), style)
    if zoomer.keep_size and padding_mode == "reflect" and any(3 * b - 2 < a for a, b in zip(shape, smallest)):
        raise Refusal("its padding_mode='reflect' pads by more than the volume has")


def _zoom(native: Original, sample: Sample) -> None:
    zoomer = array_form(native, "zoomer")
    keys = sample.keys_of(native)
    plans = [(sample[key], _style(native, zoomer, key), for_key(native, key, "padding_mode")) for key in keys]
    for volume, style, padding_mode in plans:
        _check_zoom(zoomer, volume.shape, zoomer.zoom, style, padding_mode)
    for volume, style, padding_mode in plans:
        shape = volume.shape
        volume.record(operation(zoomer, shape, _zoom_by(zoomer, volume, zoomer.zoom, style, padding_mode, native)))


def _random_zoom(native: Original, sample: Sample) -> None:
    zoomer = array_form(native, "rand_zoom")
    shape = sample.alike(native)[0].shape
    keys = sample.keys_of(native)
    plans = [(sample[key], _style(native, zoomer, key), for_key(native, key, "padding_mode")) for key in keys]
    least = list(map(min, zoomer.min_zoom, zoomer.max_zoom))
    least = least[:1] + least if (len(least), len(shape)) == (2, 3) else least
    for _, style, padding_mode in plans:
        _check_zoom(zoomer, shape, least, style, padding_mode)
    if zoomer is not native:
        native.randomize(None)
    zoomer.randomize(np.empty((0, *shape)))
    for volume, style, padding_mode in plans:
        applied = {}
        if native._do_transform:
            applied = nested("Zoom", shape, _zoom_by(zoomer, volume, zoomer._zoom, style, padding_mode, native), zoomer)
            applied = applied if zoomer is native else operation(zoomer, shape, applied)
        volume.change([], native)
        volume.record(operation(native, shape, applied))


_MODE = among(*_LINEAR, "nearest", "nearest-exact", "area")
_CORNERS = among(None, False, True)
_STYLE = {"mode": _MODE, "align_corners": _CORNERS, "dtype": FLOAT32}
_RESIZE_STYLE = {**_STYLE, "anti_aliasing": among(False)}
_ZOOM_STYLE = {**_STYLE, "padding_mode": PAD_MODE}
_RESIZE = settings("spatial_size size_mode anti_aliasing_sigma", **_RESIZE_STYLE)
_ZOOM = settings("zoom keep_size", kwargs=is_empty, **_ZOOM_STYLE)
_RANDOM_ZOOM = settings("min_zoom max_zoom keep_size _zoom", kwargs=is_empty, **_ZOOM_STYLE)
_RESIZE_STYLES: dict[str, Any] = {name: for_each_key(test) for name, test in _RESIZE_STYLE.items()}
_ZOOM_STYLES: dict[str, Any] = {name: for_each_key(test) for name, test in _ZOOM_STYLE.items()}

RULES = {
    "Resize": Rule(_resize, _RESIZE),
    "Resized": Rule(_resize, settings("anti_aliasing_sigma", resizer=("Resize", _RESIZE), **_RESIZE_STYLES)),
    "Zoom": Rule(_zoom, _ZOOM),
    "Zoomd": Rule(_zoom, settings(zoomer=("Zoom", _ZOOM), **_ZOOM_STYLES)),
    "RandZoom": Rule(_random_zoom, _RANDOM_ZOOM),
    "RandZoomd": Rule(_random_zoom, settings(rand_zoom=("RandZoom", _RANDOM_ZOOM), **_ZOOM_STYLES)),
}
