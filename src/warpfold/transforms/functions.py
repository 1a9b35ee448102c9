"""Users' functions as transforms, and no function at all."""

from collections.abc import Callable, Mapping
from typing import Any

from ..arguments import edits
from .custom import DualTransform, Params
from .frame import Drawn, Frame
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
        return type(self) is NoOp

    def _fire(self, rng: Rng, frame: Frame, force: bool = True, params: Params | None = None) -> None:
        if not self._idle:
            super()._fire(rng, frame, force, params)
        elif frame.log is not None:
            frame.log.append(Drawn(self, rng, frame.form, frame.depth))


class Lambda(NoOp):
    """Apply a function to each target that has one, as `function(target, **params)`.

    Args:
        image: The function for images, and for each slice of a volume. None leaves them alone.
        mask: The function for masks. None leaves them alone.
        keypoints: The function for the array of keypoints. None leaves them alone.
        bboxes: The function for the array of boxes. None leaves them alone.
        name: The name under which it is saved. Saving needs one.
        p: The probability that the functions are applied.
        always_apply: Albumentations 1.x's way to say `p=1`.
    """

    def __init__(
        self,
        image: Function = None,
        mask: Function = None,
        keypoints: Function = None,
        bboxes: Function = None,
        name: str | None = None,
        p: float = 1.0,
        *,
        always_apply: bool | None = None,
    ) -> None:
        super().__init__(p=p, always_apply=always_apply)
        self.image, self.mask, self.keypoints, self.bboxes, self.name = image, mask, keypoints, bboxes, name
        for target in _TARGETS:
            if not callable(getattr(self, target) or print):
                raise TypeError(f"Lambda: {target}: expected a function, not {getattr(self, target)!r}")

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name in _TARGETS:
            edits.note()

    @property
    def targets(self) -> Mapping[str, Callable[..., Any]]:
        """Only those with a function, so that the others stay in one pass."""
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
