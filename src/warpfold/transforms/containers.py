"""Transforms that hold others. They only decide which fire, so they never end a pass."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Annotated, Any

from .base import Transform
from .fields import Probability
from .frame import Frame
from .rng import Rng


def transform_list(value: Any) -> list[Transform]:
    transforms = list(value) if isinstance(value, Iterable) and not isinstance(value, Transform) else [value]
    for place, transform in enumerate(transforms):
        if not isinstance(transform, Transform):
            hint = "; add () to make one" if isinstance(transform, type) else ""
            raise TypeError(f"item {place} is {transform!r}, not a warpfold transform{hint}")
    return transforms


Transforms = Annotated[list[Transform] | Any, transform_list]


class Container(Transform):
    transforms: Transforms

    def __len__(self) -> int:
        return len(self.transforms)

    def __iter__(self) -> Iterator[Transform]:
        return iter(self.transforms)

    def __getitem__(self, index: Any) -> Any:
        return self.transforms[index]

    def _fire(self, rng: Rng, frame: Frame) -> None:
        if self._changed:
            self._settle()
        try:
            self._fire_members(rng, frame)
        except AttributeError:
            # The list can be changed in place. Checking it only on failure keeps every call free of that cost.
            self.transforms = self.transforms
            raise

    def _fire_members(self, rng: Rng, frame: Frame) -> None:
        raise NotImplementedError


@dataclass
class OneOf(Container):
    """Apply one of the transforms. Their own `p` are the weights of the choice."""

    transforms: Transforms
    p: Probability = 0.5

    def _fire_members(self, rng: Rng, frame: Frame) -> None:
        members: list[Any] = self.transforms
        remaining = rng.random() * sum([member.p for member in members])
        for place, member in enumerate(members):
            remaining -= member.p
            if remaining < 0:
                member._fire(rng.child(place), frame)
                return
