"""Moving all the tensors of a structure between the host and a device in one copy."""

from collections.abc import Callable, Collection, Iterator, Mapping
from copy import copy
from typing import Any

import numpy as np

from ...steps.memory import transferred
from ..aliases import Device, Given, Tensor
from .tensors import is_tensor, to_tensor

_SCALARS = frozenset([int, float, bool, str, type(None)])


def _leaves(value: Given, key: Any = None) -> Iterator[tuple[Any, Any]]:
    """Yield each tensor and each array of numbers, with the key of the innermost dict that holds it."""
    if isinstance(value, Mapping):
        for name, item in value.items():
            yield from _leaves(item, name)
    elif isinstance(value, list | tuple):
        for item in value:
            if type(item) not in _SCALARS:
                yield from _leaves(item, key)
    elif (isinstance(value, np.ndarray) and value.dtype.kind in "buif") or is_tensor(value):
        yield key, value


def _rebuilt(value: Given, moved: Mapping[int, Any]) -> Given:
    """Return a copy of the structure, with each leaf replaced by what `moved` has under its `id`."""
    if isinstance(value, Mapping):
        twin: Any = copy(value) if isinstance(value, dict) else {}
        twin.update({name: _rebuilt(item, moved) for name, item in value.items()})
        return twin
    if isinstance(value, list | tuple) and not _SCALARS.issuperset(map(type, value)):
        items = [_rebuilt(item, moved) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    return moved.get(id(value), value)


def _plain(leaf: Given) -> Tensor:
    """Return an array, or a tensor of any subclass, as a plain tensor."""
    if isinstance(leaf, np.ndarray):
        return to_tensor(np.require(leaf, leaf.dtype.newbyteorder("="), ("C", "W", "E")))
    import torch

    return leaf if type(leaf) is torch.Tensor else leaf.as_subclass(torch.Tensor)


def _moved(leaves: Mapping[int, Any], device: Device) -> dict[int, Tensor]:
    """Return the leaves as plain tensors on the device. Both dicts are keyed by each leaf's `id`."""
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


def _as_floats(images: list[Tensor]) -> list[Tensor]:
    """Return uint8 images divided by 255, exactly as on the host.

    The divisor is a tensor, because on a GPU torch divides by a plain number through its reciprocal, which is wrong for
    half of the 256 values.
    """
    import torch

    white = torch.full((1,), 255.0, dtype=torch.float32, device=images[0].device)
    if len(images) == 1:
        return [images[0] / white]
    parts = (torch.cat([image.reshape(-1) for image in images]) / white).split([image.numel() for image in images])
    return [part.view(image.shape) for part, image in zip(parts, images)]


def to_device(batch: Given, device: Device, *, floats: str | Collection[str] = ()) -> Any:
    """The batch with each tensor and each array of numbers as a tensor on the device, after one copy that doesn't wait.

    Dicts, lists and tuples keep their structure, and tensors their types and classes. All else passes through.
    floats: keys whose uint8 images travel as they are, and arrive as float32 that equals the host's `image / 255`.
    """
    import torch

    device = torch.empty(0, device=device).device
    floats = {floats} if isinstance(floats, str) else set(floats)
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


def to_host(batch: Given, *, numpy: bool = False) -> Any:
    """The batch with each tensor on the host, after one copy. With `numpy`, they become arrays."""
    import torch

    leaves = {id(leaf): leaf for _, leaf in _leaves(batch) if is_tensor(leaf)}
    finish: Callable[[Any, Any], Any] = (lambda tensor, _: tensor.detach().numpy()) if numpy else to_tensor
    moved = _moved(leaves, torch.device("cpu"))
    return _rebuilt(batch, {identity: finish(moved[identity], leaf) for identity, leaf in leaves.items()})


def devices_of(labels: Mapping[str, Any]) -> dict[str, Device]:
    """Return the device of each key whose first array or tensor is not on the host."""
    firsts: dict[str, Any] = {name: next(_leaves(value), (None, None))[1] for name, value in labels.items()}
    return {name: first.device for name, first in firsts.items() if is_tensor(first) and not first.is_cpu}


def sent_back(data: Mapping[str, Any], devices: Mapping[str, Device]) -> dict[str, Any]:
    """Return the keys of `data` that `devices` names, each on its device, after one copy for each device."""
    parts = {device: {name: data[name] for name in devices if devices[name] == device} for device in devices.values()}
    return {name: value for device, part in parts.items() for name, value in to_device(part, device).items()}
