"""What `check` needs: torchvision's own draw, recorded and injected into the translation, and a call that suits it."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from copy import deepcopy
from functools import partial
from typing import Any
from unittest import mock

import numpy as np
import PIL.Image
import torch
from torchvision import tv_tensors
from torchvision.transforms import autoaugment, functional, v2

from ....transforms.containers import Sequential
from ....transforms.frame import Array
from ....transforms.rng import Rng
from ...fusing.libraries import Foreign, Injected, library, owner_of
from ...fusing.rules import Params
from ...fusing.seeding import call_seeded
from ...verify import synthetic_labels
from .module import FusedTransform
from .translation import Native, TorchvisionTransform, forced, members, translate

Recording = dict[str, list[tuple[tuple[Any, ...], Any]]]
"""For each function that was watched, the arguments and the result of each of its calls."""

_APPLYING = "_apply_image_or_video_transform"
_DRAWING = "make_params", "get_params", _APPLYING, "_sample_dirichlet"
_WINDOW = "top", "left", "height", "width"
_V1_NAMES = {
    "RandomResizedCrop": _WINDOW,
    "RandomCrop": _WINDOW,
    "RandomRotation": ("angle",),
    "RandomAffine": ("angle", "translate", "scale", "shear"),
    "RandomPerspective": ("startpoints", "endpoints"),
    "ElasticTransform": ("displacement",),
    "ColorJitter": ("fn_idx", "brightness_factor", "contrast_factor", "saturation_factor", "hue_factor"),
    "GaussianBlur": ("sigma",),
    "RandomErasing": ("i", "j", "h", "w", "v"),
}


def _recorded_draw(native: Foreign, seed: int, args: tuple[Any, ...]) -> Recording:
    """Call the original under a seed, and record the calls of the methods with which it draws."""
    recording: Recording = {}

    def record(name: str, function: Any, *given: Any, **named: Any) -> Any:
        result = function(*given, **named)
        recording.setdefault(name, []).append((given, result))
        return result

    places = [(native, name) for name in _DRAWING if hasattr(native, name)] + [(autoaugment, "_apply_op")]
    with ExitStack() as stack:
        for owner, name in places:
            stack.enter_context(mock.patch.object(owner, name, partial(record, name, getattr(owner, name))))
        call_seeded(seed, native, *args)
    return recording


def _chains(recording: Recording) -> list[list[tuple[str, float]]]:
    """Group a policy's operations into chains. A new chain starts at each one that is not given the previous result."""
    chains: list[list[tuple[str, float]]] = []
    last = None
    for (image, name, magnitude, *_), result in recording.get("_apply_op") or recording.get(_APPLYING, []):
        if name == "Solarize" and "_apply_op" in recording:
            magnitude /= 255  # v1 counts in levels
        if image is not last:
            chains.append([])
        chains[-1].append((name, magnitude))
        last = result
    return chains


def _from_v1(translation: TorchvisionTransform, drawn: Any, image: Any) -> dict[str, Any]:
    """Convert what a v1 transform's `get_params` returned to the parameters of its v2 counterpart."""
    name = translation._name
    settings = translation.settings
    params = dict(zip(_V1_NAMES[name], drawn if isinstance(drawn, tuple) else [drawn]))
    if name == "RandomPerspective":
        return {"coefficients": functional._get_perspective_coeffs(**params)}
    if name == "GaussianBlur":
        return {"sigma": [params["sigma"]] * 2}
    if name == "RandomCrop":
        return {**settings.make_params([image]), **params}
    return {**params, "v": None} if params.get("v") is image else params


def _params(translation: TorchvisionTransform, recording: Recording, seed: int, args: tuple[Any, ...]) -> Params:
    """Convert a recording to the parameters that the translation's rule takes."""
    if "_sample_dirichlet" in recording:
        (_, halves), (_, shares) = recording["_sample_dirichlet"]
        return {"chains": _chains(recording), "weights": torch.hstack([halves[:, :1], shares * halves[:, 1:]]).tolist()}
    if "Augment" in translation._name:
        return {"operations": [operation for chain in _chains(recording) for operation in chain]}
    params: dict[str, Any] = {}
    if "make_params" in recording:
        params = recording["make_params"][0][1]
    elif "get_params" in recording:
        params = _from_v1(translation, recording["get_params"][0][1], args[0])
    if params.get("v") is not None:
        params = {**params, "v": translation.settings.ours.value, "seed": seed}
    return {**params, "seed": seed} if translation._name == "GaussianNoise" else params


def _one_way(native: Foreign, rng: Rng) -> Iterator[Any]:
    """Yield the transforms on one random path through the containers. Each RandomApply fires."""
    inside = members(native)
    name = type(native).__name__
    if inside is None:
        yield native
        return
    if name in ("RandomChoice", "RandomOrder"):
        inside = rng.shuffled(inside)[: 1 if name == "RandomChoice" else None]
    for member in inside:
        yield from _one_way(member, rng)


def _injected_chain(native: Foreign, seed: int, args: tuple[Any, ...]) -> Injected:
    """Inject a draw into each member of one path. A member draws for the original's result of the earlier ones."""
    rng = Rng(seed)
    injections = []
    for leaf in _one_way(native, rng):
        injections.append(injected(leaf, rng.integer(0, 2**32), args, {}))
        result = injections[-1].native(*deepcopy(args))
        args = tuple(result) if len(args) > 1 else (result,)
    ours = [
        getattr(injection.fused, "transform", None) or Native(injection.native, "it has no translation")
        for injection in injections
    ]
    theirs = v2.Compose([injection.native for injection in injections])
    return Injected(theirs, FusedTransform(Sequential(ours, 1), {}), all(injection.exact for injection in injections))


def injected(native: Foreign, seed: int, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Injected:
    if members(native):
        return _injected_chain(native, seed, args)
    if owner_of(native) == "timm":
        return library("timm").injected(native, seed, args, kwargs)
    transform = translate(native)
    if not isinstance(transform, TorchvisionTransform):
        return Injected(partial(call_seeded, seed, native), partial(call_seeded, seed, native))
    twin = forced(native)
    params = call_seeded(seed, _params, transform, _recorded_draw(twin, seed, args), seed, args)
    noisy = transform._name == "GaussianNoise" or params.get("v") == "random"
    return Injected(partial(call_seeded, seed, twin), FusedTransform(TorchvisionTransform(twin, params), {}), not noisy)


def _leaves(native: Foreign) -> Iterator[Any]:
    inside = members(native)
    yield from [native] if inside is None else (leaf for member in inside for leaf in _leaves(member))


def _calls(native: Foreign, photo: Array) -> Iterator[tuple[Any, ...]]:
    """Yield the arguments of calls to try, those with the most targets first."""
    leaves = list(_leaves(native))
    size = photo.shape[:2]
    pillow = PIL.Image.fromarray(photo)
    tensor = torch.from_numpy(photo.transpose(2, 0, 1).copy())
    images = [tensor, tensor / 255]
    if all(isinstance(leaf, v2.Transform) for leaf in leaves if type(leaf).__module__.startswith("torchvision")):
        images = [tv_tensors.Image(image) for image in images]
    converts = any(type(leaf).__name__ in ("ToTensor", "PILToTensor") or owner_of(leaf) == "timm" for leaf in leaves)
    images.insert(0 if converts and type(leaves[0]).__name__ != "ToPILImage" else 2, pillow)
    boxes = tv_tensors.BoundingBoxes(
        synthetic_labels.boxes_on(photo).astype(np.float32), format="XYXY", canvas_size=size
    )
    mask = tv_tensors.Mask(synthetic_labels.mask_on(photo))
    everything = {"boxes": boxes, "labels": torch.arange(len(boxes)), "mask": mask}
    if hasattr(tv_tensors, "KeyPoints"):
        everything["keypoints"] = tv_tensors.KeyPoints(
            synthetic_labels.points_on(photo).astype(np.float32), canvas_size=size
        )
    for labels in (everything,), ({"mask": mask},), ():
        yield from ((image, *labels) for image in images)
    yield torch.stack([tensor, tensor.flip(-1), 255 - tensor]) / 255, torch.tensor([0, 1, 0])


def call_for(native: Foreign, photo: Array) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Return the first call that the pipeline takes under several seeds, since a member that refuses it may be rare."""
    failure = None
    for args in _calls(native, photo):
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                for seed in range(8):
                    call_seeded(seed, native if members(native) is not None else forced(native), *args)
            return args, {}
        except Exception as error:  # a user's own transform may refuse in any way
            failure = error
    raise ValueError(f"the pipeline takes neither a tensor, a PIL image nor a batch; pass a sample ({failure})")
