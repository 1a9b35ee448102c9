"""batchgeneratorsv2's stand-ins against the library, alone and within the workers that nnU-Net runs it in."""

import multiprocessing
import pickle

import numpy as np
import pytest
import torch
from batchgenerators.dataloading.data_loader import DataLoader
from batchgenerators.dataloading.nondet_multi_threaded_augmenter import NonDetMultiThreadedAugmenter
from batchgeneratorsv2.transforms.intensity.brightness import MultiplicativeBrightnessTransform as Brightness
from batchgeneratorsv2.transforms.intensity.contrast import BGContrast, ContrastTransform
from batchgeneratorsv2.transforms.intensity.gamma import GammaTransform
from batchgeneratorsv2.transforms.intensity.gaussian_noise import GaussianNoiseTransform
from batchgeneratorsv2.transforms.noise.gaussian_blur import GaussianBlurTransform
from batchgeneratorsv2.transforms.spatial.low_resolution import SimulateLowResolutionTransform as LowResolution
from batchgeneratorsv2.transforms.spatial.mirroring import MirrorTransform
from batchgeneratorsv2.transforms.spatial.spatial import SpatialTransform
from batchgeneratorsv2.transforms.utils.compose import ComposeTransforms
from batchgeneratorsv2.transforms.utils.deep_supervision_downsampling import DownsampleSegForDSTransform
from batchgeneratorsv2.transforms.utils.nnunet_masking import MaskImageTransform
from batchgeneratorsv2.transforms.utils.pseudo2d import Convert2DTo3DTransform, Convert3DTo2DTransform
from batchgeneratorsv2.transforms.utils.random import OneOfTransform, RandomTransform
from batchgeneratorsv2.transforms.utils.remove_label import RemoveLabelTransform

import warpfold as wf
from warpfold.interop.fusing.libraries import library

from tests.support.owners import assert_same, said_once, seed_globally
from tests.support.releases import run_with
from tests.support.scans import phantom, planar

pytestmark = pytest.mark.filterwarnings("ignore::warpfold.NativeWarning")
RELEASES = library("batchgeneratorsv2").RELEASES


def sample():
    """The lowest label is not 0, and the faces hold labels and intensities that show where a border starts."""
    volume, labels = phantom(channels=2)
    labels = np.where(volume[..., 0] > 0, labels + 2, 1).astype(np.int16)
    return {"image": planar(volume) / 50 + 1, "segmentation": torch.tensor(labels[None]), "name": "a"}


def spatial(size=(16, 18, 26), margin=0, random_crop=False, **options):
    usual = {"p_rotation": 1, "rotation": (0.2, 0.5), "p_scaling": 1, "bg_style_seg_sampling": False}
    return SpatialTransform(size, margin, random_crop, **{**usual, **options})


def in_plane(*members):
    return ComposeTransforms([Convert3DTo2DTransform(), *members, Convert2DTo3DTransform()])


NNUNETS = {"border_mode_seg": "constant", "padding_value_seg": -1}
TRANSLATED = {
    "nnU-Net's": spatial(**NNUNETS),
    "in plane": in_plane(spatial((20, 26), **NNUNETS)),
    "zero borders": spatial(),
    "nearest": spatial(mode_seg="nearest", mode_image="nearest", **NNUNETS),
    "constant": spatial(padding_mode_image="constant", padding_value_image=-3),
    "repeating": spatial(margin=3, random_crop=True, padding_mode_image="border", border_mode_seg="reflection"),
    "crop": spatial((9, 20, 24), 3, True, p_rotation=0, p_scaling=0, padding_mode_image="reflection", **NNUNETS),
    "left in plane": ComposeTransforms([Convert3DTo2DTransform(), spatial((8, 9), mode_seg="nearest")]),
    "mirror": MirrorTransform((0, 2)),
    "blur": GaussianBlurTransform((0.5, 1.5), p_per_channel=0.7),
    "shared blur": GaussianBlurTransform((0.5, 1.5), True, True, 0.7),
    "low resolution": LowResolution((0.5, 0.9), False, False, (-3,), [1]),
    "brightness": Brightness(BGContrast((0.7, 1.3)), False, 0.7),
    "contrast": ContrastTransform((1.2, 1.5), True, True),
    "gamma": GammaTransform((0.6, 1.5), 0.5, False, 0.8, 0.5),
    "labels": ComposeTransforms(
        [
            RemoveLabelTransform(1, -1),
            MaskImageTransform([-1], 0, 5),
            DownsampleSegForDSTransform([1, 0.5, (1, 0.3, 0.1)]),
        ]
    ),
}


def injected_results(native, seed):
    """Both sides get the library's own draw."""
    both = library("batchgeneratorsv2").injected(native, seed, (), sample())
    assert "natively" not in both.fused.explain(**sample())
    return both.fused(**sample()), both.native(**sample())


@pytest.mark.parametrize("name", TRANSLATED)
def test_the_same_draw_gives_the_librarys_result(name):
    for seed in range(2):
        assert_same(*injected_results(TRANSLATED[name], seed), strays=0.003 * (name != "labels"))


def test_elastic_warps_are_the_librarys():
    native = spatial(p_elastic_deform=1, elastic_deform_scale=(0.15, 0.2), elastic_deform_magnitude=(2, 3), **NNUNETS)
    assert_same(*injected_results(native, 0), strays=0.003)


def test_ties_go_to_the_even_voxel():
    given = {"image": torch.rand(1, 16, 16, 16), "segmentation": torch.randint(9, (1, 16, 16, 16), dtype=torch.int16)}
    native = spatial((8, 8, 8), p_rotation=0, scaling=2, mode_seg="nearest")
    assert_same(wf.fuse(native, strict=True)(**given), native(**given))


def edited(native, **attributes):
    vars(native).update(attributes)
    return native


NATIVE = {
    "align_corners": spatial(align_corners=True),
    "mode_image='bicubic'": in_plane(spatial((8, 9), mode_image="bicubic")),
    "rotation": spatial(rotation=lambda image, dim: float(image.mean())),
    "can't hold its padding value": spatial(
        p_rotation=0, p_scaling=0, border_mode_seg="constant", padding_value_seg=0.7
    ),
    "attribute strength": edited(Brightness((2, 3), False), strength=2),
    "allowed_channels": LowResolution((0.5, 0.9), False, False, None, [-1]),
    "slices count as channels": in_plane(Brightness((2, 3), False)),
}
if RELEASES.number < (0, 3, 6):
    NATIVE["bg_style_seg_sampling"] = spatial(bg_style_seg_sampling=True)


@pytest.mark.parametrize("reason", NATIVE)
def test_what_is_not_understood_runs_natively_and_is_named_once(reason):
    results, given = [], sample()
    with said_once(reason):
        for pipeline, data in ((wf.fuse(NATIVE[reason]), given), (NATIVE[reason], sample())):
            seed_globally(0)
            results.append(pipeline(**data))
    assert_same(*results, tolerance=0)
    assert_same(given, sample())


def test_an_unknown_release_runs_natively(monkeypatch):
    monkeypatch.setattr(library("batchgeneratorsv2"), "RELEASES", type(RELEASES)("it", "0.4", "0.3.2", "0.3.6"))
    with said_once("not 0.4"):
        assert wf.fuse(Brightness(2, True))(**sample())["image"].equal(sample()["image"] * 2)


def test_a_stand_in_is_its_owner():
    native = ComposeTransforms([RandomTransform(Brightness(2, True), 0)])
    fused = wf.fuse(native)
    assert isinstance(fused, ComposeTransforms) and fused.transforms == native.transforms
    fused.transforms[0].apply_probability = 1
    fused.transforms.append(OneOfTransform([Brightness(3, True)]))
    for pipeline in (fused, pickle.loads(pickle.dumps(fused)), RandomTransform(fused), wf.fuse(RandomTransform(fused))):
        assert_same(pipeline(**sample())["image"], sample()["image"] * 6)
    assert len(native.transforms) == 2
    assert wf.fuse(native.transforms[0]).transform is native.transforms[0].transform


DRAWS_FROM = {
    "numpy": [spatial(), Brightness((1, 2), False), OneOfTransform([Brightness(factor, True) for factor in range(9)])],
    "torch": [MirrorTransform((0, 1, 2)), GaussianNoiseTransform(1), RandomTransform(Brightness(2, True), 0.5)],
}


@pytest.mark.parametrize("generator", DRAWS_FROM)
def test_draws_follow_the_generator_that_the_librarys_follow(generator):
    def drawn(pipeline, seed, other_seed):
        seed_globally(other_seed)
        {"numpy": np.random.seed, "torch": torch.manual_seed}[generator](seed)
        return [pipeline(**sample())["image"].numpy().tobytes() for _ in range(5)]

    for native in DRAWS_FROM[generator]:
        for pipeline in (native, wf.fuse(native)):
            assert drawn(pipeline, 0, 1) == drawn(pipeline, 0, 2) != drawn(pipeline, 3, 1)


class Jitter(Brightness):
    """A user's subclass, so never translated."""


def test_seed_fixes_every_draw():
    native = ComposeTransforms([spatial(), GaussianNoiseTransform(), Jitter((1, 2), False, 0.5)])
    first, again, other = (wf.fuse(native, seed=seed) for seed in (1, 1, 2))
    assert first(**sample())["image"].equal(again(**sample())["image"])
    assert len({float(pipeline(**sample())["image"].sum()) for pipeline in (first, first, other)}) == 3


class Patches(DataLoader):
    """As nnU-Net's, it calls the transforms itself."""

    def __init__(self, transforms):
        super().__init__(None, 1, infinite=True)
        self.transforms = transforms

    def generate_train_batch(self):
        result = self.transforms(**sample())
        return {"worker": self.thread_id, "draws": result["image"].mean(dim=(1, 2, 3)).tolist()}


@pytest.mark.parametrize("seed", [None, 1])
@pytest.mark.parametrize("method", ["fork", pytest.param("spawn", marks=pytest.mark.slow)])
def test_no_draw_repeats_in_nnunets_workers(method, seed):
    """They reseed NumPy only."""
    native = ComposeTransforms([spatial((4, 4, 4)), GaussianNoiseTransform(1)])
    before, batches = multiprocessing.get_start_method(allow_none=True), []
    multiprocessing.set_start_method(method, force=True)
    augmenter = NonDetMultiThreadedAugmenter(Patches(wf.fuse(native, seed=seed)), None, 2, seeds=None, wait_time=0.002)
    try:
        while min(sum(batch["worker"] == worker for batch in batches) for worker in (0, 1)) < 3:
            batches.append(next(augmenter))
    finally:
        augmenter._finish()
        multiprocessing.set_start_method(before, force=True)
    assert len({tuple(batch["draws"]) for batch in batches}) == len(batches)


def test_draws_from_torch_differ_where_only_numpy_does_if_it_was_drawn_from_first():
    """In nnU-Net's recipe the spatial transform comes first, so no worker repeats another's noise or mirrors."""
    fused, results = wf.fuse(ComposeTransforms([spatial(), GaussianNoiseTransform(1)])), []
    for seed in range(2):
        seed_globally(0)
        np.random.seed(seed)
        results.append(fused(image=torch.zeros(1, 4, 4, 4))["image"])
    assert not results[0].equal(results[1])


@pytest.mark.slow
@pytest.mark.parametrize("release", ["0.3.2", "0.3.3", "0.3.4", "0.3.5"])
def test_other_releases(release):
    run_with([f"batchgeneratorsv2=={release}"], __file__, "tests/interop/adapters/test_batchgenerators_recipes.py")
