"""A stand-in's draws differ wherever the original's do, and whatever fixes the original's fixes them."""

import random

import albumentations as A
import kornia.augmentation as K
import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader
from torchvision import transforms as v1
from torchvision.transforms import v2

import warpfold as wf

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

PLACES = np.arange(512 * 512, dtype=np.float32).reshape(512, 512, 1)
"""The corner of a crop tells where it was taken."""
TENSOR = torch.from_numpy(PLACES[None, ..., 0])


def jump(image, **_):
    """A user's own code, which draws from all three global generators."""
    return image + float(random.randrange(1000) + 1000 * np.random.randint(1000) + torch.randint(1000, ()))


class TheirCrop(v2.RandomCrop):
    pass


class KorniasCrop(K.RandomCrop):
    pass


class AlbumentationsCrop(A.RandomCrop):
    pass


class Jump(torch.nn.Module):
    forward = staticmethod(jump)


ORIGINALS = {
    "torchvision": lambda: v2.Compose([v2.RandomCrop(2), v2.ToDtype(torch.float32)]),
    "torchvision, natively": lambda: v2.Compose([v2.ToDtype(torch.float32), TheirCrop(2)]),
    "kornia": lambda: K.RandomCrop((2, 2)),
    "kornia, natively": lambda: K.ImageSequential(K.RandomInvert(p=0), KorniasCrop((2, 2))),
    "kornia 3D": lambda: K.RandomCrop3D((2, 2, 2)),
    "albumentations": lambda: A.Compose([A.RandomCrop(2, 2)]),
    "albumentations, seeded": lambda: A.Compose([A.RandomCrop(2, 2)], seed=1),
    "albumentations, natively": lambda: A.Compose([AlbumentationsCrop(2, 2)]),
    "list": lambda: [A.RandomCrop(400, 400), v2.RandomCrop(200), K.RandomCrop((2, 2))],
    "list without torch": lambda: [A.RandomCrop(200, 200), wf.RandomCrop(2, 2)],
}


def corner(name, fused):
    if name.startswith(("albumentations", "list")):
        result = fused(image=PLACES)["image"]
    else:
        result = fused(TENSOR.expand(1, 1, 2, -1, -1) if "3D" in name else TENSOR)
    return round(float(result.reshape(-1)[0]))


def corners(name, fused):
    return [corner(name, fused) for _ in range(4)]


class Corners:
    """A dataset whose items hold one draw of each pipeline."""

    def __init__(self, seed):
        self.fused = {name: wf.fuse(make(), seed=seed) for name, make in ORIGINALS.items()}

    def __len__(self):
        return 4

    def __getitem__(self, _):
        return {name: corner(name, fused) for name, fused in self.fused.items()}


@pytest.mark.parametrize("seed", [None, 7])
@pytest.mark.parametrize("method", ["fork", pytest.param("spawn", marks=pytest.mark.slow)])
def test_workers_and_epochs_differ_and_a_run_repeats(method, seed):
    def run():
        torch.manual_seed(0)
        loader = DataLoader(dataset, None, num_workers=2, multiprocessing_context=method)
        return [item for _ in range(2) for item in loader]

    dataset = Corners(seed)
    for fused in Corners(seed).fused.items():  # so that forked workers find the code compiled
        corner(*fused)
    first = run()
    for name in ORIGINALS:
        assert len({item[name] for item in first}) == 8, name
    fixed = [name for name in ORIGINALS if seed or name != "list without torch"]
    assert [[item[name] for name in fixed] for item in run()] == [[item[name] for name in fixed] for item in first]


@pytest.mark.parametrize("name", [name for name in ORIGINALS if name.startswith(("albumentations", "list"))])
def test_ranks_differ_though_torchs_seed_is_the_same(name, monkeypatch):
    def on_rank(rank):
        monkeypatch.setenv("RANK", rank)
        torch.manual_seed(0)
        return corners(name, wf.fuse(ORIGINALS[name]()))

    assert on_rank("0") != on_rank("1")


@pytest.mark.parametrize("name", [name for name in ORIGINALS if "albumentations" not in name and "without" not in name])
def test_torchs_seed_fixes_the_draws(name):
    def seeded(seed):
        torch.manual_seed(seed)
        return corners(name, fused)

    fused = wf.fuse(ORIGINALS[name]())
    assert seeded(1) == seeded(1) != seeded(2)


def test_torchs_seed_fixes_a_lists_batch_and_explain_takes_no_draw():
    def seeded(seed, explains=False):
        torch.manual_seed(seed)
        if explains:
            fused.explain(PLACES)
        return fused.batch(image=[PLACES] * 4)["image"][:, 0, 0, 0].tolist()

    fused = wf.fuse(ORIGINALS["list"]())
    assert seeded(1) == seeded(1, explains=True) != seeded(2) and len(set(seeded(1))) == 4


@pytest.mark.parametrize("listed", [False, True])
@pytest.mark.parametrize("container", [v1.RandomChoice, v1.RandomOrder])
def test_pythons_seed_fixes_the_choices_of_v1(container, listed):
    def seeded(seed):
        random.seed(seed)
        return [float(fused(TENSOR[:, :9, :9]).sum()) for _ in range(12)]

    native = container([v1.Normalize([mean], [2]) for mean in range(5)])
    fused = wf.fuse([native] if listed else native)
    assert seeded(1) == seeded(1) != seeded(2)


SEEDINGS = {
    "set_random_seed": lambda native, seed: native.set_random_seed(seed),
    "set_random_state": lambda native, seed: native.set_random_state(np.random.default_rng(seed), random.Random(seed)),
    "each member's": lambda native, seed: [member.set_random_seed(seed) for member in native],
}


@pytest.mark.parametrize("listed", [False, True])
@pytest.mark.parametrize("when", ["before", "the original after", "the stand-in after"])
@pytest.mark.parametrize("how", SEEDINGS)
def test_the_seeds_of_albumentations_fix_the_draws(how, when, listed):
    def seeded(seed):
        native = A.Compose([A.RandomCrop(200, 200), AlbumentationsCrop(2, 2)])
        if when == "before":
            SEEDINGS[how](native, seed)
        fused = wf.fuse([native] if listed else native)
        if when != "before":
            corners("albumentations", fused)
            SEEDINGS[how](native if listed or "original" in when else fused, seed)
        return corners("albumentations", fused)

    assert seeded(1) == seeded(1) != seeded(2)


def test_a_seeded_compose_of_ours_fixes_a_list():
    first, again, other = (
        corners("list", wf.fuse([wf.Compose([wf.RandomCrop(2, 2)], seed=seed)])) for seed in (1, 1, 2)
    )
    assert first == again != other


JUMPS = {
    "torchvision": lambda: v2.Compose([v2.Identity(), jump]),
    "kornia": lambda: K.ImageSequential(K.RandomInvert(p=0), Jump()),
    "albumentations": lambda: A.Compose([A.Lambda(image=jump)]),
    "list": lambda: [jump],
    "list of Albumentations": lambda: [A.Lambda(image=jump)],
    "list of torchvision": lambda: [v2.Lambda(jump)],
    "list of Kornia": lambda: [K.ImageSequential(K.RandomInvert(p=0), Jump())],
}


@pytest.mark.parametrize("name", JUMPS)
def test_a_users_own_code_follows_the_seed_or_else_the_global_ones(name):
    def run(seed, global_seed):
        for function in random.seed, np.random.seed, torch.manual_seed:
            function(global_seed)
        return corners(name, wf.fuse(JUMPS[name](), seed=seed))

    assert run(1, 5) == run(1, 6) != run(2, 5)
    assert run(None, 5) == run(None, 5) != run(None, 6)
    assert len(set(run(1, 5))) == len(set(run(None, 5))) == 4


def test_a_call_that_albumentations_takes_uses_one_draw_like_any_other():
    mixed, plain = (wf.fuse(A.Compose([A.RandomCrop(2, 2)]), seed=1) for _ in range(2))
    handed_over = [mixed(image=PLACES.astype(np.int32))["image"].item(0) for _ in range(4)]
    corners("albumentations", plain)
    assert len(set(handed_over)) == 4 and corners("albumentations", mixed) == corners("albumentations", plain)
