"""The transforms under torchvision's names, other than the policies: their arguments, draws and pictures."""

import dataclasses
import inspect

import numpy as np
import PIL.Image
import pytest
import torch
from scipy.stats import ks_2samp
from torchvision.transforms import v2

import warpfold as wf
from warpfold.transforms import vision

from tests.support.pictures import as_type, distance, photo, speckle
from tests.transforms.test_vision_policies import TENSOR, drawn, injected


@pytest.mark.parametrize("name", vision.__all__)
def test_arguments_and_defaults_are_torchvisions(name):
    theirs = list(inspect.signature(getattr(v2, name)).parameters.values())
    ours = list(inspect.signature(getattr(wf, name)).parameters.values())
    assert [(each.name, each.kind) for each in ours[: len(theirs)]] == [(each.name, each.kind) for each in theirs]
    needed = {each.name: (64, 64) for each in theirs if each.default is each.empty}
    defaults = {each.name: needed.get(each.name, each.default) for each in theirs}
    assert getattr(wf, name)(**needed) == getattr(wf, name)(**{"p": 1, **defaults})


def their_draws(native, count, inputs=(TENSOR,)):
    torch.manual_seed(0)
    return [native.make_params(list(inputs)) for _ in range(count)]


def assert_same_draws(ours, theirs, measure):
    ours, theirs = (np.array([measure(params) for params in each], float) for each in (ours, theirs))
    for place, samples in enumerate(zip(ours.T, theirs.T)):
        assert ks_2samp(*samples, method="asymp").pvalue > 1e-3, place


def _distortion(params):
    order = params["channel_permutation"]
    return [*(value or -1 for value in list(params.values())[:5]), -1 if order is None else order[0]]


CASES = {
    "RandomPhotometricDistort": ({"p": 0.7, "hue": (-0.1, 0.3)}, _distortion),
    "RandomErasing": ({"p": 1, "scale": (0.1, 0.7), "ratio": (0.5, 4)}, lambda params: [params[k] for k in "ijhw"]),
    "RandomZoomOut": ({"p": 1, "fill": (3, 50, 200), "side_range": (1.2, 2.5)}, lambda params: params["padding"]),
    "ScaleJitter": ({"target_size": (90, 200), "scale_range": (0.7, 2.5)}, lambda params: params["size"]),
    "MixUp": ({"alpha": 0.3}, lambda params: [params["lam"]]),
    "CutMix": ({"alpha": 2.0}, lambda params: [*params["box"], params["lam_adjusted"]]),
}


@pytest.mark.parametrize("name", CASES)
def test_draws_as_torchvision_does(name):
    arguments, measure = CASES[name]
    ours, theirs = getattr(wf, name)(**arguments), getattr(v2, name)(**arguments)
    assert_same_draws(drawn(ours, 1500), their_draws(theirs, 1500), measure)


@pytest.mark.parametrize("pil", [False, True])
@pytest.mark.parametrize("name", ["RandomPhotometricDistort", "RandomZoomOut", "ScaleJitter"])
def test_torchvisions_draw_gives_its_picture(name, pil):
    ours, theirs = (getattr(library, name)(**CASES[name][0]) for library in (wf, v2))
    image = PIL.Image.fromarray(photo()) if pil else TENSOR
    for params in their_draws(theirs, 8):
        assert distance(injected(ours, params, pil)(image=image)["image"], theirs.transform(image, params)) < 0.8


def test_photometric_p_is_each_changes_own_chance():
    augment = wf.Compose([wf.RandomPhotometricDistort(p=0.2)], seed=0)
    unchanged = np.mean([(augment(image=photo(9, 9))["image"] == photo(9, 9)).all() for _ in range(1500)])
    assert unchanged == pytest.approx(0.8**4 * (0.8 + 0.2 / 6), abs=0.05)


def test_erasing_fills_the_box_that_torchvision_drew():
    theirs = v2.RandomErasing(value=(1, 20, 250))
    for params in their_draws(theirs, 3):
        got = injected(wf.RandomErasing(), {**params, "v": (1, 20, 250)})(image=TENSOR)["image"]
        assert torch.equal(got, theirs.transform(TENSOR, params))


def test_deits_erasing_puts_standard_noise_in_the_normalised_image():
    erasing = wf.RandomErasing(1, (0.2, 1 / 3), (0.3, 1 / 0.3), "random")
    plain, erased = (wf.Compose([wf.Normalize(), *more], seed=0)(image=photo())["image"] for more in ([], [erasing]))
    noise = erased[(abs(erased - plain) > 1e-5).any(axis=2)]
    assert 0.19 < len(noise) / (121 * 163) < 0.34
    np.testing.assert_allclose(np.cov(noise.T), np.eye(3), atol=0.06)
    np.testing.assert_allclose(noise.mean(axis=0), 0, atol=0.06)


BATCH = speckle(5, 21, 30, 3, dtype=np.float32)
LABELS = np.array([3, 0, 0, 6, 2])


def with_params(name, params, **arguments):
    kind = dataclasses.make_dataclass(
        name, [], bases=(getattr(wf, name),), namespace={"make_params": lambda *_: params}
    )
    return kind(**arguments)


@pytest.mark.parametrize("soft", [False, True])
@pytest.mark.parametrize("name", ["MixUp", "CutMix"])
def test_a_batch_is_mixed_as_torchvision_mixes_it(name, soft, backend):
    images, theirs = torch.from_numpy(BATCH).permute(0, 3, 1, 2).contiguous(), getattr(v2, name)(num_classes=7)
    labels = torch.linspace(0, 1, 35, dtype=torch.float64).reshape(5, 7) if soft else torch.from_numpy(LABELS)
    (params,) = their_draws(theirs, 1, [images])
    theirs.make_params = lambda inputs: params
    wanted = theirs(images, labels)
    assert not torch.equal(wanted[0], images)
    ours = wf.Compose([with_params(name, params, num_classes=7)], backend=backend, strict=True)
    got = ours(images=images, labels=labels)
    torch.testing.assert_close((got["images"], got["labels"]), wanted)
    got = ours(images=BATCH, labels=labels.numpy())
    np.testing.assert_allclose(got["images"], wanted[0].permute(0, 2, 3, 1), atol=1e-6)
    np.testing.assert_allclose(got["labels"], wanted[1], atol=1e-6)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
@pytest.mark.parametrize("place", range(3))
def test_each_class_has_its_share_of_the_picture_anywhere_in_a_pipeline(dtype, place):
    """Image k is white in channel k alone, so that its mean colour is its label."""
    images = as_type(np.broadcast_to(np.eye(5, dtype=np.uint8)[:, None, None] * 255, (5, 21, 30, 5)), dtype)
    transforms = [wf.Transpose(p=1), wf.ToTensorV2()]
    transforms[place:place] = wf.CutMix(num_classes=5), wf.MixUp()
    result = wf.Compose(transforms, seed=0)(images=images, labels=list(range(5)))
    assert result["images"].shape == (5, 5, 30, 21) and (result["labels"] > 0).sum() == 15
    np.testing.assert_allclose(result["images"].numpy().mean(axis=(2, 3)) / images.max(), result["labels"], atol=3e-3)


def test_a_mix_replays_and_finds_other_labels():
    mixes = wf.OneOf([wf.MixUp(num_classes=7), wf.CutMix(num_classes=7)], p=1)
    first = wf.ReplayCompose([mixes])(images=BATCH, labels=LABELS)
    again = wf.ReplayCompose.replay(first["replay"], images=BATCH, labels=LABELS)
    assert (first["images"] == again["images"]).all() and (first["labels"] == again["labels"]).all()
    mixed = wf.MixUp(num_classes=7, labels_getter=lambda data: data["target"])(images=BATCH, target=LABELS)
    assert mixed["target"].shape == (5, 7)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"image": BATCH[0], "labels": [1]}, "mixes a batch, as in mix.images=batch"),
        ({"images": BATCH, "masks": BATCH[..., 0], "labels": LABELS}, "can't mix masks"),
        ({"images": BATCH}, "needs the key 'labels'"),
        ({"images": BATCH, "labels": LABELS[:4]}, "4 labels for 5 images"),
        ({"images": BATCH, "labels": LABELS - 1}, "run from -1 to 5"),
        ({"images": BATCH, "labels": LABELS / 2}, "class indices or rows"),
        ({"images": BATCH, "labels": np.eye(5)}, "5 columns"),
    ],
)
def test_a_mix_refuses_what_it_cannot_mix(data, message):
    with pytest.raises(ValueError, match=f"CutMix: .*{message}"):
        wf.CutMix(num_classes=7)(**data)


def test_erasing_in_place_is_refused():
    with pytest.raises(ValueError, match="RandomErasing: inplace: inputs are never written"):
        wf.RandomErasing(inplace=True)
