"""Sparing the deep copy that CacheDataset makes of a whole scan for each item.

A cached volume is kept in torch's copy-on-write storage. Its deep copy behaves as any other, but shares the voxels
until something asks to write to either. A translated transform only reads them, so it copies no more than its patch.
"""

from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from typing import Any, SupportsIndex

import numpy as np
import torch
from monai.data import MetaTensor

from ....steps.memory import type_of

_HAS_COPY_ON_WRITE = (
    hasattr(torch.Tensor, "_lazy_clone")
    and hasattr(torch.Tensor, "const_data_ptr")
    and hasattr(torch._C, "_is_cow_tensor")
)
_IMMUTABLE = str, int, float, np.number, type(None)


def plain_tensor(tensor: torch.Tensor) -> torch.Tensor:
    """The same memory, without the cost of MetaTensor's `__torch_function__`."""
    return tensor.as_subclass(torch.Tensor)


def with_attributes(tensor: torch.Tensor, attributes: Mapping[str, Any], kind: type = MetaTensor) -> MetaTensor:
    """A MetaTensor on the same memory. The constructor would copy the metadata once more."""
    result = tensor.as_subclass(kind)
    vars(result).update(attributes)
    return result


def _is_shared(tensor: torch.Tensor) -> bool:
    """Whether a tensor's memory is copied on write.

    Torch ends that whenever it hands out a pointer that could write.
    """
    return _HAS_COPY_ON_WRITE and torch._C._is_cow_tensor(tensor)


def _copied(value: Any, memo: dict[int, Any]) -> Any:
    """`deepcopy`, with shorter ways for what metadata mostly holds."""
    kind = type(value)
    if isinstance(value, _IMMUTABLE):
        return value
    if kind is dict:
        return {key: _copied(inner, memo) for key, inner in value.items()}
    if kind is list or kind is tuple:
        return kind([_copied(inner, memo) for inner in value])
    if kind is np.ndarray and not value.dtype.hasobject:
        return value.copy("K")
    if kind is torch.Tensor and not value.requires_grad:
        return value.clone()
    return deepcopy(value, memo)


class CachedTensor(MetaTensor):  # type: ignore[misc]
    """A MetaTensor in a dataset's cache. Its copies, its pickles and all results of operations are MetaTensors."""

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        types = tuple([MetaTensor if kind is cls else kind for kind in types])
        return MetaTensor.__torch_function__(function, types, args, kwargs)

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        voxels = plain_tensor(self)
        if voxels.requires_grad or not _is_shared(voxels):
            return deepcopy(uncached(self), memo)
        return with_attributes(voxels._lazy_clone(), _copied(vars(self), memo))

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        return uncached(self).__reduce_ex__(protocol)


def _mapped(function: Callable[[Any], Any], value: Any) -> Any:
    """A sample or a list of samples, with the function applied to each of their values."""
    if type(value) is dict:
        return {key: function(inner) for key, inner in value.items()}
    return [_mapped(function, item) for item in value] if type(value) is list else function(value)


def _values(value: Any) -> Iterator[Any]:
    """The values of a sample, or of a list of samples."""
    if type(value) is list:
        for item in value:
            yield from _values(item)
    else:
        yield from value.values() if isinstance(value, Mapping) else [value]


def uncached(sample: Any) -> Any:
    """The sample with MetaTensors in place of CachedTensors, whose metadata MONAI's collation would drop."""
    if CachedTensor not in map(type, _values(sample)):
        return sample
    return _mapped(lambda value: with_attributes(value, vars(value)) if type(value) is CachedTensor else value, sample)


def for_cache(result: Any, given: Any) -> Any:
    """The result of a pipeline's deterministic start, with CachedTensors in place of its MetaTensors.

    Voxels that lie in the `given` sample's memory stay there, since caching them would double that memory.
    """
    held = [plain_tensor(tensor) for tensor in _values(given) if torch.is_tensor(tensor)]

    def cached(value: Any) -> Any:
        if type(value) is not MetaTensor:
            return value
        voxels = plain_tensor(value)
        if not voxels.is_cpu or voxels.requires_grad or any(torch._C._is_alias_of(voxels, tensor) for tensor in held):
            return value
        # Only memory that torch allocated, and that no array views, can be copied on write.
        voxels = voxels.clone(memory_format=torch.contiguous_format)
        return with_attributes(voxels._lazy_clone(), vars(value), CachedTensor)

    return _mapped(cached, result) if _HAS_COPY_ON_WRITE else result


class _Reader:
    """Shows shared voxels to NumPy. Its own share keeps them alive and unchanged, whoever writes to the others."""

    def __init__(self, tensor: torch.Tensor) -> None:
        self._share = share = tensor._lazy_clone()
        self.__array_interface__ = {
            "version": 3,
            "data": (share.const_data_ptr(), True),
            "shape": tuple(share.shape),
            "strides": tuple([stride * share.element_size() for stride in share.stride()]),
            "typestr": type_of(share).str,
        }


def readable(voxels: Any) -> Any:
    """A read-only array of a plain tensor that is copied on write. Any other argument is returned as it is.

    `numpy()` would copy such a tensor.
    """
    if type(voxels) is not torch.Tensor or not _is_shared(voxels) or not voxels.is_cpu or voxels.requires_grad:
        return voxels
    if voxels.dtype is torch.bfloat16 or type_of(voxels).kind not in "biuf" or not voxels.numel():
        return voxels
    return np.asarray(_Reader(voxels))
