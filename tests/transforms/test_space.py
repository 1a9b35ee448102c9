"""Volumes in physical space, against SciPy, nibabel and arithmetic."""

import pickle

import nibabel
import numpy as np
import pytest
import torch
from scipy import ndimage

import warpfold as wf
from warpfold.transforms import volumes

from tests.catalogue.volumes import VOLUME_ROWS
from tests.support.devices import DEVICE, on_device, on_host
from tests.support.scans import phantom

VOLUME, LABELS = phantom()[0][..., 0], phantom()[1]
AFFINE = np.array([[0, 0, -1.5, 20], [2, 0, 0, -7], [0, -1, 0, 3], [0, 0, 0, 1]])
RIGID = {
    "Affine3D": {"scale": (0.8, 1.2), "rotate": (-40, 40), "translate": (-2, 2), "border_mode": "replicate"},
    "Spacing": {"pixdim": (1.3, 1.7, 0.9)},
    "Resize3D": {"size": (9, 22, 16)},
    "Orientation": {"axcodes": "SAL"},
    "Flip3D": {"axes": ("L", "S"), "flip_probability": 1},
    "RandomRotate90_3D": {"axes": (0, 2)},
    "RandomPatch3D": {"size": (6, 9, 8), "foreground": 0.5},
    "CropForeground": {"source": "mask3d", "margin": 1},
}
BENT = {
    "ElasticTransform3D": {"max_displacement": 3, "mask_interpolation": "best_class"},
    "SpatialTransform": {"p_rotation": 1, "p_elastic_deform": 1, "elastic_deform_magnitude": (1, 2)},
}
CASES = {**RIGID, **BENT, "LabelPyramid": {}}


def made(name, **changes):
    return getattr(wf, name)(**{**CASES[name], **changes}, p=1)


def indices(shape):
    return np.moveaxis(np.indices(shape, np.float32), 0, -1)


def test_every_transform_of_volumes_has_a_case():
    assert set(volumes.__all__) == {*CASES, *(row.name for row in VOLUME_ROWS), "foreground_locations"}


@pytest.mark.parametrize("names", [[name] for name in RIGID] + [list(RIGID)[:-1]], ids="+".join)
def test_the_returned_affine_says_where_each_voxel_came_from(names, backend):
    pipeline = wf.Compose([made(name) for name in names], backend=backend)
    result = pipeline(volume=VOLUME, mask3d=LABELS, affine=AFFINE, key=1)
    back, shape = np.linalg.inv(AFFINE) @ result["affine"], result["volume"].shape
    expected = ndimage.affine_transform(VOLUME, back, output_shape=shape, order=1, mode="nearest")
    labels = ndimage.affine_transform(LABELS, back, output_shape=shape, order=0, mode="nearest")
    assert np.abs(result["volume"] - expected).mean() < 0.02 and (result["mask3d"] != labels).mean() < 0.01
    assert not np.allclose(back, np.eye(4))
    assert pipeline.explain(volume=VOLUME, affine=AFFINE, mask3d=LABELS, key=1).count("resampling") <= 2


@pytest.mark.parametrize("codes", ["RAS", "LPS", "SAL", "IRP"])
def test_orientation_is_nibabels(codes):
    turn = nibabel.orientations.ornt_transform(nibabel.io_orientation(AFFINE), nibabel.orientations.axcodes2ornt(codes))
    expected = nibabel.Nifti1Image(VOLUME, AFFINE).as_reoriented(turn)
    result = wf.Compose([wf.Orientation(codes)])(volume=VOLUME, affine=AFFINE)
    np.testing.assert_array_equal(result["volume"], expected.dataobj)
    np.testing.assert_allclose(result["affine"], expected.affine, atol=1e-9)


def test_a_ball_in_thick_slices_stays_a_ball():
    ball = np.float32(np.linalg.norm((indices((16, 64, 64)) - (7.5, 31.5, 31.5)) * (4, 1, 1), axis=-1) < 20)
    result = wf.Compose([wf.Affine3D(rotate={"x": 90}, p=1)])(volume=ball, spacing=(4, 1, 1))
    across = np.ptp(np.argwhere(result["volume"] > 0.4), axis=0) + 1
    np.testing.assert_allclose(across, (10, 40, 40), atol=1)
    np.testing.assert_allclose(result["spacing"], (4, 1, 1))


def test_a_label_map_on_another_grid_is_refused():
    with pytest.raises(ValueError, match="mask3d"):
        wf.Compose([wf.Affine3D(translate=4, p=1)])(volume=np.zeros((32,) * 3), mask3d=np.zeros((16,) * 3))


@pytest.mark.parametrize(("spacing", "flat"), [((5, 1, 1), True), ((2, 1, 1), False)])
def test_anisotropic_patches_turn_in_plane(spacing, flat):
    warp = wf.Affine3D(rotate=(20, 30), scale=(0.7, 0.8), in_plane="auto", border_mode="replicate", p=1)
    depths = indices(LABELS.shape)[..., 0]
    assert np.allclose(wf.Compose([warp])(volume=depths, spacing=spacing)["volume"], depths, atol=1e-4) == flat


RESPACINGS = {
    "1 to 1.5": (wf.Spacing(1.5), 61),
    "1 to 2": (wf.Spacing(2), 60),
    "1 to 3": (wf.Spacing(3), 61),
    "halved": (wf.Resize3D((30, 30, 30)), 60),
    "scaled": (wf.Affine3D(scale=0.5, p=1), 60),
    "nnU-Net's": (wf.SpatialTransform(p_scaling=1, scaling=2), 60),
}


@pytest.mark.parametrize("kernel", ["nearest", "best_class"])
@pytest.mark.parametrize("name", RESPACINGS)
def test_ties_do_not_shift_labels(name, kernel):
    """Each voxel's label is its index, so it tells how far from its place it was taken."""
    transform, side = RESPACINGS[name]
    labels = indices((side,) * 3).astype(np.int16)
    result = wf.Compose([transform], mask_interpolation=kernel)(mask3d=labels, affine=np.eye(4))
    places = indices(result["mask3d"].shape[:3]) @ result["affine"][:3, :3].T + result["affine"][:3, 3]
    errors = (result["mask3d"] - places)[((places >= 0) & (places <= side - 1)).all(axis=-1)]
    assert abs(errors).max() == pytest.approx(0.5)
    assert abs(errors.mean(axis=0)).max() < 0.03


@pytest.mark.device
def test_ties_fall_alike_on_every_back_end_and_in_a_replay():
    labels = np.random.default_rng(0).integers(0, 99, (8, 10, 12), np.int16)
    steps, data = [wf.Spacing(2), wf.Flip3D(flip_probability=1)], {"mask3d": labels, "spacing": (1, 1, 1)}
    expected = labels[np.ix_([1, 2, 5, 6], [1, 2, 5, 6, 9], [1, 2, 5, 6, 9, 10])][::-1, ::-1, ::-1]
    for options in ({}, {"backend": "array"}, {"fuse": False}):
        np.testing.assert_equal(wf.Compose(steps, **options)(**data)["mask3d"], expected)
    on_device = wf.Compose(steps, backend="triton")(mask3d=torch.tensor(labels, device=DEVICE), spacing=(1, 1, 1))
    np.testing.assert_equal(on_device["mask3d"].cpu().numpy(), expected)
    record = wf.ReplayCompose(steps)(**data)["replay"]
    np.testing.assert_equal(wf.ReplayCompose.replay(record, **data)["mask3d"], expected)


def test_best_class_is_the_largest_trilinear_weight(backend):
    labels = np.random.default_rng(0).choice([0, 3, 700], LABELS.shape).astype(np.int16)
    pipeline = wf.Compose([made("Affine3D", mask_interpolation="best_class")], backend=backend)
    result = pipeline(volume=VOLUME, mask3d=labels, affine=np.eye(4), key=2)
    weights = [
        ndimage.affine_transform(1.0 * (labels == id), result["affine"], order=1, mode="nearest") for id in (0, 3, 700)
    ]
    assert (result["mask3d"] != np.take([0, 3, 700], np.argmax(weights, 0))).mean() < 2e-3


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.int32, np.int64])
@pytest.mark.parametrize("channels", [1, 2])
def test_best_class_agrees_with_the_reference_within_labels_and_between_them(dtype, channels):
    blocks = np.random.default_rng(0).choice([0, 3, np.iinfo(dtype).max], (3, 3, 3, channels)).astype(dtype)
    labels = blocks.repeat(4, 0).repeat(6, 1).repeat(14, 2)
    for warp, data in (
        (made("Affine3D"), {"mask3d": labels}),
        (made("Affine3D"), {"mask3d": labels[:, :1, ::-1]}),
        (wf.Resize3D((6, 9, 21)), {"mask3d": labels}),
        (wf.Rotate(p=1), {"mask": labels[0]}),
    ):
        ours, expected = (
            wf.Compose([warp], mask_interpolation="best_class", backend=name)(**data, key=1)
            for name in ("cpu", "array")
        )
        np.testing.assert_equal(ours, expected)


@pytest.mark.parametrize("name", [*RIGID, *BENT])
def test_points_stay_on_their_voxels(name):
    points = np.array([[10.0, 8, 6], [9, 7, 7], [11, 9, 7]])
    pipeline = wf.Compose([made(name)], keypoint_params=wf.KeypointParams("xyz", remove_invisible=False))
    seen = 0
    for key in range(4):
        result = pipeline(volume=indices(LABELS.shape), mask3d=LABELS, keypoints=points, affine=AFFINE, key=key)
        at = np.asarray(result["keypoints"])[:, ::-1]
        inside = ((at >= 0) & (at <= np.subtract(result["mask3d"].shape, 1))).all(axis=1)
        found = [ndimage.map_coordinates(result["volume"][..., axis], at.T, order=1) for axis in (2, 1, 0)]
        np.testing.assert_allclose(np.transpose(found)[inside], points[inside], atol=0.25)
        seen += inside.sum()
    assert seen


@pytest.mark.parametrize(("axes", "swapped"), [((0,), True), ((0, 2), False), ((0, 1, 2), True)])
def test_sides_swap_on_a_mirror(axes, swapped):
    result = wf.Compose([wf.Flip3D(axes, 1)], sided_ids={"mask3d": [(1, 2)]})(volume=VOLUME, mask3d=LABELS)
    np.testing.assert_array_equal(
        result["mask3d"], np.take([0, 2, 1, 3] if swapped else range(4), np.flip(LABELS, axes))
    )


@pytest.mark.parametrize("given", [False, True], ids=["found", "given"])
def test_patches_from_a_memory_map_hold_the_foreground(given, tmp_path):
    labels = np.zeros((40, 50, 60), np.uint8)
    labels[31, 4, 47] = 2
    np.save(tmp_path / "scan.npy", np.int16(labels) * 900 - 1000)
    extra = {"locations": wf.foreground_locations(labels)} if given else {}
    scan = {"volume": np.load(tmp_path / "scan.npy", mmap_mode="r"), "mask3d": labels, **extra}
    pipeline = wf.Compose([wf.Flip3D(), wf.RandomPatch3D((8, 8, 8), foreground=0.5)])
    results = [pipeline(**scan, key=key) for key in range(120)]
    assert all((np.int16(result["mask3d"]) * 900 - 1000 == result["volume"]).all() for result in results)
    assert 40 < sum(result["mask3d"].any() for result in results) < 80


def test_foreground_locations_are_voxels_of_their_class():
    found = wf.foreground_locations(LABELS, per_class=20)
    assert {label: (len(np.unique(at, axis=0)), set(LABELS[tuple(at.T)])) for label, at in found.items()} == {
        label: (20, {label}) for label in (1, 2, 3)
    }


def test_crop_foreground_is_the_bounding_box():
    (box,) = ndimage.find_objects(np.uint8(LABELS > 0))
    np.testing.assert_array_equal(wf.CropForeground("mask3d")(volume=VOLUME, mask3d=LABELS)["volume"], VOLUME[box])


def test_a_batch_has_the_affines_and_pyramids_of_its_samples():
    pipeline = wf.Compose([made("Affine3D"), wf.RandomPatch3D((8, 12, 16)), wf.LabelPyramid((1, 0.5, (1, 0.25, 0.25)))])
    data = {"volume": torch.tensor(VOLUME)[None], "mask3d": torch.tensor(LABELS)[None]}
    batch = pipeline.batch(
        **{name: torch.stack([tensor] * 2) for name, tensor in data.items()}, affine=[AFFINE] * 2, keys=[4, 5]
    )
    single = pipeline(**data, affine=AFFINE, key=5)
    np.testing.assert_allclose(batch["affine"][1], single["affine"])
    for level, size in enumerate([(8, 12, 16), (4, 6, 8), (8, 3, 4)]):
        expected = torch.nn.functional.interpolate(single["mask3d"][None].float(), size, mode="nearest-exact")[0]
        assert torch.equal(single["mask3d_pyramid"][level], expected.short())
        assert torch.equal(batch["mask3d_pyramid"][level][1], expected.short())


@pytest.mark.device
@pytest.mark.parametrize("engine", ["array", "triton"])
@pytest.mark.parametrize("name", CASES)
def test_back_ends_agree_on_a_saved_pipeline(name, engine):
    expected = wf.Compose([made(name)])(volume=VOLUME, mask3d=LABELS, affine=AFFINE, key=3)
    pipeline = pickle.loads(pickle.dumps(wf.from_dict(wf.to_dict(wf.Compose([made(name)], backend=engine)))))
    result = pipeline(volume=on_device(VOLUME, False), mask3d=on_device(LABELS, False), affine=AFFINE, key=3)
    assert result["volume"].device == DEVICE
    assert np.abs(on_host(result["volume"], False) - expected["volume"]).mean() < 0.02
    assert (on_host(result["mask3d"], False) != expected["mask3d"]).mean() < 2e-3


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("Spacing", {}, "Spacing.*pass spacing="),
        ("Orientation", {"spacing": (1, 1, 1)}, "Orientation.*affine"),
        ("Spacing", {"spacing": (1, 0, 1)}, "spacing: must be above 0"),
        ("Spacing", {"affine": np.zeros((4, 4))}, "affine: must be invertible"),
        ("Spacing", {"affine": AFFINE, "spacing": (1, 1, 1)}, "the affine's is"),
        ("CropForeground", {}, "CropForeground.*mask3d"),
    ],
)
def test_refuses(name, data, cause):
    with pytest.raises(ValueError, match=cause):
        wf.Compose([made(name)])(volume=VOLUME, **data)
