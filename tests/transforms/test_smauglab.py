"""SmaugLab's transforms against its recorded results, and its configs."""

import json
import pickle

import numpy as np
import pytest
import torch
from scipy.stats import ks_2samp

import warpfold as wf
from warpfold.steps import volumetric
from warpfold.transforms import smauglab
from warpfold.transforms.smauglab import partitions

from tests.steps.test_steps import Fixed
from tests.support.devices import DEVICE
from tests.support.paths import SAMPLES
from tests.support.smauglab_cases import DRAWS, FIXED, RANDOM, config, features, sample, write_bank

RECORDED = np.load(SAMPLES / "recorded" / "smauglab.npz")
VOLUME, LABELS = map(torch.tensor, sample())
LONG_IN_TRITON = "PaletteSynthesis mixed", "SynthSeg completed"
"""Triton's interpreter takes half a minute for each."""
EVERY = pytest.mark.parametrize("case", list({**FIXED, **RANDOM}))


@pytest.fixture(scope="module")
def bank(tmp_path_factory):
    write_bank(path := tmp_path_factory.mktemp("bank") / "bank.npz")
    return path


def loaded(case, bank, backend="auto"):
    pipeline = wf.from_dict(config(case, {**FIXED, **RANDOM}[case], bank))
    pipeline.backend = backend
    return pipeline


def test_every_transform_has_a_case():
    covered = {name for case in {**FIXED, **RANDOM} for name in config(case, {})["GPU"]}
    assert covered == set(smauglab.__all__) - {"RandomChooseGPU", "ShapeTransform"}
    assert len(covered) == 30


@pytest.mark.parametrize("case", FIXED)
def test_a_fixed_draw_gives_smauglabs_voxels(case):
    result = wf.from_dict(config(case, FIXED[case]))(volume=VOLUME, mask3d=LABELS)
    (volume, labels), ours = (
        RECORDED[f"fixed {case}"],
        torch.cat([result["volume"], result["mask3d"]])[:, ::3, ::2, ::3],
    )
    np.testing.assert_allclose(ours[0], volume, atol=1e-3 * abs(volume).max())
    np.testing.assert_array_equal(ours[1], labels)


@pytest.mark.parametrize("case", RANDOM)
def test_draws_have_smauglabs_distribution(case, bank):
    pipeline, theirs = loaded(case, bank), RECORDED[f"random {case}"]
    results = (pipeline(volume=VOLUME, mask3d=LABELS, key=key) for key in range(DRAWS))
    ours = np.array([features(result["volume"].numpy(), result["mask3d"].numpy()) for result in results])
    blur = np.random.default_rng(0).normal(0, 2e-3, (2, *ours.shape))  # so that equal values with other roundings tie
    apart = ks_2samp(ours + blur[0], theirs + blur[1], method="asymp").statistic
    assert apart.max() < 0.27, (apart.round(2), np.median(ours, 0).round(2), np.median(theirs, 0).round(2))


@pytest.mark.device
@pytest.mark.parametrize("engine", ["array", "triton"])
@pytest.mark.parametrize(
    "case", [pytest.param(case, marks=[pytest.mark.slow] * (case in LONG_IN_TRITON)) for case in {**FIXED, **RANDOM}]
)
def test_back_ends_agree(case, engine, bank):
    volume, labels = VOLUME[:, 3:11, 4:13, 5:16], LABELS[:, 3:11, 4:13, 5:16]
    ours, expected = loaded(case, bank, engine), loaded(case, bank)(volume=volume, mask3d=labels, key=5)
    result = wf.to_host(ours(volume=volume.to(DEVICE), mask3d=labels.to(DEVICE), key=5))
    assert torch.equal(result["mask3d"], expected["mask3d"])
    assert (result["volume"] - expected["volume"]).abs().mean() < 2e-3 * expected["volume"].std()


@EVERY
def test_odd_volumes_and_masks_give_finite_results_and_other_channels_stay(case, bank):
    pipeline = pickle.loads(pickle.dumps(wf.from_dict(wf.to_dict(loaded(case, bank)))))
    one_hot = torch.cat([label == LABELS for label in range(4)])
    for volume, labels in (
        (VOLUME * 0 + 7, LABELS),
        (VOLUME, LABELS * 0),
        (VOLUME, one_hot),
        (VOLUME[:, :1, :2, :1], None),
    ):
        labels = torch.ones_like(volume).long() if labels is None else labels
        result = pipeline(volume=torch.cat([volume, volume]), mask3d=labels, key=1)["volume"]
        assert result.isfinite().all()
        assert "Transform" in case or "Affine" in case or torch.equal(result[1], volume[0])


@pytest.mark.parametrize("shape", [(64, 64, 64), (30, 37, 41), (1, 5, 9), (3, 5, (1 << 23) - 1000)])
def test_sampled_voxels_are_numpys(shape):
    ours, theirs = (np.random.default_rng(0) for _ in range(2))
    np.testing.assert_array_equal(
        partitions.random_indices(ours, shape, 40_001), theirs.integers(0, shape, (40_001, 3))
    )
    assert ours.bit_generator.state == theirs.bit_generator.state


def test_a_samples_cells_are_those_of_the_whole_volume():
    start = np.zeros((9, 10, 11, 2), np.float32)
    start[..., 1] = np.random.default_rng(0).integers(0, 5, start.shape[:3])
    partition = partitions.Partition(np.argwhere(start[..., 0] == 0), *start.reshape(-1, 2).T, 5)
    partitions.Voronoi(skip_prob=0.3).apply(partition, np.random.default_rng(1))
    result = wf.Compose([Fixed(lambda: volumetric(partition.steps))])(volume=start)["volume"]
    np.testing.assert_array_equal(result[..., 1].ravel(), partition.regions)
    assert len(np.unique(partition.regions)) == partition.count > 10


def test_quantiles_are_numpys():
    shares = np.random.default_rng(0).normal(size=(9, 10, 11)).astype(np.float32)
    result = wf.Compose([wf.RandomClampGPU(max_clamp_amount=0.4)])(volume=shares, key=2)["volume"]
    assert 0 < (result == result.min()).mean() < 0.4
    np.testing.assert_array_equal(result, shares.clip(result.min(), result.max()))


MANY = {
    "_comment": "any key with an underscore",
    "GPU": {
        "RandomGaussianNoiseGPU": {"p": 0.5},
        "RandomSqrtGPU": {"p": 0.5},
        "RandomLowResTransformGPU": {"p": 0.5},
        "RandomInverseGPU": {"p": 0.5},
        "RandomFlipTransformGPU": {"p": 0.5},
    },
    "CPU": {
        "MirrorTransform": {"allowed_axes": [1]},
        "ShapeTransform": {"ignore_axes": [1, 2]},
        "ArtifactTransform": {},
    },
}


def fired(pipeline, count):
    pipeline.save_applied_params = True
    stacks = {"volume": VOLUME.expand(count, -1, -1, -1, -1), "mask3d": LABELS.expand(count, -1, -1, -1, -1)}
    result = pipeline.batch(**stacks)
    assert result["volume"].shape == stacks["volume"].shape
    return [tuple(name[6:-3] for name, _ in applied) for applied in result["applied_transforms"]], result["volume"]


@pytest.mark.parametrize(
    ("settings", "orders"),
    [
        ({}, {("FlipTransform", "Inverse", "GaussianNoise", "Sqrt", "LowResTransform")}),
        ({"order": "config"}, {("GaussianNoise", "Sqrt", "LowResTransform", "Inverse", "FlipTransform")}),
        ({"mode": "random_order_ta"}, {("FlipTransform", "Inverse", "Sqrt", "GaussianNoise", "LowResTransform")}),
        (
            {"mode": "random_order", "random_choose": {"ge_probability": 0}},
            {("FlipTransform", "LowResTransform", *pair) for pair in (("Inverse", "Sqrt"), ("Sqrt", "Inverse"))},
        ),
    ],
)
def test_modes(settings, orders):
    certain = {name: {"p": 1} for name in MANY["GPU"]}
    assert set(fired(wf.from_dict({"GPU": certain, "pipeline": {**settings, "same_on_batch": False}}), 24)[0]) == orders


@pytest.mark.parametrize("mode", ["sequential", "random_order"])
def test_a_batch_shares_its_chances_but_not_its_noise(mode):
    shared, apart = (
        wf.from_dict({**MANY, "pipeline": {"mode": mode, "same_on_batch": same}}) for same in (True, False)
    )
    shared.seed = apart.seed = 0
    assert len(set(fired(apart, 8)[0])) > 3
    batches = [fired(shared, 3) for _ in range(8)]
    assert len({names[0] for names, _ in batches}) > 3
    for names, volumes in batches:
        assert len(set(names)) == 1
        assert torch.equal(volumes[0], volumes[1]) == ("GaussianNoise" not in names[0])


def test_sections(tmp_path):
    (path := tmp_path / "config.json").write_text(json.dumps(MANY))
    assert len(wf.load(path)) == 5
    cpu = wf.load(path, section="CPU")
    assert [type(member) for member in cpu] == [wf.ShapeTransform, wf.Flip3D]
    assert len({cpu(volume=VOLUME, key=key)["volume"].shape for key in range(9)}) > 3
    with pytest.raises(ValueError, match="no section 'TPU'"):
        wf.load(path, section="TPU")


def test_all_problems_are_reported_together():
    gpu = {
        "RandomGamaGPU": {},
        "RandomGammaGPU": {"probability": 1, "p": 2, "gamma_range": "x"},
        "RandomSynthSegGPU": {"n_channels": 2},
    }
    with pytest.raises(ValueError, match="7 problems") as caught:
        wf.from_dict({"GPU": gpu, "CPU": {"ArtifactTransform": {"spike": True}}, "pipeline": {"mode": "any"}})
    for part in ("did you mean 'RandomGammaGPU'", "'probability'", "p: ", "gamma_range", "n_channels", "spike", "mode"):
        assert part in str(caught.value)


def test_a_bank_without_another_domain_says_so(tmp_path):
    path = tmp_path / "bank.npz"
    np.savez(path, labels=["T1"], num_classes=1, L=2, T1__T1=[[0.0, 1.0]])
    transfer = wf.RandomDomainTransferGPU(bank_path=str(path), source_label="T1", include_self=False, p=1)
    with pytest.raises(ValueError, match="no curves for any target"):
        wf.Compose([transfer])(volume=VOLUME, mask3d=LABELS)
