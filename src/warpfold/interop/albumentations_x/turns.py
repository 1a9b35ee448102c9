"""Mirrors and quarter turns that the user names, as for test-time augmentation."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, get_args

from ...arguments import Parser, accepted_by, accepting, dataclass, integer, one_of, optional, sequence
from ...steps import Canvas, Steps
from ...transforms.fields import Probability
from ...transforms.frame import Frame
from ...transforms.geometry.flips import D4, RandomRotate90, SquareSymmetry, quarter_turns, reorient
from ...transforms.rng import Rng
from ...transforms.volumes import maps
from ...transforms.volumes.turns import Flip3D, RandomRotate90_3D
from .inheriting import refuse_unread

Turn = Literal["e", "r90", "r180", "r270"]
_TURNS = get_args(Turn)
"""In the order of their number of anticlockwise quarter turns."""
_MIRRORS = {"h": (False, (0,)), "v": (False, (1,)), "t": (True, ()), "hvt": (True, (0, 1))}
"""Whether each swaps x and y, and the axes that it then reverses."""


def _opposite(element: str | None) -> Any:
    if element is None:
        raise ValueError("inverse() needs a fixed group_element")
    return _TURNS[-_TURNS.index(element)] if element in _TURNS else element


def _distinct(each: Parser, least: int = 1) -> Parser:
    """Make a parser of a sequence of at least `least` items, none of which is repeated."""

    @accepting(accepted_by(sequence(each)))
    def parse(value: Any) -> tuple[Any, ...]:
        items = sequence(each)(value)
        if len(items) < least:
            raise ValueError("is empty")
        if len(set(items)) < len(items):
            raise ValueError(f"{value!r} holds an item twice")
        return tuple(items)

    return parse


@accepting("(0, 1), (0, 2) or (1, 2)")
def _axis_pair(value: Any) -> tuple[int, int]:
    first, second = sequence(integer(0, 2), 2)(value)
    if first >= second:
        raise ValueError(f"expected two axes in ascending order, not {value!r}")
    return first, second


@dataclass
class D4X(D4):
    """Apply one given symmetry of a square.

    Args:
        group_element: "e" changes nothing, and "r90", "r180" and "r270" turn anticlockwise. "h" mirrors left to right,
            "v" top to bottom, "t" in the main diagonal and "hvt" in the other one. None draws one.
    """

    group_element: Literal[None, "e", "r90", "r180", "r270", "v", "hvt", "h", "t"] = None

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        element = rng.named("group_element", self.group_element or rng.choice((*_TURNS, *_MIRRORS)))
        if element in _MIRRORS:
            return [reorient(frame.canvas, *_MIRRORS[element])]
        return quarter_turns(frame.canvas, _TURNS.index(element))

    def inverse(self) -> "D4X":
        """Return the transform that undoes this one."""
        return D4X(1.0, _opposite(self.group_element))


@dataclass
class SquareSymmetryX(D4X, SquareSymmetry):
    """Another name for D4X."""


@dataclass
class RandomRotate90X(RandomRotate90):
    """Turn anticlockwise by a given angle, or by one of several.

    Args:
        group_element: The turn. "e" is none.
        group_elements: The turns to choose from, in place of `group_element`.
    """

    group_element: Literal[None, "e", "r90", "r180", "r270"] = None
    group_elements: Annotated[Sequence[Turn] | None, optional(_distinct(one_of(*_TURNS)))] = None

    def _check(self) -> None:
        if self.group_element and self.group_elements:
            raise ValueError("give group_element or group_elements, not both")

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        element = rng.named("group_element", self.group_element or rng.choice(self.group_elements or _TURNS))
        return quarter_turns(frame.canvas, _TURNS.index(element))

    def inverse(self) -> "RandomRotate90X":
        """Return the transform that undoes this one."""
        return RandomRotate90X(1.0, _opposite(self.group_element))


@dataclass
class Flip3DX(Flip3D):
    """Reverse given axes of a volume.

    Args:
        flip_axes: Those of `axes` that are reversed.
    """

    flip_axes: Annotated[Sequence[int], _distinct(integer(0, 2), 0)] = ()

    def _check(self) -> None:
        refuse_unread(self, "flip_probability", "flip_axes")
        if not set(self.flip_axes) <= set(self.axes):
            raise ValueError(f"flip_axes: {self.flip_axes} are not all among the axes {self.axes}")

    def _draw(self, rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        return maps.rearrange(canvas, flipped=rng.named("flip_axes", self.flip_axes))

    def inverse(self) -> "Flip3DX":
        """Return the transform that undoes this one."""
        return Flip3DX(flip_axes=self.flip_axes)


@dataclass
class RandomRotate90_3DX(RandomRotate90_3D):
    """Turn a volume by 0 to 3 quarters, as `np.rot90` does, in one of several planes.

    Args:
        axis_pairs: The planes to choose from. The axes 0, 1 and 2 are depth, height and width.
        axis_pair: The plane, in place of a choice.
        group_element: The turn. "e" is none, and None draws one.
    """

    p: Probability = 1.0
    axis_pairs: Annotated[Sequence[tuple[int, int]], _distinct(_axis_pair)] = ((0, 1), (0, 2), (1, 2))
    axis_pair: Annotated[tuple[int, int] | None, optional(_axis_pair)] = None
    group_element: Literal[None, "e", "r90", "r180", "r270"] = None

    def _check(self) -> None:
        refuse_unread(self, "axes", "axis_pairs, axis_pair or group_element")

    def _draw(self, rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        plane = rng.named("axis_pair", self.axis_pair or rng.choice(self.axis_pairs))
        element = rng.named("group_element", self.group_element or rng.choice(_TURNS))
        return maps.quarter_turns(canvas, _TURNS.index(element), plane)

    def inverse(self) -> "RandomRotate90_3DX":
        """Return the transform that undoes this one."""
        if self.axis_pair is None:
            raise ValueError("inverse() needs a fixed axis_pair")
        return RandomRotate90_3DX(axis_pair=self.axis_pair, group_element=_opposite(self.group_element))
