"""Generated code moves boxes and keypoints as the array back end does in NumPy."""

import numpy as np
import pytest

import warpfold as wf
from warpfold.runtime import labels

IMAGE = np.zeros((150, 200, 1), np.uint8)
HOLES = {"num_holes_range": (2, 5), "hole_height_range": (0.1, 0.5), "hole_width_range": (0.1, 0.5)}
ROUTES = {
    # The members, and how far apart the two may be in pixels.
    "affine": (lambda: [wf.Rotate(p=1), wf.HorizontalFlip(), wf.Transpose()], 1e-9),
    "ellipse": (lambda: [wf.Rotate(rotate_method="ellipse", p=1)], 1e-9),
    "perspective": (lambda: [wf.Perspective((0.05, 0.2), p=1), wf.Rotate(), wf.CenterCrop(90, 90)], 1e-9),
    "holes": (lambda: [wf.Rotate(), wf.CoarseDropout(**HOLES, p=1)], 1e-6),
    "holes that move": (lambda: [wf.CoarseDropout(**HOLES, p=1), wf.Perspective(), wf.Rotate(), wf.D4()], 1e-6),
    "many holes": (lambda: [wf.GridDropout(0.8, p=1), wf.HorizontalFlip()], 1e-6),
    "lens": (lambda: [wf.Rotate(), wf.OpticalDistortion(0.2, p=1), wf.HorizontalFlip()], 0.02),
    "elastic": (lambda: [wf.ElasticTransform(30, 6, p=1), wf.CenterCrop(100, 90), wf.CoarseDropout()], 0.02),
    "bands": (lambda: [wf.GridDistortion(p=1), wf.Perspective()], 1.5),  # two pixels show each band's edge
    "two warps": (lambda: [wf.OpticalDistortion(p=1), wf.VerticalFlip(), wf.OpticalDistortion(p=1)], 0.02),
}


@pytest.fixture
def outcomes(monkeypatch):
    """For each table, whether generated code moved it."""
    done, carry = [], labels._Rows.carry

    def noting(*given, **options):
        kept = carry(*given, **options)
        done.extend([kept >= 0] * (kept != labels.carrying.MISSED and not options.get("dry")))
        return kept

    monkeypatch.setattr(labels._Rows, "carry", noting)
    return done


def both(route, **params):
    members = [wf.RandomResizedCrop((120, 140), (0.5, 1)), *ROUTES[route][0]()]
    return [wf.Compose(members, seed=0, backend=name, **params) for name in ("cpu", "array")]


@pytest.mark.parametrize("cuts", [True, False])
@pytest.mark.parametrize("route", ROUTES)
def test_boxes(route, cuts, outcomes):
    native, plain = both(route, bbox_params=wf.BboxParams("coco", min_visibility=0.3, check_each_transform=cuts))
    differing = 0
    for key in range(30):
        sides = (rng := np.random.default_rng(key)).uniform(8, 80, (6, 2))
        boxes = np.column_stack([rng.uniform(0, (200, 150) - sides), sides, range(6)])
        found, expected = (augment(image=IMAGE, bboxes=boxes, key=key)["bboxes"] for augment in (native, plain))
        if not np.array_equal(found[:, 4], expected[:, 4]):  # a share may lie just at the limit
            differing += 1
        else:
            np.testing.assert_allclose(found, expected, atol=ROUTES[route][1])
    assert differing <= (ROUTES[route][1] > 0.01) and np.mean(outcomes) > (0.7 if route == "elastic" else 0.95)


@pytest.mark.parametrize(
    "params",
    [{"format": "xy"}, {"format": "yx", "remove_invisible": False, "pairs": [(0, 3), (1, 20)], "origin": "corner"}],
    ids=["xy", "yx"],
)
@pytest.mark.parametrize("route", ROUTES)
def test_keypoints(route, params, outcomes):
    native, plain = both(route, keypoint_params=wf.KeypointParams(label_fields=["ids"], **params))
    for key in range(20):
        data = {"keypoints": np.random.default_rng(key).uniform(0, 149, (21, 2)), "ids": list(range(21)), "key": key}
        found, expected = (augment(image=IMAGE, **data) for augment in (native, plain))
        assert found["ids"] == expected["ids"]
        shown = ((expected["keypoints"] > 0) & (expected["keypoints"] < 90)).all(axis=1)
        np.testing.assert_allclose(found["keypoints"][shown], expected["keypoints"][shown], atol=ROUTES[route][1])
        np.testing.assert_allclose(found["keypoints"], expected["keypoints"], atol=ROUTES[route][1] * 20)
    assert np.mean(outcomes) > (0.7 if route == "elastic" else 0.95)


def test_more_keypoints_than_one_run_takes(outcomes):
    points = np.random.default_rng(0).uniform(0, 149, (2500, 2))
    native, plain = both("lens", keypoint_params=wf.KeypointParams("xy", pairs=[(0, 2499)]))
    for key in range(4):
        found, expected = (augment(image=IMAGE, keypoints=points, key=key)["keypoints"] for augment in (native, plain))
        np.testing.assert_allclose(found, expected, atol=0.02)
    assert all(outcomes)


def test_a_warp_that_folds_is_left_to_the_thorough_search(outcomes):
    members, boxes = [wf.ElasticTransform(900, 5, p=1)], [[30, 30, 60, 50]]
    native, plain = (wf.Compose(members, wf.BboxParams("coco"), seed=0, backend=name) for name in ("cpu", "array"))
    found, expected = (augment(image=IMAGE, bboxes=boxes)["bboxes"] for augment in (native, plain))
    np.testing.assert_allclose(found, expected, atol=0.05)
    assert outcomes == [False]
