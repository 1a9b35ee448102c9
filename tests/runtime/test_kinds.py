"""Depth, flow, disparity, normals, vector fields and cameras, against arithmetic."""

import json
import pickle

import albumentations
import numpy as np
import pytest
import torch

import warpfold as wf

from tests.support.devices import on_device, on_host
from tests.support.pictures import speckle
from tests.support.scenes import HEIGHT, PAIR, WIDTH, misses, motion, pair, positions

IMAGE = speckle(HEIGHT, WIDTH, 3)
FLOW = motion(positions())
DEPTH = 1 + speckle(HEIGHT, WIDTH, 1)[..., 0].astype(np.float32)
NORMALS = np.broadcast_to(np.float32([0.6, 0, 0.8]), (HEIGHT, WIDTH, 3))
CAMERA = np.array([[70, 0, 41], [0, 72, 30], [0, 0, 1.0]])
KINDS = {name: name for name in ("depth", "flow", "disparity", "normals")} | {"camera": "intrinsics"}
EVERY = {"image": IMAGE, "depth": DEPTH, "flow": FLOW, "normals": NORMALS, "camera": CAMERA}
MATRICES = [wf.RandomResizedCrop((48, 64), (0.6, 1)), wf.HorizontalFlip(p=1), wf.Rotate((25, 25), fill_mask=9, p=1)]


def run(transforms, targets=KINDS, key=0, backend="auto", fuse=True, **data):
    return wf.Compose(transforms, additional_targets=targets, backend=backend, fuse=fuse)(**data, key=key)


@pytest.mark.parametrize(
    "transforms",
    [
        MATRICES,
        [wf.Transpose(p=1), wf.Affine(scale={"x": (1.4, 1.4), "y": (0.8, 0.8)}, shear=9, p=1), wf.VerticalFlip(p=1)],
        [wf.Perspective((0.15, 0.15), p=1), wf.Resize(70, 70)],
        [wf.HorizontalFlip(p=1), wf.OpticalDistortion((0.5, 0.5), p=1), wf.Rotate((10, 10), p=1)],
    ],
)
def test_warping_the_second_frame_by_the_flow_gives_the_first(transforms, backend):
    missed = misses(run(transforms, PAIR, backend=backend, **pair()))
    assert np.isfinite(missed).mean() > 0.5 and np.nanpercentile(missed, 97) < 0.03


@pytest.mark.parametrize(("border", "mode"), [("reflect", "symmetric"), ("reflect_101", "reflect"), ("wrap", "wrap")])
def test_a_border_that_mirrors_the_picture_mirrors_its_vectors(border, mode):
    out = run([wf.Pad((7, 5), border_mode=border)], flow=FLOW, normals=NORMALS, disparity=DEPTH)
    signs = np.ones((HEIGHT + 10, WIDTH + 14, 3), np.float32)
    if mode != "wrap":
        signs[:, :7, 0] = signs[:, -7:, 0] = signs[:5, :, 1] = signs[-5:, :, 1] = -1
    for name, given in (("flow", FLOW), ("normals", NORMALS), ("disparity", DEPTH[..., None])):
        expected = np.pad(given, ((5, 5), (7, 7), (0, 0)), mode) * signs[..., : given.shape[-1]]
        np.testing.assert_allclose(np.atleast_3d(out[name]), expected, atol=1e-6)


def test_sparse_flow_keeps_its_validity():
    valid = speckle(HEIGHT, WIDTH, 1) > 200
    sparse = np.concatenate([np.where(valid, np.float32([4, 2]), np.nan), valid], axis=-1, dtype=np.float32)
    targets = {"flow": {"kind": "flow", "fill": np.nan}, "valid": "mask"}
    transforms = [wf.Resize(2 * HEIGHT, 3 * WIDTH), wf.HorizontalFlip(p=1), wf.Pad(3)]
    out = run(transforms, targets, flow=sparse, valid=valid[..., 0])
    np.testing.assert_array_equal(out["flow"][..., 2], out["valid"])
    np.testing.assert_allclose(out["flow"][out["valid"]], np.tile([-12, 4, 1], (6 * valid.sum(), 1)), rtol=1e-6)
    assert np.isnan(out["flow"][~out["valid"]][:, :2]).all()


def test_disparity_scales_along_rows_and_refuses_to_turn():
    out = run([wf.Resize(HEIGHT, 2 * WIDTH), wf.VerticalFlip(p=1)], disparity=DEPTH)
    np.testing.assert_array_equal(out["disparity"], 2 * DEPTH[::-1].repeat(2, 1))
    np.testing.assert_array_equal(run([wf.HorizontalFlip(p=1)], disparity=DEPTH)["disparity"], -DEPTH[:, ::-1])
    with pytest.raises(ValueError, match="disparity: Rotate: it turns or bends rows"):
        run(MATRICES, disparity=DEPTH)


@pytest.mark.parametrize("dtype", [np.float32, np.uint16])
def test_depth_is_selected_and_zero_outside(dtype):
    depth = DEPTH.astype(dtype) * 7
    transforms = [wf.Rotate((25, 25), mask_interpolation="linear", fill_mask=3, p=1), wf.Morphological(p=1)]
    out = run(transforms, depth=depth)["depth"]
    np.testing.assert_array_equal(out, run([wf.Rotate((25, 25), p=1)], mask=depth)["mask"])
    assert out.dtype == dtype and out[0, 0] == 0


def test_depth_may_shrink_with_a_zoom():
    out = run([wf.Resize(2 * HEIGHT, 2 * WIDTH)], {"depth": {"kind": "depth", "zooms": True}}, depth=DEPTH)
    np.testing.assert_array_equal(out["depth"], DEPTH.repeat(2, 0).repeat(2, 1) / 2)


def test_holes_clear_a_field_only_if_they_fill_masks():
    for fill_mask, expected in ((None, 1), (255, 0)):
        out = run([wf.CoarseDropout(fill_mask=fill_mask, p=1)], image=IMAGE | 1, depth=DEPTH, flow=FLOW)
        hole = (out["image"] == 0).all(axis=-1)
        assert hole.any()
        np.testing.assert_array_equal(out["depth"], np.where(hole, DEPTH * expected, DEPTH))
        np.testing.assert_array_equal(out["flow"], np.where(hole[..., None], FLOW * expected, FLOW))


@pytest.mark.parametrize("y_up", [False, True])
def test_the_normals_of_a_sphere_are_the_same_after_a_turn_or_a_mirror(y_up):
    across = (positions(41, 41) - 20) / 30 * (1, -1 if y_up else 1)
    sphere = np.dstack([across, np.sqrt(1 - (across**2).sum(-1))]).astype(np.float32)
    targets = {"normals": {"kind": "normals", "interpolation": "linear", "y_up": y_up}}
    for transforms in (
        [wf.Rotate((33, 33), p=1)],
        [wf.Transpose(p=1)],
        [wf.Rotate((70, 70), p=1), wf.VerticalFlip(p=1)],
    ):
        out = run(transforms, targets, normals=sphere)["normals"]
        np.testing.assert_allclose(out[8:-8, 8:-8], sphere[8:-8, 8:-8], atol=2e-3)
        lengths = np.linalg.norm(out, axis=-1)
        np.testing.assert_allclose(lengths[lengths > 0], 1, atol=1e-5)


def test_a_stretch_leaves_normals_as_they_are():
    np.testing.assert_allclose(
        run([wf.Resize(20, 99)], normals=NORMALS)["normals"], np.tile(NORMALS[0, 0], (20, 99, 1)), atol=1e-6
    )


@pytest.mark.parametrize("transforms", [MATRICES, [wf.Transpose(p=1), wf.Perspective(p=1), wf.Pad(4)]])
def test_a_point_projected_by_the_new_camera_lands_on_its_keypoint(transforms):
    scene = np.array([[0.1, 0.2, 2], [-0.3, 0.1, 3], [0, -0.2, 1.5]])

    def projected(camera):
        points = scene @ camera.T
        return points[:, :2] / points[:, 2:]

    augment = wf.Compose(transforms, None, wf.KeypointParams("xy", remove_invisible=False), KINDS)
    for key in range(20):  # the later draws are native
        out = augment(image=IMAGE, camera=CAMERA, keypoints=projected(CAMERA), key=key)
        np.testing.assert_allclose(projected(out["camera"]), out["keypoints"], atol=1e-6)


@pytest.mark.parametrize("transform", [wf.ElasticTransform(p=1), wf.RandomGridShuffle(p=1)])
def test_no_camera_describes_a_warp_or_a_mix(transform):
    with pytest.raises(ValueError, match=f"camera: {type(transform).__name__} is no matrix map"):
        run([transform], image=IMAGE, camera=CAMERA)


def test_each_piece_of_a_mosaic_scales_its_own_vectors():
    def sample(side):
        """Each vector is a tenth of the picture's side, whose ramp says how far the mosaic scales it."""
        ramp = (positions(side, side) / side).astype(np.float32)
        return {"image": speckle(side, side), "ramp": ramp, "flow": np.full((side, side, 2), side / 10, np.float32)}

    targets = {"flow": "flow", "ramp": {"kind": "mask", "interpolation": "linear"}}
    transforms = [wf.Mosaic(target_size=(80, 80), cell_shape=(48, 48), p=1), wf.HorizontalFlip(p=1)]
    out = run(transforms, targets, **sample(24), mosaic_metadata=[sample(side) for side in (30, 60, 96)])
    for y, x in ((12, 12), (12, 68), (68, 12), (68, 68)):
        slopes = (out["ramp"][y + 1, x + 1] - out["ramp"][y - 1, x - 1]) / 2
        np.testing.assert_allclose(out["flow"][y, x] * slopes, 0.1, rtol=1e-3)


class Mirror(wf.DualTransform):
    def apply(self, img, **params):
        return img[:, ::-1]


def test_an_opaque_function_may_colour_but_not_move():
    colouring = [wf.HorizontalFlip(p=1), wf.Lambda(image=lambda image, **_: 255 - image), wf.Transpose(p=1)]
    out, expected = run(colouring, **EVERY), run(colouring[::2], **EVERY)
    for name in EVERY.keys() - {"image"}:
        np.testing.assert_array_equal(out[name], expected[name])
    np.testing.assert_array_equal(run([Mirror(p=1)], image=IMAGE, depth=DEPTH)["depth"], DEPTH[:, ::-1])
    for name in ("flow", "normals", "camera"):
        with pytest.raises(ValueError, match=f"Mirror: an opaque function can't carry {name}"):
            run([Mirror(p=1)], image=IMAGE, **{name: EVERY[name]})


def test_a_transform_by_itself_takes_kinds_too():
    flip, mirror = wf.HorizontalFlip(p=1), Mirror(p=1)
    for transform in (flip, mirror):
        transform.add_targets({"flow": PAIR["flow"]})
    np.testing.assert_array_equal(flip(image=IMAGE, flow=FLOW)["flow"], FLOW[:, ::-1] * (-1, 1))
    with pytest.raises(ValueError, match="Mirror: an opaque function can't carry flow"):
        mirror(image=IMAGE, flow=FLOW)


def test_albumentations_transforms_move_depth_and_refuse_flow():
    members = [albumentations.InvertImg(p=1), albumentations.VerticalFlip(p=1)]
    targets = {"depth": {"kind": "depth", "fill": np.nan}, "flow": PAIR["flow"]}
    np.testing.assert_array_equal(run(members, targets, image=IMAGE, depth=DEPTH)["depth"], DEPTH[::-1])
    np.testing.assert_array_equal(run(members[:1], targets, image=IMAGE, flow=FLOW)["flow"], FLOW)
    with pytest.raises(ValueError, match="can't carry flow"):
        run(members, targets, image=IMAGE, flow=FLOW)


def test_an_opaque_function_may_move_a_flow_itself():
    class Careful(Mirror):
        def __call__(self, force_apply=False, **data):
            return {**data, "image": data["image"][:, ::-1], "flow": data["flow"][:, ::-1] * np.float32([-1, 1])}

    out, expected = (
        run([wf.Transpose(p=1), last], image=IMAGE, flow=FLOW) for last in (Careful(), wf.HorizontalFlip(p=1))
    )
    np.testing.assert_array_equal(out["flow"], expected["flow"])


def test_tensors_have_their_components_first():
    out, plain = run([*MATRICES, wf.Normalize(), wf.ToTensorV2()], **EVERY), run(MATRICES, **EVERY)
    assert out["depth"].shape == (48, 64) and out["flow"].shape == (2, 48, 64)
    np.testing.assert_array_equal(out["normals"].permute(1, 2, 0), plain["normals"])


@pytest.mark.parametrize(
    ("backend", "last"),
    [
        ("array", wf.NoOp()),
        ("triton", wf.NoOp()),
        pytest.param("array", wf.GridDistortion(border_mode="reflect", p=1), marks=pytest.mark.slow),
        pytest.param("triton", wf.GridDistortion(border_mode="reflect", p=1), marks=pytest.mark.slow),
    ],
)
def test_tensors_on_other_back_ends_agree(backend, last):
    data = {"flow": FLOW, "normals": NORMALS}
    out = run([*MATRICES, last], backend=backend, **{name: on_device(value) for name, value in data.items()})
    for name, expected in run([*MATRICES, last], **data).items():
        assert np.isclose(on_host(out[name]), expected, atol=2e-3).mean() > 0.99


@pytest.mark.parametrize("fuse", [True, False])
def test_undo_takes_a_flow_of_halves_back_through_a_warp(fuse):
    transforms = [wf.OpticalDistortion((0.4, 0.4), p=1), wf.Rotate((20, 20), p=1)]
    out = wf.ReplayCompose(transforms, additional_targets=PAIR, fuse=fuse, backend="array")(
        flow=FLOW.astype(np.float16)
    )
    back = wf.ReplayCompose.undo(out["replay"], flow=out["flow"])["flow"]
    assert back.dtype == np.float16 and np.nanmedian(abs(out["flow"] - FLOW)) > 0.5
    assert np.isfinite(back).mean() > 0.4 and np.nanpercentile(abs(back - FLOW), 95) < 0.05


def test_a_gradient_passes_through_flow():
    flow = torch.ones(2, 4, 6, requires_grad=True)
    run([wf.HorizontalFlip(p=1)], flow=flow)["flow"].sum().backward()
    assert flow.grad[:, 0, 0].tolist() == [-1, 1]


def test_a_batch_and_a_loader_give_what_single_calls_do():
    augment = wf.Compose([*MATRICES, wf.ColorJitter(), wf.Normalize()], additional_targets=KINDS, seed=1)
    batch = augment.batch(
        keys=range(20), dtype="float16", **{name: np.stack([value] * 20) for name, value in EVERY.items()}
    )
    for key in (0, 19):
        single = augment(**EVERY, key=key)
        for name in EVERY.keys() - {"image"}:
            np.testing.assert_array_equal(batch[name][key], single[name])
    flip = wf.Compose([wf.HorizontalFlip(p=1)], additional_targets=KINDS)
    loaded = next(iter(wf.Loader([EVERY] * 3, flip, batch_size=3)))
    for name, expected in flip(**EVERY).items():
        assert len(loaded[name].shape) == expected.ndim + 1
        np.testing.assert_array_equal(np.asarray(loaded[name])[2], expected)


def test_kinds_and_options_are_saved_pickled_and_replayed(tmp_path):
    augment = wf.ReplayCompose(MATRICES, additional_targets={**KINDS, **PAIR}, seed=3)
    expected = augment(**EVERY, key=0)
    record = json.loads(json.dumps(expected["replay"], allow_nan=False))
    copies = [pickle.loads(pickle.dumps(augment))]
    for name in ("saved.json", "saved.yaml"):
        wf.save(augment, tmp_path / name, data_format=name[6:])
        copies.append(wf.load(tmp_path / name, data_format=name[6:]))
    for out in (wf.ReplayCompose.replay(record, **EVERY), *(copy(**EVERY, key=0) for copy in copies)):
        assert np.isnan(out["flow"]).any()
        for name in EVERY:
            np.testing.assert_array_equal(out[name], expected[name])


def test_undo_turns_vectors_and_cameras_back():
    out = wf.ReplayCompose(MATRICES, additional_targets={**KINDS, **PAIR})(**EVERY, key=0)
    back = wf.ReplayCompose.undo(out["replay"], flow=out["flow"], normals=out["normals"])
    assert np.isfinite(back["flow"]).mean() > 0.3 and np.nanmax(abs(back["flow"] - FLOW)) < 0.02
    known = back["normals"].any(axis=-1)
    np.testing.assert_allclose(back["normals"][known], NORMALS[known], atol=1e-5)
    np.testing.assert_allclose(wf.ReplayCompose.undo(out["replay"], camera=out["camera"])["camera"], CAMERA, atol=1e-9)


@pytest.mark.parametrize(
    "transforms",
    [
        [wf.Flip3D([0, 2], flip_probability=1), wf.Affine3D(rotate=(20, 40), scale=(1.1, 1.3), p=1), wf.Spacing(1.5)],
        [wf.Orientation("SPR"), wf.Rotate((30, 30), p=1)],
    ],
)
def test_the_vectors_of_a_volume_keep_their_direction_in_the_world(transforms):
    affine = np.diag([3, 1, -1.5, 1])
    field = np.broadcast_to(np.float32([1, -2, 0.5]), (10, 20, 16, 3))

    def in_world(vector, affine):
        return affine[:3, :3] / np.linalg.norm(affine[:3, :3], axis=0) @ vector

    out = run(transforms, {"field": "vectors3d"}, field=field, affine=affine)
    centre = out["field"][tuple(side // 2 for side in out["field"].shape[:3])]
    assert abs(centre - field[0, 0, 0]).max() > 0.5
    np.testing.assert_allclose(in_world(centre, out["affine"]), in_world(field[0, 0, 0], affine), atol=1e-5)


def test_the_vectors_of_a_volume_follow_a_warp():
    """A step along the new vector must be a step along the old one, in the positions that the voxels came from."""
    origins = np.indices((20, 22, 24), np.float32).transpose(1, 2, 3, 0)
    field = np.broadcast_to(np.float32([1, -2, 0.5]), origins.shape)
    warp = wf.ElasticTransform3D(max_displacement=1.5, border_mode="replicate", p=1)
    out = run([warp], {"field": "vectors3d"}, backend="array", volume=origins, field=field)
    slopes = np.stack(np.gradient(out["volume"], axis=(0, 1, 2)), axis=-1)
    inner = (slice(7, -7),) * 3
    assert abs(out["field"] - field)[inner].mean() > 0.1
    assert abs(np.einsum("...ij,...j", slopes, out["field"]) - field)[inner].mean() < 0.03


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"flow": np.zeros((2, 8, 9), np.float32)}, "flow: 'flow' has 2 or 3 channels, which come last"),
        ({"normals": IMAGE}, "normals: .* must be floats, not uint8"),
        ({"image": IMAGE, "camera": np.eye(4)}, "camera: expected the shape"),
        ({"image": IMAGE, "camera": CAMERA * np.nan}, "camera: it holds NaN"),
        ({"image": IMAGE, "depth": DEPTH[1:]}, "depth: its size is"),
        ({"sparse": NORMALS}, "sparse: its last channel marks the valid pixels"),
    ],
)
def test_bad_inputs_are_named(data, message):
    with pytest.raises((TypeError, ValueError), match=message):
        run([], {**KINDS, "sparse": PAIR["flow"]}, **data)


def test_the_names_of_the_kinds_are_not_reserved():
    out = wf.Compose([wf.HorizontalFlip(p=1)], additional_targets={"depth": "mask"})(
        image=IMAGE, depth=DEPTH, flow=FLOW
    )
    assert out["flow"] is FLOW


class Logged(wf.Affine):
    def apply(self, img, **params):
        return super().apply(img, **params)


def test_a_subclass_keeps_each_targets_interpolation_and_fill():
    heat = {"kind": "mask", "interpolation": "cubic", "fill": np.nan}
    targets = {"depth": "depth", "heat": heat, "next": {"kind": "image", "fill": 9}}
    given = {"image": IMAGE, "next": IMAGE, **dict.fromkeys(("depth", "heat", "mask"), DEPTH.astype(np.float32))}
    arguments = {"rotate": (30, 30), "mask_interpolation": "linear", "fill_mask": 7, "p": 1}
    out, expected = (run([kind(**arguments)], targets, **given) for kind in (Logged, wf.Affine))
    for name in given:
        np.testing.assert_array_equal(out[name], expected[name], name)


def test_an_opaque_function_may_colour_but_not_move_a_target_with_a_scale():
    targets = {"fine": {"kind": "image", "scale": 2}}
    given = {"image": IMAGE, "fine": IMAGE.repeat(2, 0).repeat(2, 1)}
    inverted = run([wf.Lambda(image=lambda image, **_: 255 - image)], targets, **given)
    np.testing.assert_array_equal(inverted["fine"], 255 - given["fine"])
    with pytest.raises(ValueError, match="Logged: an opaque function can't carry fine, which has a scale"):
        run([Logged(translate_px=5, p=1)], targets, **given)
