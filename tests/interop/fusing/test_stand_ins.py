"""A stand-in is an object of the original's class that shares its attributes."""

import copy
import pickle
import warnings

import albumentations as A
import kornia.augmentation as K
import numpy as np
import pytest
import torch
from torchvision import transforms as v1
from torchvision.transforms import v2

import warpfold as wf

from tests.samples.record_fused import IMAGE, TENSOR, calls
from tests.support.paths import SAMPLES
from tests.support.releases import forget_warnings

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

LIBRARIES = {
    "torchvision": (v2.Compose, v2.RandomHorizontalFlip, v2.RandomVerticalFlip),
    "torchvision v1": (v1.Compose, v1.RandomHorizontalFlip, v1.RandomVerticalFlip),
    "kornia": (lambda members: K.ImageSequential(*members), K.RandomHorizontalFlip, K.RandomVerticalFlip),
    "albumentations": (A.Compose, A.HorizontalFlip, A.VerticalFlip),
    "list": (list, A.HorizontalFlip, v2.RandomVerticalFlip),
}
libraries = pytest.mark.parametrize("library", LIBRARIES)


def applied(library, run):
    if library in ("albumentations", "list"):
        return run(image=IMAGE)["image"]
    return (run(TENSOR[None])[0].permute(1, 2, 0) * 255).round().numpy()


@libraries
def test_an_edit_of_a_member_counts(library):
    container, across, down = LIBRARIES[library]
    members = [across(p=1), down(p=0)]
    fused = wf.fuse(container(members), strict=True)
    np.testing.assert_array_equal(applied(library, fused), IMAGE[:, ::-1])
    members[0].p, members[1].p = 0, 1
    np.testing.assert_array_equal(applied(library, fused), IMAGE[::-1])


@pytest.mark.parametrize("library", list(LIBRARIES)[:-1])
def test_an_edit_of_the_stand_in_counts_for_both_and_not_for_a_copy(library):
    container, across, down = LIBRARIES[library]
    native = container([across(p=1)])
    fused = wf.fuse(native)
    twin = copy.deepcopy(fused)
    if library == "kornia":
        fused[0] = down(p=1)
    else:
        fused.transforms[0] = down(p=1)
    for run, expected in (fused, IMAGE[::-1]), (native, IMAGE[::-1]), (twin, IMAGE[:, ::-1]):
        assert isinstance(run, type(native))
        np.testing.assert_array_equal(applied(library, run), expected)


@pytest.mark.parametrize("library", list(LIBRARIES)[:-1])
def test_an_edit_keeps_the_draws_going(library):
    container, across, down = LIBRARIES[library]
    members = [across(p=0.5), down(p=0)]
    steady, edited = wf.fuse(copy.deepcopy(container(members)), seed=0), wf.fuse(container(members), seed=0)
    for step in range(12):
        members[1].note = step
        np.testing.assert_array_equal(applied(library, edited), applied(library, steady))


@pytest.mark.parametrize("library", list(LIBRARIES)[:-1])
def test_calls_of_the_original_are_no_edits(library):
    container, across, down = LIBRARIES[library]
    native = container([across(p=1), down(p=1)])
    fused = wf.fuse(native)
    engine = fused._fusion.engine()
    for run in native, fused, native, fused:
        applied(library, run)
    assert fused._fusion.engine() is engine


def test_an_edit_inside_one_of_kornias_tensors_counts():
    fused = wf.fuse(K.Normalize(torch.zeros(3), torch.ones(3), keepdim=True))
    fused.flags["std"][1] = 0.5
    torch.testing.assert_close(fused(TENSOR), TENSOR * torch.tensor([1, 2, 1]).view(3, 1, 1))


def test_strict_refuses_an_edit_at_every_call():
    fused = wf.fuse(v2.Compose([v2.Identity()]), strict=True)
    fused.transforms.append(v2.FiveCrop(2))
    for _ in range(2):
        with pytest.raises(ValueError, match="FiveCrop runs natively"):
            fused(TENSOR)


@pytest.mark.parametrize(
    ("native", "call", "reason"),
    [
        (v2.CenterCrop(4), lambda run: run(TENSOR.bfloat16()), "bfloat16"),
        (K.CenterCrop(4), lambda run: run(TENSOR.clone().requires_grad_()), "requires a gradient"),
        (K.CenterCrop3D(2), lambda run: run(TENSOR[None]), "not a batch of volumes"),
        (A.CenterCrop(4, 4), lambda run: run(image=IMAGE.astype(np.int32)), "int32"),
    ],
    ids=["torchvision", "kornia", "kornia 3D", "albumentations"],
)
def test_an_input_that_runs_natively_is_announced_once_or_refused(native, call, reason):
    forget_warnings()
    fused = wf.fuse(native, backend="cpu")
    with pytest.warns(wf.NativeWarning, match=reason):
        call(fused)
    with warnings.catch_warnings():
        warnings.simplefilter("error", wf.NativeWarning)
        call(fused)
    with pytest.raises(ValueError, match=f"strict=True.*{reason}"):
        call(wf.fuse(native, strict=True))


def test_it_stays_fused_as_part_of_a_model():
    model = torch.nn.Sequential(
        wf.fuse(v2.RandomInvert(1), backend="cpu"), wf.fuse(torch.nn.Sequential(v2.CenterCrop(4)), backend="cpu")
    )
    model = copy.deepcopy(model).to("cpu").eval()
    assert all("pass 1" in part.explain(TENSOR) or "a view" in part.explain(TENSOR) for part in model)
    assert model(TENSOR).allclose(1 - v2.CenterCrop(4)(TENSOR))
    assert type(model[1][:1]) is torch.nn.Sequential
    assert model[0]._replicate_for_data_parallel()(TENSOR).allclose(1 - TENSOR)


def test_a_stand_in_can_be_fused_again_and_listed():
    fused = wf.fuse(wf.fuse(A.HorizontalFlip(p=1)), strict=True)
    np.testing.assert_array_equal(
        wf.fuse([fused, wf.fuse(v2.RandomVerticalFlip(1))], strict=True)(IMAGE), IMAGE[::-1, ::-1]
    )


@pytest.mark.parametrize("inner", [lambda: A.Rotate(p=1), lambda: A.Compose([A.Rotate(p=1)])], ids=["lone", "Compose"])
def test_it_nests_in_a_replay_compose_of_albumentations(inner):
    outer = A.ReplayCompose([wf.fuse(inner())], A.BboxParams("pascal_voc"))
    data = {"image": IMAGE, "bboxes": [[2.0, 3.0, 9.0, 8.0]]}
    result = outer(**data)
    again = A.ReplayCompose.replay(result["replay"], **data)
    np.testing.assert_array_equal(again["image"], result["image"])
    np.testing.assert_allclose(again["bboxes"], result["bboxes"])


def test_a_target_that_an_added_member_does_not_know_is_treated_as_by_the_original():
    native = A.Compose([A.HorizontalFlip(p=1)], additional_targets={"pair": "image"})
    fused = wf.fuse(native)
    fused.transforms.append(A.VerticalFlip(p=1))
    np.testing.assert_equal(fused(image=IMAGE, pair=IMAGE), native(image=IMAGE, pair=IMAGE))


@pytest.mark.parametrize("version", [1, 2])
def test_stored_pickles_open_and_run(version):
    """Each gives the results that it gave when it was stored."""
    stored = pickle.loads((SAMPLES / f"fused-{version}.pickle").read_bytes())
    assert stored.keys() == calls.keys()
    for name, (fused, expected) in stored.items():
        np.testing.assert_allclose(
            calls[name](fused), expected, atol=1.01 if expected.max() > 2 else 5e-3, err_msg=name
        )
