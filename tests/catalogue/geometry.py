from functools import partial

import cv2
import numpy as np

from tests.catalogue import Row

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


def with_boxes(arguments):
    def timed(side):
        boxes = np.array([[20, 25, 45, 60, 0], [40, 30, 70, 55, 1], [55, 50, 80, 75, 1]]) * ([side / 100] * 4 + [1])
        return arguments(side) if callable(arguments) else arguments, {"bboxes": boxes}

    return timed


def near_middle(side):
    return {}, {"cropping_bbox": [side // 4, side // 4, side * 3 // 4, side * 3 // 4]}


def middle_heights(side):
    return {"min_max_height": (side // 2, side), "size": (224, 224)}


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
    Move("Pad", {"padding": (3, 5, 7, 11), "fill": 114}, timed={"padding": 16}),
    Move("Pad", {"padding": (9, 2)}),
    *(Move("Pad", {"padding": 6, "border_mode": border}) for border in BORDERS),
    Move("TimeReverse"),
    Move("D4", fixed=False),
    Move("SquareSymmetry", fixed=False),
    Move("RandomScale", {"scale_limit": (0.23, 0.23)}),
    Move("RandomScale", {"scale_limit": (-0.4, -0.4), "area_for_downscale": "image"}),
    # Albumentations' picture is half a pixel off its boxes. test_geometry.py compares with their matrix.
    Move("SafeRotate", {"limit": (25, 25), "fill": 70}),
    Move("SafeRotate", {"border_mode": cv2.BORDER_REFLECT}, fixed=False),
    Move("RandomSizedCrop", {"min_max_height": (121, 121), "size": (70, 90), "w2h_ratio": 1.5}, timed=middle_heights),
    Move("RandomSizedCrop", {"min_max_height": (100, 121), "size": (90, 70), "w2h_ratio": 1.3}, fixed=False),
    Move("RandomCropFromBorders", fixed=False),
    Move("CropAndPad", {"px": (-3, 9, 6, -5), "fill": 114}, timed={"percent": (-0.1, 0.1)}),
    Move("CropAndPad", {"percent": (0.1, -0.05, -0.1, 0.2), "keep_size": False}),
    Move("CropAndPad", {"percent": -0.1, "interpolation": cv2.INTER_CUBIC}),
    *(Move("CropAndPad", {"px": (7, -4, -9, 12), "border_mode": border}) for border in BORDERS),
    Move("CropAndPad", {"px": (-8, 8), "fill": (10, 90)}, fixed=False),
    Move("RandomCropNearBBox", {"max_part_shift": 0}, data={"cropping_bbox": [2, 5, 150, 99]}, timed=near_middle),
    Move("RandomCropNearBBox", {"max_part_shift": (0.1, 0.2)}, fixed=False, data={"cropping_bbox": [2, 5, 150, 99]}),
    Move("BBoxSafeRandomCrop", {"erosion_rate": 0.05}, fixed=False, timed=with_boxes({})),
    Move("RandomSizedBBoxSafeCrop", {"height": 90, "width": 110}, fixed=False, timed=with_boxes(SMALL)),
    # It refuses the small images on which the checkers try what `moves`, so test_guided_crops.py does that.
    Row("AtLeastOneBBoxRandomCrop", {"height": 60, "width": 80}, fixed=False, hides=True, timed=with_boxes(half)),
]
