"""TorchIO's stand-ins against TorchIO, alone and within its own loaders, queue and inversion."""

import pickle
from copy import deepcopy

import numpy as np
import pytest
import torch
import torchio as tio

import warpfold as wf
from warpfold.interop.adapters.torchio.rescaling import percentile
from warpfold.interop.fusing.libraries import library

from tests.support.owners import OBLIQUE, TURNED, assert_same, said_once
from tests.support.releases import run_with
from tests.support.scans import phantom

pytestmark = pytest.mark.filterwarnings("ignore::warpfold.NativeWarning", "ignore:.*displacement", "ignore:Using Torch")
KNOWN = not library("torchio").RELEASES.refusal
"""In other releases every test holds too, with everything run natively."""


def subject(affine=TURNED, dtype=np.float32):
    volume, labels = phantom(channels=2)
    volume = np.moveaxis(volume, -1, 0) + np.linspace(0, 40, volume.shape[2])
    return tio.Subject(
        t1=tio.ScalarImage(tensor=volume.astype(dtype), affine=affine),
        t2=tio.ScalarImage(tensor=volume[1:].astype(dtype), affine=affine),
        seg=tio.LabelMap(tensor=labels[None].copy(), affine=affine),
    )


def results_of(native, sample, seed, strict=True):
    results = []
    for pipeline in (wf.fuse(native, strict=strict and KNOWN), native):
        torch.manual_seed(seed)
        results.append(pipeline(deepcopy(sample)))
    return results


def plain(result):
    """Some releases put tensors in the history, where others put the same numbers."""
    for _, arguments in getattr(result, "applied_transforms", ()):
        for name in arguments.keys() & {"scales", "degrees", "translation"}:
            arguments[name] = tuple(map(float, arguments[name])) if type(arguments[name]) is tuple else arguments[name]
    return result


def assert_fuses_alike(native, sample, strict=True, draws=2, **limits):
    """Torch's seed gives both the same draws."""
    for seed in range(draws):
        assert_same(*map(plain, results_of(native, sample, seed, strict)), **limits)


def name_of(native):
    return type(native).__name__


TRANSLATED = [
    tio.ToCanonical(include=["t1"]),
    tio.Resample((1.83, 0.87, 1.73)),
    tio.Resample([1, 1, 2], image_interpolation="nearest", exclude=["t2"]),
    tio.CropOrPad((9, 20, 21), 7),
    tio.OneHot(),
    tio.OneHot(6),
    tio.ZNormalization(),
    tio.ZNormalization(tio.ZNormalization.mean, include=["t2"]),
    tio.RandomFlip((0, 2), 0.7),
    tio.RandomFlip(("LR", "Top"), 1),
    tio.RandomFlip("S", 1, exclude=["seg"]),
    tio.RandomAffine((0.7, 0.9), (5, 9, 10, 20, -30, -20), (2, 4)),
    tio.RandomAffine(0.2, 5, 1, isotropic=True, center="origin", default_pad_value=3, label_interpolation="linear"),
    tio.RandomMotion(3, 2, 3),
    tio.RandomBiasField(order=2, exclude=["t1"]),
    tio.RandomNoise((1, 2), (5, 9)),
    tio.RandomElasticDeformation(max_displacement=0),
    tio.Resample(1.9, scalars_only=True),
    tio.RescaleIntensity((-1, 1), (2.5, 99)),
    tio.RescaleIntensity(in_min_max=(20, 90), masking_method=tio.RescaleIntensity.mean, exclude=["t2"]),
    tio.RescaleIntensity(percentiles=(10, 100), masking_method="seg", include=["t2"]),
    tio.Compose([tio.ZNormalization(), tio.RandomGamma(0.5)]),
    tio.RandomBlur((0, 0, 0.5, 1, 5, 9)),
    tio.RandomAnisotropy((0, 2), (1.71, 1.72)),
    tio.RandomSpike((1, 1)),
    tio.RandomGhosting(),
    tio.RandomGhosting((1, 3), (1, 2), restore=(0.1, 0.5)),
    tio.Compose([tio.RandomFlip(1, p=0.5), tio.OneOf({tio.RandomNoise(): 1, tio.CropOrPad(8): 2}, p=0.9)], p=0.9),
]


@pytest.mark.parametrize("affine", [TURNED, OBLIQUE], ids=["turned", "oblique"])
@pytest.mark.parametrize("native", TRANSLATED, ids=name_of)
def test_voxels_affines_and_history_are_torchios(native, affine):
    assert_fuses_alike(native, subject(affine))


@pytest.mark.parametrize("affine", [np.eye(4), TURNED, OBLIQUE], ids=["RAS", "turned", "oblique"])
def test_elastic_warps_are_torchios_but_for_the_chords_of_the_spline(affine):
    native = tio.RandomElasticDeformation((5, 6, 7), (2, 3, 1), locked_borders=1)
    assert_fuses_alike(native, subject(affine), draws=1, tolerance=0.01, strays=0.01)


@pytest.mark.parametrize("dtype", [np.float64, np.int16])
def test_types_are_torchios(dtype):
    for native in (
        tio.RandomBiasField(),
        tio.RandomNoise(),
        tio.ZNormalization(),
        tio.RandomAffine(),
        tio.CropOrPad(18),
        tio.RescaleIntensity(percentiles=(1, 99)),
        tio.RandomGamma(),
        tio.RandomSpike((1, 1)),
        tio.RandomSpike((0, 0)),
        tio.RandomGhosting(),
        tio.RandomGhosting(intensity=0),
    ):
        assert_fuses_alike(native, subject(dtype=dtype), draws=1)


@pytest.mark.parametrize(("old", "new", "origin"), [(1, 2, 0), (0.9, 1.8, 12.1), (0.7, 1.4, -33.3), (1, 1.5, -7.7)])
def test_ties_fall_as_itks_do(old, new, origin):
    affine = np.diag([-old, old, old, 1.0])
    affine[:3, 3] = origin
    labels = tio.LabelMap(tensor=np.random.default_rng(0).integers(0, 99, (1, 60, 22, 14), np.int16), affine=affine)
    assert_fuses_alike(tio.Resample(new), labels, draws=1)


def scan(shape, affine, dtype=np.float32, kind=tio.ScalarImage):
    return kind(tensor=np.random.default_rng(0).integers(-900, 900, (1, *shape)).astype(dtype), affine=affine)


def moved(affine, scales=1.0, shift=0.0):
    """The affine of a grid whose voxels are larger, and which starts at other indices of this one."""
    change = np.diag([*np.full(3, scales), 1.0])
    change[:3, 3] = shift
    return affine @ change


GRIDS = {
    "ties inside and at both edges": ((31, 26, 22), moved(TURNED, 0.5, -1)),
    "ties everywhere": ((16, 14, 11), moved(TURNED, 1, (-1.5, 0.5, 2.5))),
    "other axes": ((12, 25, 19), np.diag([1.21, 0.93, -1.07, 1]) + np.eye(4, k=3) * 12 - np.diag([0, 24], 2)),
    "tilted": ((13, 12, 14), moved(OBLIQUE, 1.13, 0.373)),
}


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("target", ["name", "image", "file", "pair"])
def test_resampling_onto_another_grid(grid, target, tmp_path):
    reference = scan(*GRIDS[grid])
    reference.save(path := tmp_path / "reference.nii")
    labels = scan((14, 12, 10), TURNED, np.int16, tio.LabelMap)
    given = tio.Subject(reference=reference, image=scan((14, 12, 10), TURNED), labels=labels)
    native = tio.Resample({"name": "reference", "image": reference, "file": path, "pair": GRIDS[grid]}[target])
    ours, theirs = results_of(tio.Compose([tio.RandomFlip(0, 1), native]), given, 0)
    assert theirs.labels.data.any() and not theirs.labels.data.all()
    assert_same(dict(ours), dict(theirs))
    assert_same(dict(ours.get_composed_history()(given)), dict(theirs))


def test_the_target_is_taken_as_earlier_transforms_leave_it():
    assert_fuses_alike(tio.Compose([tio.Resample(1.9, include=["t2"]), tio.Resample("t2")]), subject(), draws=1)


@pytest.mark.parametrize("dtype", [np.int16, np.uint8])
@pytest.mark.parametrize("native", [tio.Resample((0.83, 1.7, 1.1)), tio.RandomAnisotropy()], ids=name_of)
def test_blended_integers_are_truncated_as_itks_are(native, dtype):
    image = scan((20, 18, 16), TURNED, dtype)
    image.data[0, :10] = -1023 if dtype is np.int16 else 251
    ours, theirs = (result.numpy() for result in results_of(native, image, 0))
    errors = abs(ours.astype(int) - theirs)
    assert ours.dtype == dtype and errors.max() <= 1 and errors.mean() < 0.05 and not errors[0, :6].any()


@pytest.mark.parametrize("factor", [2, 3, 1.5])
def test_anisotropy_in_simple_ratios_breaks_ties_as_itk_does(factor):
    given = tio.Subject(image=scan((15, 17, 20), TURNED), labels=scan((15, 17, 20), TURNED, np.int16, tio.LabelMap))
    assert_fuses_alike(tio.RandomAnisotropy(downsampling=(factor, factor), scalars_only=False), given, draws=3)


@pytest.mark.parametrize("spikes", [1, 3])
def test_spikes_whose_heights_need_the_spectrum(spikes):
    is_translated = library("torchio").RELEASES.number >= (1, 0)
    for given in (scan((12, 15, 10), TURNED), subject()):
        assert_fuses_alike(tio.RandomSpike((spikes, spikes), 2), given, strict=is_translated)


def test_percentiles_are_numpys():
    rng = np.random.default_rng(0)
    normal = rng.normal(size=100_003).astype(np.float32)
    misleading = np.where(np.arange(len(normal)) % (len(normal) // 8192 | 1), normal, normal + 50)
    for values in (normal, normal.clip(0, 2), (normal * 9).astype(np.int16), misleading, normal[:1], normal[:7]):
        for percent in (0.001, 0.5, 30, 50, 97.7, 99.999):
            assert percentile(values, percent) == pytest.approx(np.percentile(values.astype(float), percent), abs=1e-9)


def test_rescaling_reaches_its_ends_exactly():
    result = wf.fuse(tio.RescaleIntensity(), strict=KNOWN)(subject()).t1.data
    assert (result.min(), result.max()) == (0, 1)


@pytest.mark.filterwarnings("ignore:Rescaling image")
@pytest.mark.parametrize(("native", "reason"), [(tio.RescaleIntensity(), "no range"), (tio.RandomBlur(), "truncates")])
def test_what_constant_integers_leave_to_torchio(native, reason):
    with said_once(reason if KNOWN else "translations"):
        assert_fuses_alike(native, torch.full((1, 4, 5, 6), 7, dtype=torch.int16), strict=False, draws=1)


@pytest.mark.slow
@pytest.mark.skipif(not KNOWN, reason="nothing is translated")
def test_check_covers_rescaling_resampling_and_artefacts():
    steps = [tio.Resample("t2"), tio.RescaleIntensity(percentiles=(1, 99)), tio.RandomAnisotropy(), tio.RandomBlur()]
    report = wf.check(
        tio.Compose([*steps, tio.RandomSpike(), tio.RandomGhosting(), tio.RandomGamma()]), subject(), draws=30
    )
    assert report and len(report.transforms) == 7 and not any(verdict.native for verdict in report.verdicts), report


def test_ties_on_an_oblique_grid_are_left_to_itk():
    with said_once("oblique" if KNOWN else "translations"):
        assert_fuses_alike(tio.Resample((2.2, 2.6, 3.2)), subject(OBLIQUE).seg, strict=False, draws=1)


@pytest.mark.parametrize("kind", ["image", "tensor", "array"])
def test_samples_that_are_no_subject(kind):
    """A bare tensor keeps no affine, so it is halved twice."""
    image = subject(np.eye(4)).t1
    sample = {"image": image, "tensor": image.data, "array": image.numpy()}[kind]
    steps = [tio.Resample(2), tio.RandomNoise((1, 1), (0, 0)), tio.Resample(2)]
    assert_fuses_alike(tio.Compose(steps), sample, draws=1)


def edited(native, **attributes):
    vars(native).update(attributes)
    return native


NATIVE = {
    "keep": tio.RandomFlip(0, 1, keep={"t1": "before"}),
    "parse_input": tio.RandomFlip(0, 1, parse_input=False),
    "image_interpolation='bspline'": tio.Resample(2, "bspline"),
    "pre_affine_name": tio.Resample(2, pre_affine_name="affine"),
    "masking_method='Left'": tio.RescaleIntensity(masking_method="Left"),
    "target lies outside": tio.Resample(((3, 3, 3), TURNED + np.eye(4, k=3) * 500)),
    "mask_name": tio.CropOrPad(6, mask_name="seg"),
    "can't hold its padding_mode": tio.CropOrPad(22, 0.6),
    "default_pad_value='mean'": tio.RandomAffine(default_pad_value="mean"),
    "masking_method": tio.ZNormalization("seg", include=["t2"]),
    "attribute clip": edited(tio.RandomNoise(), clip=True),
    "truncates the blended integers of seg": tio.Resample(2, label_interpolation="linear"),
}


@pytest.mark.parametrize("reason", NATIVE)
def test_what_is_not_understood_runs_natively_and_is_named_once(reason):
    native = tio.Compose([tio.RandomFlip(), NATIVE[reason], tio.RandomFlip(1, 1)])
    with said_once(reason if KNOWN else f"not {tio.__version__}"):
        assert_fuses_alike(native, subject(), strict=False)


def shares_memory(result, given):
    return any(np.shares_memory(result[key].numpy(), given[key].numpy()) for key in ("t1", "t2", "seg"))


@pytest.mark.skipif(tio.__version__ == "0.20.4", reason="it copies in other places")
@pytest.mark.parametrize(
    "native",
    [
        tio.RandomNoise(include=["t1"]),
        tio.RandomFlip(0, 0),
        tio.RandomFlip(p=0),
        tio.RandomFlip(0, 1, copy=False),
        tio.Compose([]),
        tio.Compose([tio.ZNormalization(copy=False)]),
        tio.Compose([tio.ZNormalization(copy=False), tio.RandomFlip(0, 1)], copy=False),
        tio.Compose([lambda subject: (subject.seg.data.zero_(), subject)[1]]),
    ],
    ids=name_of,
)
def test_the_input_is_changed_and_shared_only_where_torchios_is(native):
    outcomes = []
    for pipeline in (wf.fuse(native), native):
        torch.manual_seed(0)
        given = tio.Subject(subject(), notes=[1])
        result = pipeline(given)
        outcomes.append(
            [result, given, result is given, result["notes"] is given["notes"], shares_memory(result, given)]
        )
    assert_same(*outcomes)


def test_a_bare_tensor_is_copied():
    given = torch.ones(1, 2, 3, 4)
    wf.fuse(tio.Compose([tio.RandomFlip(0, 0)]))(given).zero_()
    assert given.all()


def test_files_are_loaded_into_the_copy(tmp_path):
    subject().t2.save(tmp_path / "a.nii")
    given = tio.Subject(image=tio.ScalarImage(tmp_path / "a.nii", site="A"))
    assert_fuses_alike(tio.Compose([tio.ToCanonical(), tio.RandomAffine()]), given, draws=1)
    wf.fuse(tio.ToCanonical())(given)
    assert tio.DATA not in given.image


def test_the_history_repeats_and_inverts():
    steps = [tio.CropOrPad((16, 20, 22)), tio.RandomFlip(1, 1), tio.RandomBiasField(), tio.RandomNoise(std=(5, 9))]
    given = subject()
    result = wf.fuse(tio.Compose(steps), strict=KNOWN)(given)
    repeated, back = result.get_composed_history()(given), result.apply_inverse_transform()
    for key in ("t1", "t2", "seg"):
        assert_same(repeated[key], result[key])
        assert_same(back[key], given[key])


def test_gamma_inverts_and_artefacts_repeat():
    given = tio.Subject(image=scan((9, 11, 13), TURNED))
    given.image.set_data(given.image.data.abs() + 1)
    results = results_of(tio.RandomGamma(), given, 0)
    ours, theirs = (result.apply_inverse_transform().image for result in results)
    assert_same(ours, theirs)
    assert not ours.data.equal(results[0].image.data)
    steps = [tio.RescaleIntensity(), tio.RandomAnisotropy(), tio.RandomBlur(), tio.RandomSpike((1, 1))]
    steps.append(tio.RandomGhosting())
    result = wf.fuse(tio.Compose(steps), strict=KNOWN)(given)
    assert_same(result.get_composed_history()(given).image, result.image)


def test_a_stand_in_is_its_owner():
    native = tio.Compose([tio.RandomFlip(0, 1), tio.Resample(1)])
    fused = wf.fuse(native)
    assert isinstance(fused, tio.Compose) and len(fused) == 2 and fused[0] is native[0]
    assert repr(fused) == repr(native)
    assert not hasattr(native, "to_hydra_config") or fused.to_hydra_config() == native.to_hydra_config()
    fused.transforms[1] = tio.RandomFlip(1, 1)
    given = torch.rand(1, 3, 4, 5)
    for pipeline in (fused, pickle.loads(pickle.dumps(fused)), tio.OneOf([fused]), wf.fuse(tio.Compose([fused]))):
        assert pipeline(given).equal(given.flip(1, 2))
    assert native(given).equal(given.flip(1, 2))
    assert type(wf.fuse(tio.Resample(2))(subject()).history[0]) is tio.Resample


def drawn(pipeline, queued, **options):
    """For each item, the means of the translated noise and of the untranslated dimming."""
    twos = {name: tio.ScalarImage(tensor=torch.full((1, 4, 4, 4), 2.0)) for name in "ab"}
    dataset = tio.SubjectsDataset([tio.Subject(twos)] * 4, pipeline)
    if queued:
        dataset = tio.Queue(dataset, 4, 1, tio.UniformSampler(4), shuffle_patches=False, **options)
    loader = tio.SubjectsLoader(dataset, **({} if queued else options))
    items = [[float(batch[name][tio.DATA].mean()) for name in "ab"] for _ in range(2) for batch in loader]
    return np.round(items, 4).T.tolist()


class Dimming(tio.RandomGamma):
    """A user's own class has no translation."""


def two_draws():
    return tio.Compose([tio.RandomNoise(9, include=["a"]), Dimming(include=["b"])])


@pytest.fixture(params=["fork", pytest.param("spawn", marks=pytest.mark.slow)])
def start_method(request):
    before = torch.multiprocessing.get_start_method(allow_none=True)
    torch.multiprocessing.set_start_method(request.param, force=True)
    yield
    torch.multiprocessing.set_start_method(before, force=True)


@pytest.mark.parametrize("queued", [False, pytest.param(True, marks=pytest.mark.slow)], ids=["loader", "queue"])
def test_torchios_loaders_give_torchios_own_draws(queued, start_method):
    results = []
    for pipeline in (two_draws(), wf.fuse(two_draws()), wf.fuse(two_draws(), seed=1)):
        torch.manual_seed(0)
        results.append(drawn(pipeline, queued, num_workers=2))
    np.testing.assert_allclose(results[1], results[0], atol=2e-4)
    assert all(len(set(draws)) == 8 for result in results for draws in result)


def test_seed_fixes_every_draw_and_leaves_torchs_generator_alone():
    assert drawn(wf.fuse(two_draws(), seed=1), False) == drawn(wf.fuse(two_draws(), seed=1), False)
    state = torch.get_rng_state()
    wf.fuse(two_draws(), seed=1)(subject())
    assert torch.get_rng_state().equal(state)


@pytest.mark.slow
@pytest.mark.parametrize("release", ["0.20.4", "0.20.23", "0.21.4", "0.22.0", "1.0.0", "1.1.1"])
def test_other_releases(release):
    run_with([f"torchio=={release}"], __file__)
