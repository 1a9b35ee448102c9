"""The shared checkers for labels: every row of the catalogue takes every kind of label at once."""

import dataclasses

import numpy as np
import pytest
from skimage import draw

import warpfold as wf

from tests.catalogue.albumentations_x import X_VOLUME_ROWS
from tests.catalogue.dropout import MASK_ROWS
from tests.catalogue.volumes import VOLUME_ROWS
from tests.support.pictures import bounds, photo
from tests.support.scenes import BLENDED, PAIR, misses, pair, positions, sampled
from tests.transforms.test_every_transform import ROWS, each

EVERY = ROWS + MASK_ROWS
# A concave one in the middle, and one in a corner, where crops cut it and borders repeat it. Both wind clockwise.
RINGS = np.array(
    [
        [[60, 38], [108, 44], [104, 62], [84, 60], [82, 84], [56, 80]],
        [[2, 3], [40, 1], [44, 20], [38, 34], [20, 30], [1, 36]],
    ],
    float,
)
JOINTS = np.array([[[68, 50, 2], [96, 52, 1], [0, 0, 0]], [[10, 14, 2], [32, 18, 1], [0, 0, 0]]], float)
MASKS = np.array([draw.polygon2mask((121, 163), ring[:, ::-1] - 0.5) for ring in RINGS])
LEFT, RIGHT = 1, 2
OWNED = ["masks", "polygons", "obboxes", "keypoints", "rows", "hands"]


def labels(count):
    """Read-only, and loose where a richer shape is there to refit them."""
    data = {
        "bboxes": np.array([[50.0, 30, 115, 90], [0, 0, 50, 40]]),
        "obboxes": np.array([[82.0, 60, 44, 36, 7], [22, 18, 38, 30, -3]]),
        "masks": MASKS.copy(),
        "keypoints": JOINTS.copy(),
        "rows": np.arange(2),
        "hands": np.array([LEFT, LEFT]),
    }
    data = {name: value[:count] for name, value in data.items()}
    data["mask"] = MASKS.any(axis=0) * np.int64(LEFT)
    for value in data.values():
        value.flags.writeable = False
    return {**data, "polygons": [[ring.copy()] for ring in RINGS[:count]]}


def run(transforms, row, count=2, key=0, **options):
    augment = wf.Compose(
        transforms,
        wf.BboxParams("pascal_voc", OWNED),
        wf.KeypointParams("xy", origin="corner", pairs=[(0, 1)]),
        sided_ids={"mask": [(LEFT, RIGHT)], "hands": [(LEFT, RIGHT)]},
        **options,
    )
    given = labels(count)
    return given, augment(image=photo(), key=key, **row.data, **given)


def winding(parts):
    """The area, which is negative after a mirror."""
    return sum(x @ np.roll(y, -1) - y @ np.roll(x, -1) for x, y in (part.T for part in parts)) / 2


@each(EVERY)
@pytest.mark.parametrize("count", [0, 2])
def test_the_parts_of_an_object_stay_together(row, count):
    given, result = run([row.make()], row, count)
    rows, size = len(result["bboxes"]), result["image"].shape[:2]
    assert [len(result[name]) for name in OWNED] == [rows] * len(OWNED) and (count or not rows)
    for name in given.keys() - {"polygons"}:
        shape = {"mask": size, "masks": (rows, *size)}.get(name, (rows, *given[name].shape[1:]))
        assert (result[name].shape, result[name].dtype) == (shape, given[name].dtype)
        assert result[name].flags.c_contiguous and result[name].flags.writeable
        assert not np.shares_memory(result[name], given[name])
    if not row.moves and not row.hides:
        np.testing.assert_array_equal(result["bboxes"], np.hstack([RINGS.min(axis=1), RINGS.max(axis=1)])[:count])
        for name in given.keys() - {"bboxes"}:
            np.testing.assert_allclose(result[name], given[name], err_msg=name)


@each([row for row in ROWS if row.moves])
@pytest.mark.parametrize("key", range(3))
def test_every_kind_of_label_lands_on_its_mask(row, key):
    if row.arguments.get("border_mode") == 1:  # a smeared edge is no object
        row = dataclasses.replace(row, arguments={**row.arguments, "border_mode": 0})
    _, result = run([row.make()], row, key=key)
    assert 0 in result["rows"]
    np.testing.assert_array_equal(result["masks"].any(axis=0), result["mask"] > 0)
    for box, mask, parts, oriented, joints, source, hand in zip(*(result[name] for name in ["bboxes", *OWNED])):
        drawn = np.any([draw.polygon2mask(mask.shape, part[:, ::-1] - 0.5) for part in parts], axis=0)
        outline = sum(np.hypot(*(part - np.roll(part, 1, axis=0)).T).sum() for part in parts)
        assert (drawn != mask).sum() <= 0.4 * outline
        np.testing.assert_allclose(box, [*np.vstack(parts).min(axis=0), *np.vstack(parts).max(axis=0)], atol=1e-5)
        if mask.sum() > 400:
            np.testing.assert_allclose(box, bounds(mask), atol=3)
            assert (box[:2] < oriented[:2]).all() and (oriented[:2] < box[2:]).all()

        mirrored = winding(parts) < 0
        assert hand == (RIGHT if mirrored else LEFT) and (result["mask"][mask] == hand).all()
        assert not joints[2].any()
        for (x, y, visibility), given in zip(joints[:2], JOINTS[source, [1, 0] if mirrored else [0, 1], 2]):
            assert not visibility or (visibility == given and mask[int(y), int(x)])


@each([row for row in EVERY if row.moves or row.hides])
def test_fusing_changes_no_label(row):
    chain = [wf.Affine(scale=1.1, rotate=9, p=1), row.make(), wf.VerticalFlip(p=1), wf.Rotate((7, 7), p=1)]
    (_, fused), (_, stepwise) = (run(chain, row, fuse=fuse) for fuse in (True, False))
    assert (fused["mask"] != stepwise["mask"]).mean() < 0.03
    if row not in MASK_ROWS:  # whose draws depend on the mask
        for name in ("bboxes", "obboxes", "keypoints", "rows", "hands"):
            np.testing.assert_array_equal(fused[name], stepwise[name])


BENDS = [
    row
    for row in ROWS
    if row.moves and any(word in row.name for word in ("Distortion", "Elastic", "Spline", "Piecewise", "Water"))
]
"""Each of these compiles a search for the inverse of its warp."""


def fields(row):
    """Run the row on every kind of field. The mask numbers its pixels, as the depth does."""
    numbers = np.arange(1, 121 * 163 + 1, dtype=np.float32).reshape(121, 163)
    normals = np.broadcast_to(np.float32([0.6, 0, 0.8]), (121, 163, 3))
    targets = {**PAIR, "depth": "depth", "normals": "normals", "numbers": {"kind": "mask", "fill": 0}}
    given = {**pair(121, 163), "depth": numbers, "numbers": numbers, "normals": normals}
    augment = wf.Compose([row.make()], wf.BboxParams("pascal_voc"), additional_targets=targets)
    labelled = {name: labels(2)[name] for name in ("mask", "bboxes")}
    return given, augment(image=photo(), key=0, **row.data, **labelled, **given)


@pytest.mark.slow
@each([row for row in EVERY if not row.moves and not row.hides])
def test_what_moves_nothing_leaves_fields_alone(row):
    given, result = fields(row)
    for name in ("depth", "flow", "normals"):
        np.testing.assert_array_equal(result[name], given[name])


@pytest.mark.parametrize(
    "row",
    [pytest.param(row, id=row.name, marks=[pytest.mark.slow] * (row in BENDS)) for row in ROWS if row.moves],
)
def test_fields_follow_every_map(row):
    _, result = fields(row)
    assert result["depth"].shape == result["flow"].shape[:2] == result["image"].shape[:2]
    assert (result["depth"] != result["numbers"]).mean() < 1e-3
    np.testing.assert_allclose(np.linalg.norm(result["normals"], axis=-1), result["depth"] > 0, atol=1e-5)
    assert np.nanmedian(misses(result)) < 0.05


MOVING = [row for row in ROWS if row.moves]
USUAL = {"Affine", "HorizontalFlip", "RandomGridShuffle", "RandomResizedCrop"}
MAY_MOVE = {"AutoAugment", "CropNonEmptyMaskIfExists", "RandAugment", "TrivialAugmentWide"}
"""Their rows don't say that they move."""
ONE_SIZE = {"CoarseDropout", "GridDropout", "TemplateTransform"}
"""With some arguments they refuse pictures of several sizes."""
PIECED = {"Mosaic", "RandomGridShuffle"}
CAMERA = np.array([[100, 0, 81], [0, 110, 60], [0, 0, 1.0]])


def each_mostly_slow(rows):
    marked = [pytest.param(row, id=row.name, marks=[pytest.mark.slow] * (row.name not in USUAL)) for row in rows]
    return pytest.mark.parametrize("row", marked)


def beside_places(row, targets, **given):
    """Run the row on these targets, and on `places`, whose pixels hold their own (x, y)."""
    targets = {"places": BLENDED, **targets}
    augment = wf.Compose([row.make()], wf.BboxParams("pascal_voc"), additional_targets=targets)
    given = {"mask": labels(2)["mask"], "bboxes": labels(2)["bboxes"], "places": positions(121, 163), **given}
    return augment(image=photo(), key=0, **row.data, **given)


@each_mostly_slow(EVERY)
def test_a_camera_projects_onto_the_same_scene_or_is_refused(row):
    if row in BENDS or row.name in PIECED:
        with pytest.raises(ValueError, match="no camera matrix describes it"):
            beside_places(row, {"camera": "intrinsics"}, camera=CAMERA)
        return
    result = beside_places(row, {"camera": "intrinsics"}, camera=CAMERA)
    if not row.moves and row.name not in MAY_MOVE:
        np.testing.assert_array_equal(result["camera"], CAMERA)
        return
    pixels = positions(121, 163)[2:-2, 2:-2]
    projected = np.insert(pixels, 2, 1, axis=-1) @ (result["camera"] @ np.linalg.inv(CAMERA)).T
    shown = sampled(result["places"], projected[..., :2] / projected[..., 2:])
    assert np.nanmedian(np.abs(shown - pixels)) < 0.05


@pytest.mark.slow
@each(EVERY)
def test_a_disparity_stays_the_flow_along_rows_or_is_refused(row):
    flow = pair(121, 163)["flow"] * np.float32([1, 0])
    try:
        result = beside_places(row, {"flow": "flow", "disparity": "disparity"}, flow=flow, disparity=flow[..., 0])
    except ValueError as error:
        assert (row.moves or row.name in MAY_MOVE) and "which a disparity can't follow" in str(error)
        assert row in BENDS or np.abs(beside_places(row, {"flow": "flow"}, flow=flow)["flow"][..., 1]).max() > 1e-3
    else:
        np.testing.assert_allclose(result["flow"], result["disparity"][..., None] * [1, 0], atol=1e-4)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Colorize needs one channel")
@each([row for row in EVERY if row.name not in ONE_SIZE])
def test_a_finer_target_shows_the_same_places_or_is_refused(row):
    given = {"fine": {**BLENDED, "scale": 2}}, {"fine": positions(242, 326) / 2 - 0.25}
    if row.name in PIECED:
        with pytest.raises(ValueError, match="a target with a scale can't follow"):
            beside_places(row, given[0], **given[1])
        return
    result = beside_places(row, given[0], **given[1])
    height, width, _ = result["places"].shape
    coarse = result["fine"].reshape(height, 2, width, 2, 2).mean(axis=(1, 3))
    assert np.nanmedian(np.abs(coarse - result["places"])) < (0.05 if row.moves else 2)


@each_mostly_slow([row for row in MOVING if row.name != "Mosaic"])
def test_each_frames_objects_move_as_a_pictures_do(row):
    boxes = labels(2)["bboxes"]
    params = wf.BboxParams("pascal_voc", ["tracks"])
    single = wf.Compose([row.make()], params)(image=photo(), bboxes=boxes, tracks=[7, 8], key=0, **row.data)
    augment = wf.Compose([row.make()], params, additional_targets={"bboxes": {"per_frame": True}})
    clip = augment(images=[photo()] * 2, bboxes=[boxes[:0], boxes], tracks=[[], [7, 8]], key=0, **row.data)
    assert clip["tracks"] == [[], single["tracks"]]
    np.testing.assert_allclose(clip["bboxes"][1], single["bboxes"], atol=1e-4)


@pytest.mark.slow
@each([row for row in VOLUME_ROWS + X_VOLUME_ROWS if row.name != "ToTensor3D"])
def test_boxes_and_vectors_follow_every_volume(row):
    """The vectors are the physical steps from one set of places to another, and so must stay that."""
    spacing = np.array([2, 1, 1.5])
    places = np.moveaxis(np.indices((9, 11, 13), np.float32), 0, -1) * spacing.astype(np.float32)
    solid = np.zeros((9, 11, 13), np.uint8)
    solid[3:7, 2:8, 4:10] = 1
    vector = np.float32([1, 2, 3])
    targets = {"places": {**BLENDED, "kind": "mask3d"}, "vectors": "vectors3d", "boxes": "bboxes3d"}
    given = {"places": places, "vectors": places * 0 + vector, "boxes": [[4, 2, 3, 10, 8, 7]], "spacing": spacing}
    result = wf.Compose([row.make()], additional_targets=targets)(volume=solid, mask3d=solid, key=0, **given)
    voxels = np.argwhere(result["mask3d"] == 1)[:, ::-1]
    np.testing.assert_allclose(result["boxes"], [[*voxels.min(axis=0), *voxels.max(axis=0) + 1]], atol=0.75)
    slopes = [np.nanmedian(np.diff(result["places"], axis=axis), axis=(0, 1, 2)) for axis in range(3)]
    back = result["vectors"][result["mask3d"] == 1] / result["spacing"] @ slopes
    np.testing.assert_allclose(back, np.broadcast_to(vector, back.shape), atol=1e-3)
