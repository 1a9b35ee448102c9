"""Draws are a pure function of the seed, the key and the place; without a key, no two workers share them."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import albumentations
import numpy as np
import pytest
import torch
from scipy import stats
from torch.utils.data import DataLoader

import warpfold as wf

IMAGE = np.zeros((64, 48), np.uint8)


class Angles:
    """A dataset of identical images, which returns the angle that each was turned by."""

    def __init__(self, seed=0, keyed=False):
        points = wf.KeypointParams("xya")
        self.augment, self.keyed = wf.Compose([wf.Rotate(p=1)], keypoint_params=points, seed=seed), keyed

    def __len__(self):
        return 16

    def __getitem__(self, index):
        key = (0, index) if self.keyed else None
        return self.augment(image=IMAGE, keypoints=[(24, 32, 0)], key=key)["keypoints"][0][2]


def epoch(dataset):
    return [dataset[index] for index in range(16)]


def loader(dataset, context="fork", **options):
    return DataLoader(dataset, None, num_workers=2, multiprocessing_context=context, timeout=120, **options)


@pytest.mark.parametrize(("context", "persistent"), [("fork", False), ("fork", True), ("spawn", True)])
def test_workers_and_epochs_differ(context, persistent):
    dataset = Angles()
    dataset[0]
    batches = loader(dataset, context, persistent_workers=persistent)
    assert len({*batches, *batches}) == 32


def test_a_rerun_matches_when_torch_is_seeded_too():
    runs = []
    for seed in (0, 0, 1, None, None):
        torch.manual_seed(5)
        runs.append(tuple(loader(Angles(seed))))
    assert runs[0] == runs[1] and len(set(runs)) == 4


def test_keys_give_the_same_draws_anywhere():
    dataset = Angles(keyed=True)
    expected = epoch(dataset)
    assert len(set(expected)) == 16 and list(loader(dataset)) == list(loader(dataset, "spawn")) == expected
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(dataset.__getitem__, range(16))) == expected


def test_threads_share_a_pipeline_and_get_different_draws():
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(Angles().__getitem__, range(200)))) == 200


def test_seeds_and_ranks_never_collide(monkeypatch):
    angles = []
    for seed, rank in ((0, 0), (0, 1), (1, 0), (1, 1)):
        monkeypatch.setenv("RANK", str(rank))
        angles += epoch(Angles(seed))
    assert len(set(angles)) == 64


def test_setting_the_seed_starts_the_stream_again():
    dataset = Angles(7)
    first = epoch(dataset)
    dataset.augment.set_random_seed(7)
    assert epoch(dataset) == first != epoch(dataset)


def shares(transforms, count=4000):
    augment, image = wf.Compose(transforms, seed=0), np.uint8([[0, 1], [2, 3]])
    return {
        corner: n / count for corner, n in Counter(augment(image=image)["image"][0, 0] for _ in range(count)).items()
    }


def test_two_flips_are_independent():
    assert shares([wf.HorizontalFlip(), wf.VerticalFlip()]) == pytest.approx(dict.fromkeys(range(4), 0.25), abs=0.025)


def test_one_of_weighs_its_members():
    choice = wf.OneOf([wf.HorizontalFlip(p=0.1), wf.VerticalFlip(p=0.3), wf.Transpose(p=0)], p=0.8)
    assert shares([choice]) == pytest.approx({0: 0.2, 1: 0.2, 2: 0.6}, abs=0.025)


def test_a_transform_draws_the_same_whatever_its_neighbours_do():
    dataset = Angles(keyed=True)
    dataset.augment.transforms.insert(0, wf.RandomGamma(p=1))
    expected = epoch(dataset)
    dataset.augment[0].p = 0
    assert epoch(dataset) == expected


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("RandomResizedCrop", {"size": (32, 32)}),
        ("RandomCrop", {"height": 30, "width": 20}),
        ("RandomRotate90", {}),
        ("Perspective", {}),
        ("ShiftScaleRotate", {}),
        ("Affine", {"scale": (0.5, 2), "balanced_scale": True, "translate_percent": (-0.2, 0.2), "shear": (-9, 9)}),
        ("PadIfNeeded", {"min_height": 80, "min_width": 80, "position": "random"}),
    ],
)
def test_geometry_is_distributed_as_in_albumentations(name, arguments):
    # Ramps show where two output pixels came from.
    ramps = np.dstack([*np.indices((64, 48)), np.zeros((64, 48))]).astype(np.float32) / 64
    found = []
    for library in (wf, albumentations):
        augment = library.Compose([getattr(library, name)(**arguments, p=1)], seed=0)
        found.append(np.array([augment(image=ramps)["image"][[9, 25], [12, 17], :2].ravel() for _ in range(1500)]))
    assert stats.ks_2samp(*np.round(found, 3)).statistic.max() < 0.07
