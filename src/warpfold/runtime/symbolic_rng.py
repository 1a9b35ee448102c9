"""A generator whose numbers are symbols, so that a trace draws what `Rng` would."""

from collections.abc import Callable
from typing import Any

from ..jit.symbols import Symbol, Untraceable, plain
from ..steps.scalars import lesser
from ..transforms.rng import LEHMER, UNIT, Rng, constants_of


def root_of(high: Any, low: Any) -> Rng:
    """Return the generator of a call from the 32-bit halves of its seed. It is symbolic if they are."""
    seed = int(plain(high)) << 32 | int(plain(low))
    if type(high) is not Symbol:
        return Rng(seed)
    return _SymbolicRng(_scrambled(high.recorder.note("seed", high, low, seed), *constants_of(-1)))


def _scrambled(wide: Symbol, times: int, plus: int) -> Symbol:
    """Record `(wide * times + plus) | 1` in 128 bits, the step by which `Rng` advances and derives children."""
    constants = (times + (plus << 128)).to_bytes(32, "little")
    return wide.recorder.note("scramble", wide, constants, (wide.value * times + plus) % 2**128 | 1)


class _SymbolicRng(Rng):
    __slots__ = ()
    _seed: Any
    _state: Any

    def __init__(self, seed: Symbol, path: tuple[int, ...] = ()) -> None:
        self._seed = self._state = seed
        self._path = path

    def child(self, place: int) -> Rng:
        return _SymbolicRng(_scrambled(self._seed, *constants_of(int(place))), (*self._path, int(place)))

    def chance(self, place: int, p: float) -> Rng | None:
        child = self.child(place)
        return child if p == 1 or child.random() < p else None

    def _next(self, name: str, operand: Any, result: Callable[[int], float]) -> Any:
        """Advance the state, and record the operation `name` on it. `result(state)` computes its plain value."""
        state = self._state = _scrambled(self._state, LEHMER, 0)
        return state.recorder.note(name, state, operand, result(state.value))

    def _share(self) -> Any:
        """Return the top 53 bits of the next state, as a float."""
        return self._next("share", 0, lambda state: float(state >> 75))

    def random(self) -> float:
        return self._share() * UNIT

    def uniform(self, low: float, high: float) -> float:
        return low + 0.0 if low == high else low + (high - low) * UNIT * self._share()

    def integer(self, low: int, high: int) -> int:
        count = high - low + 1
        if not (count > 0 and low > -(2**52) and high < 2**52):
            raise Untraceable
        return low + self._next("below", count, lambda state: plain(count) * state >> 128)

    def permutation(self, count: int) -> list[int]:
        """Shuffle as `Rng` does, but swap by arithmetic. Branches would need a trace for each order."""
        order: list[Any] = list(range(count))
        for last in range(count - 1, 0, -1):
            other = self.integer(0, last)
            held = order[last]
            chosen = [1 - lesser(1, abs(other - place)) for place in range(last + 1)]
            order[last] = sum(flag * item for flag, item in zip(chosen, order))
            order[:last] = [item + flag * (held - item) for flag, item in zip(chosen, order[:last])]
        return order
