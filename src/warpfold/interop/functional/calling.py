"""What the helpers share: running transforms on one image, and taking the arguments of two releases."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from numbers import Number
from typing import Any

from ...steps import Canvas
from ...targets.aliases import Array
from ...transforms.base import Transform
from ...transforms.containers import Sequential

Shape = Mapping[str, int] | Sequence[int]
"""(height, width, ...), or a dict with "height" and "width"."""
Row = Sequence[Any]
"""One box or keypoint of Albumentations 1.x: its numbers, and then any labels."""
Helper = Callable[..., Any]


def applied(img: Array, *transforms: Transform) -> Array:
    """Return the image after the transforms, each of which must have p=1."""
    return Sequential(list(transforms), p=1)(image=img)["image"]


def canvas_of(shape: Shape) -> Canvas:
    return (shape["width"], shape["height"]) if isinstance(shape, Mapping) else (shape[1], shape[0])


def or_older(older: Helper, telling: str) -> Callable[[Helper], Helper]:
    """Let a helper also take 1.x's arguments, and pass those to `older`.

    A call is one of 1.x if it doesn't fit the helper, or gives one number for the parameter `telling`.
    """

    def decorate(newer: Helper) -> Helper:
        signature, old_signature = inspect.signature(newer), inspect.signature(older)

        @wraps(newer)
        def helper(*args: Any, **kwargs: Any) -> Any:
            bound = _bound(signature, args, kwargs)
            is_old = bound is None or isinstance(bound[telling], Number)
            if is_old and _bound(old_signature, args, kwargs) is not None:
                return older(*args, **kwargs)
            return newer(*args, **kwargs)

        return helper

    return decorate


def _bound(signature: inspect.Signature, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Mapping[str, Any] | None:
    try:
        return signature.bind(*args, **kwargs).arguments
    except TypeError:
        return None
