"""The shared checkers for labels: every row of the catalogue takes every kind of label at once."""

import dataclasses

import numpy as np
import pytest
from skimage import draw

import warpfold as wf

from tests.catalogue.dropout import MASK_ROWS
from tests.support.pictures import bounds, photo
from tests.support.scenes import PAIR, misses, pair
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
