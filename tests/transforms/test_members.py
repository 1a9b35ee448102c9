"""Albumentations' objects in our containers, ours in theirs, and users' containers with a `__call__`."""

import os
import pickle
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from types import SimpleNamespace

import albumentations as A
import cv2
import numpy as np
import pytest
import torch.utils.data

import warpfold as wf

from tests.support.paths import ROOT
from tests.support.pictures import photo
from tests.support.releases import installed

IMAGE = photo()[:100, :120]
MASK = IMAGE[..., 0] // 64
MIXTURES = pytest.mark.parametrize(("outer", "inner"), [(wf, A), (A, wf)], ids=["theirs in ours", "ours in theirs"])


class Twice(wf.BaseCompose):
    """A container as it is written for Albumentations."""

    def __init__(self, transforms, p=0.5):
        super().__init__(transforms, p)

    def __call__(self, *args, force_apply=False, **data):
        if self.replay_mode or force_apply or self.py_random.random() < self.p:
            for transform in [*self.transforms, *self.transforms]:
                data = self.check_data_post_transform(transform(**data))
                self._track_transform_params(transform, data)
        return data


class LoudCompose(wf.Compose):
    def __call__(self, **data):
        return {**super().__call__(**data), "heard": True}


class LoudSequence(wf.Sequential):
    def __call__(self, **data):
        return {**super().__call__(**data), "heard": True}


def labelled(library, members, **options):
    """Run a pipeline on a sample of whose boxes a crop to x < 60 keeps all, three quarters, a quarter and nothing."""
    boxes = library.BboxParams("coco", label_fields=["names"], min_visibility=0.5)
    points = library.KeypointParams("xy", label_fields=["joints"])
    roles = {"second": "image", "depth": "mask"}
    pipeline = library.Compose(members, boxes, points, roles, **options)
    return pipeline(
        image=IMAGE,
        mask=MASK,
        second=255 - IMAGE,
        depth=MASK + 1,
        bboxes=[[10, 10, 20, 30], [45, 10, 20, 30], [55, 40, 20, 30], [80, 10, 20, 30]],
        names=["a", "b", "c", "d"],
        keypoints=[[100, 5], [20, 30], [40, 70]],
        joints=["out", "in", "hole"],
    )


def assert_same(found, expected):
    for name in ("image", "mask", "second", "depth", "bboxes", "keypoints"):
        np.testing.assert_allclose(found[name], expected[name], atol=1e-3, err_msg=name)
    assert (list(found["names"]), list(found["joints"])) == (list(expected["names"]), list(expected["joints"]))


WRAPPERS = {
    "bare": lambda library, members: members,
    "OneOf": lambda library, members: [library.OneOf([member], p=1) for member in members],
    "Sequential": lambda library, members: [library.Sequential(members, p=1)],
    "SomeOf": lambda library, members: [library.SomeOf(members, n=len(members))],
    "Compose": lambda library, members: [library.Compose(members)],
}


@MIXTURES
@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("swapped", [False, True], ids=["one library", "three deep"])
def test_a_mixed_pipeline_gives_what_albumentations_alone_gives(outer, inner, wrapper, swapped):
    def members(around, wrapping, leaf):
        middle = [leaf.Crop(0, 0, 60, 90), leaf.InvertImg(p=1), leaf.HorizontalFlip(p=1)]
        return [around.VerticalFlip(p=1), *WRAPPERS[wrapper](wrapping, middle), around.Transpose(p=1)]

    found = labelled(outer, members(outer, inner, outer if swapped else inner))
    assert list(found["names"]) == ["a", "b"]
    assert_same(found, labelled(A, members(A, A, A)))


@MIXTURES
def test_a_hole_hides_labels_in_either_library(outer, inner):
    result = labelled(outer, [inner.CoarseDropout((1, 1), (100, 100), (120, 120), p=1)])
    assert not result["image"].any() and not len(result["joints"]) and not len(result["names"])


@MIXTURES
@pytest.mark.parametrize("wrapper", ["bare", "OneOf", "Compose"])
def test_the_outer_seed_fixes_the_draws(outer, inner, wrapper):
    def pictures(seed):
        pipeline = outer.Compose(WRAPPERS[wrapper](inner, [inner.RandomCrop(9, 9)]), seed=seed)
        return [pipeline(image=IMAGE)["image"].tobytes() for _ in range(2)]

    assert pictures(1) == pictures(1) and len({*pictures(1), *pictures(2)}) == 4


@MIXTURES
def test_the_outer_mask_interpolation_holds(outer, inner):
    def ids(**options):
        pipeline = outer.Compose([inner.Sequential([inner.Resize(70, 77)], p=1)], **options)
        return len(np.unique(pipeline(image=IMAGE, mask=MASK * 60)["mask"]))

    assert ids() <= 4 < ids(mask_interpolation=cv2.INTER_LINEAR)


@MIXTURES
def test_a_mixed_pipeline_prints_pickles_and_gives_tensors(outer, inner):
    members = [inner.OneOf([inner.HorizontalFlip()], p=1), inner.Normalize(0, 1), inner.ToTensorV2()]
    pipeline = pickle.loads(pickle.dumps(outer.Compose(members, outer.BboxParams("coco"), outer.KeypointParams("xy"))))
    result = pipeline(image=IMAGE, bboxes=[[0, 0, 10, 10]], keypoints=[[1, 2]])
    np.testing.assert_allclose(result["image"].permute(1, 2, 0), IMAGE[:, ::-1] / 255, atol=1e-6)
    np.testing.assert_allclose(result["bboxes"], [[110, 0, 10, 10]], atol=1e-4)
    assert "HorizontalFlip" in repr(pipeline)


def test_ours_is_seeded_in_their_containers_though_it_was_made_before_their_import():
    code = """
import numpy as np, warpfold as wf
crops = [wf.RandomCrop(4, 4) for _ in range(2)]
import albumentations as A
image = np.arange(10_000, dtype=np.float32).reshape(100, 100)
first, second = (A.Compose([A.OneOf([crop], p=1)], seed=1)(image=image)["image"] for crop in crops)
assert (first == second).all() and isinstance(crops[0], A.DualTransform) and not isinstance(crops[0], A.Transform3D)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_their_compose_keeps_our_keypoints_at_the_edges_and_its_users_keys():
    pipeline = A.Compose([wf.Resize(50, 60)], keypoint_params=A.KeypointParams("xy"))
    result = pipeline(image=IMAGE, keypoints=[[0, 0], [119.9, 99.9]], key=1.5)
    np.testing.assert_allclose(result["keypoints"], [[0, 0], [59.5, 49.5]], atol=0.01)
    assert result["key"] == 1.5


def test_their_files_hold_ours_as_their_own():
    saved = A.to_dict(A.Compose([wf.OneOf([wf.Rotate(10, border_mode="wrap"), wf.Downscale()])]))
    rotate = A.from_dict(saved)[0][0]
    assert type(rotate) is A.Rotate and (rotate.limit, rotate.border_mode) == ((-10, 10), cv2.BORDER_WRAP)


def test_their_pipeline_with_ours_in_it_can_be_fused():
    pipeline = A.Compose([A.Transpose(p=1), wf.OneOf([wf.HorizontalFlip()], p=1)], A.BboxParams("coco"))
    result = wf.fuse(pipeline)(image=IMAGE, bboxes=[[0, 0, 10, 20]])
    np.testing.assert_allclose(result["bboxes"], [[80, 0, 20, 10]], atol=1e-4)


def test_their_object_is_seen_and_edited_through_our_list_and_stays_usable():
    crop = A.CenterCrop(8, 8)
    theirs = A.Compose([crop], A.BboxParams("coco"))
    pipeline = wf.Compose([theirs], wf.BboxParams("coco"))
    assert isinstance(pipeline[0], A.Compose) and wf.Compose([crop])[0].height == 8
    wf.Compose([crop])[0].height = 100
    for each in (pipeline, theirs):
        result = each(image=IMAGE, bboxes=[[57, 1, 2, 2]])
        np.testing.assert_allclose(result["bboxes"], [[1, 1, 2, 2]], atol=1e-4)


def test_what_a_mixture_would_get_wrong_is_refused():
    boxes = {"format": "yolo"}
    sample = {"image": IMAGE, "bboxes": [[0.2, 0.2, 0.4, 0.4]]}
    with pytest.raises(TypeError, match="only warpfold's ReplayCompose"):
        A.ReplayCompose([A.OneOf([wf.Blur()])])
    with pytest.raises(TypeError, match="use warpfold's around it all"):
        wf.Compose([A.ReplayCompose([A.Blur()])])
    for outer, inner in ((wf, A), (A, wf)):
        with pytest.raises(ValueError, match=r"Mosaic: .* labels"):
            outer.Compose([inner.Mosaic(p=1)], boxes)(**sample, mosaic_metadata=[sample])
        with pytest.raises(ValueError, match="set bbox_params on the outermost"):
            outer.Compose([inner.Compose([inner.Blur()], {"format": "coco"})], boxes)(**sample)
    pipeline = wf.Compose([A.Blur()])
    with pytest.raises(NotImplementedError, match="can't save Albumentations' own Blur"):
        pipeline.to_dict()
    pipeline.transforms.append(A.Blur())
    with pytest.raises(TypeError, match="to add Albumentations' Blur, assign a new list"):
        pipeline(image=IMAGE)


@pytest.mark.parametrize("leaf", [wf, A])
@pytest.mark.parametrize("wrapper", ["bare", "Compose"])
def test_a_users_container_carries_every_target(leaf, wrapper):
    def members(library):
        return [library.Crop(0, 0, 60, 90), library.Affine(translate_px={"x": 0, "y": 5}, interpolation=0, p=1)]

    found = labelled(wf, [wf.VerticalFlip(p=1), Twice(WRAPPERS[wrapper](wf, members(leaf)), p=1)])
    assert_same(found, labelled(A, [A.VerticalFlip(p=1), *members(A), *members(A)]))


@pytest.mark.parametrize("kind", [LoudCompose, LoudSequence])
def test_a_containers_own_call_may_call_that_of_its_base(kind):
    loud = kind([wf.Crop(0, 0, 60, 90)], p=1)
    found = labelled(wf, [loud])
    assert found["heard"] and loud(image=IMAGE)["image"].shape == (90, 60, 3)
    assert_same(found, labelled(A, [A.Crop(0, 0, 60, 90)]))


def test_a_users_container_follows_keys_seeds_and_its_own_p():
    twice = Twice([wf.RandomCropFromBorders()])
    pipeline = wf.Compose([twice], seed=0)
    shapes = [[pipeline(image=IMAGE, key=key)["image"].shape for key in range(40)] for _ in range(2)]
    assert shapes[0] == shapes[1] and 10 < shapes[0].count(IMAGE.shape) < 30 and len(set(shapes[0])) > 8

    def alone():
        twice.set_random_seed(3)
        return [twice(image=IMAGE)["image"].shape for _ in range(9)]

    assert alone() == alone()
    assert wf.from_dict(pipeline.to_dict())(image=IMAGE, key=7)["image"].shape == shapes[0][7]


@pytest.mark.parametrize("member", [Twice([wf.RandomCropFromBorders()]), A.OneOf([A.RandomCropFromBorders()])])
def test_a_container_that_runs_through_python_is_replayed(member):
    pipeline = wf.ReplayCompose([member], seed=0)
    results = [pipeline(image=IMAGE) for _ in range(16)]
    assert 0 < sum(result["image"].shape == IMAGE.shape for result in results) < 16
    for result in results:
        np.testing.assert_array_equal(wf.ReplayCompose.replay(result["replay"], image=IMAGE)["image"], result["image"])


def test_hooks_see_the_pipelines_processors_and_range():
    class Passing(wf.RandomBrightnessContrast):
        def apply(self, img, **params):
            assert self.get_processor("bboxes").params.min_area == 3
            return super().apply(img, **params)

    pipeline = wf.Compose([Passing((0.1, 0.1), 0, p=1)], wf.BboxParams("coco", min_area=3), value_range=(0, 200))
    np.testing.assert_allclose(pipeline(image=np.full((4, 4), 100, np.float32))["image"], 120, atol=1e-3)
    assert pipeline.processors["bboxes"].params is pipeline.bbox_params and "keypoints" not in pipeline.processors


def test_operators_make_changed_copies():
    pipeline = wf.Compose([wf.Blur(), wf.Rotate()], wf.BboxParams("coco"), seed=1)
    changed = [wf.ToGray()] + (pipeline + wf.Blur(5)) - wf.Blur
    assert changed == wf.Compose([wf.ToGray(), wf.Rotate(), wf.Blur(5)], wf.BboxParams("coco"), seed=1)
    assert len(pipeline) == 2 and len({pipeline, changed, *pipeline}) == 4
    with pytest.raises(ValueError, match="No transform of type ToGray"):
        pipeline - wf.ToGray


class Grey(wf.ImageOnlyTransform):
    def apply(self, img, **params):
        return np.array([self.py_random.random(), self.random_generator.random()])


@pytest.mark.parametrize("wrap", [lambda each: each, lambda each: A.Compose([each], seed=0)], ids=["alone", "theirs"])
def test_a_users_transform_draws_otherwise_in_each_worker(wrap, monkeypatch):
    augment = wrap(Grey(p=1))
    augment(image=IMAGE)

    def drawn_in(seed):
        monkeypatch.setattr(torch.utils.data, "get_worker_info", lambda: SimpleNamespace(seed=seed))
        inherited = deepcopy(augment)
        return np.array([inherited(image=IMAGE)["image"] for _ in range(2)])

    assert len({*drawn_in(1).flat, *drawn_in(2).flat}) == 8
    assert np.array_equal(drawn_in(1), drawn_in(1))


def test_threads_share_their_objects():
    class Slow(A.ImageOnlyTransform):
        def apply(self, img, **params):
            time.sleep(0.002)
            return img * 0 + self.py_random.randrange(256)

    augment = wf.Compose([A.OneOf([Slow()], p=1)], seed=0)

    def level(key):
        return augment(image=IMAGE, key=key)["image"][0, 0, 0]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(level, range(16))) == list(map(level, range(16)))


@pytest.mark.slow
def test_containers_of_albumentationsx_are_refused_by_name():
    script = """
import albumentations as X, warpfold as wf
for member in wf.Blur(), wf.Sequential([wf.Blur()]):
    try:
        X.Compose([member])
    except Exception as error:
        print(error)
"""
    folders = map(installed, ["albumentationsx==2.5.1", "albucore==0.2.21", "numkong==7.8.7"])
    path = os.pathsep.join(map(str, [*folders, ROOT / "src"]))
    variables = {**os.environ, "PYTHONPATH": path, "ALBUMENTATIONS_OFFLINE": "1"}
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=variables)
    assert done.stdout.count("only Albumentations 2.0.8 mixes") == 2


def test_warpfold_under_the_name_of_albumentations_is_not_its_version_1(monkeypatch):
    monkeypatch.setitem(sys.modules, "albumentations", wf)
    out = wf.Crop(10, 20, 60, 70)(image=IMAGE, keypoints=np.array([[30.0, 30, 0, 0, 1]]))
    np.testing.assert_allclose(out["keypoints"], [[20, 10, 0, 0, 1]], atol=1e-6)
