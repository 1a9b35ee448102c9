"""Images that are kept at a smaller size, and still have their full size for labels and transforms."""

from functools import lru_cache

from ...compose import Compose
from ...steps import Canvas
from ...targets.aliases import Array
from ...targets.io.files import FileInfo, ImageFile
from ...transforms.geometry import Resize


@lru_cache(maxsize=64)
def _resizer(size: Canvas, kernel: str) -> Compose:
    return Compose([Resize(size[1], size[0], kernel)], value_range=None)


def shrunk(pixels: Array, longest_side: int | None) -> Array:
    """Return the image with no side over `longest_side`, by averaging. Signed numbers are no image, and stay whole."""
    height, width = pixels.shape[:2]
    if longest_side is None or max(height, width) <= longest_side or pixels.dtype.char not in "BHefd":
        return pixels
    size = tuple(max(round(side * longest_side / max(height, width)), 1) for side in (width, height))
    return _resizer(size, "area")(image=pixels)["image"]


class ShrunkImage(ImageFile):
    """Stands for an image file of which only a smaller copy is at hand. Decoding it enlarges that copy."""

    def __init__(self, name: str, mode: str, info: FileInfo, pixels: Array) -> None:
        self.name = name
        self.mode = mode
        self.reduced = False
        self.info = info
        self._jpeg = None
        self._shrunk = pixels

    def _decoded(self, shrink: int, box: tuple[int, ...] | None) -> Array:
        return _resizer(self.info.size, "linear")(image=self._shrunk)["image"]
