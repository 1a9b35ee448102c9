"""What frameworks ask of a transform, and subclasses of built-in ones."""

import inspect
import pickle
from copy import deepcopy
from dataclasses import is_dataclass

import albumentations as A
import cv2
import numpy as np
import pytest

import warpfold as wf
from warpfold.arguments import dataclass
from warpfold.arguments.codes import Code
from warpfold.steps import Map
from warpfold.steps.matrix import translation

from tests.catalogue import rows
from tests.support.pictures import photo

BASES = "BasicTransform", "ImageOnlyTransform", "DualTransform", "Transform3D"
ROWS = {row.name: row for row in rows()}
IMAGE = photo()
MASK = IMAGE[..., 0] // 64
BOXES = wf.BboxParams("pascal_voc", label_fields=["labels"])


def test_every_transform_has_the_bases_that_it_has_in_albumentations():
    names = [name for name in wf.__all__ if isinstance(getattr(A, name, None), type)]
    names = [name for name in names if issubclass(getattr(A, name), A.BasicTransform)]
    assert len(names) > 115
    for name in names:
        ours, theirs = ([issubclass(getattr(own, name), getattr(own, base)) for base in BASES] for own in (wf, A))
        assert ours == theirs, name


def test_no_transform_that_moves_labels_passes_for_image_only():
    for row in ROWS.values():
        transform = row.make()
        assert isinstance(transform, wf.BasicTransform) and not transform._opaque, row.name
        assert not ((row.moves or row.hides) and isinstance(transform, wf.ImageOnlyTransform)), row.name


@pytest.mark.parametrize("name", ["Rotate", "Blur", "CubicSymmetry"])
def test_targets_and_keys_are_those_of_albumentations(name):
    ours, theirs = (getattr(library, name)() for library in (wf, A))
    for each in (ours, theirs):
        each.add_targets({"second": "volume"})
    assert ours.targets.keys() == theirs.targets.keys() and ours.available_keys == theirs.available_keys


def test_modes_read_back_as_opencvs_numbers_and_reach_the_steps_as_names():
    checked = 0
    for row in ROWS.values():
        names = {"interpolation", "mask_interpolation", "border_mode"} & vars(row.make()).keys()
        if names and hasattr(A, row.name):
            arguments = {**row.arguments, **dict.fromkeys(names, 0), "p": 1}
            transform = getattr(wf, row.name)(**arguments)
            assert all(getattr(transform, name) == 0 and getattr(transform, name) in {0} for name in names), row.name
            log = []
            spy = type(
                "Spy", (wf.DualTransform,), {"draw": lambda self, rng, frame, log=log: log.extend(frame.steps) or []}
            )
            wf.Compose([transform, spy(p=1)])(image=IMAGE, mask=MASK, **row.data)
            assert not any(isinstance(part, Code) for step in log for part in getattr(step, "structure", ())), row.name
            checked += 1
    rotate = wf.Rotate(border_mode="wrap")
    assert checked > 25 and rotate.border_mode == cv2.BORDER_WRAP and rotate.border_mode == "wrap"
    assert cv2.resize(IMAGE, (4, 4), interpolation=rotate.interpolation).shape == (4, 4, 3)
    assert rotate.to_dict()["transform"]["border_mode"] == "wrap"


def test_a_lone_transform_takes_additional_targets():
    flip = wf.HorizontalFlip(p=1)
    flip.add_targets({"second": "image"})
    np.testing.assert_array_equal(flip(image=IMAGE, second=IMAGE)["second"], IMAGE[:, ::-1])
    with pytest.raises(ValueError, match="already treated as 'image'"):
        flip.add_targets({"second": "mask"})


@pytest.mark.parametrize("make", [lambda: wf.Rotate(p=1), lambda: wf.OneOf([wf.Rotate(), wf.RandomScale()], p=1)])
def test_a_seed_fixes_the_lone_calls(make):
    def pictures(seed):
        transform = make()
        transform.set_random_seed(seed)
        first = transform(image=IMAGE)["image"].tobytes()
        return first, pickle.loads(pickle.dumps(transform))(image=IMAGE)["image"].tobytes()

    assert pictures(1) == pictures(1) and len({*pictures(1), *pictures(2)}) == 4


def test_a_generator_fixes_the_lone_calls():
    def picture(seed):
        transform = wf.Rotate(p=1)
        transform.random_generator = np.random.default_rng(seed)
        return transform(image=IMAGE)["image"].tobytes()

    assert picture(1) == picture(1) != picture(2)


def test_a_lone_transform_takes_the_keypoints_of_hooks():
    points = np.array([[10, 20, 7, 0.5, 3, 42]], np.float32)
    ours, theirs = (own.HorizontalFlip(p=1)(image=IMAGE, keypoints=points.copy())["keypoints"] for own in (wf, A))
    np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_strict_is_taken_and_so_are_labels():
    assert wf.Blur(strict=True).strict and not wf.Blur().strict
    pipeline = wf.Compose([wf.Blur()], wf.BboxParams("coco"), strict=True)
    assert pipeline(image=IMAGE, bboxes=[], labels=[])["labels"] == []


def test_a_pipeline_prints_indented_and_without_defaults():
    choice = wf.OneOf([wf.Blur(), wf.Rotate(30, p=1)])
    pipeline = wf.Compose([wf.RandomCrop(8, 9), choice, wf.OneOrOther(wf.ToGray(), wf.Blur())], BOXES, seed=1)
    assert repr(pipeline).splitlines()[:6] == [
        "Compose([",
        "    RandomCrop(height=8, width=9),",
        "    OneOf([",
        "        Blur(),",
        "        Rotate(limit=(-30, 30), p=1),",
        "    ]),",
    ]
    assert eval(repr(pipeline), vars(wf)) == pipeline


def _passing(hook):
    def passes(self, *args, **kwargs):
        self.calls.append(hook)
        return getattr(super(type(self), self), hook)(*args, **kwargs)

    return passes


@pytest.mark.parametrize("name", [name for name, row in ROWS.items() if row.fixed and name != "ShotNoise"])
def test_a_subclass_that_only_calls_its_base_gives_the_same_results(name):
    row, calls = ROWS[name], []
    built_in = row.make()
    kind = type("Passing", (type(built_in),), {"apply": _passing("apply"), "calls": calls})
    data = {"image": IMAGE, "mask": MASK, "bboxes": [[30, 20, 120, 90]], "labels": ["a"], **row.data}
    expected, found = (wf.Compose([each], BOXES)(**deepcopy(data)) for each in (built_in, kind(**row.arguments, p=1)))
    assert calls
    for key in ("image", "mask", "bboxes"):
        np.testing.assert_allclose(found[key], expected[key], atol=1e-3, err_msg=key)


@pytest.mark.parametrize("base", [wf.Rotate, wf.GridDistortion, wf.BBoxSafeRandomCrop, wf.RandomGridShuffle])
def test_all_targets_of_a_subclass_get_one_draw(base):
    kind = type("Passing", (base,), {"apply": _passing("apply"), "calls": []})
    style = {"interpolation": "nearest"} if hasattr(base, "interpolation") else {}
    pipeline = wf.Compose([kind(**style, p=1)], BOXES, seed=0)
    results = [pipeline(image=MASK, mask=MASK, bboxes=[[30, 20, 120, 90]], labels=["a"]) for _ in range(4)]
    assert all((each["image"] == each["mask"]).all() for each in results)
    assert len({each["image"].tobytes() for each in results}) > 1


def test_a_subclass_of_a_3d_transform_moves_volume_and_mask_alike():
    kind = type("Passing", (wf.CubicSymmetry,), {"apply_to_volume": _passing("apply_to_volume"), "calls": []})
    volume = np.arange(120, dtype=np.uint8).reshape(4, 5, 6)
    results = [wf.Compose([kind()], seed=seed)(volume=volume, mask3d=volume) for seed in range(4)]
    assert all(np.array_equal(each["volume"], each["mask3d"]) for each in results)
    assert len(kind.calls) == 4 and len({each["volume"].tobytes() for each in results}) > 1


@dataclass
class Shift(wf.DualTransform):
    p: float = 1.0

    def draw(self, rng, frame):
        pixels = rng.named("pixels", rng.integer(1, 30))
        return [Map(translation((-pixels, 0)), frame.canvas, None, None, "constant")]


class FixedShift(Shift):
    def get_params(self):
        return {"pixels": 7}


class MisspeltShift(Shift):
    def get_params_dependent_on_data(self, params, data):
        return {"pixel": 7}


def test_a_lone_call_leaves_its_values_by_name():
    shift = Shift()
    x = shift(image=IMAGE, keypoints=[(0, 0)])["keypoints"][0][0]
    assert shift.get_applied_params()["pixels"] == x and shift.get_params().keys() == {"pixels", "draw_state"}
    np.testing.assert_array_equal(shift.apply(IMAGE, pixels=5)[:, 5:], IMAGE[:, :-5])


@pytest.mark.parametrize("transform", [wf.Rotate(p=1), wf.GaussNoise(p=1), wf.CoarseDropout(p=1), wf.VerticalFlip(p=1)])
def test_the_params_of_a_lone_call_repeat_it(transform):
    sample = {"image": IMAGE, "mask": MASK, "bboxes": np.array([[0.3, 0.3, 0.6, 0.7]])}
    first = transform(**sample)
    params = transform.get_applied_params()
    assert params["shape"] == IMAGE.shape
    for name, again in transform.apply_with_params(params, **sample).items():
        np.testing.assert_allclose(again, first[name], atol=1e-6, err_msg=name)


def test_a_lone_transform_takes_targets_of_different_sizes():
    np.testing.assert_array_equal(wf.HorizontalFlip(p=1)(image=IMAGE, mask=MASK[:9, :7])["mask"], MASK[:9, 6::-1])


def test_the_values_that_a_subclass_draws_are_applied_or_refused():
    result = wf.Compose([FixedShift()], BOXES)(image=IMAGE, bboxes=[[1, 2, 3, 4]], labels=["a"])
    np.testing.assert_array_equal(result["image"][:, 7:], IMAGE[:, :-7])
    np.testing.assert_allclose(result["bboxes"], [[8, 2, 10, 4]], atol=1e-4)
    with pytest.raises(ValueError, match="nothing reads the params pixel; Shift reads pixels"):
        wf.Compose([MisspeltShift()])(image=IMAGE)


def test_min_visibility_holds_through_a_subclass():
    pipeline = wf.Compose([FixedShift()], wf.BboxParams("pascal_voc", min_visibility=0.5))
    assert len(pipeline(image=IMAGE, bboxes=[[153, 2, 163, 9], [140, 2, 163, 9]])["bboxes"]) == 1


def test_the_mask_follows_a_flip_whose_subclass_changes_the_geometry():
    class Turn(wf.HorizontalFlip):
        def apply(self, img, **params):
            return super().apply(img, **params)[::-1]

    np.testing.assert_array_equal(wf.Compose([Turn(p=1)])(image=IMAGE, mask=MASK)["mask"], MASK[::-1, ::-1])


def test_a_hook_on_a_transform_of_batches_is_refused():
    with pytest.raises(TypeError, match=r"Mine defines apply\(\), which MixUp never calls"):
        type("Mine", (wf.MixUp,), {"apply": _passing("apply")})()


def _plain(value):
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [*map(_plain, value)] if isinstance(value, list | tuple) else value


def test_arguments_read_back_as_in_albumentations():
    names = [name for name in wf.__all__ if hasattr(A, name) and is_dataclass(getattr(wf, name))]
    names = [name for name in names if issubclass(getattr(A, name), A.BasicTransform)]
    sizes = {"size": (2, 2, 2), "padding": 1, "min_zyx": (2, 2, 2), "height": 2, "width": 2, "font_path": "a.ttf"}
    differing = set()
    for name in names:
        parameters = inspect.signature(getattr(A, name).__init__).parameters
        given = ROWS[name].arguments if name in ROWS else {key: sizes[key] for key in parameters.keys() & sizes.keys()}
        ours, theirs = (getattr(library, name)(**deepcopy(given)) for library in (wf, A))
        for key in parameters:
            if hasattr(theirs, key) and key != "read_fn" and _plain(getattr(ours, key)) != _plain(getattr(theirs, key)):
                differing.add(f"{name}.{key}")
    assert len(names) > 110 and differing == {"ShiftScaleRotate.scale_limit", "PlasmaShadow.plasma_size"}


def test_a_dict_that_is_made_for_reading_can_be_edited():
    downscale, pipeline = wf.Downscale(), wf.Compose([wf.HorizontalFlip(p=1)])
    downscale.interpolation_pair["upscale"] = cv2.INTER_CUBIC
    assert downscale.to_dict()["transform"]["interpolation_pair"] == {"upscale": "cubic", "downscale": "nearest"}
    pipeline.additional_targets["second"] = "image"
    np.testing.assert_array_equal(pipeline(image=IMAGE, second=IMAGE)["second"], IMAGE[:, ::-1])


def test_keypoints_in_the_order_of_albumentations_1_are_refused(monkeypatch):
    monkeypatch.setattr(A, "__version__", "1.3.1")
    with pytest.raises(ValueError, match="orders a keypoint's columns otherwise"):
        wf.HorizontalFlip(p=1)(image=IMAGE, keypoints=[(10, 20, 0.5, 3, 42)])
