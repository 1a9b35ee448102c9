"""nnU-Net's recipe for whole batches, with nnU-Net's own transforms as the reference."""

import itertools
import math
import warnings
from dataclasses import replace

import numpy as np
import pytest
import torch
from batchgeneratorsv2.transforms.intensity.contrast import BGContrast
from batchgeneratorsv2.transforms.noise.median_filter import MedianFilterTransform
from batchgeneratorsv2.transforms.noise.rician import RicianNoiseTransform
from batchgeneratorsv2.transforms.utils.compose import ComposeTransforms
from batchgeneratorsv2.transforms.utils.random import RandomTransform
from nnunetv2.training.nnUNetTrainer.nnUNetTrainer import nnUNetTrainer
from scipy.stats import ks_2samp

import warpfold as wf
from warpfold.interop.nnunet import recipe_members
from warpfold.interop.nnunet.device_recipe import DeviceRecipe, NotOnDevice
from warpfold.interop.nnunet.warpfold_gpu_trainer import nnUNetTrainerWarpfoldGPU

from tests.support.devices import DEVICE, counted
from tests.support.scans import phantom, planar

KINDS = {  # the patch, the initial patch, and the scales of deep supervision
    "3D": ((8, 12, 16), (13, 18, 21), [[1, 1, 1], [0.5, 0.5, 0.5], [0.5, 0.25, 0.25]]),
    "in plane": ((4, 12, 16), (4, 19, 22), [[1, 1, 1], [1, 0.5, 0.5], [0.5, 0.25, 0.25]]),
    "2D": ((12, 16), (19, 22), [[1, 1], [0.5, 0.5], [0.25, 0.25]]),
}
LABELS = {
    "labels": {},
    "ignore": {"ignore_label": 3},
    "regions": {"regions": [(1, 2), 2]},
    "regions and ignore": {"regions": [(0, 1), (1, 2), (2,)], "ignore_label": 3},
}
each_kind = pytest.mark.parametrize("kind", KINDS)


def recipe(kind="3D", deep=True, mirror=None, masked=(False, True), **options):
    patch, _, scales = KINDS[kind]
    angle, mirror = math.radians(30 if kind == "3D" else 180), range(len(patch)) if mirror is None else mirror
    scales = [list(np.array(scale, float)) for scale in scales] if deep else None
    return nnUNetTrainer.get_training_transforms(
        np.array(patch), (-angle, angle), scales, tuple(mirror), kind == "in plane", list(masked), **options
    )


def loaded(kind="3D", count=2, channels=2, same=False):
    """As nnU-Net's loader crops them, with -1 outside the body and in a corner of the final patch."""
    shape, samples = KINDS[kind][1], []
    for seed in [0] * count if same else range(count):
        volume, labels = phantom((5, *shape)[-3:], channels, seed)
        labels = np.where(volume[..., 0] > 0, labels, -1).astype(np.int16)
        labels[:, :6, :7] = -1
        sample = (planar(volume) - 60) / 50, torch.tensor(labels[None])
        samples.append([tensor[:, 2] for tensor in sample] if kind == "2D" else sample)
    return tuple(torch.stack(column) for column in zip(*samples))


def natively(transforms, data, seg):
    results = [transforms(image=image.clone(), segmentation=labels.clone()) for image, labels in zip(data, seg)]
    images, targets = (
        torch.stack([result["image"] for result in results]),
        [result["segmentation"] for result in results],
    )
    is_deep = isinstance(targets[0], list)
    return images, [torch.stack(level) for level in zip(*targets)] if is_deep else torch.stack(targets)


def member(transforms, name):
    inner = (getattr(member, "transform", member) for member in transforms.transforms)
    return next(member for member in inner if type(member).__name__ == f"{name}Transform")


def fixed(transforms, turns=True, noise=0):
    """Every member fires, on every channel, with one value in place of each range. Mirrors stay random."""
    values = {"noise_variance": noise, "blur_sigma": 0.8, "multiplier_range": 1.2, "contrast_range": 1.15}
    values |= {"scale": 0.7, "gamma": 1.3, "rotation": 0.4, "scaling": 1.31, "benchmark": False}
    values |= {"apply_probability": 1, "p_per_channel": 1, "p_rotation": int(turns), "p_scaling": int(turns)}
    for outer in transforms.transforms:
        for member in (outer, getattr(outer, "transform", outer)):
            vars(member).update({name: value for name, value in values.items() if name in vars(member)})
    return transforms


def assert_same(ours, theirs):
    torch.testing.assert_close(ours[0].cpu(), theirs[0], atol=2e-4, rtol=0)
    assert type(ours[1]) is type(theirs[1]) and ours[0].is_contiguous()
    levels = [target if isinstance(target, list) else [target] for target in (ours[1], theirs[1])]
    for level, other in zip(*levels, strict=True):
        assert level.is_contiguous()
        torch.testing.assert_close(level.cpu(), other, atol=0, rtol=0)


@each_kind
@pytest.mark.parametrize("turns", [False, True], ids=["cropped", "turned"])
@pytest.mark.parametrize("channels", [1, 2])
def test_a_fixed_draw_is_nnunets(kind, turns, channels, backend):
    transforms = fixed(recipe(kind, mirror=(), masked=[False, True][-channels:]), turns)
    given, kept = loaded(kind, channels=channels), loaded(kind, channels=channels)
    assert_same(DeviceRecipe(transforms, backend=backend)(*given), natively(transforms, *given))
    assert all(map(torch.equal, given, kept))


@pytest.mark.parametrize("scaling", [0.83, 1.33, 1.37, 1.39])
def test_labels_differ_only_in_the_outer_half_voxel_of_the_initial_patch(scaling):
    """There the padding label has a vote in nnU-Net. `fixed` has a scaling at which that decides nothing."""
    transforms, given = fixed(recipe(deep=False, mirror=())), loaded()
    spatial = member(transforms, "Spatial")
    spatial.scaling = scaling
    differs = DeviceRecipe(transforms)(*given)[1] != natively(transforms, *given)[1]
    sides = torch.tensor(given[0].shape[:1:-1])
    beyond = ((spatial.get_parameters(image=given[0][0])["grid"].abs() - 1) * sides / 2).amax(-1)
    assert not (differs & ((beyond < -0.5) | (beyond > 0))).any() and differs.float().mean() < 0.005


@each_kind
@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize("deep", [False, True], ids=["one target", "deep supervision"])
def test_targets_are_nnunets(kind, labels, deep):
    transforms, given = fixed(recipe(kind, deep, mirror=(), **LABELS[labels])), loaded(kind)
    assert_same(DeviceRecipe(transforms)(*given), natively(transforms, *given))


@pytest.mark.parametrize(("kind", "axes"), [("3D", (0, 1, 2)), ("3D", (0, 1)), ("in plane", (0, 2)), ("2D", (0,))])
def test_mirrors_are_of_the_allowed_axes_and_come_before_deep_supervision(kind, axes):
    given = loaded(kind, 64, same=True)
    data, targets = DeviceRecipe(fixed(recipe(kind, mirror=axes)), seed=0)(*given)
    plain = natively(fixed(recipe(kind, deep=False, mirror=())), *(tensor[:1] for tensor in given))
    shrink, seen = member(recipe(kind), "DownsampleSegForDS"), 0
    for flipped in itertools.product([False, True], repeat=len(axes)):
        image, labels = (tensor[0].flip([axis + 1 for axis in itertools.compress(axes, flipped)]) for tensor in plain)
        chosen = (data - image).abs().flatten(1).amax(1) < 2e-4
        assert chosen.any()
        seen += chosen.sum()
        for level, expected in zip(targets, shrink(segmentation=labels)["segmentation"], strict=True):
            assert (level[chosen] == expected).all()
    assert seen == len(data)


def measures(data, targets):
    """Some numbers for each sample."""
    flat, labels = data.flatten(2), targets[0].flatten(1)
    each = [flat.mean(2), flat.std(2), flat.amax(2), flat.amin(2), flat.std(2).diff(dim=1), flat[:, :, 40]]
    each += [data.diff(dim=axis).abs().flatten(2).mean(2) for axis in range(2, data.ndim)]
    each += [(labels == label).float().mean(1, keepdim=True) for label in range(3)]
    return torch.cat(each, 1).double().numpy()


def assert_alike(transforms, given):
    """Many draws give the same value, up to rounding, so a little jitter hides which side rounds lower."""
    np.random.seed(0)
    torch.manual_seed(0)
    ours, theirs = measures(*DeviceRecipe(transforms, seed=0)(*given)), measures(*natively(transforms, *given))
    jitter = np.random.default_rng(0).normal(0, 1e-4, (2, *ours.shape))
    for place, samples in enumerate(zip((ours + jitter[0]).T, (theirs + jitter[1]).T)):
        assert ks_2samp(*samples, method="asymp").pvalue > 1e-4, place


@each_kind
def test_the_whole_recipe_draws_as_nnunets(kind):
    transforms = recipe(kind)
    member(transforms, "GaussianBlur").benchmark = False
    assert_alike(transforms, loaded(kind, 500, same=True))


@pytest.mark.parametrize("place", range(8))
def test_each_member_draws_as_nnunets_when_it_fires(place):
    transforms = recipe(mirror=(), masked=())
    member(transforms, "GaussianBlur").benchmark = False
    spatial, *intensities = transforms.transforms[:8]
    spatial.p_rotation = spatial.p_scaling = 0 if place else 0.7
    chosen = [intensities[place - 1].transform] if place else []
    assert_alike(ComposeTransforms([spatial, *chosen, *transforms.transforms[8:]]), loaded(count=300, same=True))


def test_the_chances_are_nnunets():
    spatial, *members = DeviceRecipe(recipe()).compose.transforms
    assert (spatial.p, spatial.p_rotation, spatial.p_scaling, spatial.p_elastic_deform) == (1, 0.2, 0.2, 0)
    assert [member.p for member in members] == [0.1, 0.2, 0.15, 0.15, 0.25, 0.1, 0.3, 1, 1, 1]
    assert all(getattr(wf, type(member).__name__) is type(member) for member in members)


def test_draws_differ_between_calls_runs_and_ranks(monkeypatch):
    def draws(rank, seed):
        monkeypatch.setenv("RANK", str(rank))
        np.random.seed(0)
        torch.manual_seed(0)
        augment = DeviceRecipe(recipe(), seed=seed)
        return [augment(*loaded(count=12, same=True))[0].numpy().tobytes() for _ in range(2)]

    assert len({*draws(0, None), *draws(0, None), *draws(1, None), *draws(0, 5), *draws(1, 5)}) == 10
    assert draws(1, 5) == draws(1, 5)


@each_kind
def test_no_value_is_read_on_the_host(kind):
    """Tensors on torch's meta device have no values to read."""
    augment = DeviceRecipe(fixed(recipe(kind, **LABELS["regions and ignore"]), noise=0.1))
    data, targets = augment(*(tensor.to("meta") for tensor in loaded(kind)))
    assert data.is_meta and all(level.is_meta for level in targets)


@pytest.mark.device
@pytest.mark.parametrize(("kind", "labels"), [("3D", "labels"), ("2D", "regions and ignore")])
def test_the_triton_back_end_agrees_and_never_waits(kind, labels):
    transforms, given = fixed(recipe(kind, mirror=(), **LABELS[labels])), loaded(kind)
    augment, there = DeviceRecipe(transforms, backend="triton"), [tensor.to(DEVICE) for tensor in given]
    with counted() as counts:
        ours = augment(*there)
    assert counts["launch"] and not {"wait", "_local_scalar_dense", "nonzero", "index", "index_put_"} & set(counts)
    assert {tensor.device for tensor in (ours[0], *ours[1])} == {DEVICE}
    assert_same(ours, natively(transforms, *given))


@pytest.mark.device
def test_the_triton_back_end_agrees_with_the_cpu_on_random_draws():
    transforms, given = recipe("in plane"), loaded("in plane", 8)
    member(transforms, "Spatial").p_rotation = transforms.transforms[3].apply_probability = 0.5
    with counted() as counts:
        ours = DeviceRecipe(transforms, seed=1, backend="triton")(*(tensor.to(DEVICE) for tensor in given))
    assert not counts["wait"]
    assert_same(ours, DeviceRecipe(transforms, seed=1)(*given))


def edited(name, **values):
    transforms = recipe()
    vars(member(transforms, name)).update(values)
    return transforms


def inserted(place, transform):
    transforms = recipe()
    transforms.transforms.insert(place, transform)
    return transforms


REFUSED = {
    "MoveSegAsOneHot": lambda: recipe(is_cascaded=True, foreground_labels=[1, 2, 3]),
    "MedianFilterTransform.*for the device": lambda: inserted(2, RandomTransform(MedianFilterTransform(3), 0.1)),
    "RicianNoiseTransform": lambda: inserted(2, RandomTransform(RicianNoiseTransform(), 0.1)),
    "just before": lambda: inserted(-1, member(recipe(), "Gamma")),
    "RemoveLabelTransform": lambda: edited("RemoveLabel", set_to=1),
    "in this place": lambda: inserted(2, member(recipe(), "RemoveLabel")),
    "start with": lambda: nnUNetTrainer.get_validation_transforms(None),
    "its gamma": lambda: edited("Gamma", gamma=lambda **_: 1.0),
    "above 1": lambda: edited("Gamma", gamma=BGContrast((0.5, 0.9))),
    "for this argument": lambda: edited("Spatial", scaling=BGContrast((0.7, 1.4))),
    "kinds of border": lambda: edited("Spatial", padding_mode_image="border"),
    "attribute novel": lambda: edited("Mirror", novel=True),
    "ds_scales": lambda: edited("DownsampleSegForDS", ds_scales=[[1, 1]]),
}


@pytest.mark.parametrize("reason", REFUSED)
def test_what_would_differ_is_refused(reason):
    with pytest.raises(NotOnDevice, match=reason):
        DeviceRecipe(REFUSED[reason]())


def test_an_older_border_is_refused(monkeypatch):
    monkeypatch.setattr(recipe_members, "RELEASES", replace(recipe_members.RELEASES, installed="0.3.5"))
    with pytest.raises(NotOnDevice, match="before release"):
        DeviceRecipe(recipe())


def test_a_fused_recipe_is_read_as_its_original():
    assert repr(DeviceRecipe(wf.fuse(recipe())).compose) == repr(DeviceRecipe(recipe()).compose)


def test_a_sample_is_not_taken_for_a_batch():
    with pytest.raises(ValueError, match="of 5 axes"):
        DeviceRecipe(recipe())(*(tensor[0] for tensor in loaded()))


def trainer_of(transforms, monkeypatch):
    """A subclass with its own recipe, on a base whose loader is its transforms and whose step returns its batch."""
    monkeypatch.setattr(nnUNetTrainer, "get_dataloaders", lambda self: self.get_training_transforms())
    monkeypatch.setattr(nnUNetTrainer, "train_step", lambda self, batch: batch)

    class Trainer(nnUNetTrainerWarpfoldGPU):
        def __init__(self):
            self.device, self.log = torch.device("cpu"), []
            self.print_to_log_file = self.log.append

        @staticmethod
        def get_training_transforms():
            return transforms

    return Trainer()


def test_the_trainer_augments_with_a_subclasss_recipe_in_its_step(monkeypatch):
    transforms, (data, seg) = fixed(recipe(mirror=())), loaded()
    trainer = trainer_of(transforms, monkeypatch)
    assert trainer.get_dataloaders() is None and trainer.get_training_transforms() is transforms
    batch = trainer.train_step({"data": data, "target": seg, "keys": ["a", "b"]})
    assert_same((batch["data"], batch["target"]), natively(transforms, data, seg))
    assert batch["keys"] == ["a", "b"] and "augments on cpu" in trainer.log[0]


def test_a_cascade_augments_in_the_workers_and_the_log_says_so(monkeypatch):
    trainer, (data, seg) = trainer_of(REFUSED["MoveSegAsOneHot"](), monkeypatch), loaded()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", wf.NativeWarning)
        in_workers = trainer.get_dataloaders()
        batch = dict(zip(["data", "target"], natively(in_workers, data, seg.repeat(1, 2, 1, 1, 1))))
    assert type(in_workers).__module__.startswith("warpfold.") and batch["data"].shape == (2, 5, 8, 12, 16)
    assert trainer.train_step(batch) is batch and "in the workers, since MoveSegAsOneHot" in trainer.log[0]
