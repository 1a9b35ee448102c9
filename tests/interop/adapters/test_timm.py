"""timm's transforms, against timm itself."""

import pickle
import random
from copy import deepcopy

import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest
import torch
from skimage import data
from timm.data import AugMixDataset, ImageDataset, auto_augment, create_loader, create_transform, naflex_transforms
from timm.data import transforms as T
from timm.data.random_erasing import RandomErasing
from torchvision import transforms as v1

import warpfold as wf
from warpfold.interop.adapters import timm as timm_adapter
from warpfold.interop.adapters import torchvision as torchvision_adapter
from warpfold.interop.fusing.seeding import globally_seeded

PHOTO = np.ascontiguousarray(data.chelsea()[::2, ::2])
IMAGE = PIL.Image.fromarray(PHOTO)
SQUARE = IMAGE.crop((40, 0, 190, 150))
FLOATS = v1.ToTensor()(IMAGE)
DEIT = {"auto_augment": "rand-m9-mstd0.5-inc1", "interpolation": "bicubic", "re_prob": 0.25, "re_mode": "pixel"}


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.fixture(autouse=True)
def _posterize_to_no_bits(monkeypatch):
    """Recent releases of Pillow refuse the 0 bits that timm's policies ask for. Earlier ones give black."""
    posterize = PIL.ImageOps.posterize
    black = lambda image: image.point([0] * 256 * len(image.mode))  # noqa: E731
    monkeypatch.setattr(PIL.ImageOps, "posterize", lambda image, n: posterize(image, n) if n > 0 else black(image))


def levels(result):
    values = np.asarray(result)
    return values * 255 if values.dtype.kind == "f" and values.max() < 10 else values.astype(float)


def assert_same_draws_agree(native, image, seeds=4, limit=1.0):
    library = torchvision_adapter if isinstance(native, v1.Compose) else timm_adapter
    for seed in range(seeds):
        injection = library.injected(native, seed, (deepcopy(image),), {})
        assert "natively" not in injection.fused.explain(deepcopy(image))
        theirs, ours = injection.native(deepcopy(image)), injection.fused(deepcopy(image))
        assert type(ours) is type(theirs)
        assert (np.asarray(ours).shape, np.asarray(ours).dtype) == (np.asarray(theirs).shape, np.asarray(theirs).dtype)
        assert np.abs(levels(theirs) - levels(ours)).mean() <= limit


@pytest.mark.parametrize("name", auto_augment.NAME_TO_OP)
def test_each_operation(name):
    hparams = {"img_mean": (200, 30, 90), "translate_const": 60, "translate_pct": 0.3, "magnitude_std": 4}
    assert_same_draws_agree(auto_augment.AugmentOp(name, 1, 6, hparams), IMAGE, limit=1.5)


@pytest.mark.slow
@pytest.mark.parametrize("name", auto_augment.NAME_TO_OP)
@pytest.mark.parametrize("magnitude", [0, 10, 16])
def test_each_operation_on_grey_and_at_its_limits(name, magnitude):
    hparams = {"img_mean": (70,), "translate_const": 60, "magnitude_max": 20, "interpolation": PIL.Image.NEAREST}
    assert_same_draws_agree(auto_augment.AugmentOp(name, 1, magnitude, hparams), IMAGE.convert("L"))


SIZES = [
    T.RandomResizedCropAndInterpolation((64, 80), interpolation="random"),
    T.RandomResizedCropAndInterpolation(64, (0.9, 1), (3, 4), "nearest"),
    T.ResizeKeepRatio((64, 70), 0.3, "random", 0.7, (0.5, 1), True, 0.7, (0.5, 2)),
    T.ResizeKeepRatio(300, 1, "bicubic", 1),
    T.CenterCropOrPad((171, 101), 90),
    T.CenterCropOrPad((101, 261), padding_mode="reflect"),
    T.RandomCropOrPad((200, 100), padding_mode="edge"),
    T.RandomCropOrPad((100, 260), padding_mode="symmetric"),
    T.RandomPad((200, 100), 7),
    T.TrimBorder(9),
    naflex_transforms.ResizeToSequence(16, 30, interpolation="random"),
    naflex_transforms.RandomResizedCropToSequence((8, 16), 40),
]


@pytest.mark.parametrize("native", SIZES, ids=lambda native: type(native).__name__)
@pytest.mark.parametrize("image", [IMAGE, slow(IMAGE.convert("L")), slow(FLOATS), slow(v1.PILToTensor()(IMAGE))])
def test_each_change_of_size(native, image):
    assert_same_draws_agree(native, image, limit=0.6)


@pytest.mark.parametrize("native", [T.MaybeToTensor(), T.MaybePILToTensor(), T.ToNumpy(), T.ToTensor(torch.float16)])
@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_conversions(native, mode):
    assert_same_draws_agree(native, IMAGE.convert(mode), seeds=1, limit=1e-4)


def test_maybe_means_that_a_tensor_is_handed_back():
    assert wf.fuse(v1.Compose([T.MaybeToTensor(), T.MaybePILToTensor()]))(FLOATS) is FLOATS
    torch.testing.assert_close(wf.fuse(T.MaybeToTensor(), strict=True)(PHOTO), FLOATS)


@pytest.mark.parametrize("mode", ["const", "rand"])
def test_erasing(mode):
    assert_same_draws_agree(RandomErasing(mode=mode, max_count=3, device="cpu"), FLOATS, limit=1e-3)


def test_erasing_with_noise_fills_the_same_boxes():
    injection = timm_adapter.injected(RandomErasing(mode="pixel", max_count=3, device="cpu"), 1, (FLOATS,), {})
    theirs, ours = injection.native(FLOATS.clone()), injection.fused(FLOATS.clone())
    holes = (theirs != FLOATS).any(0)
    assert torch.equal(holes, (ours != FLOATS).any(0))
    assert abs(ours[:, holes].mean()) < 0.05
    assert abs(ours[:, holes].std() - 1) < 0.05


def test_erasing_of_the_callers_tensor_is_left_to_timm():
    fused, image = wf.fuse(RandomErasing(1, device="cpu")), FLOATS.clone()
    assert "writes into the caller's own tensor" in fused.explain(FLOATS.clone())
    assert fused(image) is image
    assert not torch.equal(image, FLOATS)


@pytest.mark.parametrize(
    "config",
    [
        "rand-m9-mstd0.5-inc1",
        "rand-m7-n3-p0.9-tweights",
        "3a",
        "augmix-m5-w2",
        *map(slow, ["rand-m8-mstd101-t3aw", "original", "originalr-mstd1", "v0", "v0r", "augmix-b1-d2-a0.5"]),
    ],
)
def test_policies(config):
    native = create_transform(150, True, auto_augment=config, interpolation="random").transforms[2]
    assert_same_draws_agree(native, SQUARE, seeds=8, limit=2.5)


RECIPES = [
    {"is_training": True, **DEIT},
    {"crop_mode": "border", "crop_border_pixels": 4, "interpolation": "bicubic"},
    slow({}),
    slow({"crop_mode": "squash", "normalize": False, "interpolation": "lanczos"}),
    slow({"input_size": (3, 96, 128), "use_prefetcher": True}),
    slow({"naflex": True, "max_seq_len": 64}),
    slow({"is_training": True, "no_aug": True}),
    slow({"is_training": True, "naflex": True, "max_seq_len": 64}),
    slow({"is_training": True, "train_crop_mode": "rkrc", "vflip": 0.5, "auto_augment": "v0"}),
    slow({"is_training": True, "train_crop_mode": "rkrr", "re_prob": 0.5, "re_mode": "rand", "re_count": 2}),
    slow({"is_training": True, "color_jitter_prob": 0.8, "grayscale_prob": 0.2, "gaussian_blur_prob": 0.5}),
    slow({"is_training": True, "auto_augment": "3a", "color_jitter": (0.3, 0.3, 0.3, 0.1), "interpolation": "random"}),
    slow({"is_training": True, "auto_augment": "augmix-m5-w4-d2", "use_prefetcher": True}),
]


@pytest.mark.parametrize("options", RECIPES, ids=str)
def test_whatever_create_transform_builds_is_translated_and_passes_the_check(options):
    native = create_transform(**{"input_size": 128, **options})
    fused = wf.fuse(native, strict=True)
    assert isinstance(fused, v1.Compose)
    assert fused(IMAGE).dtype == native(IMAGE).dtype
    report = wf.check(native, PHOTO, draws=40)
    assert report, report
    assert not any(verdict.native for verdict in report.verdicts), report


def test_policies_fire_as_often_as_timms():
    native = auto_augment.RandAugment(auto_augment.rand_augment_ops(10, 0.6, None, ["Invert", "Posterize"]), 3)
    fused, image = wf.fuse(native, seed=0), PIL.Image.new("RGB", (4, 4), (9, 9, 9))
    with globally_seeded(0):
        theirs, ours = (
            np.bincount([run(image).getpixel((0, 0))[0] for _ in range(2000)], None, 256) for run in (native, fused)
        )
    assert np.count_nonzero(theirs) > 3
    assert np.abs(theirs - ours).max() < 110


def _states():
    return {
        "random": random.getstate(),
        "numpy": pickle.dumps(np.random.get_state()),
        "torch": torch.get_rng_state().tolist(),
    }


@pytest.mark.parametrize(
    "options",
    [
        {"crop_mode": "border"},
        {"is_training": True, "hflip": 0, "color_jitter": None},
        {"is_training": True, "hflip": 0, "auto_augment": "rand-m9"},
        {"is_training": True, "hflip": 0, "auto_augment": "v0", "re_prob": 1, "re_mode": "pixel"},
    ],
)
def test_draws_follow_the_generators_that_timms_follow(options):
    native, advanced = create_transform(32, **options), []
    fused = wf.fuse(native)
    for pipeline in native, fused:
        before = _states()
        pipeline(IMAGE)
        advanced.append({name for name, state in _states().items() if state != before[name]})
    assert advanced[0] == advanced[1]
    with globally_seeded(1):
        first = fused(IMAGE)
    with globally_seeded(1):
        assert torch.equal(fused(IMAGE), first)
        assert torch.equal(fused(IMAGE), first) == (not advanced[0])


def test_edits_count_and_pickles_open():
    native = create_transform(32, True, auto_augment="3a")
    fused = pickle.loads(pickle.dumps(wf.fuse(native, strict=True)))
    fused.transforms[0].size = (16, 24)
    assert fused(IMAGE).shape == (3, 16, 24)
    fused.transforms[2].policy[0][0].aug_fn = auto_augment.invert
    with pytest.raises(ValueError, match="the aug_fn of its Solarize was replaced"):
        fused(IMAGE)


@pytest.mark.parametrize(
    ("native", "option"),
    [
        (T.RandomResizedCropAndInterpolation(32, interpolation="box"), "interpolation"),
        (naflex_transforms.RandomResizedCropToSequence(final_scale_range=(0.5, 1)), "final_scale_range"),
        (auto_augment.rand_augment_transform("rand-m9", {"img_mean": 128}), "img_mean"),
        (RandomErasing(), "device"),
        (create_transform(naflex=True, patchify=True), "patchify"),
    ],
)
def test_a_reason_names_the_option(native, option):
    with pytest.raises(ValueError, match=option):
        wf.fuse(native, strict=True)


@pytest.mark.filterwarnings("ignore::warpfold.NativeWarning")
@pytest.mark.parametrize(
    ("native", "image"),
    [
        (auto_augment.AugmentOp("Invert", 1), FLOATS),
        (auto_augment.AugmentOp("Rotate", 1), IMAGE.convert("L")),
        (auto_augment.augment_and_mix_transform("augmix", {}), IMAGE),
        (T.CenterCropOrPad(300, [1, 2, 3]), FLOATS),
        (T.CenterCropOrPad(900, padding_mode="reflect"), FLOATS),
        (T.MaybePILToTensor(), PHOTO),
        (T.TrimBorder(2), PHOTO),
    ],
)
def test_what_timm_refuses_is_refused(native, image):
    with pytest.raises(Exception) as theirs:
        native(image)
    with pytest.raises(theirs.type):
        wf.fuse(native)(image)


def test_in_a_list_masks_follow():
    shift = auto_augment.AugmentOp("TranslateX", 1, 10, {"translate_const": 9, "img_mean": (0, 0, 0)})
    fused = wf.fuse([T.RandomCropOrPad((160, 90)), shift, T.MaybePILToTensor()], strict=True)
    result = fused(image=PHOTO, mask=PHOTO[..., 0])
    assert result["image"].shape == (3, 160, 90)
    assert torch.equal(result["image"][0], result["mask"])


@pytest.mark.parametrize(("prefetches", "splits"), [(True, 0), slow(False, 0), slow(True, 2)])
def test_inside_timms_dataset_and_loader(tmp_path, prefetches, splits):
    for number in range(8):
        (folder := tmp_path / f"class{number % 2}").mkdir(exist_ok=True)
        IMAGE.save(folder / f"{number}.jpg")

    def epoch(fuses):
        dataset = AugMixDataset(ImageDataset(str(tmp_path)), splits) if splits else ImageDataset(str(tmp_path))
        options = {"use_prefetcher": prefetches, "num_aug_splits": splits, "device": torch.device("cpu"), **DEIT}
        loader = create_loader(dataset, (3, 32, 32), 4, True, num_workers=2, persistent_workers=False, **options)
        if fuses and splits:
            parts = dataset.transform, dataset.augmentation, dataset.normalize
            dataset.transform = [wf.fuse(part, strict=True) for part in parts]
        elif fuses:
            dataset.transform = wf.fuse(dataset.transform, strict=True)
        with globally_seeded(0):
            return [torch.cat(column) for column in zip(*loader)]

    (theirs, their_labels), (ours, labels), (again, _) = epoch(False), epoch(True), epoch(True)
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    assert torch.equal(labels, their_labels)
    assert torch.equal(ours, again)
    assert len(ours.flatten(1).unique(dim=0)) >= 8
