"""Albumentations' base classes. Built-in transforms derive from them, and so do users' own, which define hooks."""

import inspect
from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any, ClassVar

import numpy as np

from ..arguments import edits, flag, number, parsed, parsers_of
from ..arguments.respelt import Respelt
from ..targets.kinds import NO_HOOK, hook_roles, target_of
from . import inherited
from .base import APPLY_HOOKS, HOOKS, Transform
from .frame import Frame
from .members import Member, Params, register_with_albumentations
from .rng import Rng


def _probability(args: tuple[Any, ...], p: Any, always_apply: Any) -> Any:
    """The `p` that a constructor's arguments mean. 1.3 took (always_apply, p), and 1.4 took (p, always_apply)."""
    if len(args) > 2:
        raise TypeError(f"expected at most p and always_apply, not {args}")
    if args and (
        p is not None or args[0] is None or isinstance(args[0], bool) or (args[1:] and isinstance(args[1], float))
    ):
        always_apply, args = args[0], args[1:]
    p, always_apply = args[0] if args else p, args[1] if args[1:] else always_apply
    return 1.0 if always_apply else 0.5 if p is None else p


_IMAGES = "image", "images", "volume", "volumes"
_MASK_ARGUMENTS = "mask_interpolation", "fill_mask"
_MASKS = "mask", "masks", "mask3d", "masks3d"


def _is_overridden(kind: type, name: str) -> bool:
    """Whether the class takes this attribute from elsewhere than the four base classes here and their own bases."""
    owner = next((base for base in kind.__mro__ if name in vars(base)), Transform)
    return owner not in (Transform, Member, BasicTransform, ImageOnlyTransform, DualTransform, Transform3D)


class BasicTransform(Member, Respelt):
    """The base of every transform but the containers.

    A built-in transform defines `draw`, and is compiled. To write your own, subclass ImageOnlyTransform or
    DualTransform, or subclass this and give it `targets`, a dict from each target's name to the method that transforms
    it. A class that defines one of Albumentations' hooks runs through them, between passes.
    """

    p = 0.5
    params: Params = {}  # noqa: RUF012  (it is replaced, and never changed)
    """The values of its last draw, if that was outside a pipeline or through its hooks."""

    _counterpart = "BasicTransform"
    _calls_hooks = True
    _opaque = True
    _drawing_class: ClassVar[type | None] = None
    """The nearest class, this one included, that is compiled from its `draw`."""
    _overridden: ClassVar[frozenset[str]] = frozenset()
    """The hooks that a class outside this module defines."""
    _target_names: ClassVar[tuple[str, ...]] = ()
    _stays = False
    """Whether it is known to leave every pixel where it is."""
    _strict = False
    _further_arguments = ("strict",)

    def __init__(
        self, *args: Any, p: float | None = None, always_apply: bool | None = None, strict: bool = False
    ) -> None:
        self.p = _probability(args, p, always_apply)
        self.strict = strict
        self.params = {}

    def __init_subclass__(cls, is_base: bool = False, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if is_base:
            return
        cls._overridden = frozenset(hook for hook in (*HOOKS, "__call__") if _is_overridden(cls, hook))
        cls._opaque = bool(cls._overridden) or not (_is_overridden(cls, "draw") or _is_overridden(cls, "_fire"))
        if not cls._opaque:
            cls._drawing_class = cls
        elif cls._overrides("__call__") or cls._overrides("should_apply"):
            cls._decides = True

    @classmethod
    def _overrides(cls, hook: str) -> bool:
        return hook in cls._overridden

    @classmethod
    def _check_call(cls, kwargs: Mapping[str, Any]) -> None:
        drawing: Any = cls._drawing_class
        if cls._opaque and drawing and (drawing._decides or drawing._fire is not BasicTransform._fire):
            raise TypeError(
                f"{cls.__name__} defines {min(cls._overridden)}(), which {drawing.__name__} never calls, since it "
                "draws for whole batches; subclass ImageOnlyTransform or DualTransform instead"
            )
        super()._check_call(kwargs)

    def __setattr__(self, name: str, value: Any) -> None:
        if parsers_of(type(self)):  # type: ignore[arg-type]
            super().__setattr__(name, value)
            return
        if name == "p":
            value = parsed(f"{type(self).__name__}: p", number(0, 1), value)
            edits.note()
        object.__setattr__(self, name, value)

    def __repr__(self) -> str:
        if parsers_of(type(self)):  # type: ignore[arg-type]
            return super().__repr__()
        arguments = ", ".join(f"{name}={value!r}" for name, value in self.get_transform_init_args().items())
        return f"{type(self).__name__}({arguments})"

    @property
    def strict(self) -> bool:
        """It is kept for programs that read it. An unknown argument is refused either way."""
        return self._strict

    @strict.setter
    def strict(self, value: bool) -> None:
        self._strict = parsed(f"{type(self).__name__}: strict", flag, value)

    @property
    def available_keys(self) -> set[str]:
        """The keys of a call that it changes."""
        register_with_albumentations(type(self))  # its containers ask for this first
        names = {*(self.targets if self._opaque else self._target_names)}
        return names | {name for name, role in hook_roles(self._additional_targets).items() if role in names}

    @property
    def targets(self) -> Mapping[str, Callable[..., Any]]:
        """From the name of each target that it changes to the method that does so."""
        if not self._target_names:
            raise NotImplementedError(f"{type(self).__name__} does not define targets")
        return {name: self._method_for(name) for name in self._target_names}

    def _method_for(self, name: str) -> Callable[..., Any]:
        hook = "apply" if name == "image" else f"apply_to_{name}"
        if self._drawing_class and not hasattr(self, hook):
            return lambda target, **params: inherited.applied_to(self, name, target, params)
        return getattr(self, hook)

    @property
    def targets_as_params(self) -> list[str]:
        """The keys that a call must have."""
        return []

    def _seed_calls(self, seed: int | None) -> None:
        if not self._opaque:
            super()._seed_calls(seed)

    def should_apply(self, force_apply: bool = False) -> bool:
        return force_apply or self.py_random.random() < self.p

    def get_params(self) -> Params:
        """Draw the values that don't depend on the sample."""
        return inherited.values_without_sample(self) if self._drawing_class else {}

    def get_params_dependent_on_data(self, params: Params, data: Mapping[str, Any]) -> Params:
        """Draw the values that depend on the sample."""
        older = getattr(self, "get_params_dependent_on_targets", None)
        values = older({name: data[name] for name in self.targets_as_params}) if older else {}
        if self._drawing_class:
            return {**values, **inherited.values_for(self, {**params, **values}, self._under_roles(data))}
        return values

    def update_transform_params(self, params: Params, data: Mapping[str, Any]) -> Params:
        params.update(inherited.supplied(self, data))
        if self._drawing_class:
            params.setdefault(inherited.STATE, inherited.new_state(self))
            inherited.note_arguments(self)
        return self.update_params(params, **data) if self._overrides("update_params") else params

    def update_params(self, params: Params, **data: Any) -> Params:
        """The hook of Albumentations 1.x that came before `update_transform_params`."""
        if "shape" not in params:  # a framework calls it straight after `get_params`
            params.update({**inherited.supplied(self, data), **params})
        params["rows"], params["cols"] = params["shape"][:2]
        return params

    def apply(self, img: Any, *args: Any, **params: Any) -> Any:
        if self._drawing_class:
            return inherited.applied_to(self, "image", img, params)
        raise NotImplementedError(f"{type(self).__name__} does not define apply()")

    def _inherits(self, *hooks: str) -> bool:
        """Whether it has a built-in's `draw`, and none of these hooks stands in front of that."""
        return self._drawing_class is not None and self._overridden.isdisjoint(hooks)

    def apply_to_images(self, images: Any, *args: Any, **params: Any) -> Any:
        return np.stack([self.apply(image, *args, **params) for image in images])

    def apply_to_volume(self, volume: Any, *args: Any, **params: Any) -> Any:
        if self._inherits("apply", "apply_to_images"):
            return inherited.applied_to(self, "volume", volume, params)
        return self.apply_to_images(volume, *args, **params)

    def apply_to_volumes(self, volumes: Any, *args: Any, **params: Any) -> Any:
        return np.stack([self.apply_to_volume(volume, *args, **params) for volume in volumes])

    def apply_with_params(self, params: Params, *args: Any, **data: Any) -> dict[str, Any]:
        results = self._applied(params, data).items()
        return {
            **data,
            **{name: np.ascontiguousarray(new) if type(new) is np.ndarray else new for name, new in results},
        }

    def _under_roles(self, data: Mapping[str, Any]) -> dict[str, Any]:
        """The call's keys without its additional targets, which a draw never looks at."""
        roles = self._target_roles
        return {name: data[name] for name in data if roles.get(name, name) == name}

    def get_applied_params(self) -> Params:
        """The values of its last draw outside a pipeline. For those inside one, see Compose's `save_applied_params`."""
        return dict(self.params)

    def get_base_init_args(self) -> Params:
        return {"p": self.p}

    def get_transform_init_args_names(self) -> tuple[str, ...]:
        named = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY
        return tuple(name for name, given in inspect.signature(type(self)).parameters.items() if given.kind in named)

    def get_transform_init_args(self) -> Params:
        names = *self.get_transform_init_args_names(), "p"
        return {
            name: getattr(self, name)
            for name in names
            if name not in ("always_apply", "strict") and hasattr(self, name)
        }

    def __call__(self, *args: Any, force_apply: bool = False, **data: Any) -> dict[str, Any]:
        if args:
            raise TypeError(f"{type(self).__name__}: pass targets by name, as in transform(image=image)")
        if not self._opaque:
            return super().__call__(force_apply=force_apply, **data)
        self.params = {}
        data = self._admitted(data)
        return self.apply_with_params(self._params(data), **data) if self.should_apply(force_apply) else data

    def _admitted(self, data: dict[str, Any]) -> dict[str, Any]:
        """The keys of a call outside a pipeline, as its hooks get them."""
        return data

    def _params(self, data: Mapping[str, Any]) -> Params:
        if missing := [name for name in self.targets_as_params if name not in data]:
            raise ValueError(f"{type(self).__name__}: the call lacks {', '.join(missing)}")
        params = self.update_transform_params(self.get_params(), data)
        self.params = params = {**params, **self.get_params_dependent_on_data(params=params, data=data)}
        return params

    def _applied(self, params: Params, data: Mapping[str, Any]) -> dict[str, Any]:
        """The targets that the hooks change. No other is read, since reading one from a pipeline ends its pass."""
        roles = self._target_roles
        targets = self.targets
        for name in roles if self._moves_pixels else ():
            if roles[name] == NO_HOOK and name in data and data[name] is not None:
                raise ValueError(f"{type(self).__name__}: an opaque function can't carry {name}")
        names = [name for name in data if roles.get(name, name) in targets and data[name] is not None]
        if self._inherits(*APPLY_HOOKS):
            inherited.refuse_unread(self, params, self._under_roles(data))
        return {
            name: targets[roles.get(name, name)](data[name], **params, **self._target_style(name)) for name in names
        }

    def _target_style(self, name: str) -> Params:
        """The further `params` by which an inherited hook learns of this target's own interpolation and fill."""
        declared = ((host := self._host) and host.additional_targets) or self._additional_targets
        style = self._drawing_class and name in declared and target_of(declared[name]).style
        return {inherited.TARGET_STYLE: style} if style else {}

    def _fire(self, rng: Rng, frame: Frame) -> None:
        if self._opaque:
            self._run_hooks(rng, frame)
        else:
            super()._fire(rng, frame)

    @property
    def _moves_pixels(self) -> bool:
        return "mask" in self.targets and not self._stays

    def _through_python(self, data: Any, force: bool, params: Params | None) -> tuple[Any, Params | None]:
        if self._overrides("__call__"):
            return super()._through_python(data, force, params)
        if params is None:
            if not self.should_apply(force):
                return None, None
            params = self._params(data)
        drawn = deepcopy(params) if data.sample.frame.log is not None else None
        if self._overrides("apply_with_params"):
            return self.apply_with_params(params, **data), drawn
        return self._applied(params, data), drawn


class ImageOnlyTransform(BasicTransform, is_base=True):
    """Subclass this and define `apply(self, img, **params)`. Masks and labels stay as they are."""

    _counterpart = "ImageOnlyTransform"
    _target_names = _IMAGES


class DualTransform(BasicTransform, is_base=True):
    """Subclass this and define `apply`, and `apply_to_bboxes` or `apply_to_keypoints` for the labels that you use.

    Boxes come as rows of (x0, y0, x1, y1, ...) in shares of the image, and keypoints as (x, y, z, angle, size, ...).
    """

    _counterpart = "DualTransform"
    _target_names: ClassVar[tuple[str, ...]] = *_IMAGES, *_MASKS, "bboxes", "keypoints"

    def apply_to_mask(self, mask: Any, *args: Any, **params: Any) -> Any:
        # A built-in without a rule of its own for masks, such as a flip, treats them as its subclass treats images.
        if self._inherits("apply") or (self._drawing_class and any(hasattr(self, name) for name in _MASK_ARGUMENTS)):
            return inherited.applied_to(self, "mask", mask, params)
        if "interpolation" in params:
            params["interpolation"] = getattr(self, "mask_interpolation", 0)  # OpenCV's nearest
        return self.apply(mask, *args, **params)

    def apply_to_masks(self, masks: Any, *args: Any, **params: Any) -> Any:
        if not len(masks):  # only a mask's own result tells their new size
            return self.apply_to_mask(np.zeros(np.shape(masks)[1:], masks.dtype), *args, **params)[None][:0]
        return np.stack([self.apply_to_mask(mask, *args, **params) for mask in masks])

    def apply_to_mask3d(self, mask3d: Any, *args: Any, **params: Any) -> Any:
        if self._inherits("apply", "apply_to_mask", "apply_to_masks"):
            return inherited.applied_to(self, "mask3d", mask3d, params)
        return self.apply_to_masks(mask3d, *args, **params)

    def apply_to_masks3d(self, masks3d: Any, *args: Any, **params: Any) -> Any:
        return np.stack([self.apply_to_mask3d(mask3d, *args, **params) for mask3d in masks3d])

    def apply_to_bboxes(self, bboxes: Any, *args: Any, **params: Any) -> Any:
        return self._row_by_row("apply_to_bbox", "bboxes", bboxes, [0, 1, 2, 3], params)

    def apply_to_keypoints(self, keypoints: Any, *args: Any, **params: Any) -> Any:
        return self._row_by_row("apply_to_keypoint", "keypoints", keypoints, [0, 1, 3, 4], params)

    def _row_by_row(self, hook: str, target: str, rows: Any, columns: list[int], params: Params) -> Any:
        """Move the rows one at a time, by the hook of Albumentations 1.x."""
        if self._inherits(hook):
            return inherited.applied_to(self, target, rows, params)
        if not hasattr(self, hook):
            raise NotImplementedError(f"{type(self).__name__} can't move {target}: it has no apply_to_{target}()")
        rows, params = np.array(rows, float), BasicTransform.update_params(self, dict(params))
        for row in rows:
            row[columns] = getattr(self, hook)(tuple(row[columns].tolist()), **params)[:4]
        return rows


class Transform3D(DualTransform, is_base=True):
    """Subclass this and define `apply_to_volume`. Images and masks in two dimensions stay as they are."""

    _counterpart = "Transform3D"
    _target_names = "volume", "volumes", "mask3d", "masks3d", "keypoints"

    def apply_to_mask3d(self, mask3d: Any, *args: Any, **params: Any) -> Any:
        if self._drawing_class:
            return inherited.applied_to(self, "mask3d", mask3d, params)
        return self.apply_to_volume(mask3d, *args, **params)
