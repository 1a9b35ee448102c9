"""Bounds on warps, against the places to which the warps send many single positions."""

import numpy as np
import pytest

import warpfold as wf
from warpfold.plan import footprint
from warpfold.plan.intervals import warp_bounds
from warpfold.runtime import Sample
from warpfold.steps import Map, Pixel, expanded, formula
from warpfold.steps.matrix import IDENTITY, translation
from warpfold.steps.numpy_math import warp_positions

WARPS = [
    wf.ElasticTransform(alpha=300, sigma=3, p=1),
    wf.GridDistortion(p=1),
    wf.GridElasticDeform((5, 5), 8, p=1),
    wf.OpticalDistortion((-0.5, 0.5), p=1),
    wf.OpticalDistortion((-0.5, 0.5), mode="fisheye", p=1),
    wf.PiecewiseAffine(p=1),
    wf.ThinPlateSpline(p=1),
    wf.WaterRefraction(p=1),
    wf.WaterRefraction(map_resolution_range=(0.2, 0.2), p=1),
    wf.GridShuffle3D((3, 3, 3), p=1),
    wf.ElasticTransform3D(p=1),
]


def drawn_warp(transform):
    compiled = wf.Compose([transform])._pipeline()
    is_deep = isinstance(transform, wf.Transform3D)
    data = {"volume": np.zeros((50, 60, 70), np.uint8)} if is_deep else {"image": np.zeros((240, 300), np.uint8)}
    sample = Sample(compiled.settings, data)
    compiled.draw(0, sample, True)
    return next(step for step in expanded(sample.frame.steps) if step.warp)


@pytest.mark.parametrize("transform", WARPS, ids=lambda transform: type(transform).__name__)
def test_bounds_hold_every_position_and_are_close(transform):
    step = drawn_warp(transform)
    generator = np.random.default_rng(0)
    excesses = []
    for _ in range(7):
        starts = generator.uniform(-5, step.canvas)
        bounds = np.array(warp_bounds(step.warp, [np.linspace(start, start + 8, 9) for start in starts]))
        moved = np.array(warp_positions(step.warp, starts[:, None] + generator.uniform(0, 8, (len(starts), 4000))))
        room = np.array([moved.min(1) - bounds[:, 0], bounds[:, 1] - moved.max(1)])
        assert room.min() > -1e-3
        excesses.append(room.max())
    assert np.median(excesses) < 30


def test_a_footprint_holds_what_a_warp_shows_between_pixel_centres():
    @formula(mixes=True)
    def still_at_centres(xp, position):
        x, y = position
        return [x + xp.cos(x * np.pi) * 50.0, y]

    bent = Map(IDENTITY[2], (400, 400), "linear", "nearest", "replicate", warp=Pixel(still_at_centres))
    steps = [bent, Map(translation((200.5, 200)), (8, 8), "linear", "nearest", "replicate")]
    (left, right), _ = footprint(steps, (400, 400), False)
    assert 100 < left < 151 and 258 < right < 300
