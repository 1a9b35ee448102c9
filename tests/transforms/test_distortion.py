"""The warps: their fields against Albumentations', and their labels against their pictures."""

from itertools import pairwise
from unittest.mock import Mock

import numpy as np
import pytest
from albumentations.augmentations.geometric import functional as theirs
from scipy import ndimage, stats

import warpfold as wf
from warpfold.steps import Table
from warpfold.steps.numpy_math import warp_positions

from tests.support.pictures import blob, centroid, distance, photo, smooth

SHAPE = HEIGHT, WIDTH = 121, 163
POINTS = wf.KeypointParams("xy", origin="corner", remove_invisible=False)


def indices(height=HEIGHT, width=WIDTH):
    return np.indices((height, width), np.float32)[::-1]


def spied(transform, method):
    """The list that the method's results are added to."""
    results, original = [], getattr(transform, method)

    def recording(*arguments):
        results.append(original(*arguments))
        return results[-1]

    setattr(transform, method, recording)
    return results


def maps(transform, shape=SHAPE, draws=1):
    """For each draw, the source's x and y index at each pixel."""
    warps, augment = spied(transform, "_warp"), wf.Compose([transform], seed=0)
    for _ in range(draws):
        augment(image=np.zeros(shape, np.uint8))
    return np.array([warp_positions(warp, indices(*shape) + 0.5) for warp in warps]) - 0.5


def correlation(a, b):
    return np.corrcoef(a.ravel(), b.ravel())[0, 1]


@pytest.mark.parametrize(
    "arguments",
    [
        {"sigma": 1},
        {"sigma": 8},
        {"sigma": 50},
        {"sigma": 50, "approximate": True},
        {"sigma": 3, "approximate": True, "noise_distribution": "uniform"},
        {"sigma": 12, "noise_distribution": "uniform", "same_dxdy": True},
    ],
    ids=str,
)
def test_elastic_fields_have_albumentations_distribution(arguments):
    shape, transform, generator = (37, 45), wf.ElasticTransform(20, p=1, **arguments), np.random.default_rng(0)
    ours = maps(transform, shape, 500) - indices(*shape)
    given = 20, transform.sigma, transform.same_dxdy, (17 * transform.approximate,) * 2, generator
    expected = np.array(
        [theirs.generate_displacement_fields(shape, *given, transform.noise_distribution) for _ in ours]
    )
    np.testing.assert_allclose(ours.std(axis=0), expected.std(axis=0), rtol=0.2)
    for axis in (2, 3):
        assert np.diff(ours, axis=axis).std() == pytest.approx(np.diff(expected, axis=axis).std(), rel=0.08)
    for place in (np.s_[:, 0, 0, 0], np.s_[:, 1, -1, 20], np.s_[:, 1, 18, 22]):
        assert stats.ks_2samp(ours[place], expected[place]).pvalue > 1e-3
    for a, b in (
        (np.s_[:, 0, 18, 20], np.s_[:, 0, 21, 24]),
        (np.s_[:, 0, -1], np.s_[:, 1, 0]),
        (np.s_[:, 0], np.s_[:, 1]),
    ):
        assert correlation(ours[a], ours[b]) == pytest.approx(correlation(expected[a], expected[b]), abs=0.15)


def test_a_wide_blur_is_drawn_on_few_nodes():
    transform = wf.ElasticTransform(120, 50, p=1)
    warps = spied(transform, "_warp")
    transform(image=np.zeros((1000, 1000), np.uint8))
    assert warps[0].parameters[0].values.size < 1000 * 1000 / 40


def test_the_widest_blur_shifts_by_the_mean_of_four_corners():
    field = maps(wf.ElasticTransform(12, 1e30, noise_distribution="uniform", p=1), (9, 7), 400) - indices(9, 7)
    assert np.ptp(field, axis=(1, 2, 3)).max() < 1e-4
    assert field.std() == pytest.approx(12 / 3**0.5 / 2, rel=0.1)


@pytest.mark.parametrize(
    "transform",
    [wf.ElasticTransform(9, 4, approximate=True), wf.PiecewiseAffine(), wf.GridElasticDeform((3, 3), 6)],
    ids=lambda transform: type(transform).__name__,
)
def test_a_picture_with_more_pixels_than_a_table_holds_gets_a_coarser_field(transform, monkeypatch):
    transform.p = 1
    fine = wf.Compose([transform])(image=smooth(*SHAPE), key=0)["image"]
    monkeypatch.setattr(Table, "LONGEST", 10_000)
    assert distance(wf.Compose([transform])(image=smooth(*SHAPE), key=0)["image"], fine) < 2


@pytest.mark.parametrize("normalized", [True, False])
@pytest.mark.parametrize("steps", [1, 4, 6, 11])
def test_uneven_bands_give_albumentations_picture(steps, normalized, backend):
    transform = wf.GridDistortion(steps, 0.6, normalized=normalized, p=1)
    factors = spied(transform, "_factors")
    result = wf.Compose([transform], backend=backend)(image=photo(), key=0)["image"]
    assert 0.4 <= np.min(factors) < np.max(factors) <= 1.6
    if normalized:
        factors = theirs.normalize_grid_distortion_steps(SHAPE, steps, *factors).values()
    assert distance(result, theirs.remap(photo(), *theirs.generate_grid(SHAPE, *factors, steps), 1, 0)) < 0.2


def test_bands_cover_a_picture_that_they_divide_badly():
    row = np.arange(14, dtype=np.float32)[None]  # five bands of 2 leave 4 pixels
    result = wf.GridDistortion(5, 0, border_mode="replicate", p=1)(image=row)["image"]
    assert np.abs(result - row).max() <= 1


@pytest.mark.parametrize(("count", "shape"), [(2, SHAPE), (3, (400, 301)), (4, SHAPE), (5, (64, 50))])
def test_a_spline_is_albumentations(count, shape):
    transform = wf.ThinPlateSpline(num_control_points=count, p=1)
    moves, (ours,) = spied(transform, "_moves"), maps(transform, shape)
    points = theirs.generate_control_points(count)[[0, 2, 1, 3, 4] if count == 2 else ...]
    shares = indices(*shape).reshape(2, -1).T / shape[::-1]
    expected = theirs.tps_transform(shares, points, *theirs.compute_tps_weights(points, points + moves[0]))
    np.testing.assert_allclose(ours.reshape(2, -1).T, expected * shape[::-1], atol=0.1)


@pytest.mark.parametrize(("rows", "columns", "shape"), [(2, 2, (90, 110)), (3, 7, (31, 45))])
def test_piecewise_affine_is_albumentations(rows, columns, shape):
    transform = wf.PiecewiseAffine((0.2, 0.2), rows, columns, p=1)
    moves, (ours,) = spied(transform, "_moves"), maps(transform, shape)
    generator = Mock(normal=lambda *_: moves[0][..., ::-1])
    expected = theirs.create_piecewise_affine_maps(shape, (rows, columns), 0.2, False, generator)
    np.testing.assert_allclose(ours, expected, atol=0.1)


@pytest.mark.parametrize(
    ("transform", "deviation"),
    [
        (wf.ThinPlateSpline((0.3, 0.3), p=1), 0.03),
        (wf.PiecewiseAffine((0.3, 0.3), p=1), 2),
        (wf.PiecewiseAffine((3, 3), absolute_scale=True, p=1), 1),
    ],
)
def test_control_points_move_as_far_as_albumentations(transform, deviation):
    moves = spied(transform, "_moves")
    maps(transform, (20, 30), 50)
    assert np.std(moves) == pytest.approx(deviation, rel=0.06)


def test_the_number_of_control_points_changes_no_code():
    def structures(count):
        seen, transform = set(), wf.PiecewiseAffine(0.1, count, count + 1, p=1)
        frame = Mock(canvas=(30, 20))
        frame.compute = lambda source, steps: seen.update(step.structure for step in steps) or source
        return seen | {transform._warp(frame, np.zeros((count, count + 1, 2))).structure}

    assert structures(2) == structures(5) == structures(40)


@pytest.mark.parametrize("grid", [(4, 4), (2, 5), (20, 15)])
def test_a_mesh_gives_albumentations_picture(grid, backend):
    transform, seen = wf.GridElasticDeform(grid, 24 // max(grid)), []
    original = transform._moves
    transform._moves = lambda rng, xs, ys: seen.extend([xs, ys, original(rng, xs, ys)]) or seen[-1]
    result = wf.Compose([transform], backend=backend)(image=photo(), key=1)["image"]
    xs, ys, moves = seen
    assert (len(xs) - 1, len(ys) - 1) == grid
    assert np.abs(np.subtract(list(moves), list(moves.values()))).max() <= transform.magnitude
    mesh = [
        [x0, y0, x1, y1, *np.ravel([moves.get(p, p) for p in ((x0, y0), (x1, y0), (x1, y1), (x0, y1))])]
        for y0, y1 in pairwise(ys)
        for x0, x1 in pairwise(xs)
    ]
    assert distance(result, theirs.distort_image(photo(), np.float32(mesh), 1)) < 0.7


@pytest.mark.parametrize("key", range(6))
def test_concave_cells_show_their_own_part_of_the_picture(key):
    source = np.dstack(indices(60, 60))
    result = wf.Compose([wf.GridElasticDeform((4, 4), 9)])(image=source, key=key)["image"]
    assert 5 < np.abs(result - source).max() <= 15 + 9 + 2  # a cell, a move and a rim


STRONG = [
    wf.ElasticTransform(600, 14, p=1),
    wf.ElasticTransform(90, 8, noise_distribution="uniform", keypoint_remapping_method="direct", p=1),
    wf.GridDistortion(2, 0.6, p=1),
    wf.OpticalDistortion((1.5, 1.5), p=1),
    wf.OpticalDistortion((-0.3, -0.3), mode="fisheye", p=1),
    wf.PiecewiseAffine((0.1, 0.1), 2, 2, p=1),
    wf.ThinPlateSpline(p=1),
    wf.GridElasticDeform((3, 2), 12),
]
each_strong = pytest.mark.parametrize("transform", STRONG, ids=lambda transform: type(transform).__name__)


@each_strong
@pytest.mark.parametrize("key", range(3))
def test_points_follow_a_blob(transform, key):
    augment = wf.Compose([wf.Rotate(10, p=1), transform, wf.Resize(2 * HEIGHT, 2 * WIDTH)], keypoint_params=POINTS)
    for point in (45.5, 40.5), (116.2, 82.7):  # a seam would pull the centroid off the centre
        result = augment(image=blob(*SHAPE, *point, sigma=0.6), keypoints=[point], key=key)
        np.testing.assert_allclose(np.divide(result["keypoints"][0], 2), centroid(result["image"]) / 2, atol=0.25)


@each_strong
def test_the_picture_under_each_point_came_from_that_point(transform):
    """The image holds each pixel's own position. Seams between cells, and parts that don't show, are the exceptions."""
    points = np.random.default_rng(0).uniform((25, 25), (WIDTH - 25, HEIGHT - 25), (300, 2))
    augment = wf.Compose([transform], keypoint_params=POINTS)
    result = augment(image=np.dstack(indices() + 0.5), keypoints=points, key=0)
    at = result["keypoints"].T[::-1] - 0.5
    found = np.transpose([ndimage.map_coordinates(result["image"][..., axis], at, order=1) for axis in range(2)])
    assert np.abs(result["keypoints"] - points).max() > 3
    shown = (found > 0).all(axis=1)
    assert shown.mean() > 0.7 and (np.abs(found - points)[shown].max(axis=1) < 0.1).mean() > 0.97


@each_strong
def test_a_warp_between_affine_maps_is_one_pass(transform):
    chain = [wf.Rotate(20, p=1), transform, wf.Affine(scale=(1.1, 1.2), p=1), wf.CenterCrop(70, 90)]
    explained = wf.Compose(chain).explain(image=photo())
    assert "pass 1" in explained and "pass 2" not in explained
    fused, stepwise = (wf.Compose(chain, fuse=fuse)(image=smooth(*SHAPE), key=0)["image"] for fuse in (True, False))
    assert distance(fused, stepwise) < 1.5


@pytest.mark.parametrize(
    "transform",
    [
        wf.ElasticTransform(1e6, 1, border_mode="wrap", p=1),
        wf.GridDistortion(10**9, 1, p=1),
        wf.GridDistortion(2, (-1, -1), p=1),
        wf.OpticalDistortion(1e6, border_mode="wrap", p=1),
        wf.PiecewiseAffine(1e38, 64, 64, p=1),
        wf.ThinPlateSpline((1, 1), 12, p=1),
        wf.GridElasticDeform((256, 256), 10**6),
    ],
    ids=lambda transform: type(transform).__name__,
)
def test_extreme_arguments_give_finite_results(transform):
    augment = wf.Compose([transform], wf.BboxParams("pascal_voc"), POINTS)
    result = augment(image=np.ones((20, 31), np.float32), bboxes=[(2, 3, 9, 9)], keypoints=[(5, 5)], key=0)
    assert all(np.isfinite(result[name]).all() for name in ("image", "bboxes", "keypoints"))


@pytest.mark.parametrize(
    "transform", [wf.ElasticTransform(0, p=1), wf.PiecewiseAffine(0, p=1), wf.GridElasticDeform((1, 4), 5)]
)
def test_no_strength_leaves_the_picture(transform):
    np.testing.assert_array_equal(transform(image=photo())["image"], photo())


def test_too_many_control_points_are_refused():
    with pytest.raises(ValueError, match="ThinPlateSpline: num_control_points"):
        wf.ThinPlateSpline(num_control_points=1000)
