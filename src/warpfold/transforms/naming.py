"""A draw's values by name, which users read, and which hooks and replay records put back in."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..arguments import integer
from .reading import like
from .rng import Rng, T


@dataclass
class _Notes:
    """What the generators of one draw share."""

    given: Mapping[str, Any]
    stored: Mapping[str, Any]
    values: dict[str, Any] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)
    used_numpy: bool = False


class NamingRng(Rng):
    """Draws what another generator would, and notes each value that is `named`, as do its children.

    A value in `given` takes the place of the drawn one, or is refused. `stored` holds what the same state drew before.
    Those values count once the draw has used NumPy's generator, whose numbers may have changed since, and only if they
    suit the sample. A name that a draw uses again gets a number, as in `seed_2`.
    """

    __slots__ = ("_notes",)

    names = True

    def __init__(
        self, rng: Rng, given: Mapping[str, Any] | None = None, stored: Mapping[str, Any] | None = None
    ) -> None:
        self._seed, self._state, self._path = rng._seed, rng._state, rng._path
        self._notes = _Notes(given or {}, stored or {})

    @property
    def values(self) -> dict[str, Any]:
        return self._notes.values

    def named(
        self, name: str, value: T, show: Callable[[T], Any] | None = None, read: Callable[[Any], T] | None = None
    ) -> T:
        notes = self._notes
        count = notes.counts[name] = notes.counts.get(name, 0) + 1
        name = name if count == 1 else f"{name}_{count}"
        shown = show(value) if show else value
        offered = notes.stored if notes.used_numpy and name not in notes.given else notes.given
        # A value that comes back unchanged skips `read`, whose rounding could change the picture.
        if name in offered and not is_same(offered[name], shown):
            try:
                value = read(offered[name]) if read else like(value, offered[name])
                shown = offered[name]
            except (TypeError, ValueError, LookupError, ArithmeticError) as error:
                if offered is notes.given:
                    reason = f"it lacks {error}" if isinstance(error, KeyError) else error
                    raise ValueError(f"{name}: {reason}") from None
        notes.values.setdefault(name, shown)
        return value

    def seed(self) -> int:
        return self.named("seed", super().seed(), read=_noise_seed)

    def numpy(self) -> "np.random.Generator":
        self._notes.used_numpy = True
        return super().numpy()

    def _noting(self, rng: Rng, notes: _Notes) -> "NamingRng":
        twin = NamingRng(rng)
        twin._notes = notes
        return twin

    def child(self, place: int) -> Rng:
        return self._noting(super().child(place), self._notes)

    def chance(self, place: int, p: float) -> Rng | None:
        child = super().chance(place, p)
        return child and self._noting(child, self._notes)

    def beside(self, shared: Rng) -> Rng:
        return self._noting(super().beside(shared), self._notes)

    def __copy__(self) -> "NamingRng":
        """The copy repeats the draw. It notes its values in the same dict, where the first of each name stays."""
        return self._noting(self, replace(self._notes, counts=dict(self._notes.counts)))

    def for_another_size(self) -> Rng:
        return self._noting(self, replace(self._notes, counts=dict(self._notes.counts), stored={}))


def _noise_seed(value: Any) -> int:
    """Any whole number is taken into the range of `Rng.seed`."""
    return (integer(0)(value) - 2) % (2**31 - 2) + 2


def is_same(first: Any, second: Any) -> bool:
    """Whether two values hold the same numbers, be it in lists, tuples, arrays or dicts."""
    if isinstance(first, Mapping) and isinstance(second, Mapping):
        return first.keys() == second.keys() and all(is_same(first[key], second[key]) for key in first)
    if isinstance(first, list | tuple) and isinstance(second, list | tuple):
        return len(first) == len(second) and all(map(is_same, first, second))
    return np.array_equal(first, second)
