"""Random numbers as a pure function of a seed, a key and a transform's place (SplitMix64).

Seeding a Mersenne Twister for each call would cost more than many a whole pipeline.
"""

import math
from collections.abc import Sequence
from hashlib import blake2b
from numbers import Integral
from typing import Any, TypeVar

T = TypeVar("T")

_BITS = (1 << 64) - 1
_GOLDEN = 0x9E3779B97F4A7C15


def mix(state: int, key: Any) -> int:
    """Fold a key (an integer, a string, or a tuple of them) into 64 bits of state."""
    if type(key) is not int or not 0 <= key <= _BITS:
        if isinstance(key, tuple | list):
            state = mix(~state & _BITS, len(key))
            for part in key:
                state = mix(state, part)
            return state
        if isinstance(key, Integral) or (getattr(key, "ndim", None) == 0 and hasattr(key, "__index__")):
            key = key.__index__()
        elif not isinstance(key, str | bytes):
            raise TypeError(f"key: expected an integer, a string or a tuple of them, not {key!r}")
        if not isinstance(key, int) or not 0 <= key <= _BITS:
            text = key if isinstance(key, bytes) else str(key).encode(errors="surrogatepass")
            key = int.from_bytes(blake2b(text, digest_size=8).digest(), "little")
    z = (state + (key + 1) * _GOLDEN) & _BITS
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 & _BITS
    z = (z ^ z >> 27) * 0x94D049BB133111EB & _BITS
    return z ^ z >> 31


class Rng:
    __slots__ = ("_counter", "_seed")

    def __init__(self, seed: int) -> None:
        self._seed = self._counter = seed

    def child(self, place: int) -> "Rng":
        """The stream of the transform at this place in a container, whatever has been drawn from this one."""
        return Rng((self._seed * 0xD1342543DE82EF95 + (place + 1) * 0xDA942042E4DD58B5) & _BITS)

    def random(self) -> float:
        """Uniform in [0, 1)."""
        z = self._counter = (self._counter + _GOLDEN) & _BITS
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 & _BITS
        return ((z ^ z >> 27) * 0x94D049BB133111EB >> 11 & 0x1FFFFFFFFFFFFF) * 2.0**-53

    def uniform(self, low: float, high: float) -> float:
        return float(low) if low == high else low + (high - low) * self.random()

    def integer(self, low: int, high: int) -> int:
        """Both ends included."""
        return low if low == high else low + int((high - low + 1) * self.random())

    def normal(self, mean: float = 0.0, std: float = 1.0) -> float:
        return mean + std * math.sqrt(-2 * math.log(1 - self.random())) * math.cos(math.tau * self.random())

    def choice(self, options: Sequence[T]) -> T:
        return options[self.integer(0, len(options) - 1)]

    def shuffled(self, items: Sequence[T]) -> list[T]:
        order = list(items)
        for last in range(len(order) - 1, 0, -1):
            other = int((last + 1) * self.random())
            order[last], order[other] = order[other], order[last]
        return order

    def seed(self) -> int:
        """A seed for per-pixel noise."""
        return int(self.random() * 2**31)
