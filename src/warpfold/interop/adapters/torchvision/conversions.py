"""Rules for changes of class, type and scale. None of them costs an image an extra pass."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torchvision import tv_tensors

from ....steps import Encoding, Math, Pixel, Steps, Value, clip, formula, line
from ....targets import TensorOutput
from ....transforms.frame import Frame
from ...fusing.rules import Config, Params, Rule
from ...fusing.settings import Check
from .appliers import add_to, converting, no_steps
from .pictures import Picture, Pillow, is_pil, kind_of
from .sample import Sample

TYPES = {getattr(torch, name): np.dtype(name) for name in ("uint8", "uint16", "float16", "float32", "float64")}


@formula("stepped", clamps=False)
def _truncate(xp: Math, value: Value, factor: Value, offset: Value, white: Value) -> Value:
    # The nudge keeps a whole number whole, whatever float32 made of it.
    return xp.floor(clip(xp, value * factor + (offset + white * 4e-7), 0.0, white)) * (1.0 / white)


@lru_cache(maxsize=256)
def _stored_as(old: Encoding, dtype: np.dtype[Any], gain: float, name: str) -> Steps:
    """Return steps that multiply the stored values by `gain` and cast them to `dtype`.

    `name` is only part of the cache's key: a step carries its transform's name, so two transforms can't share one.
    """
    new = Encoding.of(dtype)
    if new.integer:
        return (Pixel(_truncate, old.span * gain, old.low * gain, new.span, encoding=new),)
    return (Pixel(line, old.span * gain, old.low * gain, encoding=new),)


def converted(frame: Frame, dtype: torch.dtype | None, scale: bool, name: str) -> Steps:
    """Return steps that cast the image to a torch dtype. With `scale`, white stays white."""
    old = frame.encoding
    new = TYPES.get(dtype)
    if dtype is not None and new is None:
        raise ValueError(f"the image would become {dtype}")
    if new is None or new == old.dtype:
        return []
    white = Encoding.of(new).span
    if not scale:
        gain = 1.0
    elif new.kind == "f":
        gain = 1 / old.span if old.integer else 1.0
    else:
        gain = (white + 1) / (old.span + 1) if old.integer else white + 1 - 1e-3
    return _stored_as(old, new, gain, name)


def _dtype_for(settings: Config, kind: type) -> torch.dtype | None:
    """Return the dtype that ToDtype gives a target of this class, or None if it leaves that alone."""
    dtype = settings.dtype
    if not isinstance(dtype, dict):
        return dtype if kind in (torch.Tensor, tv_tensors.Image, tv_tensors.Video) else None
    if kind not in dtype and "others" not in dtype:
        raise ValueError(f"no dtype is given for {kind.__name__}")
    return dtype.get(kind, dtype.get("others"))


def _to_dtype(settings: Config, params: Params, frame: Frame) -> Steps:
    if is_pil(frame):
        return []
    named_mask = (
        not isinstance(frame, Picture) and isinstance(settings.dtype, dict) and frame.data.get("mask") is not None
    )
    if named_mask and _dtype_for(settings, tv_tensors.Mask) is not None:
        raise ValueError("a call by keywords keeps the type of its mask")
    return converted(frame, _dtype_for(settings, kind_of(frame)), settings.scale, "ToDtype")


def _retype(rule: Rule, settings: Config, params: Params, sample: Sample) -> None:
    """Apply ToDtype, which may cast masks, boxes and keypoints too."""
    holders: list[Any] = [*sample.label_maps, *sample.shapes]
    labels = [label for label in holders if _dtype_for(settings, label.kind) is not None]
    converting(rule, settings, params, sample)
    lost = False
    for label in labels:
        value = label.value().to(_dtype_for(settings, label.kind))
        try:
            label.load(value)
        except ValueError:  # a type that NumPy lacks
            sample.replace(label, value)
            lost = True
    if lost:
        sample.close()


def _convert_image(settings: Config, params: Params, frame: Frame) -> Steps:
    return [] if is_pil(frame) else converted(frame, settings.dtype, True, "ConvertImageDtype")


def _convert_all(rule: Rule, settings: Config, params: Params, sample: Sample) -> None:
    if sample.label_maps or sample.shapes:
        raise ValueError("it casts labels too")
    converting(rule, settings, params, sample)


@lru_cache(maxsize=256)
def _standardised(mean: tuple[float, ...], std: tuple[float, ...], old: Encoding, channels: int) -> Steps:
    """Return the steps of Normalize. The range stays 0..1, since torchvision's colour changes clamp to that."""
    if old.integer or not all(std) or not {len(mean), len(std)} <= {1, channels}:
        raise ValueError(f"can't take {channels} channels of {old.dtype} to the mean {mean} and the std {std}")
    spread = np.broadcast_to(np.array(std, float), channels)
    factors = old.span / spread
    offsets = (old.low - np.array(mean, float)) / spread
    return (Pixel(line, tuple(factors.tolist()), tuple(offsets.tolist()), encoding=Encoding.of(old.dtype)),)


def _normalize(settings: Config, params: Params, frame: Frame) -> Steps:
    return _standardised(tuple(settings.mean), tuple(settings.std), frame.encoding, frame.channels)


def deliver(settings: Config, params: Params, frame: Frame) -> Steps:
    """Ask for the results as tensors, which matters only in a call by keywords."""
    frame.tensor_output = TensorOutput(False)
    return []


def deliver_floats(settings: Config, params: Params, frame: Frame) -> Steps:
    """Ask for the results as tensors, and scale bytes to floats in 0..1."""
    frame.tensor_output = TensorOutput(False)
    return converted(frame, torch.get_default_dtype(), True, "ToTensor") if frame.encoding.dtype == np.uint8 else []


def _to_bytes(settings: Config, params: Params, frame: Frame) -> Steps:
    """Return the steps of ToPILImage. A call by keywords returns no PIL image, so there it cancels a request for
    tensors.
    """
    old = frame.encoding
    if frame.channels not in (1, 3) or old.dtype == np.uint16 or settings.mode not in (None, "L", "RGB"):
        raise ValueError(f"can't make a PIL image in the mode {settings.mode} of {frame.channels} x {old.dtype}")
    if len(settings.mode or "") not in (0, frame.channels) or (isinstance(frame, Picture) and frame.lead):
        raise ValueError("the shape doesn't suit the PIL image")
    frame.tensor_output = None
    return [] if old.integer else _stored_as(old, np.dtype(np.uint8), 255.0, "ToPILImage")


def becoming(new: type, *old: type, steps: Callable[..., Steps] = deliver) -> Rule:
    """Return a rule that converts images of the `old` classes to the class `new`."""

    def applier(rule: Rule, settings: Config, params: Params, sample: Sample) -> None:
        places = [place for place, leaf in enumerate(sample.now) if isinstance(leaf, np.ndarray)]
        arrays = {place: sample.picture(sample.now[place]) for place in places if np.ndarray in old}
        images = [image for image in sample.images if image.kind in old] + [*arrays.values()]
        add_to(images, rule, settings, params, views=True)
        for place, image in arrays.items():
            sample.now[place] = image
            sample.images.append(image)
        for image in images:
            image.become(new)
        sample.recast()

    return Rule(steps, applier=applier)


def _purify(rule: Rule, settings: Config, params: Params, sample: Sample) -> None:
    """Apply ToPureTensor, which turns every TVTensor into a plain tensor."""
    for picture in sample.images + sample.label_maps:
        if picture.kind is not Pillow:
            picture.become(torch.Tensor)
    for shapes in sample.shapes:
        shapes.kind = torch.Tensor
    if sample.label_maps or sample.shapes:
        sample.close()
    else:
        sample.recast()


def _normalize_refusal(settings: Config) -> str | None:
    plain = all(np.ndim(value) == 0 for value in (*settings.mean, *settings.std))
    return None if plain else "its mean or std has several axes"


def _dtype_refusal(settings: Config) -> str | None:
    dtype = settings.dtype
    return None if isinstance(dtype, dict) or dtype in TYPES else f"images of its dtype={dtype} are not supported"


RULES = {
    "ToImage": becoming(tv_tensors.Image, torch.Tensor, Pillow, np.ndarray),
    "PILToTensor": becoming(torch.Tensor, Pillow),
    "ToTensor": becoming(torch.Tensor, Pillow, np.ndarray, steps=deliver_floats),
    "ToPILImage": becoming(Pillow, torch.Tensor, tv_tensors.Image, np.ndarray, steps=_to_bytes),
    "ToPureTensor": Rule(no_steps, applier=_purify),
    "ToDtype": Rule(_to_dtype, Check(_dtype_refusal), applier=_retype),
    "ConvertImageDtype": Rule(_convert_image, Check(_dtype_refusal), applier=_convert_all),
    "Normalize": Rule(_normalize, Check(_normalize_refusal)),
}
