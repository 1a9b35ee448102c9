"""Sorting a dataset's images into groups of about the same aspect ratio."""

import numpy as np
from numpy.typing import NDArray

from ...backends import spread, usable_cores
from ...steps import Canvas
from ...targets import Raster
from ...targets.io.files import SOURCES, ImageFileError, image_info
from ..dataset import Dataset
from .feeding import Feeder

_GROUPS_PER_OCTAVE = 3
"""With this many, 1:1, 4:3, 3:2 to 16:9, and 2:1 or wider are a group each, and so are their upright forms."""


def aspect_groups(feeder: Feeder) -> NDArray[np.int8]:
    """Return each item's group. Their numbers rise from the tallest images to the widest."""
    sizes = np.ones((len(feeder.dataset), 2))

    def measure(part: range) -> None:
        for index in part:
            sizes[index] = _size_of(feeder, index)

    spread(measure, len(sizes), usable_cores())
    octaves = np.log2(sizes[:, 0] / sizes[:, 1]).clip(-1, 1)
    return np.rint(octaves * _GROUPS_PER_OCTAVE).astype(np.int8)


def _size_of(feeder: Feeder, index: int) -> Canvas:
    """Return an image's size, from its header if it is a file. An unreadable one is reported when its turn comes."""
    dataset = feeder.dataset
    try:
        if isinstance(dataset, Dataset) and feeder._reads_our_dataset:
            return dataset._image_size(index)
        image = feeder.reader.read(dataset, index).get("image")
        if isinstance(image, SOURCES):
            return image_info(image).size
        return Raster("image", image, False, None, lazy=True).form.canvas
    except ImageFileError:
        return 1, 1
