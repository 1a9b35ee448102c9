"""What every transform is."""

import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

from ..arguments import Checked
from ..steps import Steps
from .frame import Frame
from .rng import Rng

_HOOKS = (
    *("apply", "apply_with_params", "should_apply", "update_params", "update_transform_params", "targets_as_params"),
    *("get_params", "get_params_dependent_on_data", "get_params_dependent_on_targets"),
    *(f"apply_to_{target}" for target in ["images", "mask", "masks", "bbox", "bboxes", "keypoint", "keypoints"]),
    *(f"apply_to_{target}" for target in ["volume", "volumes", "mask3d", "masks3d"]),
)
"""Albumentations' hooks."""


class Transform(Checked):
    """The base of all transforms. A built-in one is a dataclass of its arguments with a `draw` method.

    Args:
        p: The probability that the transform is applied.
    """

    _alone: ClassVar[Callable[..., dict[str, Any]]]
    """Runs one transform as a pipeline. The compose package provides it."""

    _decides = False
    """Whether it takes its own chance, in `_offer`, so that containers don't take it for it."""
    _own_hooks = False
    _opaque = False
    """Whether it runs code that is not ours, which may keep state and so must stay on the caller's thread."""
    _restyles: "Transform | None" = None
    """The transform that it draws with, if it only changes the style of those steps."""
    _assumes_range = False
    """Whether it may clamp a float picture to the value range, or gives nonsense for one that is far outside it."""
    _changes_units = False
    """Whether the picture's values after it have another range than before."""
    _states_size = False
    """Whether it resizes to a size that its arguments state, which targets of all sizes then get."""
    _name = ""
    """For errors and `explain()`, where the name of the class would say nothing."""

    @classmethod
    def _check_call(cls, kwargs: Mapping[str, Any]) -> None:
        if not cls._own_hooks and (hook := next((name for name in _HOOKS if hasattr(cls, name)), None)):
            raise TypeError(
                f"{cls.__name__} defines {hook}(), which warpfold's compiled transforms never call; "
                "subclass ImageOnlyTransform or DualTransform instead"
            )
        super()._check_call(kwargs)

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        """The steps of one application. A ValueError raised here reaches the user under the transform's name."""
        raise NotImplementedError(f"{type(self).__name__} does not define draw()")

    def _fire(self, rng: Rng, frame: Frame) -> None:
        if self._changed:
            self._settle()
        name = self._name or type(self).__name__
        try:
            if frame.others or frame.log is not None:
                frame.add_to_all(self, rng, name)
            else:
                frame.add(self.draw(rng, frame), name)
        except (ValueError, OverflowError) as error:
            raise ValueError(f"{name}: {error}") from error

    def to_dict(self, on_not_implemented_error: str = "raise") -> dict[str, Any]:
        """The same as `warpfold.to_dict(self)`."""
        return sys.modules["warpfold"].to_dict(self, on_not_implemented_error)

    def _offer(self, rng: Rng, frame: Frame) -> None:
        """Fire, or not."""
        self._fire(rng, frame)

    def __call__(self, *args: Any, **data: Any) -> dict[str, Any]:
        return self._alone(*args, **data)


def offer(transform: Any, place: int, rng: Rng, frame: Frame) -> None:
    """Give a member of a container its turn, which it takes with its own probability. `rng` is the container's."""
    if transform._decides:
        transform._offer(rng.child(place), frame)
    elif (p := transform.p) and (own := rng.chance(place, p)):
        transform._fire(own, frame)


def fire_in_turn(transforms: Sequence[Any], rng: Rng, frame: Frame) -> None:
    for place, transform in enumerate(transforms):
        if transform._decides or transform.p:  # one that can't fire costs no call
            offer(transform, place, rng, frame)
