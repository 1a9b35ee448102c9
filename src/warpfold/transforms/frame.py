"""The sample as it stands when a transform draws."""

from typing import Any, Protocol

from numpy.typing import NDArray

from ..steps import Form, Map, Pixel, Step, Steps
from ..targets import Delivery


class Contents(Protocol):
    """Computes a target after some steps, on request."""

    def image_after(self, steps: Steps) -> NDArray[Any]: ...
    def mask_after(self, steps: Steps) -> NDArray[Any] | None: ...
    def boxes_after(self, steps: Steps) -> NDArray[Any] | None: ...
    def keypoints_after(self, steps: Steps) -> NDArray[Any] | None: ...


class Frame:
    """The attributes cost nothing to read. The methods compute, and give None for a target that is absent."""

    __slots__ = ("_contents", "canvas", "channels", "delivery", "encoding", "mask_kernel", "pipeline", "steps")

    def __init__(self, form: Form, contents: Contents, pipeline: object) -> None:
        self.pipeline = pipeline
        self.canvas, self.channels, self.encoding = form
        self.steps: list[Step] = []
        self.delivery: Delivery | None = None
        self.mask_kernel: str | None = None
        self._contents = contents

    def pixels(self) -> NDArray[Any]:
        """The image, channels last and read-only. Asking ends a pass."""
        return self._contents.image_after(self.steps)

    def mask(self) -> NDArray[Any] | None:
        return self._contents.mask_after(self.steps)

    def boxes(self) -> NDArray[Any] | None:
        """Rows of (x0, y0, x1, y1)."""
        return self._contents.boxes_after(self.steps)

    def keypoints(self) -> NDArray[Any] | None:
        """Rows of continuous (x, y)."""
        return self._contents.keypoints_after(self.steps)

    def add(self, steps: Steps, by: str) -> None:
        for step in steps:
            if type(step) is Map:
                self.canvas = step.canvas
                if self.mask_kernel and step.kernel:
                    style = step.border, step.fill, step.fill_mask, step.ellipse
                    step = Map(step.matrix, step.canvas, step.kernel, self.mask_kernel, *style)
            elif type(step) is Pixel:
                self.channels, self.encoding = step.channels or self.channels, step.encoding or self.encoding
            step.by = by
            self.steps.append(step)
