"""Transforms that hold others. They only decide which fire, so they never end a pass."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from numbers import Integral
from textwrap import indent
from typing import Annotated, Any

from ..arguments import dataclass, integer, optional, parsed
from ..arguments.registry import is_built_in
from ..steps.scalars import ascending
from .base import Transform, fire_in_turn, offer
from .fields import Flag, Probability
from .frame import Frame
from .rng import Rng


def transform_list(value: Any) -> list[Transform]:
    transforms = []
    for place, transform in enumerate(
        value if isinstance(value, Iterable) and not isinstance(value, Transform) else [value]
    ):
        transforms.append(transform)
        if not isinstance(transform, Transform):
            hint = "; add () to make one" if isinstance(transform, type) else ""
            raise TypeError(f"item {place} is {transform!r}, not a warpfold transform{hint}")
        defines_call = next(base for base in type(transform).__mro__ if "__call__" in vars(base))
        if not transform._calls_hooks and not is_built_in(defines_call):
            raise TypeError(
                f"item {place}, {type(transform).__name__}, defines __call__(), which a container never calls"
            )
    return transforms


Transforms = Annotated[list[Transform] | Any, transform_list]
Turns = list[tuple[int, int, bool]]
"""The members that a container runs in one draw. Each is an index, the place of its generator, and whether it fires
whatever its `p`."""


class Container(Transform):
    """The base of the transforms that hold others.

    Args:
        transforms: The members, as a list of transforms and containers.
        p: The probability that the container is entered.
    """

    transforms: Transforms

    def __len__(self) -> int:
        return len(self.transforms)

    def __iter__(self) -> Iterator[Transform]:
        return iter(self.transforms)

    def __getitem__(self, index: Any) -> Any:
        return self.transforms[index]

    def __repr__(self) -> str:
        members = "".join(f"{indent(repr(member), '    ')},\n" for member in self.transforms)
        arguments = [text for name, text in self._shown_arguments().items() if name != "transforms"]
        listed = f"[\n{members}]" if members else "[]"
        return f"{type(self).__name__}({', '.join([listed, *arguments])})"

    @property
    def available_keys(self) -> set[str]:
        """The keys of a call that its members change or read."""
        changed = {key for leaf in leaves(self) for key in getattr(leaf, "available_keys", ())}
        return {*changed, *keys_read_by(self), *self._additional_targets}

    def _fire(self, rng: Rng, frame: Frame) -> None:
        if self._changed:
            self._settle()
        try:
            self._fire_members(rng, frame)
        except AttributeError:
            # The list can be changed in place. Checking it only on failure keeps every call free of that cost.
            self._check_members()
            raise

    def _check_members(self) -> None:
        parsed(f"{type(self).__name__}: transforms", transform_list, self.transforms)

    def _turns(self, rng: Rng) -> Turns:
        raise NotImplementedError

    _picks = False
    """Whether the indices in `_turns` are drawn numbers, and not fixed by the branch that the code takes."""

    @property
    def _takes_turns(self) -> bool:
        """Whether `_turns` describes all that it does, so that its draws can be traced."""
        return type(self)._fire_members is Container._fire_members

    def _fire_members(self, rng: Rng, frame: Frame) -> None:
        for index, place, certain in self._turns(rng):
            if certain:
                self.transforms[index]._fire(rng.child(place), frame)
            else:
                offer(self.transforms[index], place, rng, frame)


def leaves(transform: Transform) -> list[Any]:
    """The transforms inside that are no containers, at any depth."""
    if not isinstance(transform, Container):
        return [transform]
    found: list[Any] = []
    for member in transform.transforms:
        found += leaves(member) if isinstance(member, Container) else (member,)
    return found


@lru_cache(maxsize=1024)
def _key_names(names: tuple[str, ...]) -> list[str]:
    return [name for name in names if name.endswith("_key")]


def keys_read_by(container: Container) -> list[str]:
    """The keys of a call that its transforms take as parameters."""
    keys: list[str] = []
    for leaf in leaves(container):
        keys += getattr(leaf, "targets_as_params", None) or getattr(leaf, "mask_params", ())
        if names := _key_names(tuple(attributes := vars(leaf))):
            keys += [attributes[name] for name in names if isinstance(attributes[name], str)]
    return keys


@dataclass
class OneOf(Container):
    """Apply one of the transforms. Their own `p` are the weights of the choice."""

    transforms: Transforms
    p: Probability = 0.5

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

    first: Any = None
    second: Any = None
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
