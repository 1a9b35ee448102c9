"""The bases of users' own transforms, with Albumentations' hooks. They run as opaque functions, between passes."""

import inspect
import random
import threading
from collections.abc import Callable, Mapping
from copy import copy, deepcopy
from typing import Any

import numpy as np

from ..arguments import edits, number
from .base import Transform
from .frame import Drawn, Frame
from .rng import Rng

Params = dict[str, Any]


class _Generators(threading.local):
    """Those of the transform that this thread is running. Seeding one is slow, so it waits until it is used."""

    def __init__(self) -> None:
        self.rng: Rng | None = None
        self.made: dict[str, Any] = {}


_running = _Generators()


def _probability(args: tuple[Any, ...], p: Any, always_apply: Any) -> Any:
    """Version 1 took (always_apply, p), and 1.4 took (p, always_apply)."""
    if len(args) > 2:
        raise TypeError(f"expected at most p and always_apply, not {args}")
    if args and (
        p is not None or args[0] is None or isinstance(args[0], bool) or (args[1:] and isinstance(args[1], float))
    ):
        always_apply, args = args[0], args[1:]
    p, always_apply = args[0] if args else p, args[1] if args[1:] else always_apply
    return 1.0 if always_apply else 0.5 if p is None else p


class BasicTransform(Transform):
    """Subclass this and give it `targets`, a dict from each target's name to the method that transforms it."""

    p = 0.5
    params: Params
    _own_hooks = _opaque = True

    def __init__(self, *args: Any, p: float | None = None, always_apply: bool | None = None) -> None:
        self.p, self.params = _probability(args, p, always_apply), {}

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        cls._decides = cls._overrides("__call__") or cls._overrides("should_apply")

    @classmethod
    def _overrides(cls, hook: str) -> bool:
        return getattr(cls, hook) is not getattr(BasicTransform, hook)

    def __setattr__(self, name: str, value: Any) -> None:
        try:
            object.__setattr__(self, name, number(0, 1)(value) if name == "p" else value)
        except (TypeError, ValueError) as error:
            raise type(error)(f"{type(self).__name__}: {name}: {error}") from None
        if name == "p":
            edits.note()

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name}={value!r}" for name, value in self.get_transform_init_args().items())
        return f"{type(self).__name__}({arguments})"

    @property
    def targets(self) -> Mapping[str, Callable[..., Any]]:
        raise NotImplementedError(f"{type(self).__name__} does not define targets")

    @property
    def targets_as_params(self) -> list[str]:
        """The keys that a call must have."""
        return []

    def _generator(self, name: str, make: Callable[[int | None], Any]) -> Any:
        if _running.rng is None:
            return vars(self).get(name) or vars(self).setdefault(name, make(None))
        return _running.made.get(name) or _running.made.setdefault(name, make(_running.rng.integer(0, 2**64 - 1)))

    @property
    def py_random(self) -> random.Random:
        """In a pipeline, this and `random_generator` follow its seed and key."""
        return self._generator("_py_random", random.Random)

    @py_random.setter
    def py_random(self, generator: random.Random) -> None:
        self._py_random = generator

    @property
    def random_generator(self) -> "np.random.Generator":
        return self._generator("_random_generator", np.random.default_rng)

    @random_generator.setter
    def random_generator(self, generator: "np.random.Generator") -> None:
        self._random_generator = generator

    def set_random_seed(self, seed: int | None) -> None:
        self.py_random, self.random_generator = random.Random(seed), np.random.default_rng(seed)

    def should_apply(self, force_apply: bool = False) -> bool:
        return force_apply or self.py_random.random() < self.p

    def get_params(self) -> Params:
        return {}

    def get_params_dependent_on_data(self, params: Params, data: Mapping[str, Any]) -> Params:
        older = getattr(self, "get_params_dependent_on_targets", None)
        return older({name: data[name] for name in self.targets_as_params}) if older else {}

    def update_transform_params(self, params: Params, data: Mapping[str, Any]) -> Params:
        for name, leading in (("volume", 1), ("volumes", 2), ("image", 0), ("images", 1), ("mask", 0)):
            if data.get(name) is not None:
                params["shape"] = tuple(np.shape(data[name])[leading:])
                break
        params.update(
            {name: getattr(self, name) for name in ("interpolation", "fill", "fill_mask") if hasattr(self, name)}
        )
        return self.update_params(params, **data) if self._overrides("update_params") else params

    def update_params(self, params: Params, **data: Any) -> Params:
        """Version 1's hook."""
        params["rows"], params["cols"] = params["shape"][:2]
        return params

    def apply(self, img: Any, *args: Any, **params: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} does not define apply()")

    def apply_to_images(self, images: Any, *args: Any, **params: Any) -> Any:
        return np.stack([self.apply(image, *args, **params) for image in images])

    def apply_to_volume(self, volume: Any, *args: Any, **params: Any) -> Any:
        return self.apply_to_images(volume, *args, **params)

    def apply_to_volumes(self, volumes: Any, *args: Any, **params: Any) -> Any:
        return np.stack([self.apply_to_volume(volume, *args, **params) for volume in volumes])

    def apply_with_params(self, params: Params, *args: Any, **data: Any) -> dict[str, Any]:
        return {**data, **self._applied(params, data)}

    def get_applied_params(self) -> Params:
        return self.params

    def get_transform_init_args_names(self) -> tuple[str, ...]:
        named = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY
        return tuple(name for name, given in inspect.signature(type(self)).parameters.items() if given.kind in named)

    def get_transform_init_args(self) -> Params:
        names = *self.get_transform_init_args_names(), "p"
        return {name: getattr(self, name) for name in names if name != "always_apply" and hasattr(self, name)}

    def __call__(self, *args: Any, force_apply: bool = False, **data: Any) -> dict[str, Any]:
        if args:
            raise TypeError(f"{type(self).__name__}: pass targets by name, as in transform(image=image)")
        return self.apply_with_params(self._params(data), **data) if self.should_apply(force_apply) else data

    def _params(self, data: Mapping[str, Any]) -> Params:
        if missing := [name for name in self.targets_as_params if name not in data]:
            raise ValueError(f"{type(self).__name__}: the call lacks {', '.join(missing)}")
        params = self.update_transform_params(self.get_params(), data)
        self.params = params = {**params, **self.get_params_dependent_on_data(params=params, data=data)}
        return params

    def _applied(self, params: Params, data: Mapping[str, Any]) -> dict[str, Any]:
        roles, targets, results = _running.made.get("roles", {}), self.targets, {}
        for name in data:
            if (method := targets.get(roles.get(name, name))) and data[name] is not None:
                results[name] = method(data[name], **params)
        return results

    def _offer(self, rng: Rng, frame: Frame) -> None:
        self._fire(rng, frame, force=False)

    def _fire(self, rng: Rng, frame: Frame, force: bool = True, params: Params | None = None) -> None:
        """`params` are those of a draw to replay."""
        data, drawn = frame.contents.open(), Drawn(self, copy(rng), frame.form, frame.depth)
        outer = _running.rng, _running.made
        _running.rng, _running.made = rng, {"roles": data.roles}
        try:
            if self._overrides("__call__"):
                results = self(**data, **{"force_apply": True} if force else {})
            elif not self.should_apply(force):
                return
            else:
                params = self._params(data) if params is None else params
                drawn = drawn._replace(params=deepcopy(params) if frame.log is not None else None)
                whole = self._overrides("apply_with_params")
                results = self.apply_with_params(params, **data) if whole else self._applied(params, data)
        finally:
            _running.rng, _running.made = outer
        moved = data.commit(type(self).__name__, results, moves="mask" in self.targets and not self._stays)
        if frame.log is not None:
            frame.log.append(drawn._replace(steps=None if moved else ()))

    _stays = False
    """Whether it is known to leave every pixel where it is."""


class ImageOnlyTransform(BasicTransform):
    """Subclass this and define `apply(self, img, **params)`. Masks and labels stay as they are."""

    @property
    def targets(self) -> Mapping[str, Callable[..., Any]]:
        stacks = {name: getattr(self, f"apply_to_{name}") for name in ("images", "volume", "volumes")}
        return {"image": self.apply, **stacks}


class DualTransform(BasicTransform):
    """Subclass this and define `apply`, and `apply_to_bboxes` or `apply_to_keypoints` for the labels that you use.

    Boxes come as rows of (x0, y0, x1, y1, ...) in shares of the image, and keypoints as (x, y, z, angle, size, ...).
    """

    @property
    def targets(self) -> Mapping[str, Callable[..., Any]]:
        names = "images", "volume", "volumes", "mask", "masks", "mask3d", "masks3d", "bboxes", "keypoints"
        return {"image": self.apply, **{name: getattr(self, f"apply_to_{name}") for name in names}}

    def apply_to_mask(self, mask: Any, *args: Any, **params: Any) -> Any:
        if "interpolation" in params:
            params["interpolation"] = getattr(self, "mask_interpolation", 0)  # OpenCV's nearest
        return self.apply(mask, *args, **params)

    def apply_to_masks(self, masks: Any, *args: Any, **params: Any) -> Any:
        if not len(masks):  # only a mask's own result tells their new size
            return self.apply_to_mask(np.zeros(np.shape(masks)[1:], masks.dtype), *args, **params)[None][:0]
        return np.stack([self.apply_to_mask(mask, *args, **params) for mask in masks])

    def apply_to_mask3d(self, mask3d: Any, *args: Any, **params: Any) -> Any:
        return self.apply_to_masks(mask3d, *args, **params)

    def apply_to_masks3d(self, masks3d: Any, *args: Any, **params: Any) -> Any:
        return np.stack([self.apply_to_mask3d(mask3d, *args, **params) for mask3d in masks3d])

    def apply_to_bboxes(self, bboxes: Any, *args: Any, **params: Any) -> Any:
        return self._row_by_row("apply_to_bbox", "bboxes", bboxes, [0, 1, 2, 3], params)

    def apply_to_keypoints(self, keypoints: Any, *args: Any, **params: Any) -> Any:
        return self._row_by_row("apply_to_keypoint", "keypoints", keypoints, [0, 1, 3, 4], params)

    def _row_by_row(self, hook: str, target: str, rows: Any, columns: list[int], params: Params) -> Any:
        """Version 1's hooks."""
        if not hasattr(self, hook):
            raise NotImplementedError(f"{type(self).__name__} can't move {target}: it has no apply_to_{target}()")
        rows, params = np.array(rows, float), BasicTransform.update_params(self, dict(params))
        for row in rows:
            row[columns] = getattr(self, hook)(tuple(row[columns].tolist()), **params)[:4]
        return rows


class Transform3D(DualTransform):
    """Subclass this and define `apply_to_volume`. Images and masks in two dimensions stay as they are."""

    @property
    def targets(self) -> Mapping[str, Callable[..., Any]]:
        return {
            name: getattr(self, f"apply_to_{name}") for name in ("volume", "volumes", "mask3d", "masks3d", "keypoints")
        }

    def apply_to_mask3d(self, mask3d: Any, *args: Any, **params: Any) -> Any:
        return self.apply_to_volume(mask3d, *args, **params)
