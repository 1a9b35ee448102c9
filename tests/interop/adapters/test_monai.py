"""MONAI's stand-ins against MONAI, alone and within its own datasets, loaders and inversion."""

import pickle
from copy import copy, deepcopy

import monai
import nibabel
import numpy as np
import pytest
import torch
from monai import data
from monai import transforms as T

import warpfold as wf
from warpfold.interop.adapters.monai.sample import RELEASES
from warpfold.interop.fusing.libraries import library

from tests.support.owners import OBLIQUE, TURNED, assert_same, said_once
from tests.support.releases import run_with
from tests.support.scans import phantom

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::warpfold.NativeWarning")
BOTH = ["image", "label"]


def scan(values=None, affine=TURNED, **meta):
    values = np.moveaxis(phantom(channels=2)[0], -1, 0) if values is None else values
    meta = {"pixdim": np.ones(8, np.float32), "filename_or_obj": "a.nii.gz", **meta}
    return data.MetaTensor(torch.tensor(values.copy()), torch.tensor(affine), meta)


def case(affine=TURNED, **meta):
    label = scan(phantom()[1][None].astype(np.uint8), affine, **meta)
    return {"image": scan(affine=affine, **meta), "label": label, "image_meta_dict": {"kept": 1}, "notes": [1]}


def ramp(side=16):
    return {"image": scan(np.arange(side**3, dtype=np.float32).reshape(1, side, side, side), np.eye(4))}


def with_arrays_of_statistics(result):
    """NormalizeIntensity records lists of floats, which must then only be close."""
    for volume in result.values() if isinstance(result, dict) else [result]:
        for applied in getattr(volume, "applied_operations", ()):
            if applied["class"] == "NormalizeIntensity":
                applied["extra_info"].update({key: np.divide(applied["extra_info"][key], 10) for key in ("sub", "div")})
    return result


def assert_fuses_alike(native, sample, strict=True, draws=3, **limits):
    """MONAI's seeding gives both the same draws."""
    fused, before = wf.fuse(deepcopy(native), strict=strict), deepcopy(sample)
    for seed in range(draws if isinstance(native, T.Randomizable) else 1):
        for pipeline in (native, fused) if isinstance(native, T.Randomizable) else ():
            pipeline.set_random_state(seed)
        assert_same(*(with_arrays_of_statistics(pipeline(deepcopy(sample))) for pipeline in (fused, native)), **limits)
    if strict and not isinstance(native, T.OneOf):
        fused(sample)
        assert_same(sample, before)


def name_of(native):
    return type(native).__name__


TRANSLATED = [
    T.Spacing((2, 0.8, 1.7), padding_mode="zeros"),
    T.Spacing((1.1, 1.3, 1.6005), mode="nearest"),
    T.Spacing(0.9, padding_mode="reflection", dtype=np.float32),
    T.Spacingd(BOTH, 2.1, diagonal=True, mode=("bilinear", "nearest")),
    T.Spacingd([*BOTH, "absent"], (2.2, -1), allow_missing_keys=True),
    T.Orientation("ILA"),
    T.Orientation("RAS", labels=(("R", "L"), ("P", "A"), ("S", "I"))),
    T.Orientationd(BOTH, as_closest_canonical=True),
    T.CropForeground(margin=(1, 2, 3), k_divisible=7, allow_smaller=False),
    T.CropForegroundd("image", "label", margin=5, allow_smaller=True, k_divisible=(2, -1, 4), end_coord_key=None),
    T.Flip((0, -1)),
    T.Flipd(BOTH),
    T.RandFlip(0.6, -1),
    T.RandFlipd(BOTH, 0.6, [0, 1]),
    T.RandRotate90(0.7, 5, (2, 0)),
    T.RandRotate90d(BOTH, 0.7, spatial_axes=(-2, 2)),
    T.ScaleIntensityRange(20, 90, 1, -1),
    T.ScaleIntensityRanged(BOTH, 1.0, 90, 0, 1, clip=True),
    T.RandShiftIntensity((3, 20), prob=0.6, channel_wise=True),
    T.RandShiftIntensityd("image", 5, prob=0.6),
    T.RandScaleIntensity((0.1, 0.4), prob=0.6, channel_wise=True),
    T.RandScaleIntensityd(BOTH, (-0.4, 0), prob=0.6),
    T.OneOf([T.Flipd("label", 0), T.Compose([T.Orientationd(BOTH, "LPS"), T.RandFlipd("image", 0.5)])], [1, 2]),
]


def sample_for(native, **options):
    keyed = isinstance(native, T.MapTransform | T.OneOf)
    return case(**options) if keyed else scan(**options)


@pytest.mark.parametrize("options", [{}, {"affine": OBLIQUE, "space": "LPS"}], ids=["RAS", "oblique LPS"])
@pytest.mark.parametrize("native", TRANSLATED, ids=name_of)
def test_voxels_metadata_and_applied_operations_are_monais(native, options):
    assert_fuses_alike(native, sample_for(native, **options))


@pytest.mark.parametrize("kind", ["array", "tensor", "int16", "float64"])
def test_other_kinds_of_volume(kind):
    volume = phantom()[0][None, ..., 0]
    kinds = {"array": volume, "tensor": torch.tensor(volume)}
    sample = kinds[kind] if kind in kinds else scan(volume.astype(kind))
    for native in (T.RandFlip(0), T.RandScaleIntensity(0.1, 0), T.Compose([T.Flip(0), T.RandRotate90(1)])):
        assert_fuses_alike(native, sample, draws=1)


def test_without_tracking_the_results_are_plain_tensors():
    native, samples = T.Compose([T.Spacingd("image", 2), T.RandFlipd(BOTH, 0)]), [case(), case()]
    data.set_track_meta(False)
    try:
        assert_same(wf.fuse(native, strict=True)(samples[0]), native(samples[1]))
    finally:
        data.set_track_meta(True)


@pytest.mark.parametrize(("side", "old", "new"), [(61, 1, 1.5), (24, 1, 1.5), (20, 2, 1), (17, 3, 1.5), (22, 0.8, 2)])
@pytest.mark.parametrize("options", [{}, {"diagonal": True, "padding_mode": "zeros"}, {"dtype": np.float32}], ids=str)
def test_ties_fall_as_monais_do(side, old, new, options):
    labels = np.random.default_rng(0).integers(1, 99, (1, side, side - 1, side - 5)).astype(np.uint8)
    affine = np.sign(TURNED) * [old, old, old, 1]
    assert_fuses_alike(T.Spacing(new, mode="nearest", **options), scan(labels, affine))


def test_ties_on_an_oblique_grid_shift_labels_no_more_than_monais():
    """There MONAI's rounding errors decide each voxel by itself."""
    indices = scan(np.indices((30, 32, 34), np.float32), OBLIQUE)
    native = T.Spacing((1.65, 1.95, 2.4), mode="nearest")
    assert abs((wf.fuse(native, strict=True)(indices) - native(indices)).mean(dim=(1, 2, 3))).max() < 0.05


def test_a_label_map_of_nearly_the_same_spacing_gets_the_images_shape():
    volume = np.ones((1, 4, 4, 6), np.float32)
    sample = {key: scan(volume, np.diag([1, 1, 1 + error, 1])) for key, error in zip(BOTH, (-1e-4, 1e-4))}
    assert_fuses_alike(T.Spacingd(BOTH, 2), sample)
    assert_fuses_alike(T.Spacingd(BOTH, 2, ensure_same_shape=False), sample)


@pytest.mark.parametrize("size", [(5, 6, -1), (20, 7, 8)])
def test_patches_are_monais_for_the_same_centres(size):
    crop = T.RandCropByPosNegLabeld("image", "label", size, num_samples=3, image_key="image", allow_smaller=True)
    native = T.Compose([T.Flipd(BOTH, 1), crop, T.RandRotate90d("image", 1)])
    both = library("monai").injected(native, 0, (case(),), {})
    assert "natively" not in both.fused.explain(case())
    assert_same(both.fused(case()), both.native(case()))


def test_patches_share_nothing():
    sample = case()
    first, second = wf.fuse(T.RandCropByPosNegLabeld("image", "label", (4, 4, 4), num_samples=2))(sample)
    for key in ("label", "notes"):
        first[key][0] = 9
        assert_same([second[key], sample[key]], [case()[key]] * 2)


def test_containers_take_lists_of_samples_as_monais_do():
    inner = [
        T.OneOf([T.Flipd("image", 0), T.Flipd("image", 1)]),
        T.Compose([T.RandShiftIntensityd("image", 9, prob=1)]),
    ]
    native = T.Compose([T.RandSpatialCropSamplesd("image", 5, 3), *inner, T.RandFlipd("image", 0.5)])
    assert_fuses_alike(native, ramp(), strict=False)
    assert_fuses_alike(T.Compose(inner[1:]), (ramp(4), ramp(5)))


def edited(native, **attributes):
    vars(native).update(attributes)
    return native


NATIVE = {
    "scale_extent": T.Spacingd(BOTH, 2, scale_extent=True, align_corners=False),
    "align_corners": T.Spacing(2, align_corners=True),
    "min_pixdim": T.Spacing(2, min_pixdim=1.2),
    "mode=3": T.Spacing(2, mode=3),
    "recompute_affine": T.Spacingd(BOTH, 2, recompute_affine=True),
    "select_fn": T.CropForeground(lambda image: image > 100),
    "kwargs": T.CropForegroundd(BOTH, "image", margin=9, allow_smaller=False, value=7),
    "dtype": T.RandScaleIntensity(0.3, 1, dtype=np.float64),
    "b_min": T.ScaleIntensityRange(0, 50, clip=False),
    "wraps around": T.ScaleIntensityRanged("label", 2, 3, 0, 1),
    "attribute smooth": edited(T.Flip(0), smooth=True),
    "flipper": edited(T.RandFlip(1), flipper=T.Rotate90()),
    "log_stats": T.Compose([T.Flip(0)], log_stats="quiet"),
    "overrides": T.Compose([T.Spacing(2)], lazy=True, overrides={"mode": "nearest"}),
    "shares its resampling with Rotate90": T.Compose([T.Spacing(2), T.Rotate90()], lazy=True),
}


@pytest.mark.parametrize("reason", NATIVE)
def test_what_is_not_understood_runs_natively_and_is_named_once(reason):
    native = NATIVE[reason]
    with said_once(reason):
        assert_fuses_alike(native, sample_for(native), strict=False)
    assert reason in wf.fuse(native).explain(sample_for(native))
    with pytest.raises(ValueError, match=reason.split()[-1]):
        wf.fuse(native, strict=True)(sample_for(native))


def test_further_arguments_of_a_call_count():
    with said_once("mode="):
        assert_same(wf.fuse(T.Spacing(2))(scan(), mode="nearest"), T.Spacing(2)(scan(), mode="nearest"))


def test_an_unknown_release_runs_natively(monkeypatch):
    monkeypatch.setattr(library("monai"), "RELEASES", type(RELEASES)("MONAI", "9.0", "1.4", "1.6"))
    with said_once("not 9.0"):
        assert_fuses_alike(T.Compose([T.RandFlip(0.5), T.Spacing(2)]), scan(), strict=False, tolerance=0)


def test_lazy_mode_gives_monais_types_and_keeps_each_mode():
    steps = [T.Orientationd(BOTH, "RAS"), T.Spacingd(BOTH, 1.7, mode=("bilinear", "nearest")), T.Flipd(BOTH, 0)]
    ours, lazy = wf.fuse(T.Compose(steps, lazy=True), strict=True)(case()), T.Compose(steps, lazy=True)(case())
    assert_same(ours["image"].as_tensor(), lazy["image"].as_tensor())
    assert_same(ours["label"], T.Compose(steps)(case())["label"])
    assert wf.fuse(T.Compose(steps[:1]))(case(), lazy=True)["label"].dtype == torch.float32


def test_a_stand_in_is_its_owner():
    native = T.Compose([T.Flipd("image", 0), T.RandShiftIntensityd("image", (1, 1), prob=0)])
    fused = wf.fuse(native)
    assert isinstance(fused, T.Compose) and len(fused) == 2 and fused.transforms == native.transforms
    fused.transforms[1].prob = 1
    fused.transforms += (T.Flipd("image", 1),)
    expected = ramp(3)["image"].flip(1, 2) + 1
    for pipeline in (fused, copy(fused), pickle.loads(pickle.dumps(fused)), wf.fuse(fused), T.Compose([fused])):
        assert pipeline(ramp(3))["image"].equal(expected)
    assert len(native) == 3 and type(pickle.loads(pickle.dumps(fused))) is type(fused)
    assert wf.fuse(T.Compose([fused]), strict=True)(ramp(3))["image"].equal(expected)
    assert not isinstance(wf.fuse(T.Flip()), T.Randomizable)


@pytest.mark.parametrize("through", ["stand-in", "original", "outer"])
def test_invertd_brings_a_prediction_back(through):
    def inverted(forward, backward):
        result = forward.set_random_state(1)(case())
        result["pred"] = result["label"].clone()
        return T.Invertd("pred", backward, orig_keys="image")(result)["pred"]

    steps = [
        T.CropForegroundd(BOTH, "label", margin=1, k_divisible=8),
        T.Orientationd(BOTH, "RAS"),
        T.Spacingd(BOTH, 0.7, mode=("bilinear", "nearest")),
        T.RandFlipd(BOTH, 1, 0),
        T.RandRotate90d(BOTH, 1),
        T.RandFlipd(BOTH, 0),
    ]
    native = T.Compose(steps)
    fused = wf.fuse(native, strict=True)
    forward = T.Compose([fused]) if through == "outer" else fused
    ours = inverted(forward, native if through == "original" else forward)
    assert_same(ours, inverted(native, native))
    assert ours.equal(case()["label"].float()) and not any(step.allow_missing_keys for step in steps)


def test_a_lone_stand_in_inverts():
    for native in (T.RandFlip(1, 0), T.OneOf([T.Flip(1)])):
        fused = wf.fuse(native)
        assert_same(fused.inverse(fused(scan())), scan(pixdim=fused(scan()).meta["pixdim"]))


class Load(T.LoadImaged):
    count = 0

    def __call__(self, sample):
        Load.count += 1
        return super().__call__(sample)


@pytest.mark.parametrize("kind", ["CacheDataset", "PersistentDataset"])
def test_caches_hold_the_deterministic_start(kind, tmp_path, monkeypatch):
    if RELEASES.number < (1, 5):  # it can't read its own files with today's torch otherwise
        monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")

    def items(wrap):
        steps = [Load("image", ensure_channel_first=True), T.Spacingd("image", 2), T.RandRotate90d("image", 1)]
        pipeline = wrap(T.Compose([*steps, T.RandShiftIntensityd("image", 5, prob=1)]).set_random_state(0))
        options = {"progress": False} if kind == "CacheDataset" else {"cache_dir": tmp_path / wrap.__name__}
        dataset = getattr(data, kind)([{"image": str(tmp_path / "a.nii")}], pipeline, **options)
        return [dataset[0]["image"].as_tensor() for _ in range(3)]

    nibabel.save(nibabel.Nifti1Image(phantom()[0][..., 0], TURNED), tmp_path / "a.nii")
    loads = []
    for wrap in (copy, wf.fuse):
        Load.count = 0
        loads.append((items(wrap), Load.count))
    assert_same(loads[1], loads[0])
    assert len({float(item.sum()) for item in loads[1][0]}) == 3


class Corner(T.RandSpatialCropd):
    """A user's subclass, so never translated."""


def drawn(pipeline, loader=data.DataLoader, epochs=2, **options):
    """For each item, what the untranslated member drew and what the translated one did."""
    batches = loader(data.Dataset([ramp(24)] * 4, pipeline), **options)
    least = [float(batch["image"].min()) for _ in range(epochs) for batch in batches]
    return [int(value) for value in least], [round(value % 1, 3) for value in least]


def two_draws():
    return T.Compose([Corner("image", 2), T.RandShiftIntensityd("image", (0, 0.99), prob=1)])


@pytest.mark.parametrize(
    "options",
    [
        {"num_workers": 2, "multiprocessing_context": "fork"},
        {"loader": data.ThreadDataLoader},
        pytest.param({"loader": data.ThreadDataLoader, "num_workers": 2}, marks=pytest.mark.slow),
        pytest.param({"num_workers": 2, "multiprocessing_context": "spawn"}, marks=pytest.mark.slow),
    ],
    ids=["fork", "thread", "thread and fork", "spawn"],
)
def test_monais_loaders_give_monais_own_draws(options):
    results = []
    for pipeline in (two_draws(), wf.fuse(two_draws()), wf.fuse(two_draws(), seed=1)):
        torch.manual_seed(0)
        results.append(drawn(pipeline, **options))
    assert results[1] == results[0]
    assert all(len(set(draws)) >= 7 for result in results for draws in result)


def test_seed_fixes_every_draw_whatever_the_loader_seeds():
    noise = T.Lambdad("image", lambda image: image + np.random.randint(99) + torch.randint(99, ()))
    results = []
    for loader_seed, seed in enumerate([5, 5, 6]):
        torch.manual_seed(loader_seed)
        results.append(drawn(wf.fuse(T.Compose([T.OneOf([two_draws(), two_draws()]), noise]), seed=seed)))
    assert results[0] == results[1] != results[2]


def test_set_determinism_and_a_seed_from_before_fusing_hold():
    seeded = [drawn(wf.fuse(two_draws().set_random_state(5)), torch.utils.data.DataLoader) for _ in range(2)]
    try:
        for _ in range(2):
            monai.utils.set_determinism(3)
            seeded.append(drawn(wf.fuse(two_draws())))
    finally:
        monai.utils.set_determinism(None)
    assert seeded[0] == seeded[1] != seeded[2] == seeded[3]


@pytest.mark.slow
@pytest.mark.parametrize("release", ["1.4.0", "1.5.0", "1.5.1", "1.5.2", "1.6.0", "1.6.1"])
def test_other_releases(release):
    run_with([f"monai=={release}"], __file__)
