"""AlbumentationsX's calls and files. test_against_x.py checks the same table of calls against the library itself."""

import json
import pickle
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from scipy import interpolate, ndimage, stats

import warpfold as wf
from warpfold.arguments.registry import class_named
from warpfold.interop.spellings.table_x import IN_X
from warpfold.transforms.naming import NamingRng
from warpfold.transforms.rng import Rng

from tests.interop.serialization.test_saving import reloaded, same
from tests.samples import record_x
from tests.support.paths import SAMPLES
from tests.support.pictures import blob, centroid, distance, photo, speckle

SAMPLE = SAMPLES / "albumentationsx-2.5.1.json"


def expected(call):
    name = call.partition("(")[0]
    return eval(call, {name: class_named(name), "np": np})


def results(transform, count, **targets):
    pipeline = wf.Compose([wf.OneOf([transform], p=1)], seed=0, backend="array")
    return [pipeline(**targets, key=key)[next(iter(targets))] for key in range(count)]


def saved_by(version, name, **arguments):
    return wf.from_dict({"__version__": version, "transform": {"__class_fullname__": name, **arguments}})


@pytest.mark.parametrize("call", [*record_x.FIXED, *record_x.RANDOM])
def test_what_a_call_becomes(call):
    transform = record_x.made(wf, call)
    assert transform == expected(record_x.CALLS[call])
    assert isinstance(transform, getattr(wf, call.partition("(")[0]))
    assert same(reloaded(transform), transform) and same(pickle.loads(pickle.dumps(transform)), transform)


def test_the_calls_cover_every_renamed_argument():
    for name, row in IN_X.items():
        calls = " ".join(call for call in record_x.CALLS if call.startswith(f"{name}("))
        assert name in ("BboxParams", "KeypointParams", "FDA") or all(f"{new}=" in calls for new in row.renamed), name


@pytest.mark.parametrize("call", [call for call, becomes in record_x.CALLS.items() if "X(" in becomes])
def test_a_variant_gives_one_picture_fused_stepwise_and_replayed(call):
    transform, targets = expected(record_x.CALLS[call]), record_x.targets_for(call)
    transform.p = 1
    name = next(iter(targets))
    fused = wf.ReplayCompose([transform], seed=1)(**targets)
    plain = wf.Compose([transform], seed=1, fuse=False, backend="array")(**targets)
    assert distance(fused[name], plain[name]) < 0.5
    replayed = wf.ReplayCompose.replay(json.loads(json.dumps(fused["replay"])), **targets)
    assert np.array_equal(replayed[name], fused[name])


def test_its_file_opens():
    pipeline = wf.load(SAMPLE)
    assert pipeline.bbox_params == wf.BboxParams("coco", ["labels"], min_area=4, clip=True)
    assert pipeline.keypoint_params == wf.KeypointParams("yx") and pipeline.seed == 7
    for transform, becomes in zip(pipeline.transforms, record_x.CALLS.values(), strict=True):
        assert type(transform) is type(expected(becomes))
        # It saves the defaults that it has worked out for these, and a matrix in float32.
        if not becomes.startswith(("Affine(", "AdditiveNoise", "HEStain", "ShiftScaleRotate")):
            assert transform == expected(becomes)


@pytest.mark.parametrize(
    ("name", "arguments", "before", "since"),
    [
        ("RandomBrightnessContrast", {"brightness_range": [0, 0.1], "brightness_by_max": False}, "2.3.7", "2.3.8"),
        ("ThinPlateSpline", {"map_resolution_range": [1.0, 1.0]}, "2.3.7", "2.3.8"),
        ("Illumination", {}, "2.2.3", "2.2.4"),
        ("UnsharpMask", {"blur_range": [3, 5]}, "2.2.3", "2.2.4"),
        ("TimeMasking", {}, "2.1.3", "2.2.0"),
    ],
)
def test_a_file_has_the_meaning_of_its_release(name, arguments, before, since):
    assert type(saved_by(before, name, **arguments)) is getattr(wf, name)
    assert type(saved_by(since, name, **arguments)).__name__ == f"{name}X"


def test_an_early_release_has_the_elastic_transform_of_2_0_8():
    loaded = saved_by("2.3.0", "ElasticTransform", alpha=30, map_resolution_range=[1.0, 1.0])
    assert loaded == wf.ElasticTransform(30)


def test_what_only_some_releases_saved():
    assert saved_by("2.2.0", "TimeMasking", time_mask_param=9, mask_x_length_range=[0, 9]).time_mask_param == 9
    assert saved_by("2.4.0", "Compose", transforms=[], strict_instance_invariant=True, p=0.5).p == 0.5


def test_a_variant_is_found_by_a_process_that_has_not_made_one():
    program = "import sys, warpfold as wf; assert 'warpfold.interop.albumentations_x' not in sys.modules; "
    program += "print(wf.load(sys.stdin))"
    text = json.dumps(wf.to_dict(wf.D4(group_element="h")))
    done = subprocess.run([sys.executable, "-c", program], input=text, capture_output=True, text=True, check=True)
    assert done.stdout.strip() == "D4X(group_element='h')"


def test_a_call_that_is_valid_in_2_0_8_keeps_its_meaning():
    assert not wf.Affine(scale=(0.5, 2)).keep_ratio and wf.GaussNoise().per_channel
    assert wf.RandomBrightnessContrast((0, 0.1), (0, 0.1)).brightness_by_max
    for kind in (wf.ElasticTransform, wf.Illumination, wf.ThinPlateSpline, wf.UnsharpMask, wf.TimeMasking):
        assert type(kind(p=1)) is kind


def test_params():
    boxes = wf.BboxParams(coord_format="yolo", bbox_type="hbb", clip_bboxes_on_input=True, clip_after_transform=True)
    assert boxes == wf.BboxParams("yolo", clip=True) and boxes.coord_format == "yolo"
    assert wf.BboxParams("coco", ["labels"], "hbb", 4, 0.5) == wf.BboxParams("coco", ["labels"], 4, 0.5)
    pipeline = wf.Compose([], keypoint_params={"coord_format": "yx", "label_mapping": {}})
    assert pipeline.keypoint_params == wf.KeypointParams("yx") and pipeline.keypoint_params.coord_format == "yx"


def test_boxes_as_a_centre_and_a_size_in_pixels():
    pipeline = wf.Compose([wf.Crop(10, 0, 60, 40)], wf.BboxParams(coord_format="cxcywh"))
    assert np.allclose(pipeline(image=photo(), bboxes=[[12, 20, 12, 8]])["bboxes"], [[4, 20, 8, 8]])


@pytest.mark.parametrize("kind", [wf.Compose, wf.ReplayCompose])
def test_pipelines(kind):
    assert kind([wf.Blur()], seed=3, telemetry=False, instance_binding=None, fuse=False).seed == 3
    with pytest.raises(ValueError, match=r"semantic_mask_label_mappings: .* sided_ids"):
        kind([], semantic_mask_label_mappings={"HorizontalFlip": {1: 2, 2: 1}})
    with pytest.raises(TypeError, match="unknown argument 'always_apply'"):
        kind([], always_apply=True)


def test_reference_images_come_with_the_call():
    assert wf.FDA(beta_range=(0, 0.2)) == wf.FDA(beta_limit=(0, 0.2))
    assert wf.HistogramMatching((0.2, 0.3), "key") == wf.HistogramMatching(blend_ratio=(0.2, 0.3), metadata_key="key")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("Rotate(angle_range=(0, 9), value=3)", "value is an argument of Albumentations 1.x, and angle_range is one"),
        ("Blur(blur_range=(3, 5), always_apply=True)", "always_apply is an argument of Albumentations 1.x"),
        ("Blur(blur_range=(3, 5), blur_limit=3)", "give blur_range or blur_limit, not both"),
        ("Blur((3, 5), blur_range=(3, 5))", "blur_range is given twice"),
        ("Blur(blur_rnage=(3, 5))", "did you mean 'blur_range'"),
        ("RandomGamma(gamma_range=120)", "gamma_range: expected a range"),
        ("Rotate(angle_range=(9, 0))", "Rotate: angle_range: the range .* is reversed"),
        ("OpticalDistortion(map_resolution_range=(0.5, 1))", "map_resolution_range: .* is not supported"),
        ("BboxParams('coco', bbox_type='obb')", "bbox_type: 'obb' is not supported: .* obboxes"),
        ("BboxParams('coco', clip_after_transform=False)", "clip_after_transform: False is not supported"),
        ("BboxParams('coco', always_apply=True)", "unknown argument 'always_apply'"),
        ("BboxParams(format='coco', coord_format='yolo')", "not both"),
        ("BboxParams(coord_format='cocoa')", "coord_format: expected one of"),
        ("KeypointParams('xy', label_mapping={'HorizontalFlip': {}})", "label_mapping: .* `pairs`"),
        ("ElasticTransform(alpha=9, displacement_range=(0, 0.05))", "alpha has no meaning beside displacement_range"),
        ("ElasticTransform(displacement_range=(0, 0.07))", "must stay below 0.06629"),
        ("AdditiveNoise(per_channel=True)", "per_channel needs spatial_mode='patch'"),
        ("GaussianBlur(sigma_z_range=(1, 2))", "sigma_z_range needs volume_mode='3d'"),
        ("HEStain(stain_matrix=np.eye(3)[:2])", "stain_matrix needs method='custom'"),
        ("HEStain('custom', stain_matrix=np.eye(3))", "a third stain needs"),
        ("HEStain('custom', stain_matrix=np.ones((2, 3)))", "independent rows"),
        ("Illumination(num_spots_range=(2, 3))", "need mode='gaussian'"),
        ("ChannelShuffle(channel_order=(0, 0, 1))", "each channel's index once"),
        ("CropAndPad(px=2, px_choices=(1, 2))", "px has no meaning beside"),
        ("Flip3D(axes=(0,), flip_axes=(1,))", "not all among the axes"),
        ("RandomRotate90(group_element='e', group_elements=['e'])", "not both"),
        ("RandomRotate90(group_elements=[])", "is empty"),
        ("RandomRotate90_3D(axis_pair=(2, 1))", "ascending"),
        ("RandomScale(scale_range={'x': (0, 1)})", "scale_range: expected a dict with the keys"),
        ("XYMasking(mask_x_length_range=(0, 0.5))", "two integers for pixels, or two floats"),
        ("XYMasking(mask_x_length=(0.1, 0.5))", "mask_x_length: expected a whole number"),
        ("Affine3D((-10, 10))", "scale must be above 0"),
        ("CoarseDropout(fill='grayscale')", "fill: expected one of"),
    ],
)
def test_refusals(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        record_x.made(wf, call)


def test_a_file_that_asks_for_too_much_is_refused():
    with pytest.raises(ValueError, match=r"Compose: instance_binding: .* label_fields"):
        saved_by("2.5.1", "Compose", transforms=[], instance_binding=["masks", "bboxes"])


def test_a_subclass_passes_its_spellings_on():
    class Mine(wf.ElasticTransform):
        def __init__(self):
            self.note = "kept"
            super().__init__((0.02, 0.03), (5, 5), p=1)  # 1.x's order is tried first

    names = [kind.__name__ for kind in type(Mine()).__mro__]
    assert Mine().note == "kept" and "ElasticTransformX" in names and "ElasticTransformV1" not in names


@pytest.mark.parametrize("call", [call for call in record_x.FIXED if "group_element=" in call or "flip_axes" in call])
def test_inverse_undoes(call):
    transform, targets = record_x.made(wf, call), record_x.targets_for(call)
    ((name, before),) = targets.items()
    assert np.array_equal(transform.inverse()(**transform(**targets))[name], before)


def test_a_choice_has_no_inverse():
    with pytest.raises(ValueError, match="needs a fixed group_element"):
        wf.RandomRotate90(group_elements=["e", "r90"]).inverse()


def test_choices_are_those_given():
    image = speckle(4, 6, 1)
    turned = results(wf.RandomRotate90(group_elements=["r90", "r180"]), 30, image=image)
    assert {each.tobytes() for each in turned} == {np.rot90(image, turns).tobytes() for turns in (1, 2)}
    for apart, heights in ((False, {6, 14}), (True, {6, 10, 14})):
        pad = wf.CropAndPad(px_choices=(1, 5), keep_size=False, sample_independently=apart)
        assert {len(each) for each in results(pad, 30, image=image)} == heights
    shapes = Counter(each.shape for each in results(wf.RandomRotate90_3D(axis_pair=None), 60, volume=speckle(2, 3, 4)))
    assert len(shapes) == 4 and 20 < shapes[2, 3, 4] < 40


def test_brightness_and_contrast_follow_the_formula():
    image = photo() / np.float32(255)
    mean = (image @ [0.299, 0.587, 0.114]).mean()
    transform = wf.RandomBrightnessContrast(brightness_range=(-0.2, -0.2), contrast_range=(0.6, 0.6), p=1)
    assert np.allclose(transform(image=image)["image"], 0.8 * np.clip(1.6 * image - 0.6 * mean, 0, 1), atol=1e-4)


def test_a_blur_in_3d_is_scipys():
    volume = speckle(12, 14, 16, dtype=np.float32)
    blur = wf.GaussianBlur(sigma_range=(1, 1), volume_mode="3d", sigma_z_range=(2, 2), p=1)
    wanted = ndimage.gaussian_filter(volume, (2, 1, 1), mode="mirror", radius=(7, 3, 3))
    assert np.allclose(blur(volume=volume)["volume"], wanted, atol=1e-5)


def test_noise_stays_in_its_patch():
    noise = wf.AdditiveNoise("uniform", "patch", patch_height_range=(0.33, 0.33), patch_width_range=(0.26, 0.26))
    for out in results(noise, 3, image=np.full((10, 10, 3), 0.5, np.float32)):
        assert (out != 0.5).sum() == 4 * 3 * 3 and (out == out[..., :1]).all()


def test_uniform_scale_is_uniform_among_the_areas_that_fit():
    crop = wf.RandomResizedCrop((1, 1), scale=(0.1, 1), sampling_method="uniform_scale")
    frame = type("Frame", (), {"canvas": (1000, 300)})
    areas = [np.prod(crop.draw(Rng(0).child(place), frame)[0].canvas) for place in range(400)]
    assert stats.kstest(areas, stats.uniform(30_000, 90_000).cdf).pvalue > 0.01


def _moves(transform, height, width):
    """How far from each pixel the transform reads, as (dx, dy)."""
    places = np.dstack(np.meshgrid(np.arange(width), np.arange(height))).astype(np.float32)
    return wf.Compose([transform], value_range=None)(image=places)["image"] - places


def test_the_elastic_field_is_scipys_spline_of_the_control_points():
    elastic = wf.ElasticTransform(displacement_range=(0.08, 0.08), control_grid_shape=(5, 6), border_mode=1, p=1)
    rng = NamingRng(Rng(0))
    steps = elastic.draw(rng, type("Frame", (), {"canvas": (121, 81)}))
    elastic = type("Drawn", (wf.DualTransform,), {"draw": lambda *_: steps})(p=1)
    controls = np.array(rng.values["control_coefficients"])
    assert 5 < np.hypot(*controls.T).max() <= 0.08 * 80
    at = np.meshgrid(np.linspace(1, 3, 81), np.linspace(1, 4, 121), indexing="ij")
    wanted = np.dstack([ndimage.map_coordinates(controls[..., axis], at, prefilter=False) for axis in range(2)])
    assert abs(_moves(elastic, 81, 121) - wanted)[7:-7, 7:-7].max() < 0.1


def test_the_thin_plate_spline_is_scipys():
    moves = np.random.default_rng(0).normal(0, 0.02, (16, 2))
    spline = type("Fixed", (class_named("ThinPlateSplineX"),), {"_moves": lambda *_: moves})(border_mode=1, p=1)
    points = np.dstack(np.meshgrid(*[np.linspace(0, 1, 4)] * 2)).reshape(-1, 2)
    pixels = np.dstack(np.meshgrid(*[np.arange(90) / 90] * 2)).reshape(-1, 2)
    wanted = interpolate.RBFInterpolator(points, moves * 90)(pixels).reshape(90, 90, 2)
    assert abs(_moves(spline, 90, 90) - wanted)[7:-7, 7:-7].max() < 0.1


def test_a_keypoint_follows_the_elastic_field():
    pipeline = wf.Compose(
        [wf.ElasticTransform(displacement_range=(0.06, 0.06), p=1)],
        keypoint_params=wf.KeypointParams(coord_format="xy", origin="corner"),
        seed=0,
    )
    out = pipeline(image=blob(100, 120, 40.5, 60.5, 1.5), keypoints=[(40.5, 60.5)])
    assert np.hypot(*(out["keypoints"][0] - np.array([40.5, 60.5]))) > 0.5
    assert np.allclose(out["keypoints"][0], centroid(out["image"]), atol=0.25)


def test_variants_fuse():
    members = [
        wf.D4(group_element="t"),
        wf.ElasticTransform(displacement_range=(0.02, 0.05), p=1),
        wf.Illumination("gaussian", num_spots_range=(1, 3), p=1),
        wf.ChannelShuffle(channel_order=(2, 1, 0), p=1),
        wf.Normalize(clip_range=(-1, 1)),
    ]
    assert "pass 2" not in wf.Compose(members).explain(image=photo())
