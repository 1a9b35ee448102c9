from functools import partial

import numpy as np

from tests.catalogue import Row
from tests.catalogue.geometry import half

Hide = partial(Row, fixed=False, hides=True)
STRIPS = {"num_masks_x": (1, 3), "num_masks_y": (1, 3), "mask_x_length": (5, 15), "mask_y_length": (5, 15)}
EVEN_GRID = {"holes_number_xy": (11, 1), "random_offset": False, "shift_xy": (7, 2)}


def discs(height, width):
    """A mask of three objects, two of them of one class."""
    rows, columns = np.ogrid[:height, :width]
    mask = np.zeros((height, width), np.uint8)
    for x, y, radius, value in ((0.2, 0.3, 0.15, 1), (0.7, 0.25, 0.1, 1), (0.55, 0.7, 0.2, 2)):
        mask[np.hypot((columns + 0.5) / width - x, (rows + 0.5) / height - y) < radius] = value
    return mask


def with_mask(arguments):
    return lambda side: (arguments(side) if callable(arguments) else arguments, {"mask": discs(side, side)})


ROWS = [
    Row("ChannelDropout", fixed=False, channels=(3, 5)),
    Row("ChannelDropout", {"channel_drop_range": (1, 2), "fill": 99}, fixed=False, channels=(3, 5)),
    Row("PixelDropout", fixed=False),
    Row("PixelDropout", {"dropout_prob": 1, "drop_value": 0}),
    Row("PixelDropout", {"dropout_prob": 0.2, "per_channel": True, "drop_value": None}, fixed=False),
    Hide("PixelDropout", {"dropout_prob": 0.2, "mask_drop_value": 1}),
    Hide("Erasing"),
    Hide("Erasing", {"fill": "random", "fill_mask": 1}),
    Hide("GridDropout"),
    *(Hide("GridDropout", {"fill": fill, "fill_mask": 1}) for fill in (99, "random", "random_uniform")),
    Hide("GridDropout", {"fill": "inpaint_ns", "ratio": 0.2}, channels=(1, 3)),
    Hide("GridDropout", {"unit_size_range": (20, 60)}),
    Hide("GridDropout", EVEN_GRID, fixed=True),
    Hide("XYMasking", STRIPS, timed=STRIPS),
    Hide("TimeMasking"),
    Hide("FrequencyMasking"),
]

MASK_ROWS = [
    Hide("MaskDropout", timed=with_mask({})),
    *(Hide("MaskDropout", {"max_objects": 2, "fill": fill}) for fill in (99, "random_uniform")),
    Hide("ConstrainedCoarseDropout", {"mask_indices": [1, 2]}, timed=with_mask({"mask_indices": [1, 2]})),
    Hide("ConstrainedCoarseDropout", {"mask_indices": [1], "num_holes_range": (9, 9), "hole_width_range": (0.2, 0.6)}),
    Hide("CropNonEmptyMaskIfExists", {"height": 60, "width": 80}, timed=with_mask(half)),
]
"""They need a mask in every call. test_guided_dropout.py takes them through the shared checkers with one."""
