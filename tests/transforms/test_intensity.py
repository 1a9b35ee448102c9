"""The intensity transforms of volumes: against their peers, and through shared checkers."""

import pickle

import numpy as np
import pytest
import torch
import torchio
from batchgeneratorsv2.transforms.intensity.contrast import BGContrast, ContrastTransform
from batchgeneratorsv2.transforms.intensity.gamma import GammaTransform
from batchgeneratorsv2.transforms.noise.gaussian_blur import GaussianBlurTransform
from batchgeneratorsv2.transforms.spatial.low_resolution import SimulateLowResolutionTransform
from batchgeneratorsv2.transforms.utils.nnunet_masking import MaskImageTransform
from monai import transforms as monai
from scipy import stats

import warpfold as wf
from warpfold.steps.matrix import translation
from warpfold.transforms.intensity.base import IntensityTransform
from warpfold.transforms.intensity.motion import motion_steps
from warpfold.transforms.intensity.scanner import bias_steps

from tests.catalogue.intensity import INTENSITY_ROWS
from tests.support.devices import on_device, on_host
from tests.support.scans import phantom, planar
from tests.transforms.test_every_transform import each

VOLUME, LABELS = phantom(channels=2)


def run(transform, volume=VOLUME, labels=LABELS, key=0, **options):
    transforms = transform if isinstance(transform, list) else [transform]
    return wf.Compose(transforms, **options)(volume=volume, mask3d=labels, key=key)["volume"]


def assert_close(ours, theirs, tolerance=2e-5):
    theirs = np.asarray(theirs, np.float64)
    np.testing.assert_allclose(np.asarray(ours), theirs, rtol=0, atol=tolerance * max(np.abs(theirs).max(), 1e-3))


@pytest.mark.device
@pytest.mark.parametrize("engine", ["array", "triton"])
@each(INTENSITY_ROWS)
def test_runs_on_a_device(row, engine):
    volume, labels = phantom((6, 7, 9), 2)
    result = run(row.make(), on_device(volume), on_device(labels[..., None]), backend=engine)
    assert_close(on_host(result), run(row.make(), volume, labels), 1e-3)


class Given(IntensityTransform):
    p = 1

    def __init__(self, steps):
        self.steps = steps

    def _change(self, rng, canvas, frame):
        return self.steps(canvas)


def nnunet(transform):
    return lambda image: transform(image=image, segmentation=torch.tensor(LABELS[None] - 1))["image"]


PEERS = {
    "contrast": (wf.Contrast3D(1.2, p=1), nnunet(ContrastTransform(1.2, True, False))),
    "free contrast": (wf.Contrast3D(1.2, False, p=1), nnunet(ContrastTransform(1.2, False, False))),
    "gamma": (wf.Gamma3D(0.7, 0, 0, p=1), nnunet(GammaTransform(0.7, 0, False, 1, 0))),
    "inverted gamma": (wf.Gamma3D(1.4, 1, 1, p=1), nnunet(GammaTransform(1.4, 1, False, 1, 1))),
    "blur": (wf.GaussianBlur3D(0.95, p=1), nnunet(GaussianBlurTransform(0.95))),
    "small blur": (wf.GaussianBlur3D(0.55, p=1), nnunet(GaussianBlurTransform(0.55))),
    "low resolution": (
        wf.SimulateLowResolution(0.62, (1, 2), p=1),
        nnunet(SimulateLowResolutionTransform(0.62, False, True, (0,))),
    ),
    "mask": (wf.MaskIntensity(1, 7, [1]), nnunet(MaskImageTransform([1], 0, 7))),
    "window": (wf.ScaleIntensityRange(30, 170, -1, 2, True), monai.ScaleIntensityRange(30, 170, -1, 2, True)),
    "line": (wf.ScaleIntensityRange(30, 170), monai.ScaleIntensityRange(30, 170, 0, 1)),
    "scale": (wf.ScaleIntensity(1.1, p=1), monai.ScaleIntensity(None, None, 0.1)),
    "shift": (wf.ShiftIntensity((3, 3), p=1), monai.ShiftIntensity(3)),
    "z": (wf.ZNormalization(per_channel=False), monai.NormalizeIntensity()),
    "z nonzero": (wf.ZNormalization("nonzero"), monai.NormalizeIntensity(nonzero=True, channel_wise=True)),
}


@pytest.mark.parametrize("name", PEERS)
def test_gives_the_peers_voxels(name, backend):
    ours, theirs = PEERS[name]
    assert_close(run(ours, planar(VOLUME), backend=backend), theirs(planar(VOLUME)))


@pytest.mark.parametrize("over", ["above_mean", "mask"])
def test_z_scores_a_region_as_torchio_does(over, backend):
    region = (lambda x: x > x.mean()) if over == "above_mean" else (lambda x: torch.tensor(LABELS > 0).expand_as(x))
    ours = run(wf.ZNormalization(over, per_channel=False), planar(VOLUME + 3000), backend=backend)
    assert_close(ours, torchio.ZNormalization(region)(planar(VOLUME + 3000)), 1e-3)  # theirs divides by n - 1


@pytest.mark.parametrize("order, count", [(0, 1), (3, 20)])
def test_bias_field_is_torchios(order, count, backend):
    coefficients = np.random.default_rng(0).uniform(-0.5, 0.5, count).tolist()
    ours = run(Given(lambda canvas: bias_steps(coefficients, order, canvas)), planar(VOLUME), backend=backend)
    assert_close(ours, torchio.BiasField(coefficients, order)(planar(VOLUME)))


@pytest.mark.parametrize("width, times", [(21, [0.3, 0.7]), (20, [0.2, 0.45])])
def test_motion_is_torchios(width, times, backend):
    volume, shifts = planar(VOLUME[:, :, :width] + 5), np.array([[1.0, -2, 1], [0, 1, -3]])
    # ITK's first two axes point the other way.
    poses = [translation((x, -y, -z)) for z, y, x in shifts.tolist()]
    ours = run(Given(lambda canvas: motion_steps(poses, times, canvas)), volume, None, backend=backend)
    assert_close(ours, torchio.Motion(np.zeros((2, 3)), shifts, np.array(times), "linear")(volume))


def test_noise_is_normal_and_unrelated_between_slices_and_channels():
    noise = (run(wf.GaussNoise3D((2, 2), (1, 1), p=1), np.zeros((24, 24, 24, 2), np.float32), None) - 1) / 2
    assert stats.kstest(noise.ravel(), "norm").pvalue > 1e-3
    for axis in range(4):
        assert abs(np.mean(noise * np.roll(noise, 1, axis))) < 0.025


def test_balanced_factors_are_nnunets():
    np.random.seed(0)
    ours = run(wf.ScaleIntensity((0.9, 2), True, p=1), np.ones((1, 1, 1, 600), np.float32), None).ravel()
    assert stats.ks_2samp(ours, [BGContrast((0.9, 2))() for _ in range(600)]).pvalue > 1e-3


def test_channels_are_chosen_and_share_a_draw_on_request():
    shift = wf.ShiftIntensity((1, 2), p=1, channels=range(400), p_per_channel=0.25, per_channel=False)
    offsets = run(shift, np.zeros((1, 1, 1, 500), np.float32), None).ravel()
    assert len(set(offsets)) == 2 and not offsets[400:].any() and 70 < np.count_nonzero(offsets) < 130
    with pytest.raises(ValueError, match="ShiftIntensity: a volume of 2 channels has no channel 399"):
        run(shift)


def test_kept_statistics():
    result = run(wf.Gamma3D(2, p=1), np.float32([[[1, 2, 3, 10]]]), None)
    assert (result.mean(), result.std()) == pytest.approx((4, 3.536), abs=1e-3)


@each([row for row in INTENSITY_ROWS if "channels" in vars(row.make())])
def test_other_channels_keep_their_bits(row, backend):
    transform = row.make()
    transform.channels = [1]
    result = run(transform, backend=backend)
    assert (result[..., 0] == VOLUME[..., 0]).all() and (result[..., 1] != VOLUME[..., 1]).any()


@each(INTENSITY_ROWS)
def test_back_ends_fusing_and_layouts_agree_and_labels_stay(row):
    augment = pickle.loads(pickle.dumps(wf.from_dict(wf.to_dict(wf.Compose([row.make()])))))
    for key in range(5):
        result = augment(volume=VOLUME, mask3d=LABELS, key=key)
        assert_close(result["volume"], run(row.make(), key=key, backend="array", fuse=False), 1e-4)
        np.testing.assert_array_equal(result["mask3d"], LABELS)
    assert_close(run(row.make(), planar(VOLUME), key=key).permute(1, 2, 3, 0), result["volume"])


@each(INTENSITY_ROWS)
@pytest.mark.parametrize("dtype", [np.int16, np.uint8, np.float64])
def test_any_type_is_taken_in_its_own_units(row, dtype):
    volume = (VOLUME[..., :1].round() - 100 * (dtype != np.uint8)).astype(dtype)
    result, expected = run(row.make(), volume), run(row.make(), volume.astype(np.float32))
    assert result.dtype == (np.float32 if row.name in ("ZNormalization", "ScaleIntensityRange") else dtype)
    if result.dtype.kind != "f":
        expected = expected.clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    np.testing.assert_allclose(result, expected, atol=0.501 if result.dtype.kind != "f" else 1e-3)


@each(INTENSITY_ROWS)
@pytest.mark.parametrize("shape", [(8, 8, 8), (1, 1, 1), (1, 5, 2)])
def test_constant_volumes_and_empty_masks_give_finite_results(row, shape, backend):
    for value in (0, 7, -1000.1):
        result = run(row.make(), np.full(shape, value, np.float32), np.zeros(shape, bool), backend=backend)
        assert np.isfinite(result).all() and (row.name != "ZNormalization" or not result.any())


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint8, np.int32, np.uint64, np.int64, np.float16, np.float32])
def test_labels_of_any_type_are_read_as_they_stand(dtype, backend):
    moves = [wf.CubicSymmetry(), wf.RandomCrop3D((9, 9, 9))]
    for geometry in (moves, [*moves, wf.Pad3D(2, 9, 1)], [wf.Rotate(p=1)]):
        augment = wf.Compose([*geometry, wf.MaskIntensity(1, -5)], backend=backend)
        result = augment(volume=VOLUME[..., 0], mask3d=LABELS.astype(dtype), key=1)
        np.testing.assert_array_equal(result["volume"] == -5, result["mask3d"] == 0)


def test_labels_are_needed_and_belong_to_one_volume():
    with pytest.raises(ValueError, match="MaskIntensity: needs mask3d"):
        run(wf.MaskIntensity(), labels=None)
    with pytest.raises(ValueError, match=r"MaskIntensity.*Compose\.batch"):
        wf.MaskIntensity()(volumes=[VOLUME] * 2, masks3d=[LABELS] * 2)


def passes(transforms):
    return wf.Compose(transforms).explain(volume=VOLUME, key=0).count("\n  pass ")


def test_statistics_follow_linear_steps_without_a_pass(backend):
    negate = wf.ScaleIntensity((-2, -1), p=1)
    chain = [wf.Gamma3D(p=1), negate, wf.Gamma3D(p=1), wf.ShiftIntensity(9, p=1), wf.ZNormalization(per_channel=False)]
    assert passes(chain) == 4  # one to measure the input, one for each curve, and one to write
    for key in range(5):
        assert_close(run(chain, key=key, backend=backend), run(chain, key=key, backend="array", fuse=False), 1e-4)


def test_a_statistic_that_is_taken_twice_keeps_both_values_until_a_later_warp(backend):
    turn = wf.Affine(translate_px=0, scale=0.999999, border_mode="replicate", p=1)
    chain = [
        wf.Normalize(normalization="min_max"),
        wf.RandomGamma((50, 50), p=1),
        wf.Normalize(normalization="min_max"),
    ]
    fused, stepwise = (
        wf.Compose([*chain, turn], fuse=fuse, backend=backend)(image=VOLUME[7] + 9)["image"] for fuse in (True, False)
    )
    assert_close(fused, stepwise, 2e-3)


def test_ct_is_moved_and_blended_in_hounsfield_units(backend):
    ct = (VOLUME * 8 - 1000).astype(np.int16)
    turn = wf.Rotate(fill=-1000, p=1)
    result = run(turn, ct, backend=backend)
    assert result.dtype == np.int16
    np.testing.assert_allclose(result, run(turn, ct.astype(np.float32)), atol=0.51)
