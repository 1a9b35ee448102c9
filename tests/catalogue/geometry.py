from functools import partial

import cv2

from . import Row

Move = partial(Row, moves=True)
BORDERS = cv2.BORDER_REPLICATE, cv2.BORDER_REFLECT, cv2.BORDER_WRAP, cv2.BORDER_REFLECT_101
UNEVEN = {"scale": {"x": 1.2, "y": 0.9}, "rotate": 17, "shear": {"x": 8, "y": -3}, "translate_px": {"x": 7, "y": -4}}
PADDED = {"min_height": 140, "min_width": 200}
SMALL = {"height": 224, "width": 224}


def half(side):
    return {"height": side // 2, "width": side // 2}


def corner(side):
    return {"x_min": 9, "y_min": 9, "x_max": side // 2, "y_max": side // 2}


def larger(side):
    return {"min_height": side * 5 // 4, "min_width": side * 5 // 4}


ROWS = [
    Move("HorizontalFlip"),
    Move("VerticalFlip"),
    Move("Transpose"),
    Move("RandomRotate90", fixed=False),
    Move("Rotate", {"limit": (25, 25), "fill": 70}),
    Move("Rotate", {"limit": (-12, -12), "crop_border": True}),
    *(Move("Rotate", {"limit": (25, 25), "border_mode": border}) for border in BORDERS),
    Move("Affine", UNEVEN, timed={"rotate": (-15, 15), "scale": (0.9, 1.1)}),
    Move("Affine", {**UNEVEN, "interpolation": cv2.INTER_CUBIC}),
    Move("Affine", {**UNEVEN, "interpolation": cv2.INTER_LANCZOS4}),
    Move("Affine", {**UNEVEN, "fit_output": True}),
    Move("Affine", {"translate_percent": {"x": 0.1, "y": -0.05}}),
    Move("ShiftScaleRotate", {"shift_limit": (0.05, 0.05), "scale_limit": (0.1, 0.1), "rotate_limit": (-20, -20)}),
    Move("Perspective", fixed=False),
    Move("Perspective", {"fit_output": True, "keep_size": False}, fixed=False),
    Move("RandomResizedCrop", {"size": (90, 70), "scale": (0.8, 1)}, fixed=False, timed={"size": (224, 224)}),
    Move("RandomCrop", {"height": 100, "width": 140, "pad_if_needed": True}, fixed=False, timed=half),
    Move("CenterCrop", {"height": 80, "width": 180, "pad_if_needed": True, "fill": 9}, timed=half),
    Move("Crop", {"x_min": 11, "y_min": 5, "x_max": 150, "y_max": 99, "pad_if_needed": True}, timed=corner),
    *(Move("Resize", {"height": 77, "width": 101, "interpolation": k}, timed=SMALL) for k in (1, 2, 3, 4)),
    *(Move("Resize", {"height": 200, "width": 191, "interpolation": kernel}) for kernel in (1, 2)),
    Move("Resize", {"height": 50, "width": 61, "area_for_downscale": "image"}),
    Move("LongestMaxSize", {"max_size": 100}, timed={"max_size": 224}),
    Move("LongestMaxSize", {"max_size_hw": (90, None)}),
    Move("SmallestMaxSize", {"max_size": 100}, timed={"max_size": 224}),
    Move("PadIfNeeded", {**PADDED, "position": "bottom_left", "fill": 114}, timed=larger),
    Move("PadIfNeeded", {"min_height": None, "min_width": None, "pad_height_divisor": 32, "pad_width_divisor": 16}),
    *(Move("PadIfNeeded", {**PADDED, "border_mode": border}) for border in BORDERS),
]
