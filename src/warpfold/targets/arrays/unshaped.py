"""An array that is no picture yet, such as a waveform, on its way to a transform of the user's own."""

import numpy as np

from ..aliases import Given
from .rasters import Raster


class Unshaped(Raster):
    """Stands in a sample for an array that only the user's code can take. Its `pixels` are one blank pixel.

    `refusal` says why the array is no picture, and is raised if a built-in transform applies to it.
    """

    lent = False
    """Whether the user's code has received it, so that an error may be that code's."""

    def __init__(self, name: str, given: Given, is_mask: bool, refusal: Exception) -> None:
        super().__init__(name, np.zeros((1, 1), np.uint8), is_mask, None)
        self.given = given
        self.refusal = refusal

    def copy(self) -> Given:
        self.lent = True
        return self.given.copy() if isinstance(self.given, np.ndarray) else self.given.clone()
