"""The fused form of a patched container. It is kept outside the container, and must not keep that alive."""

import re
from copy import copy
from typing import Any

from ...transforms.base import Transform
from ..fusing.rules import Untranslated, translated_names, untranslated
from ..fusing.stand_ins import Fusion

REVIEW = 256
"""After so many calls, a decision that depends on a container's members is made again."""

_OPTIONS = {"seed": None, "backend": "auto"}
_MOVES_ONLY = re.compile(
    r"(Rand|Random)?(Horizontal|Vertical|Depthical)?Flip(d|3D)?|(Random|Center)?Crop|Pad|PadIfNeeded"
    r"|ToTensorV2|ToTensor3D|ToPureTensor|NoOp|Identity|(Sanitize|Clamp|ConvertBoundingBox)\w+"
)
"""The transforms that their libraries do with a view or one copy, or that touch no pixel."""


class Declined(Exception):
    """The original must take this call. Nothing has been drawn or changed."""


class Translation:
    """An engine for a container as it is now, with the decision whether to use it."""

    refusal: str | None
    """Why the container runs as before until it is edited, if it does."""
    has_natives: bool
    """Whether some members run as themselves. They may be anything, such as a method of the container's dataset."""

    def __init__(self, container: Any) -> None:
        # The proxy is of the same class, shares the container's attributes, and lets the container itself be freed.
        self.proxy: Any = object.__new__(type(container))
        object.__setattr__(self.proxy, "__dict__", vars(container))
        self._fusion = Fusion(self.proxy, _OPTIONS, strict=False)
        self.engine = self._fusion.engine()
        self._judge(self.engine.transform)

    def _judge(self, transform: Transform) -> None:
        """Set `has_natives` and `refusal` from the translated pipeline."""
        names = translated_names(transform)
        self.has_natives = bool(untranslated(transform))
        if isinstance(transform, Untranslated):
            self.refusal = transform.reason
        elif not names:
            self.refusal = "none of its members is translated"
        elif all(map(_MOVES_ONLY.fullmatch, names)):
            self.refusal = f"there is nothing to gain in {', '.join(dict.fromkeys(names))}"
        else:
            self.refusal = None

    def is_current(self, container: Any) -> bool:
        """Return whether the container has not been edited since it was translated."""
        return vars(container) is vars(self.proxy) and not self._fusion.is_edited()

    def forget_call(self) -> None:
        """Note that the library is about to run a call itself, and so to renew its record of the last call."""

    def call(self, container: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return self.engine.forward(*args, **kwargs)


class VolumeTranslation(Translation):
    """For MONAI and TorchIO, whose engine reads the container at each call and records its identity for inverses."""

    def __init__(self, container: Any) -> None:
        self.engine = Fusion(container, _OPTIONS, strict=False).engine()
        self._judge(self.engine.transform)
        self.engine.native = self.engine.transform = None
        self._calls = 0

    def is_current(self, container: Any) -> bool:
        return not self.refusal and self._calls < REVIEW

    def call(self, container: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        self._calls += 1
        engine = copy(self.engine)
        engine.native = container
        return engine(*args, **kwargs)
