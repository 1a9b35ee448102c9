"""What holds in every release of a library, translated or not. Each library's own test file lists the releases."""

import pickle
import random
import warnings
from importlib import import_module

import numpy as np
import pytest
import torch

import warpfold as wf

from tests.support.pictures import photo, speckle
from tests.support.releases import forget_warnings

pytestmark = pytest.mark.filterwarnings("ignore")
libraries = pytest.mark.parametrize("library", ["torchvision", "kornia", "albumentations"])

IMAGE, MASK = photo(40, 56).copy(), speckle(40, 56) // 64
TENSOR = torch.from_numpy(IMAGE.transpose(2, 0, 1).copy())
BOXES = [[4.0, 6.0, 20.0, 30.0], [30.0, 2.0, 50.0, 12.0]]


def torchvision(random):
    from torchvision import tv_tensors
    from torchvision.transforms import v2

    native = v2.Compose([v2.RandomHorizontalFlip(1), v2.RandomCrop(24) if random else v2.CenterCrop(24)])
    boxes = tv_tensors.BoundingBoxes(BOXES, format="XYXY", canvas_size=(40, 56))
    return native, lambda run: list(run(tv_tensors.Image(TENSOR), tv_tensors.Mask(MASK), boxes))


def kornia(random):
    import kornia.augmentation as K

    members = K.RandomHorizontalFlip(p=1), K.RandomCrop((24, 24)) if random else K.CenterCrop(24)
    native = K.AugmentationSequential(*members, data_keys=["input", "mask", "bbox_xyxy"])
    mask = torch.from_numpy(MASK).float()[None, None]
    return native, lambda run: run(TENSOR[None] / 255, mask, torch.tensor([BOXES]))


def albumentations(random):
    import albumentations as A

    members = [A.HorizontalFlip(p=1), (A.RandomCrop if random else A.CenterCrop)(height=24, width=24)]
    native = A.Compose(members, A.BboxParams("pascal_voc", label_fields=["labels"]))

    def call(run):
        result = run(image=IMAGE, mask=MASK, bboxes=np.array(BOXES), labels=[1, 2])
        return [result[name] for name in ("image", "mask", "bboxes", "labels")]

    return native, call


def example(library, random=False):
    """A pipeline, and a function that calls it or its stand-in and lists the results."""
    return globals()[library](random)


def refusal(library):
    module = "translation" if library == "albumentations" else "releases"
    return import_module(f"warpfold.interop.adapters.{library}.{module}").RELEASES.refusal


def draws(call, run):
    return [np.asarray(call(run)[0]).tobytes() for _ in range(4)]


@libraries
def test_the_result_is_the_originals(library):
    native, call = example(library)
    fused = wf.fuse(native)
    assert isinstance(fused, type(native))
    for run in fused, pickle.loads(pickle.dumps(fused)):
        for ours, theirs in zip(call(run), call(native), strict=True):
            np.testing.assert_allclose(np.asarray(ours, float), np.asarray(theirs, float), atol=1e-3)


@libraries
def test_a_release_that_is_not_translated_says_so_once(library):
    native, call = example(library)
    forget_warnings()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        draws(call, fused := wf.fuse(native))
    said = [str(warning.message) for warning in caught if warning.category is wf.NativeWarning]
    if reason := refusal(library):
        assert len(said) == 1 and reason in said[0] and reason in fused.explain()
        with pytest.raises(ValueError, match="the translations are of"):
            wf.fuse(native, strict=True)
    else:
        assert not said


@libraries
def test_a_seed_fixes_the_draws_and_leaves_global_generators_alone(library):
    native, call = example(library, random=True)
    states = random.getstate(), torch.get_rng_state().tolist()
    first = draws(call, wf.fuse(native, seed=3))
    assert states == (random.getstate(), torch.get_rng_state().tolist())
    assert len(set(first)) > 2
    assert draws(call, wf.fuse(native, seed=3)) == first != draws(call, wf.fuse(native, seed=4))


@libraries
def test_what_fixes_the_originals_draws_fixes_ours(library):
    native, call = example(library, random=True)
    fused = wf.fuse(native)

    def seeded(seed):
        if hasattr(fused, "set_random_seed"):
            fused.set_random_seed(seed)
        else:
            for function in random.seed, np.random.seed, torch.manual_seed:
                function(seed)
        return draws(call, fused)

    assert seeded(1) == seeded(1) != seeded(2)


@libraries
def test_a_member_of_a_list_moves_every_target(library):
    native, _ = example(library)
    fused = wf.fuse([wf.Crop(0, 0, 55, 40), next(iter(getattr(native, "transforms", native))), wf.VerticalFlip(p=1)])
    result = fused(image=IMAGE, mask=MASK, bboxes=[[*box, label] for box, label in zip(BOXES, (7, 9))])
    np.testing.assert_array_equal(result["image"], IMAGE[::-1, 54::-1])
    np.testing.assert_array_equal(result["mask"], MASK[::-1, 54::-1])
    np.testing.assert_allclose(result["bboxes"], [[35, 10, 51, 34, 7], [5, 28, 25, 38, 9]], atol=1e-3)
    if library != "torchvision":  # which has had keypoints only since 0.23
        np.testing.assert_allclose(fused(image=IMAGE, keypoints=[[4, 6]])["keypoints"], [[50, 33]], atol=1e-3)


@libraries
def test_check_reports_on_it(library):
    report = wf.check(example(library)[0], IMAGE, draws=30)
    assert report and all(bool(verdict.native) == bool(refusal(library)) for verdict in report.transforms), report


def test_albumentations_saves_a_stand_in_as_the_original():
    import albumentations as A

    native, _ = example("albumentations")
    saved = A.to_dict(wf.fuse(native))
    assert saved == A.to_dict(native) and type(A.from_dict(saved)) is A.Compose
