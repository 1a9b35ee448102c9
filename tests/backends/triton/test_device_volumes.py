"""Batches of volumes: they draw natively, and on a device nothing waits and nothing compiles after the first."""

import numpy as np
import pytest
import torch

import warpfold as wf
from benchmarks import launches, volume_recipes
from warpfold.interop.nnunet.device_recipe import DeviceRecipe
from warpfold.runtime import batch

from tests.support.devices import DEVICE, counted
from tests.support.smauglab_cases import DEFAULT, FIXED, RANDOM, config, sample, write_bank
from tests.support.untraced import untraced

VOLUME, LABELS = (torch.tensor(array[:, 2:12, 3:14, 4:16]) for array in sample())
VOLUMES, MASKS = torch.stack([VOLUME, VOLUME.flip(1) * 2, -VOLUME]), torch.stack([LABELS, LABELS.flip(1), LABELS * 40])
FITTED = "SynthSeg", "SynthSeg completed", "PaletteSynthesis mixed"
"""The number of their mixtures, or of their random numbers, follows from the labels."""


def loaded(plain, **settings):
    pipeline = wf.from_dict(plain)
    for name, value in settings.items():
        setattr(pipeline, name, value)
    return pipeline


@pytest.fixture
def python_draws(monkeypatch):
    """The seeds of the samples of batches that drew one by one."""
    seeds, draw = [], batch.Member.draw
    monkeypatch.setattr(batch.Member, "draw", lambda *given: seeds.append(given[2]) or draw(*given))
    return seeds


def turning():
    """Labels are read after moves that only change their strides, and after some that don't."""
    reader = wf.RandomRedistributeSegGPU(p=0.5, in_seg=0.5)
    moves = wf.Flip3D(p=1), wf.CubicSymmetry(p=1), wf.RandomCrop3D((8, 8, 8))
    return wf.Compose([*moves, reader, wf.RandomAffineGPU(p=0.3), wf.MaskIntensity(1), wf.LabelPyramid()], seed=0)


@pytest.mark.parametrize("make", [lambda: loaded(DEFAULT, seed=0), turning], ids=["SmaugLab", "turning"])
@pytest.mark.parametrize("stacked", [True, False])
def test_native_draws_give_the_voxels_of_draws_in_python(make, stacked, python_draws):
    native, reference = make(), make()
    data = {"volume": VOLUMES, "mask3d": MASKS} if stacked else {"volume": [*VOLUMES], "mask3d": [*MASKS]}
    batches = [range(start, start + 3) for start in range(0, 36, 3)]
    for keys in batches * 2:
        native.batch(**data, keys=keys)
    python_draws.clear()
    results = [native.batch(**data, keys=keys) for keys in batches]
    assert 0 < len(python_draws) < 24 if make is turning else not python_draws
    with untraced():
        for keys, result in zip(batches, results):
            torch.testing.assert_close(result, reference.batch(**data, keys=keys), atol=1e-4, rtol=1e-4)


def test_a_single_call_draws_natively_too():
    native, reference, data = (
        loaded(DEFAULT),
        loaded(DEFAULT),
        {"volume": VOLUME[0].numpy(), "mask3d": LABELS[0].numpy()},
    )
    assert "Python" not in native.explain(**data)
    results = [native(**data, key=key % 20)["volume"] for key in range(60)][40:]
    with untraced():
        for key, result in enumerate(results):
            np.testing.assert_allclose(result, reference(**data, key=key)["volume"], atol=1e-4, rtol=1e-4)


def test_two_like_members_share_their_chances_with_the_batch_but_not_with_each_other():
    pipeline = wf.Compose([wf.RandomBrightnessGPU(brightness_range=(2, 2), p=0.5, same_on_batch=True)] * 2, seed=0)
    factors = [pipeline.batch(volume=torch.ones(3, 1, 2, 2, 2))["volume"].unique().item() for _ in range(60)]
    assert set(factors[:5]) | set(factors[-30:]) == {1, 2, 4}


def on_device(pipeline, volumes=VOLUMES, masks=MASKS, **options):
    return pipeline.batch(volume=volumes.to(DEVICE), mask3d=masks.to(DEVICE), **options)


@pytest.mark.device
def test_smauglabs_default_config_never_waits_and_compiles_four_kernels_once():
    pipeline = loaded(DEFAULT, backend="triton", seed=0)
    with launches.skipped() as seen:
        for turn in range(300):
            on_device(pipeline, *(stack[..., : 12 - turn % 3] for stack in (VOLUMES, MASKS)))
    assert (seen.waits, len(seen.kernels)) == (0, 4)


@pytest.mark.device
@pytest.mark.parametrize("masked", [False, True])
def test_nnunets_recipe_never_waits_and_compiles_once(masked):
    recipe = DeviceRecipe(volume_recipes.nnunet(8, masked=masked), seed=0, backend="triton")
    data = [torch.stack([tensor] * 2).to(DEVICE) for tensor in volume_recipes.nnunet_sample(8).values()]
    with launches.skipped() as seen:
        for _ in range(300):
            recipe(*data)
    assert (seen.waits, len(seen.kernels)) == (0, 3)


@pytest.mark.device
def test_a_whole_batch_of_the_default_config_gives_the_cpus_voxels():
    ours, reference = loaded(DEFAULT, backend="triton"), loaded(DEFAULT)
    data = VOLUMES[:2], MASKS[:2]
    with launches.skipped():
        for _ in range(12):
            on_device(ours, *data, keys=[0, 1])
    result = wf.to_host(on_device(ours, *data, keys=[0, 1]))
    expected = reference.batch(volume=data[0], mask3d=data[1], keys=[0, 1])
    assert torch.equal(result["mask3d"], expected["mask3d"])
    assert (result["volume"] - expected["volume"]).abs().mean() < 2e-3 * expected["volume"].std()


@pytest.mark.device
@pytest.mark.parametrize("one_hot", [False, True])
@pytest.mark.parametrize("case", [case for case in {**FIXED, **RANDOM} if case not in FITTED])
def test_no_statistic_goes_by_the_host(case, one_hot, tmp_path):
    write_bank(bank := tmp_path / "bank.npz")
    pipeline = loaded(config(case, {**FIXED, **RANDOM}[case], bank), backend="triton")
    with launches.skipped() as seen:
        on_device(pipeline, masks=torch.cat([label == MASKS for label in range(4)], 1) if one_hot else MASKS)
    assert seen.count and not seen.waits


@pytest.mark.device
@pytest.mark.parametrize("confined", [0, 1])
def test_redistribution_over_many_channels_is_alike_on_the_device(confined):
    masks = torch.cat([label == (LABELS * 3 + torch.arange(12) % 3) for label in range(11)])[None]
    results = [
        wf.Compose([wf.RandomRedistributeSegGPU(in_seg=confined)], backend=backend).batch(
            volume=VOLUMES[:1].to(device), mask3d=masks.to(device), keys=[0]
        )["volume"]
        for backend, device in (("auto", "cpu"), ("array", "cpu"), ("triton", DEVICE))
    ]
    for result in results[1:]:
        torch.testing.assert_close(result.cpu(), results[0], atol=1e-3, rtol=1e-3)


@pytest.mark.device
def test_voxels_are_asked_for_after_a_formula_that_read_the_labels():
    transforms = [wf.MaskIntensity(1), wf.CropForeground()]
    expected = wf.Compose(transforms)(volume=VOLUME, mask3d=LABELS)
    result = wf.Compose(transforms, backend="triton")(volume=VOLUME.to(DEVICE), mask3d=LABELS.to(DEVICE))
    torch.testing.assert_close(wf.to_host(result), expected)


@pytest.mark.device
@pytest.mark.parametrize("dtype", [torch.uint8, torch.uint16, torch.int64, torch.float32])
@pytest.mark.parametrize("mirror", [wf.Flip3D([2], 1), wf.Pad(3, border_mode="reflect")], ids=["whole", "in part"])
def test_sided_ids_trade_places_without_a_wait(mirror, dtype):
    masks, sided = MASKS.to(dtype), {"mask3d": [(120, 1), (2, 3)]}
    expected = wf.Compose([mirror], sided_ids=sided).batch(mask3d=masks)["mask3d"]
    with counted() as counts:
        result = wf.Compose([mirror], sided_ids=sided, backend="triton").batch(mask3d=masks.to(DEVICE))["mask3d"]
    assert torch.equal(result.cpu(), expected) and not counts["wait"] + counts["_local_scalar_dense"]
    assert not torch.equal(expected, wf.Compose([mirror]).batch(mask3d=masks)["mask3d"])
