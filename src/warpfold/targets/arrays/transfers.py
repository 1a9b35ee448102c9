"""Moving all the tensors of a structure between the host and a device in one copy."""

from collections.abc import Callable, Collection, Iterator, Mapping
from copy import copy
from typing import Any

import numpy as np

from ...steps.memory import transferred
from .tensors import is_tensor, to_tensor

_SCALARS = frozenset([int, float, bool, str, type(None)])


def _leaves(value: Any, key: Any = None) -> Iterator[tuple[Any, Any]]:
    """Each array of numbers and each tensor, with the key of the innermost dict that holds it."""
    if isinstance(value, Mapping):
        for name, item in value.items():
            yield from _leaves(item, name)
    elif isinstance(value, list | tuple):
        for item in value:
            if type(item) not in _SCALARS:
                yield from _leaves(item, key)
    elif value.dtype.kind in "buif" if isinstance(value, np.ndarray) else is_tensor(value):
        yield key, value


def _rebuilt(value: Any, moved: Mapping[int, Any]) -> Any:
    if isinstance(value, Mapping):
        twin: Any = copy(value) if isinstance(value, dict) else {}
        twin.update({name: _rebuilt(item, moved) for name, item in value.items()})
        return twin
    if isinstance(value, list | tuple) and not _SCALARS.issuperset(map(type, value)):
        items = [_rebuilt(item, moved) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    return moved.get(id(value), value)


def _plain(leaf: Any) -> Any:
    if isinstance(leaf, np.ndarray):
        return to_tensor(np.require(leaf, leaf.dtype.newbyteorder("="), ("C", "W", "E")))
    import torch

    return leaf if type(leaf) is torch.Tensor else leaf.as_subclass(torch.Tensor)


def _moved(leaves: Mapping[int, Any], device: Any) -> dict[int, Any]:
    """Plain tensors, by the identity of the leaves."""
    moved = {identity: _plain(leaf) for identity, leaf in leaves.items()}
    places: dict[Any, list[int]] = {}
    for identity, tensor in moved.items():
        if tensor.requires_grad:
            moved[identity] = tensor.to(device)
        elif tensor.device != device:
            places.setdefault(tensor.device, []).append(identity)
    for identities in places.values():
        moved.update(zip(identities, transferred([moved[identity] for identity in identities], device)))
    return moved


def _as_floats(images: list[Any]) -> list[Any]:
    """On a GPU, torch divides by a plain number through its reciprocal, which is wrong for half of the 256 values."""
    import torch

    white = torch.full((1,), 255.0, dtype=torch.float32, device=images[0].device)
    if len(images) == 1:
        return [images[0] / white]
    parts = (torch.cat([image.reshape(-1) for image in images]) / white).split([image.numel() for image in images])
    return [part.view(image.shape) for part, image in zip(parts, images)]


def to_device(batch: Any, device: Any, *, floats: str | Collection[str] = ()) -> Any:
    """The batch with each tensor and each array of numbers as a tensor on the device, after one copy that doesn't wait.

    Dicts, lists and tuples keep their structure, and tensors their types and classes. All else passes through.
    floats: keys whose uint8 images travel as they are, and arrive as float32 that equals the host's `image / 255`.
    """
    import torch

    device, floats = torch.empty(0, device=device).device, {floats} if isinstance(floats, str) else set(floats)
    found = list(_leaves(batch))
    leaves = {id(leaf): leaf for _, leaf in found}
    for name in floats - {key for key, _ in found}:
        raise ValueError(f"to_device: floats names {name!r}, but the batch has no image under that key")
    images = {id(leaf): key for key, leaf in found if key in floats}
    for identity, key in images.items():
        if leaves[identity].dtype not in (np.uint8, torch.uint8):
            raise TypeError(f"to_device: floats names {key!r}, which is {leaves[identity].dtype} and not uint8")
    moved = _moved(leaves, device)
    if images:
        moved.update(zip(images, _as_floats([moved[identity] for identity in images])))
    return _rebuilt(batch, {identity: to_tensor(moved[identity], leaf) for identity, leaf in leaves.items()})


def to_host(batch: Any, *, numpy: bool = False) -> Any:
    """The batch with each tensor on the host, after one copy. With `numpy`, they become arrays."""
    import torch

    leaves = {id(leaf): leaf for _, leaf in _leaves(batch) if is_tensor(leaf)}
    finish: Callable[[Any, Any], Any] = (lambda tensor, _: tensor.detach().numpy()) if numpy else to_tensor
    moved = _moved(leaves, torch.device("cpu"))
    return _rebuilt(batch, {identity: finish(moved[identity], leaf) for identity, leaf in leaves.items()})


def devices_of(labels: Mapping[str, Any]) -> dict[str, Any]:
    """Of those keys whose first array or tensor is away from the host."""
    firsts: dict[str, Any] = {name: next(_leaves(value), (None, None))[1] for name, value in labels.items()}
    return {name: first.device for name, first in firsts.items() if is_tensor(first) and not first.is_cpu}


def sent_back(data: Mapping[str, Any], devices: Mapping[str, Any]) -> dict[str, Any]:
    parts = {device: {name: data[name] for name in devices if devices[name] == device} for device in devices.values()}
    return {name: value for device, part in parts.items() for name, value in to_device(part, device).items()}
