"""Each of torchvision's transforms, fused, against the original: with its draw, and in distribution."""

import warnings

import PIL.Image
import pytest
import torch
from scipy.stats import ks_2samp
from torchvision import transforms as v1
from torchvision import tv_tensors
from torchvision.transforms import v2

import warpfold as wf
from warpfold.interop.adapters.torchvision import RULES, call_for, injected, translate
from warpfold.interop.adapters.torchvision.releases import RELEASES
from warpfold.interop.adapters.torchvision.sample import Sample
from warpfold.transforms.rng import Rng

from tests.support.pictures import photo
from tests.support.releases import run_with
from tests.support.tv_samples import HAS_KEYPOINTS, SIZE, assert_same, boxes, image, keypoints, targets

pytestmark = pytest.mark.filterwarnings("ignore:.*passing through", "ignore:Anti-alias", "ignore:.*deprecated")

FILLS = {tv_tensors.Mask: 7, "others": (1, 0, 1)}
MODES = v1.InterpolationMode
BICUBIC, BILINEAR = MODES.BICUBIC, MODES.BILINEAR

GEOMETRY = [
    ("RandomHorizontalFlip", {}),
    ("RandomVerticalFlip", {}),
    ("Resize", {"size": (47, 211)}),
    ("Resize", {"size": 70, "max_size": 80, "interpolation": BICUBIC}),
    ("Resize", {"size": None, "max_size": 201}),
    ("Resize", {"size": 50, "antialias": False}),
    ("Resize", {"size": (90, 77), "interpolation": MODES.NEAREST}),
    ("Resize", {"size": (90, 77), "interpolation": MODES.NEAREST_EXACT}),
    ("CenterCrop", {"size": (50, 96)}),
    ("CenterCrop", {"size": (124, 96)}),
    ("RandomResizedCrop", {"size": (64, 99), "scale": (0.2, 0.7)}),
    ("RandomResizedCrop", {"size": 40, "ratio": (8, 9), "scale": (0.9, 1), "interpolation": BICUBIC}),
    ("RandomCrop", {"size": (50, 96)}),
    ("RandomCrop", {"size": (140, 96), "padding": (1, 9, 4, 2), "pad_if_needed": True, "fill": 1}),
    ("Pad", {"padding": (3, 9, -14, 2), "fill": FILLS}),
    ("Pad", {"padding": (3, 9), "fill": 1}),
    ("RandomZoomOut", {"fill": FILLS, "side_range": (1.2, 2)}),
    ("RandomRotation", {"degrees": (20, 40), "interpolation": BILINEAR, "fill": FILLS}),
    ("RandomRotation", {"degrees": (-70, -60), "expand": True}),
    ("RandomRotation", {"degrees": (10, 30), "center": (20, 70)}),
    ("RandomAffine", {"degrees": (10, 30), "translate": (0.1, 0.3), "scale": (0.7, 0.9), "shear": (5, 9, -20, -12)}),
    ("RandomAffine", {"degrees": (-9, -5), "shear": (5, 9), "center": (100, 30), "interpolation": BILINEAR}),
    ("RandomPerspective", {"distortion_scale": 0.4, "fill": 1}),
    ("ElasticTransform", {"alpha": (90.0, 40.0), "sigma": (5.0, 3.0), "fill": 1}),
    ("RandomIoUCrop", {"sampler_options": [0.1, 0.3], "min_scale": 0.4}),
    ("ScaleJitter", {"target_size": (100, 300), "scale_range": (0.5, 2)}),
    ("RandomShortestSize", {"min_size": [60, 75, 150], "max_size": 170}),
    ("RandomResize", {"min_size": 60, "max_size": 200}),
]
COLOUR = [
    ("Identity", {}),
    ("ColorJitter", {"brightness": (1.1, 1.4), "contrast": (0.5, 0.8), "saturation": (1.2, 2), "hue": (0.05, 0.2)}),
    ("ColorJitter", {"contrast": 0.5}),
    ("RandomPhotometricDistort", {"p": 0.8, "hue": (-0.2, -0.1)}),
    ("RandomChannelPermutation", {}),
    ("Grayscale", {}),
    ("Grayscale", {"num_output_channels": 3}),
    ("RandomGrayscale", {}),
    ("RandomInvert", {}),
    ("RandomEqualize", {}),
    ("RandomAutocontrast", {}),
    ("RandomPosterize", {"bits": 3}),
    ("RandomSolarize", {"threshold": 0.6}),
    ("RandomAdjustSharpness", {"sharpness_factor": 2.5}),
    ("GaussianBlur", {"kernel_size": (3, 9), "sigma": (1.0, 3.0)}),
    ("RandomErasing", {"value": (1, 0, 1), "ratio": (1.5, 3)}),
    ("JPEG", {"quality": (10, 60)}),
]
POLICIES = [
    ("RandAugment", {"magnitude": 15, "interpolation": BILINEAR, "fill": 1}),
    ("TrivialAugmentWide", {"num_magnitude_bins": 7}),
    ("AutoAugment", {"policy": v1.AutoAugmentPolicy.SVHN}),
    ("AugMix", {"severity": 6, "mixture_width": 2}),
]
CONVERSIONS = [
    ("RGB", {}),
    ("ToImage", {}),
    ("PILToTensor", {}),
    ("ToTensor", {}),
    ("ToPILImage", {}),
    ("ToPureTensor", {}),
    ("ToDtype", {"dtype": torch.float32, "scale": True}),
    ("ToDtype", {"dtype": torch.uint8, "scale": True}),
    ("ToDtype", {"dtype": torch.uint16, "scale": True}),
    ("ToDtype", {"dtype": torch.float64}),
    ("ToDtype", {"dtype": {tv_tensors.Mask: torch.int64, tv_tensors.BoundingBoxes: torch.int32, "others": None}}),
    ("ConvertImageDtype", {"dtype": torch.float16}),
    ("Normalize", {"mean": (0.1, 0.5, 0.3), "std": (0.2, 0.9, 0.4)}),
]
LABELS = [
    ("SanitizeBoundingBoxes", {"min_size": 3, "min_area": 900}),
    ("SanitizeKeyPoints", {}),
    ("ConvertBoundingBoxFormat", {"format": "CXCYWH"}),
    ("ConvertBoundingBoxFormat", {"format": tv_tensors.BoundingBoxFormat.XYWH}),
    ("ClampBoundingBoxes", {}),
    ("ClampKeyPoints", {}),
    ("SetClampingMode", {"clamping_mode": "hard"}),
]
if HAS_KEYPOINTS:
    LABELS += [("ClampBoundingBoxes", {"clamping_mode": None})]
if RELEASES.number >= (0, 28):
    GEOMETRY.insert(8, ("Resize", {"size": (90, 77), "interpolation": "lanczos"}))
LABELS = [row for row in LABELS if hasattr(v2, row[0])]
ELSEWHERE = {"GaussianNoise", "MixUp", "CutMix", "UniformTemporalSubsample"}
ROWS = GEOMETRY + COLOUR + POLICIES + CONVERSIONS + LABELS


def rows(table):
    return pytest.mark.parametrize(("name", "arguments"), table, ids=[name for name, _ in table])


def compare(native, *inputs, seeds=1, levels=1.5, natively=False):
    for seed in range(seeds):
        both = injected(native, seed, inputs, {})
        assert ("natively" in both.fused.explain(*inputs)) == natively
        assert_same(both.fused(*inputs), both.native(*inputs), levels)


def taken_by(native, labels):
    """Without those on which older releases fail themselves."""
    left_out = set()
    if "ElasticTransform" in repr(native) and RELEASES.number < (0, 27):
        left_out.add("boxes")  # of which one leaves the canvas
    if "SanitizeBoundingBoxes" in repr(native) and RELEASES.number < (0, 26):
        left_out.add("classes")  # a mask without a plane for each box
    return {name: label for name, label in labels.items() if name not in left_out}


def test_every_class_has_a_rule_and_a_test():
    public = {name for name, kind in vars(v2).items() if isinstance(kind, type) and issubclass(kind, v2.Transform)}
    containers = {"Transform", "Compose", "RandomApply", "RandomChoice", "RandomOrder"}
    assert public - containers - RULES.keys() == {"FiveCrop", "TenCrop", "Lambda", "LinearTransformation"}
    assert {name for name, _ in ROWS} | ELSEWHERE == RULES.keys() & public


@pytest.mark.parametrize("kind", ["bytes", "floats", "pillow"])
@rows(ROWS)
def test_equals_the_original(name, arguments, kind):
    if (name, kind) in {("Normalize", "bytes"), ("Normalize", "pillow"), ("JPEG", "floats")}:
        pytest.skip("torchvision refuses it")
    alone = "Augment" in name or name in ("AugMix", "ConvertImageDtype")
    native = getattr(v2, name)(**arguments)
    compare(native, image(kind), 3 if alone else taken_by(native, targets()), seeds=8 if "Aug" in name else 2)


def has_twin(name, arguments):
    plain = not any(isinstance(value, dict | str | None) for value in arguments.values())
    return hasattr(v1, name) and plain


@pytest.mark.parametrize("kind", ["bytes", "pillow"])
@rows([row for row in ROWS if has_twin(*row)])
def test_v1_equals_the_original(name, arguments, kind):
    kind = {"Normalize": "floats", "ToTensor": "pillow", "PILToTensor": "pillow"}.get(name, kind)
    kind = "bytes" if name in ("ToPILImage", "RandomErasing", "ConvertImageDtype") else kind
    given = image(kind) if kind == "pillow" else image(kind).as_subclass(torch.Tensor)
    compare(getattr(v1, name)(**arguments), given, seeds=2)


@pytest.mark.parametrize(
    ("form", "mode", "dtype"),
    [
        ("XYWH", "soft", torch.float32),
        ("CXCYWH", None, torch.float64),
        ("XYWH", "hard", torch.int64),
        ("CXCYWHR", "soft", torch.float32),
        ("XYXYXYXY", "hard", torch.float32),
    ],
)
def test_boxes_of_every_kind(form, mode, dtype):
    if len(form) > 6 and not HAS_KEYPOINTS:
        pytest.skip("this release has no rotated boxes")
    labels = {"boxes": boxes(form, mode, dtype), "labels": torch.arange(5), "points": keypoints(dtype)}
    for name, arguments in GEOMETRY + LABELS:
        if len(form) < 7 or name not in ("RandomIoUCrop", "ConvertBoundingBoxFormat"):  # which need upright boxes
            native = getattr(v2, name)(**arguments)
            compare(native, image("bytes"), taken_by(native, labels))


@pytest.mark.parametrize("mode", ["edge", "reflect", "symmetric"])
def test_borders_that_repeat_the_picture(mode):
    given = image("bytes"), targets()["masks"]
    compare(v2.Pad((3, 9, -4, 12), padding_mode=mode), *given, levels=0)
    compare(v2.RandomCrop((130, 150), padding=4, pad_if_needed=True, padding_mode=mode), *given, levels=0)


@rows([*(row for row in GEOMETRY[::4] if row[0] != "RandomIoUCrop"), *COLOUR[1:4], *COLOUR[9:11], *POLICIES])
def test_a_batch_and_a_video_get_one_draw(name, arguments):
    batch = torch.stack([image("bytes"), image("bytes").flip(-1) // 2, 255 - image("bytes")])
    native = getattr(v2, name)(**arguments)
    compare(native, batch)
    compare(native, tv_tensors.Video(torch.stack([batch, batch.flip(-2)])))


@pytest.mark.parametrize("threads", [1, 2])
def test_a_batch_that_is_only_flipped_and_cropped_may_lie_in_any_order(threads, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    native = v2.Compose([v2.RandomHorizontalFlip(1), v2.CenterCrop((20, 33)), v2.RandomVerticalFlip(1)])
    batch, fused = torch.arange(4 * 3 * 30 * 40.0).reshape(4, 3, 30, 40), wf.fuse(native, strict=True)
    for images in batch, batch[::2], batch[:, :2], batch[:1].expand(3, -1, -1, -1), batch.reshape(2, 2, 3, 30, 40):
        assert torch.equal(fused(images), native(images))
    assert torch.equal(fused(batch.contiguous(memory_format=torch.channels_last)), native(batch))


def test_grey_images_become_rgb():
    compare(v2.RGB(), image("bytes")[:1], levels=0)
    compare(v2.RGB(), image("pillow").convert("L"), levels=0)


@pytest.mark.parametrize("kind", [v2.MixUp, v2.CutMix])
def test_mixing_a_batch(kind):
    batch = torch.stack([image("floats"), image("floats").flip(-1), 1 - image("floats")])
    compare(kind(num_classes=4), batch, torch.tensor([3, 0, 1]), seeds=3, levels=1e-3)
    clips = {"clips": tv_tensors.Video(torch.stack([batch, batch.flip(-2)])), "soft": torch.rand(2, 5)}
    compare(kind(alpha=3.0, labels_getter=lambda sample: sample["soft"]), clips, levels=1e-3)


def test_frames_are_chosen_from_a_video():
    clips = tv_tensors.Video(torch.rand(2, 11, 3, 5, 7))
    compare(v2.UniformTemporalSubsample(4), clips, levels=0)
    compare(v2.UniformTemporalSubsample(14), clips[0], levels=0)


@pytest.mark.parametrize("clip", [True, False])
@pytest.mark.parametrize("kind", ["bytes", "floats"])
def test_noise_has_the_same_distribution_and_differs_between_items(kind, clip):
    if kind == "bytes" and RELEASES.number < (0, 24):
        pytest.skip("torchvision refuses it")
    batch, native = torch.stack([image(kind)[:, :40]] * 2), v2.GaussianNoise(0.1, 0.2, clip)
    torch.manual_seed(0)
    ours, theirs = wf.fuse(native)(batch), native(batch)
    assert ks_2samp(ours.ravel(), theirs.ravel(), method="asymp").pvalue > 1e-3
    assert (ours[0] != ours[1]).float().mean() > 0.7


def test_erasing_with_noise_fills_the_same_box():
    both = injected(v2.RandomErasing(value="random"), 0, (given := image("floats"),), {})
    ours, theirs = both.fused(given), both.native(given)
    assert not both.exact
    assert torch.equal(ours != given, hole := theirs != given)
    assert ks_2samp(ours[hole], theirs[hole], method="asymp").pvalue > 1e-3


def numbers(params):
    """Those that a draw has in a form that can be compared, by name."""
    found = {}
    for key, value in params.items():
        if key == "displacement":
            value = [*value.std(dim=(0, 1, 2)), *value[0, 60, 80], *(value[0, 60, 80] - value[0, 62, 83])]
        if key not in ("v", "seed", "fn_idx"):
            values = torch.as_tensor(-9 if value is None else value).double().ravel().tolist()
            found.update({(key, place): round(number, 5) for place, number in enumerate(values)})
    return found


@rows([row for row in GEOMETRY + COLOUR if getattr(v2, row[0]).make_params is not v2.Transform.make_params])
def test_draws_have_the_same_distribution(name, arguments):
    native, inputs = getattr(v2, name)(**arguments), (image("bytes"), boxes())
    translation, call = translate(native), Sample(inputs, wf.backends.Runner("auto"))
    call.open()
    torch.manual_seed(0)
    count = 25 if name == "ElasticTransform" else 300
    ours = [
        numbers(translation._rule.draw(translation.settings, Rng(mixed), call))
        for mixed in range(1, count << 50, 1 << 50)
    ]
    theirs = [numbers(native.make_params(list(inputs))) for _ in range(count)]
    for key in {key for draw in theirs for key in draw} - {("num_input_channels", 0)}:
        samples = [[draw.get(key, -9) for draw in draws] for draws in (ours, theirs)]
        assert ks_2samp(*samples, method="asymp").pvalue > 1e-3, key


@rows([row for row in ROWS[::5] if row[0] != "ConvertImageDtype"])
def test_a_call_is_found_for_any_transform(name, arguments):
    native = getattr(v2, name)(**arguments)
    args, _ = call_for(native, photo())
    assert isinstance(args[0], tv_tensors.Image | PIL.Image.Image)
    assert v2.functional.get_size(args[0]) == [*SIZE]
    with warnings.catch_warnings():
        compare(native, *args)


@pytest.mark.parametrize("container", [v2.Compose, lambda members: torch.nn.Sequential(*members)])
def test_a_containers_hooks_run(container):
    native, picture = container([v2.RandomHorizontalFlip(1)]), torch.rand(3, 9, 11)
    native.register_forward_hook(lambda module, args, result: result + 1)
    assert wf.fuse(native)(picture).equal(picture.flip(-1) + 1)
    assert "it has hooks" in wf.fuse(native).explain()


@pytest.mark.parametrize("native", [v2.RandomCrop(9), v2.Lambda(lambda picture: picture * torch.rand(()))])
def test_a_seed_holds_for_what_runs_natively(native):
    picture = torch.rand(3, 40, 50).bfloat16()
    fused, twin, state = wf.fuse(native, seed=3), wf.fuse(native, seed=3), torch.get_rng_state()
    first = fused(picture)
    assert first.equal(twin(picture)) and not first.equal(fused(picture))
    assert torch.get_rng_state().equal(state)


def parts(value):
    """Every container, tensor and picture of a structure."""
    inside = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
    whole = [value] if isinstance(value, dict | list | torch.Tensor | PIL.Image.Image) else []
    return whole + [part for item in inside for part in parts(item)]


def shared(result, given):
    """For each part of the result, whether writing into it could change the input."""

    def memory(part):
        return part.untyped_storage().data_ptr() if isinstance(part, torch.Tensor) else id(part)

    return [memory(part) in set(map(memory, parts(given))) for part in parts(result)]


IDLE = [
    v2.ColorJitter((1, 1), (1, 1)),
    v2.RandomRotation(0),
    v2.RandomAffine(0, translate=(0.0, 0.0)),
    v2.RandomPerspective(0, p=1),
    v2.Pad(0),
    v2.Pad(-3),
    v2.RandomZoomOut(side_range=(1, 1), p=1),
    v2.RandomCrop(9, padding=1),
    v2.CenterCrop(SIZE),
    v2.Resize(SIZE),
    v2.RandomResizedCrop(SIZE, (1, 1), (SIZE[1] / SIZE[0],) * 2),
    v2.RandomPosterize(8, p=1),
    v2.RandomAdjustSharpness(1, p=1),
    v2.GaussianBlur(1),
    v2.Compose([v2.RandomAdjustSharpness(1, p=1), v2.CenterCrop(9)]),
    v2.Compose([v2.ClampBoundingBoxes(), v2.SanitizeBoundingBoxes()]),
]


@pytest.mark.parametrize("kind", ["bytes", "pillow"])
@pytest.mark.parametrize(
    "native",
    IDLE + [getattr(v2, name)(**arguments) for name, arguments in LABELS],
    ids=lambda native: type(native).__name__,
)
def test_a_result_shares_nothing_with_the_input_where_the_original_copies(native, kind):
    given = image(kind), {**taken_by(native, targets()), "notes": [{"bbox": [1, 2, 3, 4], "polygons": [[1.0, 2.0]]}]}
    both = injected(native, 0, given, {})
    ours, theirs = shared(both.fused(*given), given), shared(both.native(*given), given)
    assert not [place for place, pair in enumerate(zip(ours, theirs, strict=True)) if pair == (True, False)]


def test_inplace_writes_into_the_callers_tensor_only_where_the_original_would():
    native, given = v2.Normalize([0.5], [0.5], inplace=True), torch.ones(1, 4, 4) / 4
    wf.fuse(native)(given)
    assert given.eq(-0.5).all()
    wf.fuse(v2.Compose([v2.RandomHorizontalFlip(1), native]), strict=True)(given)
    assert given.eq(-0.5).all()


@pytest.mark.parametrize(
    "native",
    [
        v2.ColorJitter(hue=(0.1, 0.1)),
        v2.RandomAdjustSharpness(1, p=1),
        v2.RandomAdjustSharpness(2, p=1),
        v2.Grayscale(),
    ],
    ids=repr,
)
def test_floats_outside_the_range_are_clamped_where_the_original_clamps_them(native):
    given = torch.rand(3, 20, 24, generator=torch.Generator().manual_seed(0)) * 3 - 1
    torch.testing.assert_close(wf.fuse(native, strict=True)(given), native(given), atol=1e-3, rtol=0)


def test_a_mean_for_each_pixel_and_v1s_grey_of_grey():
    given = torch.rand(1, 4, 5)
    for native in v1.Normalize(torch.rand(1, 4, 5), torch.ones(1, 4, 5)), v1.Grayscale(3):
        torch.testing.assert_close(wf.fuse(native)(given), native(given))


def test_a_pil_image_keeps_its_info():
    native, given = v2.Compose([v2.RandomHorizontalFlip(1), v2.Resize(20)]), image("pillow")
    given.info["dpi"] = 300, 300
    assert wf.fuse(native)(given).info == native(given).info == given.info


def test_an_edit_that_the_original_ignores_runs_natively():
    fused = wf.fuse(v2.RandomResizedCrop(8))
    fused.ratio = 3, 4
    assert "its ratio was changed" in fused.explain()


def test_v1_takes_its_image_by_name():
    assert wf.fuse(v1.Compose([v1.CenterCrop(5)]))(img=image("pillow")).size == (5, 5)


def with_release(release, *arguments):
    run_with([f"torchvision=={release}"], "-p", "tests.support.torchvision_without_ops", *arguments)


@pytest.mark.slow
@pytest.mark.parametrize("release", ["0.21.0", "0.22.1", "0.23.0", "0.24.1", "0.25.0", "0.26.0", "0.27.1", "0.28.0"])
def test_other_releases_are_translated(release):
    files = "tests/interop/adapters/test_torchvision.py", "tests/interop/fusing/test_any_release.py"
    with_release(release, *files, "-k", "torchvision and not JPEG")


@pytest.mark.slow
@pytest.mark.parametrize("release", ["0.16.2", "0.20.1"])
def test_older_releases_run_natively(release):
    with_release(release, "tests/interop/fusing/test_any_release.py", "-k", "torchvision")
