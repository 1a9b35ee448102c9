"""The transforms of MONAI's tutorials against MONAI's own, on pictures and on volumes."""

import pickle
from copy import deepcopy

import numpy as np
import pytest
import torch
from monai import data
from monai import transforms as T

import warpfold as wf
from benchmarks import monai_jobs
from warpfold.interop.adapters.monai import RULES
from warpfold.interop.adapters.monai.caching import CachedTensor, readable
from warpfold.interop.adapters.monai.sample import RELEASES
from warpfold.interop.fusing.libraries import library

from tests.interop.adapters.test_monai import BOTH, assert_fuses_alike, case, name_of, scan
from tests.support.owners import assert_same, said_once
from tests.support.pictures import photo
from tests.support.releases import run_with
from tests.support.scans import phantom

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::warpfold.NativeWarning")
MODES = "bilinear", "nearest"
FLAT = np.array([[0, -1.3, 5], [1.1, 0, -20], [0, 0, 1]])


def sample_of(native, axes, **options):
    sample = case(**options)
    if axes == 2:
        sample.update({key: scan(sample[key].numpy()[:, 7], **options) for key in BOTH})
    keyed = isinstance(native.transforms[-1] if isinstance(native, T.Compose) else native, T.MapTransform)
    return sample if keyed else sample["image"]


def for_axes(axes):
    """Transforms for samples of 17 x 21 or of 14 x 17 x 21."""

    def size(*sides):
        return sides[-axes:]

    ranges = {"rotate_range": (0.4, 0.2, 0.3), "scale_range": 0.2, "translate_range": (2, 3), "shear_range": (0.1, 0.2)}
    elastic = [
        T.Rand3DElastic((1, 3), (5, 20), 0.6, **ranges),
        T.Rand3DElasticd(BOTH, (2, 3), (20, 40), (12, 20, 16), 1, mode=MODES, padding_mode="zeros", **ranges),
    ]
    return [
        T.RandAffine(0.6, **ranges),
        T.RandAffine(0.5, 0.3, spatial_size=size(9, 20, 12), mode="nearest", padding_mode="zeros", cache_grid=True),
        T.RandAffined(BOTH, prob=0.6, mode=MODES, padding_mode=("zeros", "border"), **ranges),
        T.RandAffined(BOTH, size(11, -1, 26), 0.5, mode=MODES, **ranges),
        T.Rotate(0.3, keep_size=False, padding_mode="zeros"),
        T.Rotated(BOTH, (0.1, -0.7, 2) if axes == 3 else -2, mode=MODES, dtype=np.float64),
        T.RandRotate(0.3, 0.2, (0.1, 1), 0.6, padding_mode="reflection"),
        T.RandRotated(BOTH, 1, 0.2, prob=0.6, keep_size=False, mode=MODES),
        T.Zoom(size(0.7, 1.3, 0.8), "bilinear", "constant"),
        T.Zoomd(BOTH, 1.4, ("area", "nearest-exact"), keep_size=False),
        T.RandZoom(0.6, 0.7, 1.3),
        T.RandZoom(0.6, (0.7, 1.1), (0.9, 1.4), "nearest", "reflect"),
        T.RandZoomd(BOTH, 0.6, 0.7, 1.3, ("trilinear", "nearest"), align_corners=(True, None)),
        T.Resize(size(9, 8, -1)),
        T.Resize(30, "longest", "bilinear", align_corners=True),
        T.Resized(BOTH, size(21, 34, 9), mode=MODES),
        T.SpatialPad(size(17, 10, 26)),
        T.SpatialPadd(BOTH, 20, "end", ("reflect", "edge")),
        T.BorderPad((1, 2) * axes, "replicate"),
        T.BorderPadd(BOTH, 0),
        T.DivisiblePad(8),
        T.DivisiblePadd(BOTH, size(3, 4, 5)),
        T.ResizeWithPadOrCrop(size(9, 20, 12), mode="edge"),
        T.ResizeWithPadOrCropd(BOTH, size(18, 8, 24)),
        T.SpatialCrop(roi_slices=[slice(-9, None), slice(2, 40)]),
        T.SpatialCropd(BOTH, size(3, 9, 19), size(8, 5, 8)),
        T.CenterSpatialCrop(size(5, 30, 8)),
        T.CenterSpatialCropd(BOTH, size(-1, 6, 7)),
        T.RandSpatialCrop(5, 12, random_center=False, random_size=True),
        T.RandSpatialCropd(BOTH, size(6, 30, 7)),
        T.ScaleIntensity(),
        T.ScaleIntensity(None, None, 0.3),
        T.ScaleIntensityd(BOTH, 3, -2, channel_wise=True),
        T.NormalizeIntensity(),
        T.NormalizeIntensity(nonzero=True),
        T.NormalizeIntensity([3, 60.0], [0, 2.5], nonzero=True, channel_wise=True),
        T.NormalizeIntensityd(BOTH, 2, 7),
        T.NormalizeIntensityd("image", channel_wise=True),
        T.NormalizeIntensityd("image", nonzero=True, channel_wise=True),
        T.AdjustContrast(0.6, invert_image=True),
        T.AdjustContrastd("image", 2, retain_stats=True),
        T.RandAdjustContrast(0.6, invert_image=True, retain_stats=True),
        T.RandAdjustContrastd("image", 0.6, (0.7, 1.5)),
        T.GaussianSmooth(size(0.3, 0, 2.5)),
        T.GaussianSmoothd(BOTH, 0.6),
        T.RandGaussianSmooth((0.5, 0.6), (0.7, 0.8), (0.25, 0.3), 0.6),
        T.RandGaussianSmoothd("image", (0.5, 0.6), (0.5, 0.6), (0.5, 0.6), prob=0.6),
        T.CastToType(np.uint8),
        T.CastToTyped(BOTH, (torch.uint8, np.float32)),
        T.EnsureType(),
        T.EnsureTyped(BOTH, dtype=torch.float32),
        T.CropForegroundd(BOTH, "label", margin=size(1, 2, 9), k_divisible=4, allow_smaller=False),
        T.RandFlipd(BOTH, 0.6, -1),
        T.Flip(),
        T.RandRotate90d(BOTH, 0.7),
        *(elastic if axes == 3 else []),
    ]


def cases():
    return [pytest.param(native, axes, id=f"{name_of(native)}-{axes}D") for axes in (2, 3) for native in for_axes(axes)]


def limits_for(native):
    """A position within a rounding error of a tie may select either voxel. Elastic fields lie on a coarser grid."""
    if "Elastic" in name_of(native):
        return {"strays": 0.004, "tolerance": 0.01}
    return {"strays": 0.001} if "Affine" in name_of(native) or "Rotate" in name_of(native) else {}


@pytest.mark.parametrize(("native", "axes"), cases())
def test_voxels_metadata_and_applied_operations_are_monais(native, axes):
    assert_fuses_alike(native, sample_of(native, axes), draws=5, **limits_for(native))


@pytest.mark.parametrize("kind", ["array", "tensor", "affine of two axes"])
def test_other_kinds_of_picture(kind):
    picture = phantom()[0][None, 7, ..., 0]
    kinds = {"array": picture, "tensor": torch.tensor(picture), "affine of two axes": scan(picture, FLAT)}
    for native in (T.RandRotate(1, prob=1), T.RandZoom(1, 0.7, 0.8), T.RandSpatialCrop(5), T.RandAffine(1, 0.5)):
        assert_fuses_alike(native, kinds[kind], draws=1)


@pytest.mark.parametrize("level", [0, 7.3])
def test_constant_volumes(level):
    volume = scan(np.full((2, 4, 4, 4), level, np.float32))
    for native in (T.ScaleIntensity(2, 3), T.AdjustContrast(2)):
        assert_fuses_alike(native, volume)
    for nonzero in (False, True):
        assert abs(wf.fuse(T.NormalizeIntensity(nonzero=nonzero), strict=True)(volume)).max() < 1e-5


@pytest.mark.parametrize(
    ("native", "axes"), [param for param in cases() if isinstance(param.values[0], T.InvertibleTransform)]
)
@pytest.mark.slow
def test_inverses_are_monais(native, axes):
    results, native = [], T.Compose([deepcopy(native)])
    for pipeline in (wf.fuse(deepcopy(native), strict=True), native):
        results.append(pipeline.inverse(pipeline.set_random_state(2)(sample_of(native, axes))))
    assert_same(*results, strays=0.004)


@pytest.mark.parametrize("axes", [2, 3])
def test_noise_has_monais_distribution_and_is_shared_by_the_keys(axes):
    zeros = scan(np.zeros((2, *{2: (128, 128), 3: (16, 32, 32)}[axes]), np.float32))
    fused = wf.fuse(T.RandGaussianNoised(BOTH, 1, mean=3, std=2, sample_std=False), strict=True).set_random_state(0)
    first, second = (fused({"image": zeros, "label": zeros}) for _ in range(2))
    noise = first["image"].numpy()
    assert abs(noise.mean() - 3) < 0.05 and abs(noise.std() - 2) < 0.05 and first["label"].equal(first["image"])
    for other in (noise[::-1], second["image"].numpy()):
        assert abs(np.corrcoef(noise.ravel(), other.ravel())[0, 1]) < 0.03
    for seed in range(6):  # the chance and the deviation are MONAI's own draws
        pair = T.RandGaussianNoise(0.5, std=5), wf.fuse(T.RandGaussianNoise(0.5, std=5), strict=True)
        theirs, ours = (float(pipeline.set_random_state(seed)(zeros).std()) for pipeline in pair)
        assert ours == pytest.approx(theirs, rel=0.03)


@pytest.mark.parametrize("axes", [2, 3])
def test_patches_by_listed_indices_are_monais(axes):
    keys = {"fg_indices_key": "label_fg_indices", "bg_indices_key": "label_bg_indices"}
    crop = T.RandCropByPosNegLabeld(BOTH, "label", (6,) * axes, num_samples=3, **keys)
    sample = T.FgBgToIndicesd("label", image_key="image")(sample_of(crop, axes))
    assert_fuses_alike(crop, sample)
    lists = {"fg_indices": sample["label_fg_indices"].numpy(), "bg_indices": [0, 5]}
    assert_fuses_alike(T.RandCropByPosNegLabel((6,) * axes, sample["label"], num_samples=2, **lists), sample["image"])
    del sample["label_bg_indices"]
    both = library("monai").injected(crop, 0, (sample,), {})
    assert_same(both.fused(sample), both.native(sample))


def test_patches_of_a_picture_are_centred_on_its_labels():
    crop = T.RandCropByPosNegLabeld(BOTH, "label", (3, 3), neg=0, num_samples=20)
    patches = wf.fuse(T.Compose([T.NormalizeIntensityd("image"), crop]), strict=True)(sample_of(crop, 2))
    assert all(patch["label"][0, 1, 1] for patch in patches)
    assert len({patch["image"].meta["crop_center"] for patch in patches}) > 10


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_background_is_where_monai_takes_it_to_be(dtype):
    """For a uint8 tensor, that is anywhere."""
    labels = np.zeros((1, 6, 6, 6), dtype)
    labels[:, :3] = 1
    native = T.RandCropByPosNegLabeld("label", "label", 1, pos=0, num_samples=30).set_random_state(0)
    ours, theirs = (
        {int(patch["label"]) for patch in crop({"label": scan(labels)})} for crop in (wf.fuse(native), native)
    )
    assert ours == theirs


NATIVE = {
    "anti_aliasing": T.Resize((9, 9, 9), anti_aliasing=True),
    "mode=3": T.RandAffine(1, 0.3, mode=3),
    "align_corners": T.RandRotated(BOTH, 1, prob=1, align_corners=True),
    "kwargs": T.SpatialPad(20, value=3),
    "padding_mode": T.RandZoom(1, padding_mode="wrap"),
    "approx": T.RandGaussianSmooth(prob=1, approx="sampled"),
    "subtrahend": T.NormalizeIntensity(subtrahend=3),
    "minv": T.ScaleIntensity(None, 2),
    "label is uint8": T.RandAdjustContrastd(BOTH, 1),
    "track_meta": T.EnsureTyped(BOTH, track_meta=False),
}


@pytest.mark.parametrize("reason", NATIVE)
def test_what_is_not_understood_runs_natively_and_is_named(reason):
    with said_once(reason):
        assert_fuses_alike(NATIVE[reason], sample_of(NATIVE[reason], 3), strict=False, draws=1, tolerance=0)


@pytest.mark.parametrize("axes", [2, 3])
def test_a_chain_is_monais(axes):
    steps = [
        T.SpatialPadd(BOTH, 18),
        T.NormalizeIntensityd("image", nonzero=True),
        T.RandSpatialCropd(BOTH, 15),
        T.RandZoomd(BOTH, 1, 0.8, 1.2, MODES, align_corners=(True, None)),
        T.RandGaussianSmoothd("image", *[(0.5, 0.6)] * 3, prob=1),
        T.RandAffined(BOTH, (12,) * axes, 1, 0.3, mode=MODES),
        T.RandFlipd(BOTH, 0.5, 0),
        T.RandAdjustContrastd("image", 1, (1, 2)),
        T.CastToTyped(BOTH, (np.float32, np.uint8)),
    ]
    assert_fuses_alike(T.Compose(steps), sample_of(steps[0], axes), strays=0.002)


def test_lazy_mode_gives_monais_grid_and_inverts():
    steps = [T.RandSpatialCropd("image", 12), T.RandRotated("image", 0.2, prob=1), T.RandFlipd("image", 1, 0)]
    steps += [T.RandAffined("image", prob=1, scale_range=(0.1,) * 3, padding_mode="border")]
    native = T.Compose(steps, lazy=True)
    fused = wf.fuse(deepcopy(native), strict=True)
    ours, theirs = (pipeline.set_random_state(0)(case()) for pipeline in (fused, native))
    inner = (..., *[slice(3, -3)] * 3)
    assert_same(ours["image"].affine, theirs["image"].affine)
    assert_same(ours["image"].as_tensor()[inner], theirs["image"].as_tensor()[inner])
    assert abs(fused.inverse(ours)["image"].affine - case()["image"].affine).max() < 1e-4


def test_a_lazy_affine_that_does_not_fire_leaves_the_grid_alone():
    affine = T.RandAffine(1, 0.5)
    fused = wf.fuse(T.Compose([affine], lazy=True), strict=True)
    fused(scan())
    affine.prob = 0
    assert_same(fused(scan()).affine, scan().affine)


@pytest.mark.parametrize(
    "steps", [[T.CenterSpatialCrop(5)], [T.CenterSpatialCrop(5), T.RandFlip(0)], [T.ResizeWithPadOrCrop(5)]]
)
def test_a_crop_is_a_view_where_monais_is(steps):
    volume, native = scan(), T.Compose(steps)
    ours, theirs = (
        np.shares_memory(pipeline(volume).numpy(), volume.numpy()) for pipeline in (wf.fuse(native), native)
    )
    assert ours == theirs


def cached_dataset(*steps, **options):
    pipeline = wf.fuse(T.Compose([T.Flipd(BOTH, 0), *steps]))
    return data.CacheDataset([case()], pipeline, progress=False, **options)


def test_an_item_reads_the_cache_without_copying_it():
    cached = cached_dataset(T.RandFlipd(BOTH, 0))._cache[0]["image"]
    if type(cached) is not CachedTensor:
        pytest.skip("this torch has no copy-on-write")
    twin = deepcopy(cached)
    assert np.shares_memory(readable(twin.as_tensor()), readable(cached.as_tensor()))
    for tensor in (twin, pickle.loads(pickle.dumps(cached)), cached + 0):
        assert_same(tensor, T.Flipd(BOTH, 0)(case())["image"])
    cached += 1
    assert_same(twin, T.Flipd(BOTH, 0)(case())["image"])
    assert deepcopy(cached).equal(twin + 1)


def overwrite(volume):
    volume.numpy()[...] = 0
    return volume


@pytest.mark.parametrize("step", [T.RandFlipd(BOTH, 0), T.RandSpatialCropd(BOTH, 30), T.RandLambdad(BOTH, overwrite)])
def test_writing_to_an_item_leaves_the_cache_alone(step):
    dataset = cached_dataset(step)
    item = dataset[0]["image"]
    item.zero_()
    item.meta["pixdim"][0] = 5
    item.applied_operations[0].clear()
    assert_same(deepcopy(dataset._cache[0]), T.Flipd(BOTH, 0)(case()))


def test_items_of_an_uncopied_cache_collate_with_their_metadata():
    batch = next(iter(data.DataLoader(cached_dataset(T.RandFlipd("image", 0), copy_cache=False))))
    assert all(type(batch[key]) is data.MetaTensor and batch[key].affine.shape == (1, 4, 4) for key in BOTH)


@pytest.mark.parametrize("kind", ["CacheDataset", pytest.param("PersistentDataset", marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    "name",
    [job if job in ("BraTS", "MedNIST") else pytest.param(job, marks=pytest.mark.slow) for job in monai_jobs.JOBS],
)
def test_the_tutorials_give_monais_batches(name, kind, tmp_path, monkeypatch):
    if RELEASES.number < (1, 5):  # it can't read its own files with today's torch otherwise
        monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
    job, batches = monai_jobs.JOBS[name], []
    files = job.files(tmp_path, 1 / 8)[:1]
    for wrap in (deepcopy, wf.fuse):
        options = {"progress": False} if kind == "CacheDataset" else {"cache_dir": tmp_path / wrap.__name__}
        dataset = getattr(data, kind)(files, wrap(job.pipeline(1 / 8)), **options)
        torch.manual_seed(0)
        batches.append([batch for _ in range(2) for batch in data.DataLoader(dataset)][-1])
    theirs, ours = (batch["image"] if isinstance(batch, dict) else batch for batch in batches)
    assert (type(ours), ours.dtype, ours.shape, set(ours.meta)) == (
        type(theirs),
        theirs.dtype,
        theirs.shape,
        set(theirs.meta),
    )
    names = [[applied["class"] for applied in image.applied_operations[0]] for image in (ours, theirs)]
    assert names[0] == names[1]
    if name in ("BraTS", "MedNIST"):  # the others choose their patches by other draws
        assert_same([ours.as_tensor(), ours.affine], [theirs.as_tensor(), theirs.affine])
    left = {line.split()[0] for line in dataset.transform.explain(files[0]).splitlines() if "natively" in line}
    assert not left & set(RULES)


@pytest.mark.slow
@pytest.mark.parametrize("native", [*for_axes(3), T.RandGaussianNoise(0.5), T.RandGaussianNoised("image")], ids=name_of)
def test_check_passes(native):
    report = wf.check(native, sample_of(native, 3), draws=40)
    assert report, report


@pytest.mark.slow
@pytest.mark.parametrize("native", [T.RandRotate(0.3, prob=0.5), T.RandZoomd(BOTH, 0.5)], ids=name_of)
def test_check_takes_pictures_and_photographs(native):
    for sample in (sample_of(native, 2), photo()):
        report = wf.check(native, sample, draws=40)
        assert report, report


@pytest.mark.slow
@pytest.mark.parametrize("release", ["1.4.0", "1.5.0", "1.5.1", "1.5.2", "1.6.0", "1.6.1"])
def test_other_releases(release):
    run_with([f"monai=={release}"], __file__, "-m", "slow or not slow", "-k", "not other_releases and not check")
