"""Users' functions as transforms, and no function at all."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np

from ..arguments import edits, suggestion
from . import upcalls
from .frame import Drawn, Frame
from .interface import DualTransform
from .members import Params
from .rng import Rng

Function = Callable[..., Any] | None
_TARGETS = "image", "mask", "keypoints", "bboxes"


class NoOp(DualTransform):
    """Do nothing."""

    def apply(self, img: Any, *args: Any, **params: Any) -> Any:
        return img

    apply_to_mask = apply_to_bboxes = apply_to_keypoints = apply  # type: ignore[assignment]

    @property
    def _idle(self) -> bool:
        """Whether it is known to do nothing, so that it need not end a pass."""
        return type(self) is NoOp

    def _admitted(self, data: dict[str, Any]) -> dict[str, Any]:
        """Files are decoded, as by any built-in transform. A user's function may be there to read them itself."""
        roles = self._target_roles
        pictures = [name for name in data if roles.get(name, name) in ("image", "mask")] if self._idle else []
        files = [name for name in pictures if isinstance(data[name], str | bytes | PathLike)]
        return {**data, **{name: upcalls.alone().decoded(roles.get(name, name), data[name]) for name in files}}

    def _run_hooks(self, rng: Rng, frame: Frame, force: bool = True, params: Params | None = None) -> None:
        if not self._idle:
            super()._run_hooks(rng, frame, force, params)
        elif frame.log is not None:
            frame.log.append(Drawn(self, rng, frame.form, frame.depth))


@dataclass
class _EachRow:
    """Applies a function of Albumentations 1.x, which takes four numbers, to these columns of each row."""

    function: Callable[..., Any]
    columns: tuple[int, ...]

    def __call__(self, rows: Any, **params: Any) -> Any:
        rows = np.array(rows)
        columns = list(self.columns)
        for row in rows:
            row[columns] = self.function(tuple(row[columns].tolist()), **params)[:4]
        return rows


def _function(name: str, given: Function) -> Function:
    if given is not None and not callable(given):
        raise TypeError(f"Lambda: {name}: expected a function, not {given!r}")
    return given


def _for_rows(name: str, for_all: Function, old_name: str, for_one: Function, columns: tuple[int, ...]) -> Function:
    """The function for a whole array of labels, from either spelling."""
    if (each := _function(old_name, for_one)) is None:
        return _function(name, for_all)
    if for_all is not None:
        raise TypeError(f"Lambda: give {name} or its old spelling {old_name}, not both")
    return _EachRow(each, columns)


class Lambda(NoOp):
    """Apply a function to each target that has one, as `function(target, **params)`.

    Args:
        image: The function for images, and for each slice of a volume. None leaves them alone.
        mask: The function for masks. None leaves them alone.
        keypoints: The function for the array of keypoints. None leaves them alone.
        bboxes: The function for the array of boxes. None leaves them alone.
        name: The name under which it is saved. Saving needs one.
        rest: `p` by position, or as in Albumentations 1.x, `always_apply` and then `p`.
        p: The probability that the functions are applied. None means 1.
        always_apply: Albumentations 1.x's way to say `p=1`.
        keypoint: Albumentations 1.x's function for one keypoint, which gets (x, y, angle, size).
        bbox: Albumentations 1.x's function for one box.
        strict: It changes nothing, since an unknown argument is refused either way.
    """

    def __init__(
        self,
        image: Function = None,
        mask: Function = None,
        keypoints: Function = None,
        bboxes: Function = None,
        name: str | None = None,
        *rest: Any,
        p: float | None = None,
        always_apply: bool | None = None,
        keypoint: Function = None,
        bbox: Function = None,
        strict: bool = False,
    ) -> None:
        if len(rest) + (p is not None) > 1:  # the order of 1.x, whose functions for labels took one row
            if len(rest) + (p is not None) > 2:
                raise TypeError("Lambda: there are too many positional arguments")
            always_apply, p = rest[0], rest[1] if p is None else p
            keypoint, bbox, keypoints, bboxes = keypoints or keypoint, bboxes or bbox, None, None
        elif rest:
            (p,) = rest
        super().__init__(p=1.0 if p is None else p, always_apply=always_apply, strict=strict)
        self.image = _function("image", image)
        self.mask = _function("mask", mask)
        self.keypoints = _for_rows("keypoints", keypoints, "keypoint", keypoint, (0, 1, 3, 4))
        self.bboxes = _for_rows("bboxes", bboxes, "bbox", bbox, (0, 1, 2, 3))
        self.name = name

    @classmethod
    def _check_call(cls, kwargs: Mapping[str, Any]) -> None:
        known = *_TARGETS, "name", "p", "always_apply", "keypoint", "bbox", "strict"
        for name in kwargs.keys() - known if cls is Lambda else ():
            raise TypeError(f"Lambda: unknown argument {name!r}{suggestion(name, known)}")
        super()._check_call(kwargs)

    @classmethod
    def is_serializable(cls) -> bool:
        return False

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name in _TARGETS:
            edits.note()

    @property
    def targets(self) -> Mapping[str, Callable[..., Any]]:
        """The targets that have a function. The others stay in one pass."""
        owners = {"images": "image", "volume": "image", "volumes": "image", "masks": "mask", "mask3d": "mask"}
        owners["masks3d"] = "mask"
        return {name: method for name, method in super().targets.items() if getattr(self, owners.get(name, name))}

    @property
    def _idle(self) -> bool:
        return type(self) is Lambda and not (self.image or self.mask or self.keypoints or self.bboxes)

    def apply(self, img: Any, *args: Any, **params: Any) -> Any:
        return self.image(img, **params) if self.image else img

    def apply_to_mask(self, mask: Any, *args: Any, **params: Any) -> Any:  # type: ignore[override]
        return self.mask(mask, **params) if self.mask else mask

    def apply_to_bboxes(self, bboxes: Any, *args: Any, **params: Any) -> Any:  # type: ignore[override]
        return self.bboxes(bboxes, **params) if self.bboxes else bboxes

    def apply_to_keypoints(self, keypoints: Any, *args: Any, **params: Any) -> Any:  # type: ignore[override]
        return self.keypoints(keypoints, **params) if self.keypoints else keypoints
