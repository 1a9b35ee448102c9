"""What `check` needs: a pipeline's members, a call that suits it, and Kornia's own draw injected into both versions."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from functools import partial
from typing import Any

import kornia.augmentation as K
import numpy as np
import torch

from ....transforms.frame import Array
from ....transforms.rng import Rng
from ...fusing.libraries import Foreign, Injected
from ...fusing.rules import Params
from ...fusing.seeding import torch_seeded
from ...verify.synthetic_labels import boxes_on, mask_on, points_on
from .batch import frame_of
from .calls import keys_of, targets_among
from .module import FusedModule
from .natively import extras
from .nodes import Augmentation, Series
from .reading import samplers_of
from .releases import BEFORE_0_9
from .translation import children_of, translate

_LIGHTS = "RandomLinearIllumination", "RandomLinearCornerIllumination", "RandomGaussianIllumination"


def _lone(native: Foreign) -> Any:
    """Return the object if it is an augmentation, or the augmentation that a container merely wraps. Otherwise None."""
    held = children_of(native)
    if held is None:
        return native
    return held[0] if len(held) == 1 and children_of(held[0]) is None and not vars(native).get("random_apply") else None


def _leaves(native: Foreign) -> list[Any]:
    held = children_of(native)
    return [native] if held is None else [leaf for member in held for leaf in _leaves(member)]


def members(native: Foreign) -> list[Any] | None:
    """Return the augmentations. Only an AugmentationSequential takes labels, so each member of one is wrapped in
    another.
    """
    if _lone(native) is not None or type(translate(native)) is not Series:
        return None
    if type(native) is not K.AugmentationSequential:
        return _leaves(native)
    shared = {"data_keys": native.data_keys, "extra_args": extras(native)}
    return [K.AugmentationSequential(deepcopy(leaf), **shared) for leaf in _leaves(native)]


def _twice(array: Array) -> torch.Tensor:
    return torch.from_numpy(np.stack([array, array]).astype(np.uint8 if array.dtype == np.uint8 else np.float32))


def call_for(native: Foreign, photo: Array) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Return a batch of two equal samples, which shows whether each gets a draw of its own."""
    image = _twice(photo.transpose(2, 0, 1) / 255).contiguous()
    if not isinstance(native, K.AugmentationSequential):
        return (image,), {}
    labelled = K.GeometricAugmentationBase2D | K.IntensityAugmentationBase2D
    kinds = K.AugmentationBase2D | K.MixAugmentationBaseV2
    if any(isinstance(module, kinds) and not isinstance(module, labelled) for module in native.modules()):
        return (image,), {"data_keys": ["input"]}
    labels = _twice(mask_on(photo)[None]), _twice(boxes_on(photo)), _twice(points_on(photo))
    return (image, *labels), {"data_keys": ["input", "mask", "bbox_xyxy", "keypoints"]}


def injected(native: Foreign, seed: int, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Injected:
    """Let Kornia draw, and inject that draw into both versions.

    A lone augmentation is forced to fire, and gets a container if it is called with labels. The members of a longer
    pipeline keep their probabilities.
    """
    native = deepcopy(native)
    is_dict = isinstance(args[0], dict)
    if type(native) is torch.nn.Sequential:
        native = K.ImageSequential(*_leaves(native))
    if (lone := _lone(native)) is not None:
        lone.p = lone.p_batch = 1.0
    if lone is native and (is_dict or "data_keys" in kwargs):
        native = K.AugmentationSequential(native, data_keys=None)
    listed = kwargs.get("data_keys") or getattr(native, "data_keys", None) or ["input"]
    names, keys = targets_among(tuple(args[0])) if is_dict else ((), keys_of(tuple(listed)))
    image = args[0][names[keys.index("input")]] if is_dict else args[keys.index("input")]
    with torch_seeded(seed):
        for module in native.modules():
            if type(module).__name__ in _LIGHTS:
                _narrow(module)
        params = native.forward_parameters(torch.Size((1,) * (4 - image.ndim) + image.shape))
    chosen = list(injected_leaves(translate(native), native, params, Rng(seed)))
    exact = all(type(leaf) is Augmentation and not leaf._rule.noisy for leaf in chosen)
    return Injected(partial(native, params=params), FusedModule(native, Series(chosen), {"seed": seed}), exact)


def _narrow(native: Foreign) -> None:
    """Narrow each range of an illumination to one value. Its parameters are a finished picture, which can't be
    injected.
    """
    for sampler in samplers_of(native).values():
        sampler.low = sampler.high = sampler.sample()


def injected_leaves(transform: Any, native: Foreign, params: Any, rng: Rng) -> Iterator[Any]:
    """Yield the translated leaves that Kornia's `params` chose, each as a copy with its parameters injected."""
    if type(transform) is Series:
        translations = dict(zip(dict(native.named_children()), transform.transforms))
        for name, member_params in params:
            yield from injected_leaves(translations[name], native.get_submodule(name), member_params, rng)
    elif type(transform) is Augmentation:
        twin = deepcopy(transform)
        frame = frame_of(np.empty(params["forward_input_shape"].tolist()[1:], np.float32))
        applies = (params["batch_prob"] > 0.5).tolist()
        # Before 0.9, Kornia draws only for the samples that it changes.
        rows = np.cumsum(applies) - 1 if BEFORE_0_9 else range(len(applies))
        twin.injected_params = [
            {**transform.whole_draw(rng, frame), **_of_sample(params, row)} if changes else None
            for row, changes in zip(rows, applies)
        ]
        yield twin
    else:
        yield transform


def _of_sample(params: Mapping[str, Any], sample: int) -> Params:
    """Take one sample's parameters from those of a batch, as plain numbers. Values for each pixel are left out."""
    if "ksize_factor" in params:  # Kornia draws one for each sample, and then uses one for the whole batch
        params = {**params, "ksize_factor": params["ksize_factor"][params["idx"][:1]]}
    return {
        name: (value if name == "order" else value[min(sample, len(value) - 1)]).tolist()
        for name, value in params.items()
        if value.ndim < 4
    }
