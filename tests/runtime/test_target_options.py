"""A target's own interpolation, fill, scale, colours, holes and grid."""

import nibabel
import numpy as np
import pytest
from scipy import ndimage

import warpfold as wf

from tests.support.pictures import smooth, speckle

IMAGE = speckle(40, 56, 3)


def run(transforms, targets, key=0, backend="auto", **data):
    return wf.Compose(transforms, additional_targets=targets, backend=backend)(**data, key=key)


def enlarged(array, times, axes=(0, 1)):
    for axis in axes:
        array = array.repeat(times, axis)
    return array


def test_a_heatmap_sits_beside_class_ids(backend):
    heat, ids = smooth(40, 56)[..., 0].astype(np.float32), IMAGE[..., 0] // 64
    targets = {"heat": {"kind": "mask", "interpolation": "linear", "fill": np.nan}, "mask": {"fill": 255}}
    out = run([wf.Rotate((20, 20), fill_mask=7, p=1)], targets, backend=backend, mask=ids, heat=heat)
    np.testing.assert_array_equal(out["mask"], run([wf.Rotate((20, 20), fill_mask=255, p=1)], None, mask=ids)["mask"])
    np.testing.assert_array_equal(np.isnan(out["heat"]), out["mask"] == 255)
    expected = ndimage.rotate(heat, 20, reshape=False, order=1, mode="nearest")
    assert np.nanmax(abs(out["heat"] - expected)) < 0.01


def test_the_options_of_the_image_hold_in_every_kind_of_call():
    augment = wf.Compose([wf.Resize(80, 112), wf.Pad(1)], additional_targets={"image": {"interpolation": 0, "fill": 9}})
    expected = np.pad(enlarged(IMAGE, 2), ((1, 1), (1, 1), (0, 0)), constant_values=9)
    for _ in range(20):
        np.testing.assert_array_equal(augment(image=IMAGE)["image"], expected)
    np.testing.assert_array_equal(augment.batch(image=np.stack([IMAGE] * 3))["image"][2], expected)


def test_integers_hold_no_nan():
    for name in ("image", "mask"):
        with pytest.raises(ValueError, match=f"{name}: Pad: uint8 can't hold the fill nan"):
            run([wf.Pad(1)], {name: {"fill": np.nan}}, **{name: IMAGE})


SCALES = {"sharp": {"kind": "image", "scale": 3}, "mask": {"scale": 0.25}, "bands": {"kind": "image", "scale": 0.5}}


def test_crops_and_pads_land_on_whole_pixels_of_every_scale():
    coarse = speckle(10, 14, 3)
    data = {"image": enlarged(coarse, 4), "sharp": enlarged(coarse, 12), "mask": coarse, "bands": enlarged(coarse, 2)}
    transforms = [wf.RandomCrop(24, 28), wf.PadIfNeeded(36, 32, position="random"), wf.D4(p=1)]
    augment = wf.ReplayCompose(transforms, additional_targets=SCALES)
    results = [augment(**data, key=key) for key in range(8)]
    assert len({out["mask"].tobytes() for out in results}) == 8
    for out in [*results, wf.ReplayCompose.replay(results[0]["replay"], **data)]:
        for name, times in (("image", 4), ("sharp", 12), ("bands", 2)):
            np.testing.assert_array_equal(out[name], enlarged(out["mask"], times))
    back = wf.ReplayCompose.undo(results[0]["replay"], mask=results[0]["mask"])["mask"]
    shown = back.any(axis=-1)
    assert shown.sum() == 6 * 7 and (back[shown] == coarse[shown]).all()


def test_a_resize_keeps_each_scale():
    image = smooth(40, 56)
    out = run([wf.RandomResizedCrop((24, 32))], SCALES, image=image, sharp=enlarged(image, 3), mask=image[::4, ::4])
    assert (out["sharp"].shape, out["mask"].shape) == ((72, 96, 3), (6, 8, 3))
    assert abs(out["sharp"][1::3, 1::3] - out["image"].astype(float)).mean() < 2


def test_a_flow_with_a_scale_stays_in_its_own_pixels():
    flow = np.ones((10, 14, 2), np.float32)
    out = run([wf.Resize(80, 56)], {"flow": {"kind": "flow", "scale": 0.25}}, image=IMAGE, flow=flow)
    np.testing.assert_array_equal(out["flow"], np.tile([1, 2], (20, 14, 1)))


def test_a_volume_with_a_scale_gets_the_same_patch():
    coarse = speckle(5, 6, 7)
    transforms = [wf.RandomCrop3D((4, 6, 8)), wf.Flip3D(p=1)]
    for key in range(4):
        data = {"volume": enlarged(coarse, 2, (0, 1, 2)), "mask3d": coarse, "spacing": (2, 1, 1)}
        out = run(transforms, {"mask3d": {"scale": 0.5}}, key, **data)
        np.testing.assert_array_equal(out["volume"], enlarged(out["mask3d"], 2, (0, 1, 2)))


def test_separate_colours_share_their_geometry():
    targets = {"right": {"kind": "image", "separate": 1}, "rare": {"kind": "image", "separate": 0.3}, "same": "image"}
    geometry = [wf.RandomCrop(20, 30), wf.RandomRotate90(p=1)]
    augment = wf.ReplayCompose([*geometry, wf.RGBShift(p=1)], additional_targets=targets)
    data = dict.fromkeys(["image", *targets], IMAGE // 2 + 64)
    results = [augment(**data, key=key) for key in range(40)]
    for out in results:
        shifts = out["right"].astype(int) - out["image"]
        assert shifts.any() and np.ptp(shifts, axis=(0, 1)).max() <= 1
        np.testing.assert_array_equal(out["same"], out["image"])
    assert 5 <= sum((out["rare"] != out["image"]).any() for out in results) <= 20
    np.testing.assert_array_equal(wf.ReplayCompose.replay(results[0]["replay"], **data)["right"], results[0]["right"])


@pytest.mark.parametrize("dropout", [wf.CoarseDropout, wf.GridDropout, wf.Erasing, wf.XYMasking])
def test_a_target_may_be_spared_holes(dropout):
    arguments = {"num_masks_x": 1, "mask_x_length": 5} if dropout is wf.XYMasking else {}
    transforms, data = [dropout(**arguments, p=1)], {"image": IMAGE, "second": IMAGE}
    out = run(transforms, {"image": {"holes": False}, "second": "image"}, **data)
    np.testing.assert_array_equal(out["image"], IMAGE)
    np.testing.assert_array_equal(out["second"], run(transforms, None, image=IMAGE)["image"])
    assert (out["second"] != IMAGE).any()


CT_AFFINE = np.array([[2, 0, 0, -9], [0, 1, 0, -8], [0, 0, 1, -10], [0, 0, 0, 1.0]])
PET_AFFINE = np.array([[0, -3, 0, 24], [2.5, 0, 0, -20], [0, 0, 4, -25], [0, 0, 0, 1.0]])
REGRID = {"pet": {"kind": "volume", "regrid": True}}


def world(shape, affine):
    """A volume whose three channels are the world's coordinates of each voxel."""
    return (np.indices(shape).transpose(1, 2, 3, 0) @ affine[:3, :3].T + affine[:3, 3]).astype(np.float32)


def test_volumes_on_different_grids_meet_in_one_resampling(backend):
    data = {"volume": world((10, 18, 20), CT_AFFINE), "pet": world((17, 16, 13), PET_AFFINE)}
    data.update(affine=CT_AFFINE, pet_affine=PET_AFFINE)
    transforms = [wf.Affine3D(rotate=(10, 20), p=1), wf.CenterCrop3D((4, 6, 8)), wf.Flip3D(p=1)]
    augment = wf.Compose(transforms, additional_targets=REGRID, backend=backend)
    out = augment(**data, key=0)
    np.testing.assert_allclose(out["pet"], world((4, 6, 8), out["affine"]), atol=1e-3)
    np.testing.assert_allclose(out["pet"], out["volume"], atol=1e-3)
    np.testing.assert_array_equal(out["pet_affine"], out["affine"])
    assert "pass 2" not in augment.explain(**data)
    batch = augment.batch(**{name: [value] * 2 for name, value in data.items()}, keys=[1, 0])
    for name in ("pet", "pet_affine"):
        np.testing.assert_array_equal(batch[name][1], out[name])
    loaded = next(iter(wf.Loader([data] * 2, augment, batch_size=2)))
    np.testing.assert_allclose(np.asarray(loaded["pet"]), np.asarray(loaded["volume"]), atol=1e-3)


def test_a_grid_of_the_other_handedness_swaps_no_sides():
    labels = np.ones((4, 4, 4), np.uint8)
    reversed_affine = np.array([[-1, 0, 0, 3], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    for transforms, expected in (([], 1), ([wf.Flip3D([1], flip_probability=1)], 2)):
        augment = wf.Compose(
            transforms, additional_targets={"mask3d": {"regrid": True}}, sided_ids={"mask3d": [(1, 2)]}
        )
        out = augment(volume=labels, affine=np.eye(4), mask3d=labels, mask3d_affine=reversed_affine)
        assert (out["mask3d"] == expected).all()


def test_scans_bring_their_own_grids(tmp_path):
    for name, shape, affine in (("ct", (10, 18, 20), CT_AFFINE), ("pet", (17, 16, 13), PET_AFFINE)):
        nibabel.save(nibabel.Nifti1Image(world(shape, affine)[..., 0], affine), tmp_path / f"{name}.nii")
    transforms = [wf.RandomCrop3D((3, 4, 5)), wf.Lambda(image=lambda image, **_: image + 1), wf.Flip3D(p=1)]
    out = run(transforms, REGRID, volume=tmp_path / "ct.nii", pet=tmp_path / "pet.nii")
    np.testing.assert_allclose(out["pet"], world((3, 4, 5), out["affine"])[..., 0] + 1, atol=1e-4)


@pytest.mark.parametrize(
    ("targets", "message"),
    [
        ({"a": {"fill": 0}}, "a: 'kind' is missing"),
        ({"a": {"kind": "mask", "fil": 0}}, "a: unknown option 'fil'.*fill"),
        ({"a": {"kind": "flow", "fill": 1}}, "a: fill: .* must be 0 or NaN"),
        ({"a": {"kind": "mask", "fill": np.inf}}, "a: fill"),
        ({"a": {"kind": "mask", "separate": 1}}, "a: separate is for image"),
        ({"a": {"kind": "image", "scale": 0}}, "a: scale"),
        ({"a": {"kind": "depth", "interpolation": "best_class"}}, "'best_class' is for masks"),
        ({"a": {"kind": "volume", "regrid": True, "scale": 2}}, "can't also have a scale"),
        ({"mask": "depth"}, "has a meaning already"),
        ({"mask": {"per_frame": True}}, "has a meaning already"),
    ],
)
def test_bad_options_are_refused(targets, message):
    with pytest.raises((TypeError, ValueError), match=message):
        wf.Compose([], additional_targets=targets)


@pytest.mark.parametrize(
    ("targets", "data", "message"),
    [
        (SCALES, {"image": IMAGE, "mask": IMAGE[:11, :14]}, r"mask: its size is \(11, 14\).*its scale is 0.25"),
        (SCALES, {"mask": IMAGE}, "mask: scale and regrid refer to another target"),
        (SCALES, {"image": IMAGE, "mask": IMAGE[:10, :14]}, "RandomGridShuffle: it assembles a canvas"),
        ({"image": {"separate": 1}}, {"image": IMAGE}, "image: the first target has the shared draw"),
        (REGRID, {"volume": IMAGE, "pet": IMAGE, "pet_affine": PET_AFFINE}, "the call's `affine`"),
        (REGRID, {"volume": IMAGE, "pet": IMAGE, "affine": CT_AFFINE}, "pass that as pet_affine="),
        (REGRID, {"volume": IMAGE, "pet": IMAGE, "affine": CT_AFFINE, "pet_affine": np.eye(3)}, "pet_affine: expected"),
    ],
)
def test_calls_that_contradict_the_options_are_refused(targets, data, message):
    with pytest.raises(ValueError, match=message):
        run([wf.RandomGridShuffle(p=1)], targets, **data)


STAIN = wf.HEStain(method="macenko", p=1)


@pytest.mark.parametrize("member", [STAIN, wf.SelectiveRegionTransform([wf.InvertImg(p=1), STAIN])])
def test_a_draw_that_looks_at_the_picture_serves_other_sizes_and_types(member):
    image = speckle(10, 12, 3)  # so small that the stains are estimated from every pixel
    given = {"fine": enlarged(image, 2), "floats": image / np.float32(255), "mask": np.ones((10, 12), np.uint8)}
    out = run([member], {"fine": {"kind": "image", "scale": 2}, "floats": "image"}, image=image, **given)
    np.testing.assert_allclose(out["fine"][::2, ::2], out["image"], atol=2)
    np.testing.assert_allclose(out["floats"] * 255, out["image"], atol=2)
