"""What all containers share: their list of members, and the turns that they give them."""

from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from functools import lru_cache
from textwrap import indent
from typing import Annotated, Any, TypeVar

from ..arguments import number, parsed, parsers_of
from ..arguments.registry import is_built_in
from ..targets.kinds import Declared
from . import upcalls
from .base import Transform, offer
from .frame import Frame
from .members import Member, register_with_albumentations
from .rng import Rng, mix

_Kind = TypeVar("_Kind", bound="Container")


def _is_from_albumentations(value: Any) -> bool:
    """Whether it is one of that library's transforms or containers."""
    bases = (base for base in type(value).__mro__ if base.__module__.startswith("albumentations."))
    return any(base.__name__ in ("BasicTransform", "BaseCompose") for base in bases)


def _has_users_call(kind: type) -> bool:
    return not is_built_in(next(base for base in kind.__mro__ if "__call__" in vars(base)))


def transform_list(value: Any) -> list[Transform]:
    is_one = isinstance(value, Transform) or not isinstance(value, Iterable) or _is_from_albumentations(value)
    transforms = []
    for place, transform in enumerate([value] if is_one else value):
        if not isinstance(transform, Transform):
            if not _is_from_albumentations(transform):
                hint = "; add () to make one" if isinstance(transform, type) else ""
                raise TypeError(f"item {place} is {transform!r}, not a warpfold transform{hint}")
            transform = upcalls.guests().Guest(transform)
        if not (transform._calls_hooks or transform._opaque) and _has_users_call(type(transform)):
            raise TypeError(
                f"item {place}, {type(transform).__name__}, defines __call__(), which a container never calls"
            )
        transforms.append(transform)
    return transforms


Transforms = Annotated[list[Transform] | Any, transform_list]
Turns = list[tuple[int, int, bool]]
"""The members that a container runs in one draw. Each is an index, the place of its generator, and whether it fires
whatever its `p`."""


class Container(Member):
    """The base of the transforms that hold others. A subclass with a `__call__` of its own runs between passes.

    `container + transform`, `transforms + container` and `container - TransformClass` make a changed copy.

    Args:
        transforms: The members, as a list of transforms and containers.
        p: The probability that the container is entered.
    """

    transforms: Transforms

    _counterpart = "BaseCompose"
    _may_be_member = False
    """Whether a container has called it through Python, so that each call must look for a host."""

    def __init__(self, transforms: Any, p: float = 1.0) -> None:
        self.transforms = parsed(f"{type(self).__name__}: transforms", transform_list, transforms)
        self.p = parsed(f"{type(self).__name__}: p", number(0, 1), p)

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if _has_users_call(cls):
            cls._opaque = cls._decides = True

    def _with(self: _Kind, transforms: list[Any]) -> _Kind:
        """A copy that has these members."""
        twin = copy(self)
        vars(twin).update({name: copy(value) for name, value in vars(twin).items() if name == "_stream"})
        twin.transforms = parsed(f"{type(self).__name__}: transforms", transform_list, transforms)
        twin._settle()
        return twin

    def __add__(self: _Kind, other: Any) -> _Kind:
        return self._with([*self.transforms, *(other if isinstance(other, list | tuple) else [other])])

    def __radd__(self: _Kind, other: Any) -> _Kind:
        return self._with([*(other if isinstance(other, list | tuple) else [other]), *self.transforms])

    def __sub__(self: _Kind, kind: type) -> _Kind:
        """Leave out the first member of exactly this class."""
        if not isinstance(kind, type):
            raise TypeError(f"{type(self).__name__}: subtract the class of a member, not {kind!r}")
        for place, member in enumerate(self.transforms):
            if member.__class__ is kind:
                return self._with([*self.transforms[:place], *self.transforms[place + 1 :]])
        raise ValueError(f"No transform of type {kind.__name__} found in the {type(self).__name__}")

    def __len__(self) -> int:
        return len(self.transforms)

    def __iter__(self) -> Iterator[Transform]:
        return iter(self.transforms)

    def __getitem__(self, index: Any) -> Any:
        return self.transforms[index]

    def __repr__(self) -> str:
        members = "".join(f"{indent(repr(member), '    ')},\n" for member in self.transforms)
        arguments = [text for name, text in self._shown_arguments().items() if name != "transforms"]
        if not parsers_of(type(self)) and hasattr(self, "p"):  # type: ignore[arg-type]
            arguments = [f"p={self.p!r}"]
        listed = f"[\n{members}]" if members else "[]"
        return f"{type(self).__name__}({', '.join([listed, *arguments])})"

    @property
    def available_keys(self) -> set[str]:
        """The keys of a call that its members change or read."""
        register_with_albumentations(type(self))  # its containers ask for this first
        changed = {key for leaf in leaves(self) for key in getattr(leaf, "available_keys", ())}
        return {*changed, *keys_read_by(self), *self._additional_targets}

    def add_targets(self, additional_targets: Mapping[str, Declared] | None) -> None:
        super().add_targets(additional_targets)
        for member in self._called_members():
            member.add_targets(additional_targets or {})

    def _seed_calls(self, seed: int | None) -> None:
        super()._seed_calls(seed)
        self._seed_members(seed)

    def _seed_members(self, seed: int | None) -> None:
        for place, member in enumerate(self._called_members()):
            member.set_random_seed(None if seed is None else mix(place, seed))

    def _called_members(self) -> list[Any]:
        """The members that a subclass's `__call__` may call by themselves."""
        return self.transforms if self._opaque else []

    def set_mask_interpolation(self, mask_interpolation: Any) -> None:
        """Set this argument in each member that has it, at any depth. None changes nothing."""
        for member in self._held() if mask_interpolation is not None else ():
            if hasattr(member, "mask_interpolation"):
                member.mask_interpolation = mask_interpolation

    @property
    def check_each_transform(self) -> tuple[Any, ...]:
        """The `processors` whose labels are filtered after each member."""
        return tuple(each for each in self.processors.values() if each.params.check_each_transform)

    @check_each_transform.setter
    def check_each_transform(self, processors: object) -> None:
        """Albumentations' Compose sets this together with `processors`, from which it follows."""

    def set_processors(self, processors: Mapping[str, Any]) -> None:
        super().set_processors(processors)
        self._may_be_member = bool(processors)

    def check_data_post_transform(self, data: dict[str, Any]) -> dict[str, Any]:
        """Clip the boxes that a member returned, and drop the labels that it moved out of the picture."""
        host = self._host
        return upcalls.alone().within_picture(data, host, self._target_roles) if host else data

    def _track_transform_params(self, transform: Any, data: dict[str, Any]) -> None:
        """Containers that were written for Albumentations call this after each member."""
        if "applied_transforms" in data and getattr(transform, "params", None):
            data["applied_transforms"].append((type(transform).__name__, dict(transform.params)))

    def _held(self) -> Iterator[Transform]:
        yield self
        for member in self.transforms:
            yield from member._held() if isinstance(member, Member) else (member,)

    @property
    def _moves_pixels(self) -> bool:
        return any("mask" in getattr(leaf, "available_keys", ()) for leaf in leaves(self))

    def _through_python(self, data: Any, force: bool, params: Any) -> tuple[Any, Any]:
        for each in self._held():
            if isinstance(each, Container):
                each._may_be_member = True
        return super()._through_python(data, force, params)

    def _fire(self, rng: Rng, frame: Frame) -> None:
        if self._opaque:
            self._run_hooks(rng, frame)
        else:
            self._enter(rng, frame)

    def _enter(self, rng: Rng, frame: Frame) -> None:
        """Let the members draw, without a subclass's `__call__`."""
        if self._changed:
            self._settle()
        try:
            self._fire_members(rng, frame)
        except AttributeError:
            # The list can be changed in place. Checking it only on failure keeps every call free of that cost.
            self._check_members()
            raise

    def _check_members(self) -> None:
        name = f"{type(self).__name__}: transforms"
        for given, member in zip(self.transforms, parsed(name, transform_list, self.transforms)):
            if given is not member:
                raise TypeError(f"{name}: to add Albumentations' {member._name}, assign a new list or use +")

    def _turns(self, rng: Rng) -> Turns:
        raise NotImplementedError(f"{type(self).__name__} does not define __call__()")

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
    """The transforms inside, at any depth. A container counts only if it runs a user's code."""
    if not isinstance(transform, Container):
        return [transform]
    found: list[Any] = []
    for member in transform.transforms:
        if not isinstance(member, Container) or member._opaque:
            found.append(member)
        if isinstance(member, Container):
            found += leaves(member)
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
