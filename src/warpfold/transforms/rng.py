"""Random numbers as a pure function of a seed, a key and a transform's place.

Keys are hashed with SplitMix64, and numbers come from a 128-bit Lehmer generator, which Python steps in three
operations. Seeding a Mersenne Twister for each call would cost more than many a whole pipeline.
"""

import math
from collections.abc import Callable, Sequence
from hashlib import blake2b
from numbers import Integral
from typing import Any, TypeVar

import numpy as np

from ..arguments import integer
from ..steps.scalars import cos, log, sqrt
from .bits import Bits

T = TypeVar("T")
Word = TypeVar("Word", int, np.ndarray)

_BITS_64 = (1 << 64) - 1
_BITS_128 = (1 << 128) - 1
_WIDE_SEED = integer(0)
LEHMER = 0x12E15E35B500F16E2E714EB2B37916A5  # from L'Ecuyer's tables of good multipliers
GOLDEN = 0x9E3779B97F4A7C15
"""SplitMix64's increment, which is 2 ** 64 over the golden ratio."""
UNIT = 2.0**-53
"""The factor that takes the top 53 bits of a state to a float in [0, 1)."""


def _digest(text: bytes, size: int) -> int:
    return int.from_bytes(blake2b(text, digest_size=size).digest(), "little")


def mix(state: int, key: Any) -> int:
    """Fold a key (an integer, a string, or a tuple of them) into 64 bits of state."""
    if type(key) is not int or not 0 <= key <= _BITS_64:
        if isinstance(key, tuple | list):
            state = mix(~state & _BITS_64, len(key))
            for part in key:
                state = mix(state, part)
            return state
        if isinstance(key, Integral) or (getattr(key, "ndim", None) == 0 and "int" in str(key.dtype)):
            key = int(key)
        elif not isinstance(key, str | bytes):
            raise TypeError(f"key: expected an integer, a string or a tuple of them, not {key!r}")
        if not isinstance(key, int) or not 0 <= key <= _BITS_64:
            key = _digest(key if isinstance(key, bytes) else str(key).encode(errors="surrogatepass"), 8)
    return scramble(state + (key + 1) * GOLDEN)


def scramble(z: Word) -> Word:
    """Apply SplitMix64's finaliser, which is a hash of 64 bits, to an integer or an array of uint64."""
    z = z & _BITS_64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 & _BITS_64
    z = (z ^ z >> 27) * 0x94D049BB133111EB & _BITS_64
    return z ^ z >> 31


_places: dict[int, tuple[int, int]] = {}
_new = object.__new__


def constants_of(place: int) -> tuple[int, int]:
    """Make and remember the multiplier and the increment that take a seed to that of its child at `place`.

    They are hashes, since any pattern among them would correlate the streams of different places.
    """
    _places[place] = constants = _digest(b"times %d" % place, 16) | 1, _digest(b"plus %d" % place, 16)
    return constants


class Rng:
    """A stream of random numbers, and the root of a tree of further streams.

    A place is a transform's index in its container. A child's stream depends only on its place and on its parent's
    `_seed`, which drawing never changes. Drawing advances `_state`. `_path` lists the places that lead from the
    generator of the call to this one.
    """

    __slots__ = ("_path", "_seed", "_state")

    names = False
    """Whether `named` notes its values. Otherwise a draw may skip work that only serves their names."""

    def __init__(self, seed: int, place: int = -1, path: tuple[int, ...] = ()) -> None:
        times, plus = _places.get(place) or constants_of(place)
        self._seed = self._state = (seed * times + plus) & _BITS_128 | 1
        self._path = path

    def child(self, place: int) -> "Rng":
        """Return the generator of the transform at this place in a container. Earlier draws don't affect it."""
        return Rng(self._seed, place, (*self._path, place))

    def retraced(self, root: "Rng") -> "Rng":
        """Return the generator that descends from `root` by the same path of places as this one."""
        for place in self._path:
            root = root.child(place)
        return root

    def reseeded(self, seed: int) -> "Rng":
        """Return a generator with a new seed, for the same place in the pipeline."""
        return Rng(seed, path=self._path)

    def chance(self, place: int, p: float) -> "Rng | None":
        """Return `child(place)` with the probability `p`, and otherwise None.

        The child's first `random()` decides, unless `p` is 1. Both methods are inlined, since every call pays for this.
        """
        times, plus = _places.get(place) or constants_of(place)
        seed = state = (self._seed * times + plus) & _BITS_128 | 1
        if p != 1.0:
            state = state * LEHMER & _BITS_128
            if (state >> 75) * UNIT >= p:
                return None
        child = _new(Rng)
        child._seed = seed
        child._state = state
        child._path = (*self._path, place)
        return child

    def random(self) -> float:
        """Draw uniformly from [0, 1)."""
        state = self._state = self._state * LEHMER & _BITS_128
        return (state >> 75) * UNIT

    def uniform(self, low: float, high: float) -> float:
        """Draw uniformly from [low, high). Equal ends use up no number of the stream."""
        if low == high:
            return low + 0.0
        state = self._state = self._state * LEHMER & _BITS_128
        return low + (high - low) * UNIT * (state >> 75)

    def integer(self, low: int, high: int) -> int:
        """Draw an integer from `low` to `high`, both included."""
        state = self._state = self._state * LEHMER & _BITS_128
        return low + ((high - low + 1) * state >> 128)

    def normal(self, mean: float = 0.0, std: float = 1.0) -> float:
        return mean + std * sqrt(-2 * log(1 - self.random())) * cos(math.tau * self.random())

    def choice(self, options: Sequence[T]) -> T:
        return options[self.integer(0, len(options) - 1)]

    def shuffled(self, items: Sequence[T]) -> list[T]:
        order = list(items)
        for last in range(len(order) - 1, 0, -1):
            other = self.integer(0, last)
            order[last], order[other] = order[other], order[last]
        return order

    def permutation(self, count: int) -> list[int]:
        return self.shuffled(range(count))

    def named(
        self, name: str, value: T, show: Callable[[T], Any] | None = None, read: Callable[[Any], T] | None = None
    ) -> T:
        """Give a drawn value the name under which users see it. Go on with the result, since they may replace it.

        Where they see it in other units or another form, `show` converts to that, and `read` converts back.
        `read` also refuses what the draw can't use. Without it, a replacement must have the form of the drawn value.
        """
        return value

    def numpy(self) -> "np.random.Generator":
        """Return a NumPy generator, for drawing many numbers at once. Making it takes about 15 microseconds.

        Its numbers may differ between NumPy's releases, so all that a draw takes from it must be `named`.
        """
        return np.random.Generator(np.random.SFC64(self.integer(0, _BITS_64)))

    def bits(self) -> Bits:
        """Return a stream for more numbers than a record could hold. Its seed is named."""
        return Bits(np.random.SFC64(self.named("seed", self.integer(0, _BITS_64), read=_WIDE_SEED)))

    def for_another_size(self) -> "Rng":
        """Return a copy that repeats the draw for a picture of another size."""
        return self.__copy__()

    @property
    def state(self) -> str:
        """The generator as text, for a replay record."""
        return f"{self._seed:x}-{self._state:x}"

    @staticmethod
    def resumed(state: str) -> "Rng":
        """Rebuild a generator from its `state`. Its path is lost."""
        rng = _new(Rng)
        rng._seed, rng._state = (int(part, 16) for part in state.split("-"))
        rng._path = ()
        return rng

    def beside(self, shared: "Rng") -> "Rng":
        """Return a generator that draws the same numbers as `shared`, but has the children of this one."""
        twin = _new(type(self))
        twin._seed = self._seed
        twin._state = shared._state
        twin._path = self._path
        return twin

    def __copy__(self) -> "Rng":
        twin = _new(type(self))
        twin._seed = self._seed
        twin._state = self._state
        twin._path = self._path
        return twin

    def seed(self) -> int:
        """Draw a seed for per-pixel noise."""
        return self.integer(2, 2**31 - 1)
