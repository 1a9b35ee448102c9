"""Each of Kornia's augmentations against its translation, with Kornia's own draw given to both."""

import copy

import numpy as np
import pytest

import warpfold as wf

torch = pytest.importorskip("torch")
K = pytest.importorskip("kornia.augmentation")

from warpfold.interop.adapters import kornia as kornia_adapter  # noqa: E402
from warpfold.interop.adapters.kornia.releases import BEFORE_0_8_3, BEFORE_0_9, BEFORE_0_9_1  # noqa: E402
from warpfold.interop.adapters.kornia.table import REASONS  # noqa: E402

from tests.support.releases import run_with  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

KEYS = ["input", "mask", "bbox_xyxy", "keypoints"]
TURN = (20, 50)

CASES = [
    K.RandomHorizontalFlip(),
    K.RandomVerticalFlip(),
    K.RandomRotation(TURN),
    K.RandomRotation(TURN, "nearest", align_corners=False),
    K.RandomRotation90((1, 3)),
    K.RandomRotation90((-2.4, 0.7)),
    K.RandomAffine(TURN, (0.1, 0.3), (0.6, 0.8, 1.1, 1.3), (5, 15, -25, -10)),
    K.RandomAffine(TURN, scale=(0.5, 0.7), padding_mode="border", resample="bicubic"),
    K.RandomAffine(TURN, scale=(0.5, 0.7), padding_mode="reflection"),
    K.RandomAffine(TURN, scale=(0.5, 0.7), padding_mode="reflection", align_corners=True),
    K.RandomShear((5, 15, -25, -10)),
    K.RandomTranslate((0.1, 0.3), (-0.2, -0.1)),
    K.RandomPerspective(0.6),
    K.RandomPerspective(0.3, sampling_method="area_preserving", align_corners=True),
    K.Resize((25, 71)),
    K.Resize((25, 71), align_corners=False, resample="bicubic"),
    K.Resize((23, 71), resample="nearest"),
    K.Resize(49, side="vert", resample="nearest"),
    K.Resize(31, side="horz"),
    K.Resize(31, side="vert"),
    K.LongestMaxSize(37),
    K.SmallestMaxSize(57),
    K.RandomResizedCrop((32, 48)),
    K.RandomResizedCrop((32, 48), (0.3, 0.5), (0.3, 0.8), align_corners=False),
    K.RandomResizedCrop((32, 48), (2, 3), (0.3, 0.8), cropping_mode="resample", align_corners=False),
    K.RandomResizedCrop((32, 48), (0.3, 0.5), (0.3, 0.8), cropping_mode="resample", align_corners=False),
    K.RandomResizedCrop((32, 48), (2, 3), (0.9, 1.1)),
    K.RandomCrop((21, 30)),
    K.RandomCrop((40, 50), (1, 4, 9, 7), fill=0.5),
    K.RandomCrop((50, 30), 2, pad_if_needed=True, padding_mode="reflect"),
    K.CenterCrop((21, 30)),
    K.PadTo((50, 40), pad_value=1),
    K.ColorJitter((1.1, 1.4), (0.5, 0.8), (1.2, 1.9), (0.1, 0.3)),
    K.ColorJitter(hue=0.2),
    K.ColorJiggle(saturation=0.9),
    K.ColorJiggle((1.1, 1.4), (0.5, 0.8), (1.2, 1.9), (0.1, 0.3)),
    K.RandomBrightness((1.1, 1.4)),
    K.RandomBrightness((1.1, 1.4), clip_output=False),
    K.RandomContrast((1.1, 1.8)),
    K.RandomContrast((1.1, 1.8), clip_output=False),
    K.RandomSaturation((1.2, 3.0)),
    K.RandomHue((0.1, 0.3)),
    K.RandomSnow((0.3, 0.6), (1.5, 2.5)),
    K.RandomGamma((0.4, 0.8), (1.1, 1.3)),
    K.RandomSolarize((0.3, 0.6), (0.05, 0.2)),
    K.RandomPosterize((1, 4)),
    K.RandomEqualize(),
    K.RandomAutoContrast(),
    K.RandomInvert(0.8),
    K.Normalize((0.1, 0.4, 0.5), (0.2, 0.3, 0.5)),
    K.Denormalize(0.3, (0.2, 0.3, 0.5)),
    K.RandomRGBShift(0.1, 0.3, 0.5),
    K.RandomPlanckianJitter(),
    K.RandomPlanckianJitter("CIED", [0, 3, 20]),
    K.RandomGrayscale(),
    K.RandomGrayscale(torch.tensor([0.6, 0.1, 0.5])),
    K.RandomChannelShuffle(),
    K.RandomChannelDropout(2, 0.4),
    K.RandomGaussianBlur((3, 9), (1.0, 3.0)),
    K.RandomGaussianBlur((7, 3), (1.0, 3.0), "constant"),
    K.RandomBoxBlur((4, 7)),
    K.RandomBoxBlur((5, 2), "circular", normalized=False),
    K.RandomMedianBlur((3, 5)),
    K.RandomMotionBlur((5, 9), (20, 70), (0.3, 0.9)),
    K.RandomMotionBlur(5, (-170, -100), 1.0, "replicate"),
    K.RandomSharpness((2, 4)),
    K.RandomSharpness((0.2, 0.8)),
    K.RandomGaussianNoise(0.1, 0.3),
    K.RandomSaltAndPepperNoise((0.2, 0.4), (0.1, 0.3)),
    K.RandomLinearIllumination((0.2, 0.5)),
    K.RandomLinearCornerIllumination((0.2, 0.5)),
    K.RandomGaussianIllumination((0.2, 0.5)),
    K.RandomErasing(value=0.3),
    K.RandomErasing(ratio=(2, 3)),
]
if not BEFORE_0_8_3:
    CASES += [
        K.RandomAffine(TURN, padding_mode="fill", fill_value=7),
        K.CenterCrop((21, 30), cropping_mode="resample"),
    ]
if not BEFORE_0_9:
    CASES += [
        K.Resize(11, antialias=True),
        K.Resize(11, antialias=True, resample="nearest"),
        K.RandomAffine(TURN, padding_mode="fill", fill_value=[0.2, 0.5, 0.9]),
        K.RandomCrop((45, 60), (1, 4, 9, 7), fill=0.5),
        K.RandomCrop((45, 60), (9, 4), fill=(0.1, 0.5, 0.9), cropping_mode="resample"),
        K.PadTo((50, 40), "circular", crop_if_exceeds=False),
        K.ColorJitter(0.5, 0.5, 0.5, 0.2, order=(1, 3)),
    ]
if not BEFORE_0_9_1:
    CASES += [K.Resize((1, 9)), K.RandomResizedCrop((4, 6), (0.001, 0.002), (2, 9))]
cases = pytest.mark.parametrize("native", CASES, ids=lambda native: type(native).__name__)


def sample(count=3, size=(41, 53), channels=3):
    """Rough pictures that stray outside 0..1, so that a missing clamp or half a pixel shows."""
    generator = torch.Generator().manual_seed(99)
    image = torch.rand(count, channels, *size, generator=generator) ** 2 * 1.2 - 0.1
    mask = torch.randint(1, 9, (count, 1, *size), generator=generator)
    corners = torch.rand(count, 5, 2, generator=generator) * 30
    return image, mask, torch.cat([corners, corners + corners.flip(1) / 2], -1), corners + 3


def sample_for(native, count=3):
    image, *labels = sample(count, (41, 41) if isinstance(native, K.RandomRotation90) else (41, 53))
    if BEFORE_0_9 and isinstance(native, K.RandomEqualize | K.RandomGamma):  # which refuse the rest, or make it NaN
        image = (image.clamp(0, 1) * 255).round() / 255
    return image, *labels


def both(native, *args, seed=0, **kwargs):
    injection = kornia_adapter.injected(native, seed, args, kwargs)
    return injection.native(*copy.deepcopy(args), **kwargs), injection.fused(*args, **kwargs), injection.exact


def test_every_augmentation_is_translated_or_has_a_reason():
    assert {type(native).__name__ for native in CASES} == set(kornia_adapter.RULES)
    kinds = K.AugmentationBase2D | K.MixAugmentationBaseV2
    public = {name for name in K.__all__ if isinstance(kind := getattr(K, name), type) and issubclass(kind, kinds)}
    assert {name for name in public if "Base" not in name and "3D" not in name} <= {*kornia_adapter.RULES, *REASONS}


@cases
def test_the_same_draw_gives_the_same_picture_and_labels(native):
    wf.fuse(native, strict=True)
    for seed in range(4):
        theirs, ours, exact = both(native, *sample_for(native), seed=seed, data_keys=KEYS)
        assert [(value.shape, value.dtype) for value in ours] == [(value.shape, value.dtype) for value in theirs]
        if exact:
            assert (theirs[0] - ours[0]).abs().mean() * 255 < 0.1
        else:
            for statistic in (torch.mean, torch.std):
                torch.testing.assert_close(*(statistic(x[0], (1, 2, 3)) for x in (theirs, ours)), atol=0.02, rtol=0)
        # Kornia's float32 can put a position that lies between two pixels on either side.
        assert (theirs[1] != ours[1]).float().mean() < 0.001
        torch.testing.assert_close(ours[2:], theirs[2:], atol=2e-3, rtol=1e-4)


def features(image, mask, boxes, points):
    parts = [
        image.mean((2, 3)),
        image.std((2, 3)),
        image.diff().abs().mean((2, 3)),
        image.diff(dim=2).abs().mean((2, 3)),
    ]
    parts += [image[:, 0, :6, :8].mean((1, 2)), (mask == 0).sum(2).amax(2), (mask == 0).sum(3).amax(2), points]
    return np.hstack([part.reshape(len(image), -1).nan_to_num().numpy() for part in parts])


@cases
def test_draws_have_the_same_distribution(native):
    """Over several batches, since some parameters are drawn once for each."""
    stats = pytest.importorskip("scipy.stats")
    batches, count = (60, 2) if kornia_adapter.RULES[type(native).__name__].per_batch else (1, 200)
    image, mask, boxes, points = (value.expand(count, *value.shape[1:]) for value in sample_for(native, 1))
    pipeline = K.AugmentationSequential(native, data_keys=KEYS)
    torch.manual_seed(0)
    theirs, ours = (
        np.vstack([features(*run(image.clone(), mask, boxes, points[:, :2])) for _ in range(batches)])
        for run in (pipeline, wf.fuse(pipeline))
    )
    blur = np.random.default_rng(0).normal(0, 2e-3, (2, *ours.shape))  # so that equal values with other roundings tie
    assert stats.ks_2samp(theirs + blur[0], ours + blur[1], method="asymp").statistic.max() < (
        0.3 if batches > 1 else 0.22
    )


def test_the_longer_side_is_rounded_as_in_the_original():
    """In floating point, 49 * (4 / 49) is under 4."""
    for size, shape in (49, (49, 4)), (55, (11, 3)), (7, (7, 15)), (23, (23, 13)):
        for side in "vert", "short", "long":
            native, image = K.Resize(size, side=side), torch.zeros(1, 1, *shape)
            assert wf.fuse(native, strict=True)(image).shape == native(image).shape


@pytest.mark.parametrize("aligned", [False, True])
@pytest.mark.parametrize("kind", [K.RandomAffine3D, K.RandomRotation3D])
def test_volumes_are_sampled_where_the_original_samples_them(kind, aligned):
    native = K.AugmentationSequential(
        kind(30, align_corners=aligned, p=0.6), K.RandomVerticalFlip3D(), K.CenterCrop3D(7)
    )
    volumes, fused = torch.rand(4, 2, 9, 14, 21), wf.fuse(native, strict=True)
    for seed in range(3):
        theirs, ours = ((torch.manual_seed(seed), run(volumes))[1] for run in (native, fused))
        torch.testing.assert_close(ours, theirs, atol=2e-3, rtol=0)


@pytest.mark.slow
@pytest.mark.parametrize("release", ["0.8.2", "0.8.3", "0.9.0", "0.9.1", "0.10.0"])
def test_other_releases_are_translated(release):
    files = (
        "tests/interop/adapters/test_kornia.py",
        "tests/interop/adapters/test_kornia_calls.py",
        "tests/interop/fusing/test_stand_ins.py",
    )
    run_with([f"kornia=={release}"], *files, "-k", "kornia")


@pytest.mark.slow
@pytest.mark.parametrize("release", ["0.7.4", "0.8.1"])
def test_older_releases_run_natively(release):
    run_with([f"kornia=={release}"], "tests/interop/fusing/test_any_release.py", "-k", "kornia")
