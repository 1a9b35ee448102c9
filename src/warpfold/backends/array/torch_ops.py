"""The back end's operations for torch tensors, on any device. They only index and compute, so gradients flow."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import DTypeLike

from ...steps import Math, Table, Value, clip
from ...steps.memory import Device, Pixels, Tensor, torch_type
from ...steps.numpy_math import Array
from ...steps.parameters import Parameter
from .numpy_ops import NumPyOps

_SIGNED = {np.dtype(f"u{size}"): np.dtype(f"i{size}") for size in (2, 4, 8)}
"""The signed type that stands in for each unsigned type which torch can store, but not index."""


def _tensor(value: Value) -> Tensor:
    """Return the value as a tensor. A number stays on the host, as torch combines that with tensors of any device."""
    return value if isinstance(value, torch.Tensor) else torch.tensor(float(value), dtype=torch.float32, device="cpu")


def _on_bits(function: Callable[[Value, Value], Tensor], wraps: bool = True) -> Callable[..., Any]:
    """Make a method of _Bits from an operator. Unless it `wraps`, as for a comparison, the result is a plain tensor."""

    def method(self: "_Bits", other: Value) -> Value:
        result = function(self.value, other.value if isinstance(other, _Bits) else other)
        return _Bits(result) if wraps else result

    return method


class _Bits:
    """32 unsigned bits, in the low half of an int64."""

    def __init__(self, value: Tensor) -> None:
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


def _flat_at_zero(function: Callable[[Tensor], Tensor]) -> Any:
    """Make a method of TorchMath from a function, with a gradient of 0 where its argument is not positive.

    An infinite slope at black would turn the gradient into NaN, even on the side that a `where` discards.
    """

    def method(self: "TorchMath", a: Value) -> Value:
        a = _tensor(a)
        if not a.requires_grad:
            return function(a)
        return torch.where(a > 0, function(torch.where(a > 0, a, 1.0)), function(a.detach()))

    return method


class TorchMath:
    """The `Math` of tensors."""

    def __init__(self, device: Device, position: Sequence[Pixels] = (), channels: int = 1, seed: int = 0) -> None:
        self.position = position
        self._device = device
        self._channels = channels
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

    sqrt = _flat_at_zero(torch.sqrt)
    log = _flat_at_zero(torch.log)

    def to_bits(self, a: Value) -> Value:
        return _Bits(_tensor(a).long())

    def to_float(self, bits: Value) -> Value:
        return bits.value.float()


class _Lookup:
    def __init__(self, xp: Math, values: Tensor) -> None:
        self._xp = xp
        self._values = values

    def __getitem__(self, index: Value) -> Value:
        return self._values[_tensor(clip(self._xp, index, 0, len(self._values) - 1)).long()]


class TorchOps(NumPyOps):
    def __init__(self, device: Device) -> None:
        self.device = device
        self.xp = TorchMath(device)

    def math(self, position: Sequence[Pixels], channels: int, seed: int) -> Any:
        return TorchMath(self.device, position, channels, seed)

    def argument(self, parameter: Parameter, as_list: bool) -> Value:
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

    def cast(self, pixels: Pixels, dtype: DTypeLike) -> Pixels:
        return _tensor(pixels).to(torch_type(np.dtype(dtype)))

    def bits(self, pixels: Pixels) -> Pixels:
        """Unlike `put`, this keeps float64, which can only be the type of the caller's own data."""
        if isinstance(pixels, np.ndarray):
            pixels = torch.from_numpy(np.array(pixels)).to(self.device)
        signed = next((new for old, new in _SIGNED.items() if pixels.dtype == getattr(torch, old.name, None)), None)
        return pixels if signed is None else pixels.view(torch_type(signed))

    def broadcast(self, value: Value, shape: Sequence[int]) -> Pixels:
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
        count = finite.sum(0)
        values = torch.where(finite, rows, 0.0)
        mean = values.sum(0) / count
        return mean if kind == "mean" else self.xp.sqrt((torch.where(finite, values - mean, 0.0) ** 2).sum(0) / count)
