"""TorchIO's stand-ins against TorchIO, alone and within its own loaders, queue and inversion."""

import pickle
from copy import deepcopy

import numpy as np
import pytest
import torch
import torchio as tio

import warpfold as wf
from warpfold.interop.fusing.libraries import library

from .owners import OBLIQUE, TURNED, assert_same, said_once
from .releases import run_with
from .scans import phantom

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
    for own in (wf.fuse(native, strict=strict and KNOWN), native):
        torch.manual_seed(seed)
        results.append(own(deepcopy(sample)))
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
    ):
        assert_fuses_alike(native, subject(dtype=dtype), draws=1)


@pytest.mark.parametrize(("old", "new", "origin"), [(1, 2, 0), (0.9, 1.8, 12.1), (0.7, 1.4, -33.3), (1, 1.5, -7.7)])
def test_ties_fall_as_itks_do(old, new, origin):
    affine = np.diag([-old, old, old, 1.0])
    affine[:3, 3] = origin
    labels = tio.LabelMap(tensor=np.random.default_rng(0).integers(0, 99, (1, 60, 22, 14), np.int16), affine=affine)
    assert_fuses_alike(tio.Resample(new), labels, draws=1)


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
    "target='t1'": tio.Resample("t1"),
    "scalars_only": tio.Resample(2, scalars_only=True),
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
        tio.Compose([lambda own: (own.seg.data.zero_(), own)[1]]),
    ],
    ids=name_of,
)
def test_the_input_is_changed_and_shared_only_where_torchios_is(native):
    outcomes = []
    for own in (wf.fuse(native), native):
        torch.manual_seed(0)
        given = tio.Subject(subject(), notes=[1])
        result = own(given)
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


def test_a_stand_in_is_its_owner():
    native = tio.Compose([tio.RandomFlip(0, 1), tio.Resample(1)])
    fused = wf.fuse(native)
    assert isinstance(fused, tio.Compose) and len(fused) == 2 and fused[0] is native[0]
    assert repr(fused) == repr(native)
    assert not hasattr(native, "to_hydra_config") or fused.to_hydra_config() == native.to_hydra_config()
    fused.transforms[1] = tio.RandomFlip(1, 1)
    given = torch.rand(1, 3, 4, 5)
    for own in (fused, pickle.loads(pickle.dumps(fused)), tio.OneOf([fused]), wf.fuse(tio.Compose([fused]))):
        assert own(given).equal(given.flip(1, 2))
    assert native(given).equal(given.flip(1, 2))
    assert type(wf.fuse(tio.Resample(2))(subject()).history[0]) is tio.Resample


def drawn(pipeline, queued, **options):
    """For each item, the means of the translated noise and of the untranslated gamma."""
    twos = {name: tio.ScalarImage(tensor=torch.full((1, 4, 4, 4), 2.0)) for name in "ab"}
    dataset = tio.SubjectsDataset([tio.Subject(twos)] * 4, pipeline)
    if queued:
        dataset = tio.Queue(dataset, 4, 1, tio.UniformSampler(4), shuffle_patches=False, **options)
    loader = tio.SubjectsLoader(dataset, **({} if queued else options))
    items = [[float(batch[name][tio.DATA].mean()) for name in "ab"] for _ in range(2) for batch in loader]
    return np.round(items, 4).T.tolist()


def two_draws():
    return tio.Compose([tio.RandomNoise(9, include=["a"]), tio.RandomGamma(1, include=["b"])])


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
    assert all(len(set(own)) == 8 for result in results for own in result)


def test_seed_fixes_every_draw_and_leaves_torchs_generator_alone():
    assert drawn(wf.fuse(two_draws(), seed=1), False) == drawn(wf.fuse(two_draws(), seed=1), False)
    state = torch.get_rng_state()
    wf.fuse(two_draws(), seed=1)(subject())
    assert torch.get_rng_state().equal(state)


@pytest.mark.slow
@pytest.mark.parametrize("release", ["0.20.4", "0.20.23", "0.21.4", "0.22.0", "1.0.0", "1.1.1"])
def test_other_releases(release):
    run_with([f"torchio=={release}"], __file__)
