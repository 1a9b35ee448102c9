"""Targets whose options change what is drawn for them."""

from typing import NamedTuple

from ..steps import BoxFilter, Erase, Filter, Map, Mix, Steps
from .rng import Rng, mix

_SEPARATE_PLACE = -3
"""Where the generators of separate draws descend from a transform's. No transform has this place."""


class Manner(NamedTuple):
    """The options of a target that need a frame of its own. docs/targets.md describes them."""

    holes: bool
    scale: float | None
    separate: float
    name: str
    """The target's name, if it has separate draws. They depend on it."""

    def separate_generator(self, rng: Rng) -> Rng | None:
        """Return the generator of this target's own draw, or None if it shares the one that `rng` makes."""
        if not self.separate:
            return None
        separate = Rng(mix(rng.child(_SEPARATE_PLACE).integer(0, 2**64 - 1), self.name))
        return separate if separate.random() < self.separate else None


def touches_labels(steps: Steps) -> bool:
    """Whether any of the steps moves, hides or changes masks or objects."""
    return any(
        isinstance(step, Map | Mix | Erase | BoxFilter) or (isinstance(step, Filter) and step.for_mask())
        for step in steps
    )


def without_holes(steps: Steps) -> Steps:
    """Return one transform's steps. If it is a dropout, they leave the image alone, and only hide labels."""
    holes = [step for step in steps if type(step) is Erase]
    if not holes or any(isinstance(step, Map | Mix) for step in steps):
        return steps
    return [Erase(hole.corner, hole.size, None, hole.fill_mask, hole.region, hole.hides, hole.parts) for hole in holes]
