"""What every transform is, containers included."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from ..arguments import Checked, parsed
from ..arguments.registry import name_of
from ..steps import Steps
from ..targets.kinds import Declared
from . import upcalls
from .frame import Frame
from .rng import Rng

APPLY_HOOKS = (
    "apply",
    *(f"apply_to_{target}" for target in ["images", "mask", "masks", "bbox", "bboxes", "keypoint", "keypoints"]),
    *(f"apply_to_{target}" for target in ["volume", "volumes", "mask3d", "masks3d"]),
)
HOOKS = (
    *APPLY_HOOKS,
    *("apply_with_params", "should_apply", "update_params", "update_transform_params"),
    *("get_params", "get_params_dependent_on_data", "get_params_dependent_on_targets"),
)
"""The methods through which a subclass in Albumentations says what it does."""


class Transform(Checked):
    """The base of all transforms. A built-in one is a dataclass of its arguments with a `draw` method.

    Args:
        p: The probability that the transform is applied.
    """

    _decides = False
    """Whether it rolls for its own `p`, in `_offer`, so that containers don't roll for it."""
    _calls_hooks: ClassVar[bool] = False
    """Whether a subclass's hooks and its `__call__` are run. Otherwise a subclass that defines them is refused."""
    _opaque = False
    """Whether it runs code that is not ours, which may keep state and so must stay on the caller's thread."""
    _restyles: "Transform | None" = None
    """The transform whose steps it returns, if it only changes their kernels and borders."""
    _assumes_range = False
    """Whether it may clamp a float picture to the value range, or gives nonsense for one that is far outside it."""
    _changes_units = False
    """Whether the picture's values after it have another range than before."""
    _states_size = False
    """Whether it resizes to a size that its arguments state, which targets of all sizes then get."""
    _name = ""
    """What errors and `explain()` call it, where the name of the class would say nothing."""
    _stream: Any = None
    """The seeds of the calls that it gets outside a pipeline, once it has been seeded."""
    _additional_targets: Mapping[str, Declared] = {}

    @classmethod
    def _check_call(cls, kwargs: Mapping[str, Any]) -> None:
        if not cls._calls_hooks and (hook := next((name for name in HOOKS if hasattr(cls, name)), None)):
            raise TypeError(
                f"{cls.__name__} defines {hook}(), which this kind of transform never calls; "
                "subclass ImageOnlyTransform or DualTransform instead"
            )
        super()._check_call(kwargs)

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        """The steps of one application. A ValueError raised here reaches the user under the transform's name."""
        raise NotImplementedError(f"{type(self).__name__} does not define draw()")

    def _fire(self, rng: Rng, frame: Frame) -> None:
        """Apply the transform to the frame, whatever its `p`."""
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

    def _offer(self, rng: Rng, frame: Frame) -> None:
        """Give a transform that `_decides` its turn, in which it may fire."""
        self._fire(rng, frame)

    def __call__(self, *args: Any, **data: Any) -> dict[str, Any]:
        return upcalls.alone().call_alone(self, *args, **data)

    def set_random_seed(self, seed: int | None) -> None:
        """Fix the draws of the calls that it gets outside a pipeline. Inside one, the pipeline's seed counts."""
        # Albumentations' Compose gives all its members one seed, and different transforms must not draw alike.
        self._stream = None if seed is None else upcalls.alone().Stream((seed, type(self).__name__))

    def add_targets(self, additional_targets: Mapping[str, Declared] | None) -> None:
        """Treat further keys as targets, such as {"image2": "image"}, in the calls that it gets outside a pipeline."""
        roles = parsed("add_targets", upcalls.alone().named_roles, additional_targets or {})
        self._additional_targets = with_further_targets(self._additional_targets, roles)

    def to_dict(self, on_not_implemented_error: str = "raise") -> dict[str, Any]:
        """The same as `warpfold.to_dict(self)`."""
        return upcalls.saving().to_dict(self, on_not_implemented_error)

    @classmethod
    def get_class_fullname(cls) -> str:
        """The name under which the class is saved."""
        return name_of(cls)

    @classmethod
    def is_serializable(cls) -> bool:
        """False if it holds code, so that it is saved by its `name`, and the user passes it in when loading."""
        return True


def with_further_targets(
    known: Mapping[str, Declared] | None, further: Mapping[str, Declared] | None
) -> dict[str, Declared]:
    """Merge two dicts of additional targets, and refuse a key that they would treat differently."""
    known, further = known or {}, further or {}
    for name, role in further.items():
        if known.get(name, role) != role:
            raise ValueError(f"add_targets: {name!r} is already treated as {known[name]!r}, so it can't be {role!r}")
    return {**known, **further}


def offer(transform: Any, place: int, rng: Rng, frame: Frame) -> None:
    """Give a member of a container its turn, which it takes with its own probability. `rng` is the container's."""
    if transform._decides:
        transform._offer(rng.child(place), frame)
    elif (p := transform.p) and (child := rng.chance(place, p)):
        transform._fire(child, frame)


def fire_in_turn(transforms: Sequence[Any], rng: Rng, frame: Frame) -> None:
    """Offer each of the transforms its turn, in order."""
    for place, transform in enumerate(transforms):
        if transform._decides or transform.p:  # one that can't fire costs no call
            offer(transform, place, rng, frame)
