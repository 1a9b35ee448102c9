"""Transforms that hold others. They only decide which fire, so they never end a pass."""

from numbers import Integral
from typing import Annotated, Any

from ..arguments import dataclass, integer, optional
from ..steps.scalars import ascending
from .base import Transform, fire_in_turn
from .container_base import Container, Transforms, Turns, transform_list
from .fields import Flag, Probability
from .frame import Frame
from .rng import Rng


@dataclass
class OneOf(Container):
    """Apply one of the transforms. Their own `p` are the weights of the choice."""

    transforms: Transforms
    p: Probability = 0.5

    @property
    def transforms_ps(self) -> list[float]:
        """The probability with which each member is chosen."""
        members: list[Any] = self.transforms
        total = sum(member.p for member in members)
        return [member.p / (total or 1) for member in members]

    def _turns(self, rng: Rng) -> Turns:
        members: list[Any] = self.transforms
        remaining = rng.random() * sum([member.p for member in members])
        for place, member in enumerate(members):
            remaining -= member.p
            if remaining < 0:
                return [(place, place, True)]
        return []


@dataclass
class OneOrOther(Container):
    """Apply the first transform with probability `p`, and otherwise the second.

    Args:
        first: The first transform. It ends up in `transforms`.
        second: The second transform. It ends up in `transforms`.
        transforms: A list of both, in place of `first` and `second`.
        p: The probability that the first is applied.
    """

    first: Transform | Any = None
    second: Transform | Any = None
    transforms: Annotated[list[Transform] | Any, optional(transform_list)] = None
    p: Probability = 0.5

    _decides = True

    def _check(self) -> None:
        if self.first is not None or self.second is not None:
            old = self.transforms or (None, None)
            self.transforms = [new if new is not None else kept for new, kept in zip((self.first, self.second), old)]
            self.first = self.second = None
        if len(self.transforms or ()) != 2:
            raise ValueError("needs two transforms: first and second, or a list of both")

    def __repr__(self) -> str:
        return super().__repr__().replace("([", "(transforms=[", 1)

    def _turns(self, rng: Rng) -> Turns:
        place = int(rng.random() >= self.p)
        return [(place, place, True)]


@dataclass
class Sequential(Container):
    """Apply all the transforms in order, each with its own probability, or none of them."""

    transforms: Transforms
    p: Probability = 0.5

    def _turns(self, rng: Rng) -> Turns:
        return [(place, place, False) for place in range(len(self.transforms))]


@dataclass
class DuringEpochs(Container):
    """Apply the transforms in order if the call's `epoch` is at least `start` and below `stop`. A Loader passes it.

    Args:
        start: The first epoch in which the members are applied.
        stop: The first epoch in which they are no longer applied. None means that they never stop.
    """

    transforms: Transforms
    start: Annotated[int, integer(0)] = 0
    stop: Annotated[int | None, optional(integer(0))] = None
    p: Probability = 1.0

    def _fire_members(self, rng: Rng, frame: Frame) -> None:
        if not isinstance(epoch := frame.contents.data.get("epoch"), Integral):
            raise ValueError(f"DuringEpochs: pass a whole number as epoch= in the call, not {epoch!r}")
        if self.start <= int(epoch) and (self.stop is None or int(epoch) < self.stop):
            fire_in_turn(self.transforms, rng, frame)


MOST_FIRED = 10_000


def _most_fired(transform: Transform) -> int:
    """The greatest number of transforms that one call can apply."""
    if not isinstance(transform, Container):
        return 1
    counts = [_most_fired(member) for member in transform] or [1]
    if isinstance(transform, SomeOf):
        return transform.n * max(counts) if transform.replace else sum(sorted(counts, reverse=True)[: transform.n])
    return max(counts) if isinstance(transform, OneOf | OneOrOther) else sum(counts)


@dataclass
class SomeOf(Container):
    """Choose `n` of the transforms evenly, and apply them in their listed order, each with its own probability.

    Args:
        n: How many members are chosen.
        replace: Whether a member may be chosen more than once.
    """

    transforms: Transforms
    n: Annotated[int, integer(0, MOST_FIRED)] = 1
    replace: Flag = False
    p: Probability = 1

    def _check(self) -> None:
        if _most_fired(self) > MOST_FIRED:
            raise ValueError(f"with the containers in it, it could apply over {MOST_FIRED:,} transforms in one call")

    def _chosen(self, rng: Rng) -> list[int]:
        return ascending(self._drawn(rng))

    def _drawn(self, rng: Rng) -> list[int]:
        if self.replace and (count := len(self.transforms)):
            return [rng.integer(0, count - 1) for _ in range(self.n)]
        return rng.permutation(len(self.transforms))[: self.n]

    _picks = True

    def _turns(self, rng: Rng) -> Turns:
        return [(index, place, False) for place, index in enumerate(self._chosen(rng))]


@dataclass
class RandomOrder(SomeOf):
    """Choose `n` of the transforms evenly, and apply them in random order, each with its own probability."""

    def _chosen(self, rng: Rng) -> list[int]:
        return self._drawn(rng)
