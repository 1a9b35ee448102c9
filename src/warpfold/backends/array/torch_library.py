"""The same on torch tensors, on any device. Only indexing and arithmetic touch the image, so gradients flow."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from ...steps import Table, Value, clip
from ...steps.memory import Pixels, torch_type
from ...steps.numpy_math import Array
from .library import NumPyLibrary

_SIGNED = {np.dtype(f"u{size}"): np.dtype(f"i{size}") for size in (2, 4, 8)}
"""torch can store these unsigned types, but not index them."""


def _tensor(value: Value) -> Any:
    """A number stays on the host, where torch lets it meet tensors of any device."""
    return value if isinstance(value, torch.Tensor) else torch.tensor(float(value), dtype=torch.float32, device="cpu")


def _on_bits(function: Callable[[Any, Any], Any], wraps: bool = True) -> Callable[..., Any]:
    def method(self: "_Bits", other: Any) -> Any:
        result = function(self.value, other.value if isinstance(other, _Bits) else other)
        return _Bits(result) if wraps else result

    return method


class _Bits:
    """32 unsigned bits, in the low half of an int64."""

    def __init__(self, value: Any) -> None:
        self.value = value & 0xFFFFFFFF

    __add__ = __radd__ = _on_bits(operator.add)
    __mul__ = __rmul__ = _on_bits(operator.mul)
    __xor__ = __rxor__ = _on_bits(operator.xor)
    __and__ = __rand__ = _on_bits(operator.and_)
    __or__ = __ror__ = _on_bits(operator.or_)
    __sub__, __rshift__, __lshift__ = map(_on_bits, (operator.sub, operator.rshift, operator.lshift))
    __lt__, __le__, __gt__, __ge__ = (_on_bits(f, False) for f in (operator.lt, operator.le, operator.gt, operator.ge))
    __eq__ = _on_bits(operator.eq, False)
    __ne__ = _on_bits(operator.ne, False)


def _flat_at_zero(function: Callable[[Any], Any]) -> Any:
    """An infinite slope at black would turn the gradient into NaN, even on the side that a `where` discards."""

    def method(self: "TorchMath", a: Value) -> Value:
        a = _tensor(a)
        if not a.requires_grad:
            return function(a)
        return torch.where(a > 0, function(torch.where(a > 0, a, 1.0)), function(a.detach()))

    return method


class TorchMath:
    def __init__(self, device: Any, position: Sequence[Pixels] = (), channels: int = 1, seed: int = 0) -> None:
        self.position, self._device, self._channels = position, device, channels
        self.seed = _Bits(torch.tensor(seed, device="cpu"))

    @property
    def channel(self) -> _Bits:
        return _Bits(torch.arange(self._channels, device=self._device))

    def where(self, condition: Value, a: Value, b: Value) -> Value:
        if not isinstance(condition, torch.Tensor):
            return a if condition else b
        if isinstance(a, _Bits) or isinstance(b, _Bits):
            return _Bits(torch.where(condition, getattr(a, "value", a), getattr(b, "value", b)))
        return torch.where(condition, _tensor(a), _tensor(b))

    def minimum(self, a: Value, b: Value) -> Value:
        return self.where(a <= b, a, b)

    def maximum(self, a: Value, b: Value) -> Value:
        return self.where(a >= b, a, b)

    def floor(self, a: Value) -> Value:
        return _tensor(a).floor()

    def exp(self, a: Value) -> Value:
        return _tensor(a).exp()

    def sin(self, a: Value) -> Value:
        return _tensor(a).sin()

    def cos(self, a: Value) -> Value:
        return _tensor(a).cos()

    sqrt, log = _flat_at_zero(torch.sqrt), _flat_at_zero(torch.log)

    def to_bits(self, a: Value) -> Value:
        return _Bits(_tensor(a).long())

    def to_float(self, bits: Value) -> Value:
        return bits.value.float()


class _Lookup:
    def __init__(self, xp: Any, values: Any) -> None:
        self._xp, self._values = xp, values

    def __getitem__(self, index: Value) -> Value:
        return self._values[_tensor(clip(self._xp, index, 0, len(self._values) - 1)).long()]


class TorchLibrary(NumPyLibrary):
    def __init__(self, device: Any) -> None:
        self.device, self.xp = device, TorchMath(device)

    def math(self, position: Sequence[Pixels], channels: int, seed: int) -> Any:
        return TorchMath(self.device, position, channels, seed)

    def argument(self, parameter: Any, as_list: bool) -> Any:
        if isinstance(parameter, Table):
            return _Lookup(self.xp, self.put(parameter.values))
        if not isinstance(parameter, tuple):
            return _tensor(parameter)
        return list(map(_tensor, parameter)) if as_list else self.put(np.array(parameter, np.float32))

    def put(self, pixels: Pixels) -> Pixels:
        if isinstance(pixels, torch.Tensor):
            return pixels.to(self.device)
        return torch.from_numpy(np.array(pixels, np.float32 if pixels.dtype == float else None)).to(self.device)

    def get(self, pixels: Pixels) -> Array:
        return pixels.detach().cpu().numpy()

    def cast(self, pixels: Pixels, dtype: Any) -> Pixels:
        return _tensor(pixels).to(torch_type(np.dtype(dtype)))

    def bits(self, pixels: Pixels) -> Pixels:
        """Unlike `put`, it keeps a float64: the caller's own."""
        if isinstance(pixels, np.ndarray):
            pixels = torch.from_numpy(np.array(pixels)).to(self.device)
        signed = next((new for old, new in _SIGNED.items() if pixels.dtype == getattr(torch, old.name, None)), None)
        return pixels if signed is None else pixels.view(torch_type(signed))

    def broadcast(self, value: Any, shape: Sequence[int]) -> Pixels:
        return _tensor(value).to(self.device).expand(shape)

    def concatenate(self, parts: Sequence[Pixels]) -> Pixels:
        return torch.cat(list(parts), -1)

    def median(self, parts: Sequence[Pixels]) -> Pixels:
        return torch.stack(list(parts)).sort(0).values[len(parts) // 2]

    def reduce(self, kind: str, rows: Pixels) -> Pixels:
        finite = rows.isfinite()
        if kind in ("min", "max"):
            known = torch.where(finite, rows, torch.inf if kind == "min" else -torch.inf)
            return known.amin(0) if kind == "min" else known.amax(0)
        count, values = finite.sum(0), torch.where(finite, rows, 0.0)
        mean = values.sum(0) / count
        return mean if kind == "mean" else self.xp.sqrt((torch.where(finite, values - mean, 0.0) ** 2).sum(0) / count)
