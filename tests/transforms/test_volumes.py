"""Transforms of whole volumes."""

import collections
import itertools
import pickle

import albumentations
import numpy as np
import pytest
import torch
from scipy import ndimage

import warpfold as wf
from warpfold.pytorch import ToTensor3D
from warpfold.transforms.volumes.maps import Style, resample

from tests.catalogue.volumes import VOLUME_ROWS
from tests.support.chance import assert_same_distribution, draws
from tests.support.pictures import as_type, photo, speckle
from tests.transforms.test_every_transform import each
from tests.transforms.test_vision_ops import Op

SHAPE = 9, 11, 13
VOLUME = speckle(*SHAPE, 3)
IDS = np.arange(1, np.prod(SHAPE) + 1).reshape(SHAPE) + 2**53
ARRAYS = [row for row in VOLUME_ROWS if row.name != "ToTensor3D"]


def run(row, key=0, compose=None, **targets):
    return wf.Compose([row.make()], **compose or {})(key=key, **targets)


@each([row for row in VOLUME_ROWS if row.fixed])
@pytest.mark.parametrize("volume", [VOLUME, VOLUME[..., 0], as_type(VOLUME, np.float32)], ids=["rgb", "grey", "float"])
def test_gives_albumentations_volume(row, volume, backend):
    targets = {"volume": volume.copy(), "mask3d": IDS.astype(np.int32)}
    ours, theirs = run(row, compose={"backend": backend}, **targets), row.make(albumentations)(**targets)
    for name in targets:
        assert type(ours[name]) is type(theirs[name]) and ours[name].dtype == theirs[name].dtype
        np.testing.assert_array_equal(ours[name], theirs[name])


@each(ARRAYS)
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float16, np.float64])
def test_every_target_gets_the_same_draw(row, dtype, backend):
    volume = as_type(speckle(*SHAPE, 5), dtype)[::-1, :, ::-1]
    targets = {"volume": volume, "mask3d": IDS, "volumes": np.stack([volume] * 2), "masks3d": [IDS, IDS]}
    for key in range(5):
        result = run(row, key, {"backend": backend}, **targets)
        kept = result["mask3d"] > 2**53
        assert kept.any() and (result["mask3d"][~kept] == row.arguments.get("fill_mask", 0)).all()
        np.testing.assert_array_equal(result["volume"][kept], volume.reshape(-1, 5)[result["mask3d"][kept] - IDS.min()])
        assert (result["volume"][~kept] == row.arguments.get("fill", 0)).all()
        np.testing.assert_array_equal(result["volumes"], [result["volume"]] * 2)
        np.testing.assert_array_equal(result["masks3d"], [result["mask3d"]] * 2)
        assert result["volume"].flags.c_contiguous and not np.shares_memory(result["volume"], volume)


@each(ARRAYS)
def test_keypoints_stay_on_their_voxels(row):
    points = np.argwhere(IDS)[::7, ::-1]
    ids = IDS.ravel()[::7]
    options = {"keypoint_params": wf.KeypointParams("xyz", ["ids"])}
    for key in range(8):
        result = run(row, key, options, volume=VOLUME, mask3d=IDS, keypoints=points, ids=ids)
        x, y, z = np.rint(result["keypoints"]).astype(int).T
        np.testing.assert_array_equal(result["mask3d"][z, y, x], result["ids"])
        assert len(x) == np.isin(ids, result["mask3d"]).sum()


@each(VOLUME_ROWS)
def test_leaves_images_alone_but_needs_a_volume(row):
    image = speckle(11, 13, 3)
    result = run(row, image=image, volume=VOLUME)
    assert type(result["image"]) is np.ndarray and (result["image"] == image).all()
    np.testing.assert_array_equal(result["volume"], run(row, volume=VOLUME)["volume"])
    further = run(row, 0, {"additional_targets": {"scan": "volume"}}, image=image, scan=VOLUME)
    np.testing.assert_array_equal(further["scan"], result["volume"])
    with pytest.raises(ValueError, match=f"{row.name}: needs one of volume"):
        run(row, image=photo())
    assert pickle.loads(pickle.dumps(row.make())) == row.make()


def test_the_48_symmetries_are_equally_likely():
    volume = speckle(2, 3, 4)
    expected = {
        volume.transpose(order)[::z, ::y, ::x].tobytes()
        for order in itertools.permutations(range(3))
        for z, y, x in itertools.product((1, -1), repeat=3)
    }
    counts = collections.Counter(r["volume"].tobytes() for r in draws(wf, "CubicSymmetry", {}, 4800, volume=volume))
    assert counts.keys() == expected and min(counts.values()) > 60


def extent(selected):
    places = np.argwhere(selected)
    return (*places.min(axis=0), *places.max(axis=0), len(places))


@pytest.mark.parametrize(
    ("name", "arguments", "measure"),
    [
        ("RandomCrop3D", {"size": (4, 7, 9)}, lambda volume: np.unravel_index(int(volume.min()) - 1, SHAPE)),
        ("RandomCrop3D", {"size": (12, 14, 20), "pad_if_needed": True}, extent),
        ("CoarseDropout3D", {"num_holes_range": (1, 3), "hole_depth_range": (0.3, 0.8)}, lambda v: extent(v == 0)),
    ],
)
def test_draws_are_albumentations(name, arguments, measure):
    volume = (IDS - 2**53).astype(np.float32)
    assert_same_distribution(name, arguments, lambda result: measure(result["volume"]), volume=volume)


def test_one_axis_is_padded_while_another_is_cropped():
    result = wf.CenterCrop3D((12, 4, 13), pad_if_needed=True, fill=(1, 2, 3))(volume=VOLUME)["volume"]
    np.testing.assert_array_equal(result[1:10], VOLUME[:, 3:7])
    assert (result[[0, 10, 11]] == (1, 2, 3)).all()


@pytest.mark.parametrize("position", ["center", "random"])
def test_padding_meets_both_minimum_and_divisor(position):
    arguments = {"min_zyx": (10, 0, 17), "pad_divisor_zyx": (4, 4, 8), "position": position}
    assert {r["volume"].shape for r in draws(wf, "PadIfNeeded3D", arguments, 20, volume=VOLUME)} == {(12, 12, 24, 3)}


def test_2d_and_3d_transforms_take_turns(backend):
    augment = wf.Compose(
        [wf.Pad3D((1, 0, 2)), wf.Transpose(p=1), wf.CenterCrop3D((5, 17, 3)), ToTensor3D()], backend=backend
    )
    result = augment(volumes=np.stack([VOLUME] * 2), mask3d=IDS)
    expected = np.pad(VOLUME, ((1, 1), (0, 0), (2, 2), (0, 0))).transpose(3, 0, 2, 1)[:, 3:8, :, 4:7]
    assert isinstance(result["volumes"], torch.Tensor) and result["volumes"].is_contiguous()
    np.testing.assert_array_equal(result["volumes"], [expected] * 2)
    assert result["mask3d"].shape == (1, 5, 17, 3)


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("CenterCrop3D", {"size": (10, 1, 1)}, "larger than the volume"),
        ("RandomCrop3D", {"size": (1, 1, 14)}, "larger than the volume"),
        ("RandomCrop3D", {"size": (1, 1)}, "3 values"),
        ("Pad3D", {"padding": (1, 2)}, "3 or 6"),
        ("Pad3D", {"padding": 1, "fill": 300}, "can't hold"),
        ("PadIfNeeded3D", {}, "min_zyx"),
    ],
)
def test_refuses(name, arguments, cause):
    with pytest.raises(ValueError, match=f"{name}.*{cause}"):
        getattr(wf, name)(**arguments)(volume=VOLUME)


@pytest.mark.parametrize("depth", [(1, 2), (-1, 7), (1, -2), (-1, 3), (1, 0.5)], ids=str)
@pytest.mark.parametrize("kernel", ["nearest", "best_class"])
def test_turning_within_slices_matches_scipy_and_the_reference(depth, kernel):
    """`depth` is the step and the first of the slices that are read. Some lie outside the volume."""
    volume, labels = speckle(9, 40, 70) / np.float32(255), speckle(9, 40, 70) // 100
    linear, shift = [[depth[0], 0, 0], [0, 0.31, 0.83], [0, -0.83, 0.31]], [depth[1], 1.37, 40.21]
    turn = Op(lambda frame: [resample(linear, shift, (6, 37, 45), Style("linear", kernel))])
    ours, plain = (wf.Compose([turn], backend=name)(volume=volume, mask3d=labels) for name in ("cpu", "array"))
    expected = ndimage.affine_transform(volume, linear, shift, (6, 37, 45), order=1, mode="nearest")
    np.testing.assert_allclose(ours["volume"], expected, atol=1e-4)
    np.testing.assert_array_equal(ours["mask3d"], plain["mask3d"])


def test_the_next_slice_has_no_say_in_a_tie_within_a_slice(backend):
    labels = speckle(4, 40, 70) // 100
    midway = Op(
        lambda frame: [resample(np.eye(3), [0, 0.5, 0.5], (frame.depth, 40, 70), Style("linear", "best_class"))]
    )
    pipeline = wf.Compose([midway], backend=backend)
    together, *alone = (pipeline(volume=given, mask3d=given)["mask3d"] for given in (labels, *labels[:, None]))
    np.testing.assert_array_equal(together, np.concatenate(alone))
