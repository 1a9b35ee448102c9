"""The helper functions, against those of Albumentations 2.0.8 and 1.3.1."""

import importlib
import re

import albumentations
import numpy as np
import pytest
from PIL import Image

import warpfold as wf
from warpfold.interop.functional import HELPERS

from tests.support.paths import ROOT
from tests.support.pictures import photo
from tests.support.releases import run_with

IMAGE = photo()
SHAPE = {"height": 121, "width": 163}
BOXES = np.array([[0.1, 0.2, 0.5, 0.9, 7], [0.6, 0.1, 0.95, 0.2, 8]])
STRAYS = np.array([*BOXES, [-0.4, 0.5, 0.2, 0.7, 1], [1.1, 0, 1.2, 1, 2], [0.5, 0.5, 0.502, 0.9, 3]])
POINTS = np.array([[10, 20, 0, 1, 3, 7], [170, 5, 0, 4, 2, 8.0]])
BOX, POINT = (0.1, 0.2, 0.5, 0.9, "cat"), (10, 20, 1.0, 3.0)
FORMATS = "coco", "pascal_voc", "yolo"

BOTH = {
    "augmentations.geometric.functional": [
        *[(name, IMAGE) for name in ("hflip", "vflip", "transpose")],
        *[("rot90", IMAGE, factor) for factor in range(4)],
        ("scale", IMAGE, 0.7, 1),
        ("pad", IMAGE, 130, 170, 4, None),
        ("pad_with_params", IMAGE, 1, 2, 3, 4, 0, (9, 8, 7)),
    ],
    "augmentations.crops.functional": [("crop", IMAGE, 3, 4, 50, 60)],
    "augmentations.blur.functional": [("median_blur", IMAGE, 3)],
    "core.keypoints_utils": [("angle_to_2pi_range", -1.0)],
}
COLOUR = [
    ("invert", IMAGE),
    ("gamma_transform", IMAGE, 1.3),
    ("shift_hsv", IMAGE, 10, 0, -10),
    ("posterize", IMAGE, 3),
    ("posterize", IMAGE, [2, 3, 4]),
    ("equalize", IMAGE),
    ("clahe", IMAGE[..., 0].copy(), 2.0, (4, 4)),
    ("image_compression", IMAGE, 40, ".jpg"),
    ("downscale", IMAGE[:120, :160], 0.5, 3, 1),
]
NEW = {
    "augmentations.pixel.functional": [*COLOUR, ("solarize", IMAGE, 0.4), ("to_gray", IMAGE, 3, "average")],
    "augmentations.blur.functional": [("box_blur", IMAGE, 5)],
    "augmentations.geometric.functional": [
        *[("d4", IMAGE, member) for member in ("e", "r90", "r180", "r270", "v", "hvt", "h", "t")],
        ("resize", IMAGE, (50, 70), 1),
        *[(name, IMAGE.shape) for name in ("center", "center_bbox")],
        *[(f"bboxes_{name}", BOXES) for name in ("hflip", "vflip", "transpose")],
        *[("bboxes_rot90", BOXES, factor) for factor in range(4)],
        ("keypoints_scale", POINTS, 2, 3),
        *[(f"keypoints_{name}", POINTS, 200) for name in ("hflip", "vflip")],
    ],
    "augmentations.crops.functional": [
        ("get_crop_coords", (121, 163), (200, 30), 0.3, 0.9),
        ("get_center_crop_coords", (121, 163), (20, 30)),
        *[("crop_bboxes_by_coords", BOXES, (5, 6, 50, 70), (121, 163), shares) for shares in (True, False)],
        ("crop_keypoints_by_coords", POINTS, (5, 6, 50, 70)),
    ],
    "core.bbox_utils": [
        *[(name, STRAYS, SHAPE) for name in ("normalize_bboxes", "clip_bboxes", "calculate_bbox_areas_in_pixels")],
        ("denormalize_bboxes", BOXES, (121, 163)),
        *[(f"convert_bboxes_{way}_albumentations", BOXES, name, SHAPE) for way in ("to", "from") for name in FORMATS],
        *[
            ("filter_bboxes", STRAYS, SHAPE, *limits)
            for limits in [(), (800,), (0, 0.5), (0, 0, 0, 20), (0, 0, 1, 1, 3)]
        ],
        *[("union_of_bboxes", boxes, 0.2) for boxes in (BOXES, BOXES[:1])],
    ],
    "core.keypoints_utils": [
        *[
            (f"convert_keypoints_{way}_albumentations", POINTS, name, SHAPE)
            for way in ("to", "from")
            for name in ("yx", "xysa", "xyz")
        ],
        ("filter_keypoints", POINTS, SHAPE, True),
    ],
    "core.utils": [("to_tuple", *given) for given in [(3,), (3, 1), (0.5, None, 1), ((4, 2),)]],
}
OLD = {
    "augmentations.functional": [
        *COLOUR,
        ("solarize", IMAGE, 100),
        ("to_gray", IMAGE),
        ("normalize", IMAGE, (0.4, 0.5, 0.6), (0.2, 0.3, 0.4)),
        ("to_float", IMAGE),
        ("from_float", IMAGE / np.float32(255), np.dtype("uint8")),
        *[("brightness_contrast_adjust", IMAGE, 1.3, -0.2, by_max) for by_max in (True, False)],
    ],
    "augmentations.blur.functional": [("blur", IMAGE, 5)],
    "augmentations.geometric.functional": [
        ("hflip_cv2", IMAGE),
        ("resize", IMAGE, 50, 70),
        ("rotate", IMAGE, 20),
        ("pad", IMAGE, 130, 170),
        *[(f"{side}_max_size", IMAGE, 64, 1) for side in ("longest", "smallest")],
        *[(f"bbox_{name}", BOX, 121, 163) for name in ("hflip", "vflip")],
        ("bbox_rot90", BOX, 1, 121, 163),
        *[(f"keypoint_{name}", POINT, 121, 163) for name in ("hflip", "vflip", "scale")],
    ],
    "augmentations.crops.functional": [
        ("center_crop", IMAGE, 20, 30),
        ("random_crop", IMAGE, 20, 30, 0.3, 0.9),
        ("get_center_crop_coords", 121, 163, 20, 30),
        ("bbox_crop", BOX, 5, 6, 50, 70, 121, 163),
        ("crop_keypoint_by_coords", POINT, (5, 6, 50, 70)),
    ],
    "core.bbox_utils": [
        *[(name, BOX, 121, 163) for name in ("normalize_bbox", "denormalize_bbox", "calculate_bbox_area")],
        *[(name, [BOX], 121, 163) for name in ("normalize_bboxes", "denormalize_bboxes", "filter_bboxes")],
        *[(f"convert_bbox_{way}_albumentations", BOX, name, 121, 163) for way in ("to", "from") for name in FORMATS],
        ("convert_bboxes_to_albumentations", [BOX], "coco", 121, 163),
        ("union_of_bboxes", 121, 163, BOXES.tolist(), 0.1),
    ],
    "augmentations.utils": [
        *[(name, IMAGE) for name in ("is_rgb_image", "is_grayscale_image", "get_num_channels")],
        ("clip", IMAGE * 2.0, np.uint8, 255),
    ],
    "pytorch.functional": [("img_to_tensor", IMAGE), ("img_to_tensor", IMAGE, {"mean": [0.5] * 3, "std": [0.2] * 3})],
}
CASES = [
    pytest.param(path, name, arguments, id=name)
    for table in (BOTH, OLD if albumentations.__version__ < "2" else NEW)
    for path, calls in table.items()
    for name, *arguments in calls
]


def assert_alike(ours, theirs):
    if isinstance(theirs, list | tuple):
        assert type(ours) is type(theirs)
        for pair in zip(ours, theirs, strict=True):
            assert_alike(*pair)
    elif isinstance(theirs, str):
        assert ours == theirs
    else:
        ours, theirs = np.asarray(ours), np.asarray(theirs)
        assert ours.shape == theirs.shape
        if theirs.dtype == np.uint8:
            assert ours.dtype == np.uint8
            assert np.abs(ours.astype(int) - theirs).mean() < 1
        else:
            assert np.allclose(ours, theirs, atol=1e-4)


@pytest.mark.parametrize(("path", "name", "arguments"), CASES)
def test_a_helper_gives_albumentations_result(path, name, arguments):
    ours, theirs = (getattr(importlib.import_module(f"{top}.{path}"), name) for top in ("warpfold", "albumentations"))
    copies = [each.copy() if isinstance(each, np.ndarray) else each for each in arguments]
    assert_alike(ours(*arguments), theirs(*copies))


@pytest.mark.slow
def test_the_helpers_of_version_1():
    run_with(["albumentations==1.3.1", "qudida==0.0.4"], f"{__file__}::test_a_helper_gives_albumentations_result")


def test_either_releases_keywords_are_taken():
    assert wf.resize(IMAGE, height=5, width=7).shape == wf.resize(IMAGE, target_shape=(5, 7)).shape == (5, 7, 3)
    assert wf.denormalize_bboxes([BOX], rows=10, cols=20) == [(2, 2, 10, 9, "cat")]
    assert wf.normalize_bboxes([], (5, 5)).shape == (0, 4)
    with pytest.raises(TypeError, match="size"):
        wf.resize(IMAGE, size=5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: wf.check_bboxes(STRAYS), "not in the range"),
        (lambda: wf.check_bbox((0.5, 0.5, 0.4, 0.6)), "is empty"),
        (lambda: wf.convert_bboxes_to_albumentations(BOXES, "voc", SHAPE), "formats"),
        (lambda: wf.convert_keypoints_to_albumentations(POINTS, "xy", SHAPE, True), "outside the image"),
        (lambda: wf.crop(IMAGE, 0, 0, 500, 5), "Crop"),
        (lambda: wf.blur(IMAGE, 4), "odd"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_files_are_read_as_albumentations_reads_them(tmp_path):
    Image.fromarray(IMAGE).save(path := tmp_path / "a.png")
    for name in ("read_rgb_image", "read_bgr_image", "read_grayscale"):
        assert_alike(getattr(wf, name)(path), getattr(albumentations, name)(path))
        assert getattr(wf, name)(path).flags.writeable


def test_decorators_restore_type_and_shape():
    grey = IMAGE[..., :1]
    assert np.array_equal(wf.clipped(lambda img: img * 2.0)(IMAGE), np.minimum(IMAGE * 2.0, 255))
    for decorator in (wf.preserve_shape, wf.preserve_channel_dim):
        assert decorator(np.squeeze)(grey).shape == grey.shape


def test_a_missing_helper_says_so():
    with pytest.raises(ImportError, match=r"'add_fog': warpfold has only the common helpers"):
        from warpfold.augmentations.functional import add_fog  # noqa: F401
    with pytest.raises(AttributeError, match="only the common helpers"):
        _ = wf.augmentations.geometric.functional.remap
    assert not hasattr(wf.core.bbox_utils, "add_fog")


def test_the_manual_lists_the_helpers():
    rows = [line for line in (ROOT / "docs/functional.md").read_text().splitlines() if line.startswith("|")]
    assert set(re.findall(r"`(\w+)`", "".join(rows))) == set(HELPERS)
    assert "hflip" in wf.augmentations.functional.__all__
    assert "hflip" not in wf.__all__
