"""The shared checkers. Every row of the catalogue goes through each."""

import dataclasses
import inspect
import pickle
import random

import albumentations
import numpy as np
import pytest
import torch

import warpfold as wf
from warpfold.transforms import smauglab, volumes
from warpfold.transforms.base import Transform
from warpfold.transforms.container_base import Container

from tests.catalogue import rows
from tests.catalogue.albumentations_x import X_APART_ROWS, X_VOLUME_ROWS
from tests.catalogue.intensity import INTENSITY_ROWS
from tests.support.pictures import as_type, blob, bounds, centroid, distance, photo, smooth, speckle

ROWS = rows()
EXPORTED = {name: kind for name in wf.__all__ if isinstance(kind := getattr(wf, name), type)}
DATACLASSES = [name for name, kind in EXPORTED.items() if dataclasses.is_dataclass(kind)]
# They change the image's type or units, need a volume or a mask, or run the user's code. Each has its own tests.
APART = {"Normalize", "ToTensorV2", "ToTensor3D", "ToFloat", "FromFloat", "Lambda", "NoOp"}
APART |= {"BasicTransform", "DualTransform", "ImageOnlyTransform", "Transform", "Transform3D"}
APART |= {"ConstrainedCoarseDropout", "CropNonEmptyMaskIfExists", "MaskDropout"}
APART |= {row.name for row in INTENSITY_ROWS}
APART |= {row.name for row in X_APART_ROWS + X_VOLUME_ROWS}
APART |= {*smauglab.__all__, *volumes.__all__}
APART |= {"CutMix", "MixUp", "RandomIoUCrop"}
APART |= {"ClassBalancedCrop", "CopyPaste", "CornerMosaic", "SampleCutMix", "SampleMixUp", "WarpAroundBox"}


def each(selected):
    return pytest.mark.parametrize("row", selected, ids=[row.name for row in selected])


def run(row, image, *, key=0, compose=None, **targets):
    return wf.Compose([row.make()], **compose or {})(image=image, key=key, **row.data, **targets)


def test_every_transform_has_a_row():
    kinds = {name for name, kind in EXPORTED.items() if issubclass(kind, Transform) and not issubclass(kind, Container)}
    assert kinds - APART == {row.name for row in ROWS} - APART


@pytest.mark.parametrize("name", [name for name in DATACLASSES if hasattr(albumentations, name)])
def test_arguments_and_defaults_are_albumentations(name):
    theirs = inspect.signature(getattr(albumentations, name).__init__).parameters
    theirs = {n: p.default for n, p in theirs.items() if n != "self" and p.kind is p.POSITIONAL_OR_KEYWORD}
    ours = {field.name: field for field in dataclasses.fields(EXPORTED[name]) if not field.kw_only}
    assert list(ours)[: len(theirs)] == list(theirs)
    blank = object.__new__(EXPORTED[name])

    def parsed(argument, value):
        setattr(blank, argument, value)
        return getattr(blank, argument)

    for argument, default in theirs.items():
        if default is not inspect.Parameter.empty:
            assert parsed(argument, ours[argument].default) == parsed(argument, default), argument


@each([row for row in ROWS if row.fixed])
def test_draws_albumentations_picture(row, backend):
    expected = row.make(albumentations)(image=photo().copy(), **row.data)["image"]
    assert distance(run(row, photo(), compose={"backend": backend})["image"], expected) <= 1.5


@each(ROWS)
def test_back_ends_agree(row):
    cpu, array = (run(row, photo(), mask=photo()[..., 0], compose={"backend": name}) for name in ("cpu", "array"))
    assert distance(cpu["image"], array["image"]) < (0.5 if row.stepped else 0.05)
    assert (cpu["mask"] != array["mask"]).mean() < 1e-3


@each(ROWS)
def test_types_agree(row):
    if isinstance(row.arguments.get("fill"), int | tuple):
        row = dataclasses.replace(row, arguments={**row.arguments, "fill": 0})  # it is in the array's own units
    expected = run(row, photo())["image"]
    for dtype in (np.uint16, np.float16, np.float32, np.float64):
        result = run(row, as_type(photo(), dtype))["image"]
        assert result.dtype == dtype
        assert distance(np.clip(result, 0, 1) if dtype != np.uint16 else result, expected) < (2 if row.stepped else 0.6)


@each(ROWS)
@pytest.mark.parametrize("channels", [1, 5])
def test_takes_or_refuses_a_channel_count(row, channels):
    image = photo()[..., [0, 1, 2, 1, 0][:channels]]
    if channels not in row.channels:
        with pytest.raises(ValueError, match=f"{row.name}.*channel"):
            run(row, image)
        return
    cpu, array = (run(row, image, compose={"backend": name})["image"] for name in ("cpu", "array"))
    assert cpu.ndim == 3 and distance(cpu, array) < 0.5
    if channels == 1:
        np.testing.assert_array_equal(np.atleast_3d(run(row, image[..., 0])["image"]), cpu)


@each([row for row in ROWS if row.moves])
def test_moves_513_channels_as_it_moves_each(row):
    image = speckle(16, 16, 513)
    result = run(row, image)["image"]
    for channel in (0, 128, 512):
        assert np.abs(result[..., channel] - run(row, image[..., channel])["image"].astype(int)).max() <= 1


@each(ROWS)
def test_strides_do_not_matter(row):
    image = photo()
    expected = run(row, image)["image"].astype(int)
    views = [
        image[::-1, ::-1].copy()[::-1, ::-1],
        image[..., ::-1].copy()[..., ::-1],
        image.transpose(2, 0, 1).copy().transpose(1, 2, 0),
        np.repeat(image, 2, axis=1)[:, ::2],
    ]
    for view in views:
        result = run(row, view)["image"]
        assert np.abs(result - expected).mean() < (0.5 if row.stepped else 0.02)
        assert result.flags.c_contiguous and result.flags.writeable and not np.shares_memory(result, view)
        np.testing.assert_array_equal(view, image)


@each(ROWS)
@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (2, 2), (20, 31)])
def test_thin_and_constant_images_give_finite_results_or_a_named_error(row, shape):
    for value in (0, 0.5, 1):
        try:
            result = run(row, np.full((*shape, 3), value, np.float32), mask=np.ones(shape, np.uint8))
        except ValueError as error:
            assert row.name in str(error)
        else:
            assert np.isfinite(result["image"]).all() and result["mask"].shape == result["image"].shape[:2]


@each(ROWS)
def test_pickles_and_repeats(row):
    augment = wf.Compose([row.make()], seed=3)
    twin = pickle.loads(pickle.dumps(augment))
    assert twin == augment
    for key in (0, *range(8)):
        first = augment(image=photo(), key=key, **row.data)["image"]
        np.testing.assert_array_equal(twin(image=photo(), key=key, **row.data)["image"], first)


@each(ROWS)
def test_the_key_is_the_only_source_of_chance(row):
    results = []
    for seed in (1, 2):
        random.seed(seed), np.random.seed(seed)
        states = random.getstate(), np.random.get_state()[2]
        results.append(run(row, photo(), key=5)["image"])
        assert states == (random.getstate(), np.random.get_state()[2])
    np.testing.assert_array_equal(*results)


@each(ROWS)
def test_fusing_keeps_the_picture(row):
    turn = wf.Affine(scale=1.2, rotate=5, p=1)  # enlarged, so that no fill shows
    fused, stepwise = (
        wf.Compose([turn, row.make(), turn], fuse=fuse)(image=smooth(121, 163), key=0, **row.data)["image"]
        for fuse in (True, False)
    )
    assert distance(fused, stepwise) <= 1.5


@each(ROWS)
def test_an_unbounded_image_stays_finite_or_is_refused_by_name(row):
    try:
        result = run(row, (photo() * np.float32(8) - 1000), compose={"value_range": None})["image"]
    except ValueError as error:
        assert row.name in str(error)
    else:
        assert np.isfinite(result).all() and (not row.moves or result.min() < -500)


@each(ROWS)
def test_tensors_and_clips_get_the_same_picture(row):
    expected, slack = run(row, photo())["image"], 0.5 if row.stepped else 0.02
    tensor = run(row, torch.tensor(photo()).permute(2, 0, 1))["image"]
    assert tensor.is_contiguous() and distance(tensor.permute(1, 2, 0), expected) < slack
    for frame in wf.Compose([row.make()])(images=[photo()] * 2, key=0, **row.data)["images"]:
        assert distance(frame, expected) < slack


LABELS = {
    "bbox_params": wf.BboxParams("pascal_voc", ["labels"]),
    "keypoint_params": wf.KeypointParams("xy", origin="corner"),
}


@each(ROWS)
@pytest.mark.parametrize("count", [0, 1, 121])
def test_labels_stay_with_their_boxes(row, count):
    corners = np.random.default_rng(0).uniform(0, 90, (count, 2))
    boxes = np.hstack([corners, corners + 25, np.arange(count)[:, None]])
    result = run(row, photo(), compose=LABELS, bboxes=boxes, labels=np.arange(count), keypoints=corners)
    assert result["bboxes"].shape == (len(result["labels"]), 5) and result["keypoints"].shape[1] == 2
    np.testing.assert_array_equal(result["bboxes"][:, 4], result["labels"])
    if not row.moves and not row.hides:
        np.testing.assert_allclose(result["bboxes"], boxes)
        np.testing.assert_allclose(result["keypoints"], corners)


@each([row for row in ROWS if not row.hides])
@pytest.mark.parametrize("dtype", [bool, np.int16, np.int64, np.float32])
def test_mask_values_are_selected(row, dtype):
    ids = np.array([1, 1] if dtype is bool else [2049, 2**53 + 1 if dtype is np.int64 else -7], dtype)
    mask = ids[speckle(121, 163) % 2]
    result = run(row, as_type(photo(), np.float16), mask=mask)["mask"]
    assert result.dtype == dtype and set(np.unique(result).tolist()) <= {0, *ids.tolist()}
    assert row.moves or (result == mask).all()


@each([row for row in ROWS if row.moves and not row.arguments.get("border_mode")])
@pytest.mark.parametrize("key", range(3))
def test_markers_land_on_their_labels(row, key):
    row = dataclasses.replace(row, arguments={name: v for name, v in row.arguments.items() if name != "fill"})
    x, y, box = 70.3, 52.6, (61, 44, 90, 63)
    mask = np.zeros((121, 163), np.uint8)
    mask[box[1] : box[3], box[0] : box[2]] = 1
    targets = {"mask": mask, "bboxes": [box], "labels": ["a"], "keypoints": [(x, y)]}
    result = run(row, blob(121, 163, x, y), key=key, compose=LABELS, **targets)
    np.testing.assert_allclose(result["keypoints"][0], centroid(result["image"]), atol=0.25)
    np.testing.assert_allclose(result["bboxes"][0], bounds(result["mask"]), atol=1.5)
