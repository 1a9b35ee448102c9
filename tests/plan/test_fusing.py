"""What fusing promises, with `fuse=False` as the reference."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import warpfold as wf

from tests.support.pictures import distance, photo, smooth, speckle

BORDERS = st.sampled_from(["constant", "replicate", "reflect", "reflect_101", "wrap"])
SIDES = st.integers(45, 90)
FILLS = st.integers(0, 255)


def fires(kind, **arguments):
    return st.builds(kind, **arguments, p=st.just(1))


WHOLE = st.one_of(
    *map(fires, (wf.HorizontalFlip, wf.VerticalFlip, wf.Transpose, wf.RandomRotate90)),
    fires(wf.RandomCrop, height=SIDES, width=SIDES, pad_if_needed=st.just(True), border_mode=BORDERS, fill=FILLS),
    fires(wf.PadIfNeeded, min_height=SIDES, min_width=SIDES, border_mode=BORDERS, fill=FILLS, fill_mask=FILLS),
    fires(wf.Affine, translate_px=st.just((-9, 9)), border_mode=BORDERS, fill=FILLS, fill_mask=FILLS),
    fires(wf.CoarseDropout, fill=FILLS, fill_mask=st.none() | FILLS),
)
# A smooth picture stays smooth under these borders; a fill or a seam is an edge, which each interpolation softens.
SEAMLESS = st.sampled_from(["replicate", "reflect", "reflect_101"])
WARPS = st.one_of(
    fires(wf.Affine, scale=st.just((0.8, 1.25)), rotate=st.just((-40, 40)), border_mode=SEAMLESS),
    fires(wf.Perspective, border_mode=SEAMLESS),
    fires(wf.Resize, height=SIDES, width=SIDES, interpolation=st.sampled_from(["linear", "cubic", "area"])),
    fires(wf.RandomResizedCrop, size=st.tuples(SIDES, SIDES), scale=st.just((0.4, 1))),
    *map(fires, (wf.HorizontalFlip, wf.Transpose)),
    fires(wf.RandomCrop, height=SIDES, width=SIDES, pad_if_needed=st.just(True), border_mode=SEAMLESS),
)
COLOURS = st.one_of(
    *map(fires, (wf.RandomBrightnessContrast, wf.RandomGamma, wf.ToGray, wf.GaussianBlur)),
    fires(wf.ColorJitter, hue=st.just(0.1)),
    fires(wf.RandomBrightnessContrast, brightness_by_max=st.just(False)),
)
ROUGH = fires(wf.GaussNoise) | fires(wf.Rotate, fill=FILLS)
KEYS = st.integers(0, 1000)


def both(transforms, backend="cpu", key=0, antialias=False, **data):
    pipelines = (wf.Compose(transforms, fuse=fuse, backend=backend, antialias=antialias) for fuse in (True, False))
    return [pipeline(key=key, **data) for pipeline in pipelines]


def passes(transforms, image=None, **options):
    return wf.Compose(transforms, **options).explain(image=photo() if image is None else image, key=0).count("pass ")


@given(st.lists(WARPS | COLOURS, min_size=1, max_size=6), KEYS, st.sampled_from(["cpu", "array"]), st.booleans())
def test_random_chains_agree_on_a_smooth_picture(transforms, key, backend, antialias):
    fused, stepwise = both(transforms, backend, key, antialias, image=smooth())
    assert distance(fused["image"], stepwise["image"]) <= 1.5


@given(st.lists(WHOLE, min_size=1, max_size=6), KEYS, st.sampled_from(["cpu", "array"]))
def test_whole_pixel_chains_are_lossless(transforms, key, backend):
    fused, stepwise = both(transforms, backend, key, image=speckle(61, 83, 3), mask=speckle(61, 83, seed=1))
    np.testing.assert_array_equal(fused["image"], stepwise["image"])
    np.testing.assert_array_equal(fused["mask"], stepwise["mask"])


@given(st.lists(WHOLE | WARPS | COLOURS | ROUGH, max_size=6), KEYS, st.booleans())
def test_back_ends_agree_on_random_chains(transforms, key, antialias):
    data = {"image": photo(61, 83), "mask": smooth()[..., 0] // 32}
    cpu, array = (wf.Compose(transforms, backend=b, antialias=antialias)(**data, key=key) for b in ("cpu", "array"))
    assert distance(cpu["image"], array["image"]) < 0.1
    assert (cpu["mask"] != array["mask"]).mean() < 1e-3


def test_what_was_cropped_stays_cropped(backend):
    points = wf.KeypointParams("xy", origin="corner")
    augment = wf.Compose([wf.CenterCrop(4, 4), wf.PadIfNeeded(8, 8, fill=7)], keypoint_params=points, backend=backend)
    result = augment(image=np.ones((8, 8), np.uint8), keypoints=[(0.5, 0.5), (3.5, 4.5)])
    np.testing.assert_array_equal(result["image"], np.pad(np.ones((4, 4)), 2, constant_values=7))
    assert result["keypoints"] == [[3.5, 4.5]]


def test_corners_that_a_turn_cut_off_do_not_come_back(backend):
    turns = [wf.Rotate((45, 45), fill=50, p=1), wf.Rotate((-45, -45), fill=100, p=1)]
    fused, stepwise = both(turns, backend, image=np.full((64, 64), 200, np.uint8))
    assert fused["image"][1, 1] == 100 and fused["image"][32, 32] == 200
    assert distance(fused["image"], stepwise["image"]) < 1.5


def test_clamps_stay_in_order(backend):
    up, down = (wf.RandomBrightnessContrast((shift, shift), 0, p=1) for shift in (0.4, -0.4))
    chain = wf.Compose([up, down, wf.RandomGamma((200, 200), p=1)], backend=backend)
    np.testing.assert_allclose(chain(image=np.float32([[0.2, 0.9]]))["image"], [[0.04, 0.36]], atol=1e-5)


def test_a_fill_is_recoloured_only_by_later_steps(backend):
    brighter, pad = wf.RandomBrightnessContrast((0.2, 0.2), 0, p=1), wf.PadIfNeeded(1, 2, position="top_left", fill=10)
    image = np.uint8([[100]])
    assert wf.Compose([brighter, pad], backend=backend)(image=image)["image"].tolist() == [[151, 10]]
    assert wf.Compose([pad, brighter], backend=backend)(image=image)["image"].tolist() == [[151, 61]]


def test_a_statistic_is_of_the_image_where_it_was_written(backend):
    image = np.uint8([[0, 0, 200, 200]])
    flatten, crop = wf.ColorJitter(0, (0, 0), 0, 0, p=1), wf.Crop(2, 0, 4, 1)
    assert wf.Compose([flatten, crop], backend=backend)(image=image)["image"].tolist() == [[100, 100]]
    assert wf.Compose([crop, flatten], backend=backend)(image=image)["image"].tolist() == [[200, 200]]


TURN = wf.Rotate((20, 20), p=1)


@pytest.mark.parametrize(
    ("transforms", "options", "count"),
    [
        ([TURN, wf.RandomGamma(p=1), wf.HorizontalFlip(p=1), TURN, wf.Normalize()], {}, 1),
        ([TURN, wf.RandomGamma(p=1), TURN], {"fuse": False}, 3),
        ([wf.GaussNoise(p=1), TURN], {}, 2),
        ([wf.GaussNoise(p=1), wf.Transpose(p=1)], {}, 1),
        ([wf.GaussianBlur(p=1), TURN], {}, 2),
        ([wf.CenterCrop(50, 50), wf.GaussianBlur(p=1), wf.HorizontalFlip(p=1), wf.Normalize()], {}, 1),
        ([wf.Resize(40, 50), wf.Resize(121, 163)], {}, 2),
        ([wf.Resize(100, 130), wf.Resize(121, 163)], {}, 1),
        ([wf.Resize(60, 80), wf.Resize(30, 40)], {}, 1),
        ([wf.RandomGamma(p=1), wf.Resize(30, 40)], {}, 1),
        ([wf.RandomGamma(p=1), wf.Resize(30, 40)], {"antialias": True}, 2),
        ([wf.RandomGamma(p=1), wf.Resize(30, 40, "area")], {}, 2),
        ([wf.Normalize(), wf.Resize(30, 40, "area")], {}, 1),
        ([wf.Resize(100, 130, "cubic"), TURN], {}, 2),
        ([wf.Resize(100, 130, "cubic"), wf.Rotate((90, 90), p=1)], {}, 1),
    ],
)
def test_where_passes_end(transforms, options, count):
    assert passes(transforms, **options) == count


def test_antialiasing_follows_the_composed_scale(backend):
    stripes = np.tile(np.uint8([255, 0, 0, 0]), (32, 16))
    for transforms in ([wf.Resize(8, 16)], [wf.Resize(16, 32), wf.Resize(8, 16)]):
        result = wf.Compose(transforms, antialias=True, backend=backend)(image=stripes)["image"]
        assert np.abs(result[:, 1:-1] - 64.0).max() <= 1
    assert not wf.Compose([wf.Resize(8, 16)], backend=backend)(image=stripes)["image"].any()


def test_an_antialiased_edge_has_no_halo_behind_a_later_resize(backend):
    transforms = [wf.Affine(scale=0.7, rotate=1, fill=200, p=1), wf.Resize(150, 150)]
    result = wf.Compose(transforms, antialias=True, backend=backend)(image=np.full((30, 30), 200, np.uint8))
    assert (result["image"] == 200).all()


def test_there_and_back_is_sharper_than_step_by_step():
    fused, stepwise = both([TURN, wf.Rotate((-20, -20), p=1)], image=photo())
    middle = np.s_[40:-40, 50:-50]
    np.testing.assert_array_equal(fused["image"][middle], photo()[middle])
    assert distance(stepwise["image"][middle], photo()[middle]) > 3


def test_explain_names_each_pass_and_uses_up_no_draw():
    augment, twin = (wf.Compose([wf.GaussNoise(p=1), wf.Rotate(p=1)], seed=0) for _ in range(2))
    text = augment.explain(image=photo(), mask=photo()[..., 0])
    assert "Rotate interpolates the result of GaussNoise" in text and "one nearest resampling" in text
    np.testing.assert_array_equal(augment(image=photo())["image"], twin(image=photo())["image"])
