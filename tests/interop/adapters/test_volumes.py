"""batchgeneratorsv2, MONAI, TorchIO and Kornia's 3D augmentations, fused, against the originals."""

import pickle
from copy import deepcopy

import kornia.augmentation as K
import monai.transforms as monai
import numpy as np
import pytest
import torch
import torchio
from batchgeneratorsv2.transforms.spatial.spatial import SpatialTransform
from batchgeneratorsv2.transforms.utils.compose import ComposeTransforms

import warpfold as wf
from benchmarks import volume_recipes as recipes
from warpfold.interop.adapters.monai import spatial
from warpfold.interop.fusing.libraries import library

from tests.support.paths import SAMPLES
from tests.support.pictures import photo

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore:.*displacement")
BOTH = ["image", "label"]
RECIPES = {
    "nnU-Net": lambda: (recipes.nnunet(16, masked=True), recipes.nnunet_sample(16)),
    "MONAI": lambda: (recipes.btcv(12), recipes.ct(14)),
    "TorchIO": lambda: (recipes.tutorial(20), recipes.mri(20)),
}
TRANSFORMS = [
    SpatialTransform((20, 25, 30), 3, True, 1, (0.15, 0.2), (2, 3), p_rotation=1, p_scaling=1, mode_seg="nearest"),
    SpatialTransform((40, 25, 30), 0, False, p_rotation=0.5, padding_mode_image="border", border_mode_seg="reflection"),
    monai.Spacing((2, 0.8, 1.7), padding_mode="zeros"),
    monai.Spacingd(BOTH, 2.1, diagonal=True, mode=("bilinear", "nearest")),
    monai.Orientation("ILA"),
    monai.CropForeground(margin=(1, 2, 3), k_divisible=7),
    monai.CropForegroundd(BOTH, "label", margin=2),
    monai.Flip((0, 2)),
    monai.Flipd(BOTH),
    monai.RandFlip(0.5, -1),
    monai.RandRotate90(0.7, 2, (2, 0)),
    monai.ScaleIntensityRange(20, 90, 1, -1),
    monai.RandShiftIntensity((3, 20), prob=0.5, channel_wise=True),
    monai.RandScaleIntensity((0.1, 0.4), prob=0.5),
    monai.RandScaleIntensityd("image", (-0.4, 0), prob=0.5),
    torchio.RandomAffine((0.7, 0.9), (5, 9, 10, 20, -30, -20), (2, 4)),
    torchio.RandomFlip(("LR", "S")),
    torchio.CropOrPad((31, 49, 50), 7),
    torchio.ZNormalization(),
    K.RandomRotation3D(((5, 9), (10, 20), (-30, -20))),
    K.AugmentationSequential(K.RandomAffine3D(20, (0.1, 0.2, 0), (0.8, 0.9), 9), K.RandomDepthicalFlip3D()),
    K.AugmentationSequential(
        K.RandomCrop3D((20, 30, 25)), K.RandomHorizontalFlip3D(), K.RandomVerticalFlip3D(), K.CenterCrop3D(15)
    ),
]


@pytest.mark.parametrize("name", RECIPES)
@pytest.mark.slow
def test_check_passes_each_transform_of_a_recipe_and_the_whole(name):
    native, sample = RECIPES[name]()
    wf.fuse(native, strict=True)
    report = wf.check(native, sample, draws=30)
    assert report, report
    assert not any(verdict.native for verdict in report.verdicts), report


@pytest.mark.parametrize("native", TRANSFORMS, ids=lambda native: type(native).__name__)
def test_check_passes_asymmetric_settings(native):
    wf.fuse(native, strict=True)
    report = wf.check(native, photo(), draws=30)
    assert report, report
    assert {verdict.word for verdict in report.verdicts} <= {"same", "as intended"}, report


def test_check_catches_a_turn_the_wrong_way(monkeypatch):
    turn = spatial.quarter_turns
    monkeypatch.setattr(spatial, "quarter_turns", lambda canvas, turns, axes: turn(canvas, -turns, axes))
    assert not wf.check(monai.RandRotate90(1, 1), photo(), draws=30)


def test_anisotropic_patches_turn_in_plane_as_nnunets_do():
    native, sample = ComposeTransforms(recipes.nnunet(16, flat=True).transforms[:3]), recipes.nnunet_sample(16, True)
    native.transforms[1].p_rotation = 1
    both = library("batchgeneratorsv2").injected(native, 0, (), sample)
    ours, theirs = both.fused(**sample), both.native(**sample)
    assert "natively" not in both.fused.explain(**sample)
    torch.testing.assert_close(ours["image"], theirs["image"], atol=1e-3, rtol=0)
    assert (ours["segmentation"] != theirs["segmentation"]).float().mean() < 2e-3


def arrays(result):
    if isinstance(result, list | dict) and not isinstance(result, torchio.Image):
        return [array for item in (result.values() if isinstance(result, dict) else result) for array in arrays(item)]
    return [np.asarray(result.data if isinstance(result, torchio.Image) else result)]


@pytest.mark.parametrize("name", RECIPES)
def test_inputs_stay_and_seeds_repeat_in_a_pickle_and_on_a_device(name):
    native, sample = RECIPES[name]()
    before, fused = deepcopy(sample), wf.fuse(native, seed=3)
    applied = lambda pipeline, sample: pipeline(**sample) if name == "nnU-Net" else pipeline(sample)  # noqa: E731
    twin, on_torch = pickle.loads(pickle.dumps(fused)), wf.fuse(native, seed=3, backend="array")
    results = [arrays(applied(fused, sample)) for _ in range(4)]
    np.testing.assert_equal(arrays(sample), arrays(before))
    np.testing.assert_equal([arrays(applied(twin, sample)) for _ in range(4)], results)
    assert len({result[0].tobytes() for result in results}) > 2
    np.testing.assert_allclose(arrays(applied(on_torch, sample))[0], results[0][0], atol=2e-3)


def test_the_rest_runs_natively_and_is_named():
    steps = [monai.Flipd(BOTH, 0), monai.RandSpatialCropSamplesd(BOTH, 5, 3), monai.Flipd(BOTH, 1)]
    fused = wf.fuse(native := monai.Compose(steps))
    assert "RandSpatialCropSamplesd runs natively" in fused.explain()
    assert [patch["label"].shape for patch in fused(recipes.ct(8))] == [(1, 5, 5, 5)] * 3
    with pytest.raises(ValueError, match="RandSpatialCropSamplesd"):
        wf.fuse(native, strict=True)
    flat = torch.arange(12.0).view(1, 3, 4)
    assert torch.equal(wf.fuse(monai.RandFlip(1, 0))(flat), flat.flip(1))
    with pytest.raises(ValueError, match="can't be part of a list"):
        wf.fuse([monai.Flip()])(np.zeros((4, 4, 3), np.uint8))
    with pytest.raises(ValueError, match="can't be part of a list"):
        wf.fuse([K.RandomHorizontalFlip3D()])


def test_pickles_of_the_first_format_open_and_run():
    volume = torch.arange(64.0).view(1, 4, 4, 4)
    stored = pickle.loads(SAMPLES.joinpath("fused-volumes-1.pickle").read_bytes())
    for fused in (stored, pickle.loads(pickle.dumps(stored))):
        assert fused["lone"](volume).equal(volume.flip(1))
        for name in ("monai", "torchio"):
            assert fused[name](volume).equal(volume.flip(1, 2)[:, 1:3, 1:3, 1:3])
        labels = fused["batchgeneratorsv2"](segmentation=volume[:, :1, :1].short())["segmentation"]
        assert labels.ravel().tolist() == [0, 4, 4, 3]


def test_kornias_hooks_run():
    flip, volumes = K.RandomHorizontalFlip3D(p=1), torch.rand(2, 1, 4, 5, 6)
    flip.register_forward_hook(lambda module, args, result: result + 1)
    for native in (flip, K.AugmentationSequential(flip)):
        assert wf.fuse(native)(volumes).equal(volumes.flip(-1) + 1)


def test_check_takes_the_largest_seed():
    assert wf.check(monai.Flip(0), torch.rand(1, 4, 5, 6), draws=30, seed=2**32 - 1)
