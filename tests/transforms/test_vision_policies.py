"""The automatic policies: what they draw and what they make of it, against torchvision and timm's formulas."""

from collections import Counter
from itertools import chain

import numpy as np
import PIL.Image
import pytest
import torch
from PIL import ImageEnhance, ImageOps
from scipy.stats import chi2_contingency, ks_2samp
from torchvision.transforms import AutoAugmentPolicy, InterpolationMode, v2

import warpfold as wf
from warpfold.steps import Encoding, Form
from warpfold.transforms.frame import Frame
from warpfold.transforms.rng import Rng
from warpfold.transforms.vision.timm_settings import TIMM_INCREASING

from tests.support.pictures import blob, bounds, centroid, distance, photo
from tests.transforms.test_vision_ops import Op

TENSOR = torch.from_numpy(photo().copy()).permute(2, 0, 1)


def drawn(transform, count, canvas=(163, 121), contents=Op):
    frame = Frame(Form(canvas, 3, Encoding.of(np.dtype(np.uint8))), contents, None)
    return [transform.make_params(Rng(7, place), frame) for place in range(count)]


def injected(transform, params, pil=False, **options):
    return wf.Compose([Op(lambda frame: transform.steps(params, frame, pil))], **options)


def their_operations(native, count, image=TENSOR):
    """What each call applies. Nothing is computed."""
    calls = []
    native._apply_image_or_video_transform = lambda x, name, magnitude, **_: calls[-1].append((name, magnitude)) or x
    torch.manual_seed(0)
    for _ in range(count):
        calls.append([])
        native(image)
    return calls


def assert_same_counts(ours, theirs):
    counts = Counter(ours), Counter(theirs)
    assert chi2_contingency([[each[key] for key in counts[0] | counts[1]] for each in counts]).pvalue > 1e-3


def rounded(calls):
    return [(name, round(magnitude + 1e-5, 2)) for call in calls for name, magnitude in call]


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("RandAugment", {}),
        ("RandAugment", {"num_ops": 3, "magnitude": 7, "num_magnitude_bins": 9}),
        ("TrivialAugmentWide", {"num_magnitude_bins": 4}),
        *(("AutoAugment", {"policy": policy}) for policy in AutoAugmentPolicy),
    ],
)
def test_draws_torchvisions_operations(name, arguments):
    ours = [params["operations"] for params in drawn(getattr(wf, name)(**arguments), 2000)]
    theirs = their_operations(getattr(v2, name)(**arguments), 2000)
    assert set(rounded(ours)) == set(rounded(theirs))
    assert_same_counts(rounded(ours), rounded(theirs))
    assert_same_counts(map(len, ours), map(len, theirs))


MOVES = [("ShearX", 0.21), ("ShearY", -0.17), ("TranslateX", 20.7), ("TranslateY", -9.7), ("Rotate", 23.0)]
COLOURS = [(name, 0.57) for name in ("Brightness", "Color", "Contrast", "Sharpness", "Solarize")]
COLOURS += [("Posterize", 3.0), *((name, 0.0) for name in ("Identity", "AutoContrast", "Equalize", "Invert"))]


@pytest.mark.parametrize("pil", [False, True])
@pytest.mark.parametrize(("name", "magnitude"), MOVES + COLOURS)
def test_each_operation_gives_torchvisions_picture(name, magnitude, pil):
    native, image = v2.RandAugment(fill=(9, 99, 199)), PIL.Image.fromarray(photo()) if pil else TENSOR
    wanted = native._apply_image_or_video_transform(image, name, magnitude, "nearest", native._fill)
    got = injected(wf.RandAugment(fill=(9, 99, 199)), {"operations": [(name, magnitude)]}, pil)(image=image)["image"]
    assert distance(got, wanted) < 0.3


@pytest.mark.parametrize("move", [*MOVES, ("TranslateXRel", 0.113), ("TranslateYRel", -0.113)])
def test_labels_follow_each_move(move):
    mask = np.zeros((121, 163), np.uint8)
    mask[44:63, 61:90] = 1
    policy, params = wf.RandAugment(interpolation="bilinear"), {"operations": [move, ("Rotate", 90.0)]}
    formats = {"bbox_params": wf.BboxParams("pascal_voc"), "keypoint_params": wf.KeypointParams("xy", origin="corner")}
    result = injected(policy, params, **formats)(
        image=blob(121, 163, 70.3, 52.6), mask=mask, bboxes=[(61, 44, 90, 63)], keypoints=[(70.3, 52.6)]
    )
    np.testing.assert_allclose(result["keypoints"][0], centroid(result["image"]), atol=0.1)
    np.testing.assert_allclose(result["bboxes"][0], bounds(result["mask"]), atol=1.2)


def test_the_mask_has_its_own_fill():
    shift = injected(wf.AutoAugment(fill=7, fill_mask=255), {"operations": [("TranslateX", 5)]})
    result = shift(image=photo(), mask=np.ones((121, 163), np.uint8))
    assert (result["image"][:, :5] == 7).all() and (result["mask"][:, :5] == 255).all()


@pytest.mark.parametrize("seed", range(8))
def test_augmix_blends_as_torchvision_does(seed, backend):
    native, ops, samples = v2.AugMix(severity=7, mixture_width=4, chain_depth=2), [], []
    apply, sample = native._apply_image_or_video_transform, native._sample_dirichlet
    native._apply_image_or_video_transform = lambda x, *op, **style: ops.append(op) or apply(x, *op, **style)
    native._sample_dirichlet = lambda alphas: samples.append(sample(alphas)) or samples[-1]
    torch.manual_seed(seed)
    wanted = native(TENSOR)
    (unmixed, rest), shares = (each[0].tolist() for each in samples)
    params = {"weights": [unmixed, *np.multiply(shares, rest).tolist()], "chains": list(zip(ops[::2], ops[1::2]))}
    assert distance(injected(wf.AugMix(), params, backend=backend)(image=TENSOR)["image"], wanted) < 1.0


@pytest.mark.parametrize("all_ops", [True, False])
def test_augmix_draws_as_torchvision_does(all_ops):
    ours = drawn(wf.AugMix(alpha=0.6, all_ops=all_ops), 500, (30, 21))
    theirs = their_operations(v2.AugMix(all_ops=all_ops), 500, TENSOR[:, :21, :30])
    calls = [list(chain(*params["chains"])) for params in ours]
    assert set(rounded(calls)) == set(rounded(theirs))
    assert_same_counts(rounded(calls), rounded(theirs))
    assert_same_counts(map(len, calls), map(len, theirs))
    weights, bulk = np.array([params["weights"] for params in ours]), np.random.default_rng(0)
    np.testing.assert_allclose(weights.sum(axis=1), 1)
    assert ks_2samp(weights[:, 0], bulk.beta(0.6, 0.6, 999)).pvalue > 1e-3
    assert ks_2samp(weights[:, 1] / (1 - weights[:, 0]), bulk.beta(0.6, 1.2, 999)).pvalue > 1e-3


def _affine(*matrix):
    return lambda x: x.transform(x.size, PIL.Image.AFFINE, matrix, PIL.Image.BICUBIC, fillcolor=(128,) * 3)


# What timm 1.0 asks of Pillow for "rand-m9-inc1" with a negative sign.
TIMM_CALLS = {
    "AutoContrast": ImageOps.autocontrast,
    "Equalize": ImageOps.equalize,
    "Invert": ImageOps.invert,
    "Rotate": lambda x: x.rotate(-27, PIL.Image.BICUBIC, fillcolor=(128,) * 3),
    "Posterize": lambda x: ImageOps.posterize(x, 1),
    "Solarize": lambda x: ImageOps.solarize(x, 26),
    "SolarizeAdd": lambda x: x.point(lambda level: level + 99 * (level < 128)),
    **{
        name: lambda x, name=name: getattr(ImageEnhance, name)(x).enhance(0.19)
        for name in ("Color", "Contrast", "Brightness", "Sharpness")
    },
    "ShearX": _affine(1, -0.27, 0, 0, 1, 0),
    "ShearY": _affine(1, 0, 0, -0.27, 1, 0),
    "TranslateXRel": _affine(1, 0, -0.405 * 224, 0, 1, 0),
    "TranslateYRel": _affine(1, 0, 0, 0, 1, -0.405 * 224),
}


@pytest.mark.parametrize("name", TIMM_CALLS)
def test_each_operation_gives_timms_picture(name):
    image, operation = PIL.Image.fromarray(photo(224, 224)), (name, TIMM_INCREASING[name](0.9, -1, (224, 224)))
    got = injected(wf.RandAugment.from_timm("rand-m9-inc1"), {"operations": [operation]})(image=image)["image"]
    assert distance(got, TIMM_CALLS[name](image)) < 1.0


def test_deits_settings_draw_as_timm_does():
    calls = [params["operations"] for params in drawn(wf.RandAugment.from_timm("rand-m9-mstd0.5-inc1"), 6000)]
    assert np.bincount(list(map(len, calls))) / 6000 == pytest.approx([0.25, 0.5, 0.25], abs=0.02)
    operations = list(chain(*calls))
    assert_same_counts((name for name, _ in operations), list(TIMM_CALLS) * 400)
    angles = np.array([angle for name, angle in operations if name == "Rotate"])
    assert ks_2samp(abs(angles), np.minimum(np.random.default_rng(0).normal(27, 1.5, 999), 30)).pvalue > 1e-3
    assert abs(angles).max() == 30 and 0.4 < (angles > 0).mean() < 0.6


def test_timms_string_sets_the_arguments():
    policy = wf.RandAugment.from_timm("rand-m15-n3-mstd101-mmax20-p0.7", "bilinear", fill=3)
    extras = {"pool": "timm", "op_p": 0.7, "magnitude_std": "uniform", "magnitude_max": 20}
    assert policy == wf.RandAugment(3, 15, 11, "linear", 3, **extras) == wf.from_dict(wf.to_dict(policy))
    angles = [abs(angle) for each in drawn(policy, 3000) for name, angle in each["operations"] if name == "Rotate"]
    assert ks_2samp(angles, np.linspace(0, 45, 999)).pvalue > 1e-3


@pytest.mark.parametrize("given", ["bicubic", "cubic", 2, InterpolationMode.BICUBIC, PIL.Image.Resampling.BICUBIC])
def test_interpolation_has_many_spellings(given):
    assert wf.RandAugment(interpolation=given).interpolation == "cubic"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: wf.RandAugment(magnitude=31), "RandAugment: a magnitude must be below"),
        (lambda: wf.RandAugment(num_ops=10**9), "RandAugment: num_ops"),
        (lambda: wf.RandAugment(interpolation=InterpolationMode.HAMMING), "RandAugment: interpolation"),
        (lambda: wf.RandAugment.from_timm("augmix-m5"), "RandAugment: expected a string such as"),
        (lambda: wf.RandAugment.from_timm("rand-m9-t3a"), "RandAugment: 't3a'"),
        (lambda: wf.AutoAugment("mnist"), "AutoAugment: policy"),
    ],
)
def test_bad_arguments_are_refused_by_name(make, message):
    with pytest.raises(ValueError, match=message):
        make()
