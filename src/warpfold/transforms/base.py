"""What every transform is."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from ..arguments import Checked
from ..steps import Steps
from .frame import Frame
from .rng import Rng


class Transform(Checked):
    """A dataclass of arguments, the last of which is `p`, and a `draw`."""

    _alone: ClassVar[Callable[..., dict[str, Any]]]
    """Runs one transform as a pipeline. The compose package provides it."""

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        """The steps of one application. A ValueError raised here reaches the user under the transform's name."""
        raise NotImplementedError(f"{type(self).__name__} does not define draw()")

    def _fire(self, rng: Rng, frame: Frame) -> None:
        if self._changed:
            self._settle()
        name = type(self).__name__
        try:
            if frame.others or frame.log is not None:
                frame.add_to_all(self, rng, name)
            else:
                frame.add(self.draw(rng, frame), name)
        except (ValueError, OverflowError) as error:
            raise ValueError(f"{name}: {error}") from error

    def __call__(self, *args: Any, **data: Any) -> dict[str, Any]:
        return self._alone(*args, **data)


def fire_in_turn(transforms: Sequence[Any], rng: Rng, frame: Frame) -> None:
    """Each with its own probability. One that can't fire costs an attribute read."""
    for place, transform in enumerate(transforms):
        if p := transform.p:
            own = rng.child(place)
            if p == 1 or own.random() < p:
                transform._fire(own, frame)
