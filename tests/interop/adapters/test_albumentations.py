"""`fuse` on Albumentations' live objects, against the objects themselves."""

import pickle
import random

import albumentations as A
import numpy as np
import pytest
import torch

import warpfold as wf
from warpfold.interop.adapters import albumentations as theirs
from warpfold.interop.fusing.rules import untranslated
from warpfold.interop.verify import fixed
from warpfold.interop.verify.outcomes import Reader
from warpfold.runtime.sample import Sample

from tests.catalogue import Row, rows
from tests.catalogue.dropout import MASK_ROWS
from tests.catalogue.types import TYPE_ROWS
from tests.catalogue.volumes import VOLUME_ROWS
from tests.support.pictures import as_type, distance, photo, smooth, speckle
from tests.support.releases import run_with

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

BOXES = [[50.0, 26.0, 94.0, 81.0], [3.0, 66.0, 44.0, 117.0], [102.0, 9.0, 156.0, 49.0]]
NATIVE = {"Downscale", "GlassBlur", "HEStain", "PixelDistributionAdaptation", "Sharpen"}
"""With some arguments, ours draw another picture on purpose."""
LABELS_CRASH = {"Morphological", "OverlayElements"}


def labelled(*transforms, **options):
    return A.Compose(list(transforms), A.BboxParams("pascal_voc", ["labels"]), A.KeypointParams("xya"), **options)


def builds(row):
    try:
        return row.make(A)
    except (AttributeError, ValueError):
        return None


def same(a, b):
    assert a.keys() == b.keys()
    for name in a:
        assert type(a[name]) is type(b[name]) or isinstance(b[name], list), name
        if len(np.ravel(a[name])) or len(np.ravel(b[name])):
            np.testing.assert_allclose(*(np.asarray(one[name], float) for one in (a, b)), atol=1e-3, err_msg=name)


ROWS = [row for row in (*rows(), *TYPE_ROWS, *MASK_ROWS, *VOLUME_ROWS, Row("NoOp")) if builds(row)]
FIRST = list({row.name: row for row in reversed(ROWS)}.values())


def test_every_class_has_a_translation():
    kinds = {name: kind for name, kind in vars(A).items() if isinstance(kind, type)}
    names = {name for name, kind in kinds.items() if issubclass(kind, A.BasicTransform)}
    names -= {"BasicTransform", "DualTransform", "ImageOnlyTransform", "Transform3D"}
    assert len(names) == 118 and names - {"Lambda"} == theirs.RULES.keys() == {row.name for row in ROWS}
    assert {row.name for row in ROWS if untranslated(theirs.translate(row.make(A)))} == NATIVE


@pytest.mark.parametrize("row", FIRST + [row for row in ROWS if row.moves and row not in FIRST], ids=lambda r: r.name)
def test_a_transform_alone_gives_the_same_picture_and_labels(row):
    if row in VOLUME_ROWS:
        native = A.Compose([row.make(A)])
        data = {"volume": speckle(10, 11, 17, 3), "mask3d": speckle(10, 11, 17) // 64}
    else:
        native = A.Compose([row.make(A)]) if row.name in LABELS_CRASH else labelled(row.make(A))
        data = theirs.call_for(native, photo().copy())[1] | row.data
        data["image"] = as_type(photo(), np.float32) if row.name == "FromFloat" else data["image"]
        if row.name == "OverlayElements":  # the original takes neither grey stickers nor a mask with them
            data = {"image": photo(), "overlay_metadata": [{"image": smooth(), "bbox": (0.1, 0.2, 0.4, 0.5)}]}
    injected, reader = theirs.injected(native, 0, (), data), Reader(native, (), data)
    expected, result = reader.read(injected.native(**data)), reader.read(injected.fused(**data))
    assert expected.keys() == result.keys()
    if injected.exact:
        assert all(findings := fixed.compare(expected, result, injected.differences, False)), findings


@pytest.mark.parametrize(
    "transform",
    [
        A.Resize(77, 201),
        A.LongestMaxSize(100),
        A.SmallestMaxSize(150),
        A.Rotate((33, 33), p=1),
        A.Rotate((33, 33), rotate_method="ellipse", crop_border=True, p=1),
        A.ShiftScaleRotate((0.1, 0.1), (0.3, 0.3), (-20, -20), p=1),
        A.Crop(60, 20, 150, 100),
    ],
    ids=lambda transform: type(transform).__name__,
)
@pytest.mark.parametrize("limits", [{}, {"min_visibility": 0.8}, {"min_area": 2000, "check_each_transform": False}])
def test_labels_are_equal(transform, limits):
    native = A.Compose([transform], A.BboxParams("coco", ["labels"], **limits), A.KeypointParams("xyas", ["joints"]))
    data = {"bboxes": [[50, 26, 44, 55], [3, 66, 41, 51], [102, 9, 54, 40]], "labels": ["cat", "dog", "cow"]}
    data |= {"keypoints": [(70, 44, 30, 2), (3, 117, 200, 1), (149.7, 21, 0, 5)], "joints": ["a", "b", "c"]}
    expected, result = native(image=photo(), **data), wf.fuse(native, strict=True)(image=photo(), **data)
    assert (result["labels"], result["joints"]) == (expected["labels"], expected["joints"])
    same(*({name: one[name] for name in ("bboxes", "keypoints")} for one in (expected, result)))


@pytest.mark.parametrize("kernel", [0, 6])
def test_nearest_resizes_take_opencvs_pixels(kernel):
    native, mask = A.Resize(53, 211), speckle(121, 163)
    native.mask_interpolation = kernel
    result = wf.fuse(native)(image=photo(), mask=mask)["mask"]
    assert (result != native(image=photo(), mask=mask)["mask"]).mean() < 0.03  # ties


@pytest.mark.parametrize("kernel", [0, 1])
def test_warm_resizes_draw_natively_and_still_lean(kernel, monkeypatch):
    native, image = A.Compose([A.RandomResizedCrop((23, 31), interpolation=kernel)]), speckle(50, 70, 3)
    cold, warm = wf.fuse(native, seed=0), wf.fuse(native)
    for _ in range(200):
        warm(image=image, mask=image[..., 0])
    warm.set_random_seed(0)
    expected, ordinary, run = [cold(image=image, mask=image[..., 0]) for _ in range(20)], [], Sample.run
    monkeypatch.setattr(Sample, "run", lambda *given: (ordinary.append(0), run(*given)))
    for result in expected:
        np.testing.assert_equal(warm(image=image, mask=image[..., 0]), result)
    assert len(ordinary) < 10


def test_a_second_turn_leaves_boxes_tighter():
    native = labelled(A.Rotate((20, 20), p=1), A.Rotate((-20, -20), p=1))
    data = {"image": photo(), "bboxes": BOXES[:1], "labels": [1]}
    np.testing.assert_allclose(wf.fuse(native)(**data)["bboxes"], BOXES[:1], atol=1e-3)
    assert native(**data)["bboxes"][0][0] < 40


def test_labels_are_filtered_between_two_transforms_of_one_class():
    native = labelled(A.Affine(translate_px=(60, 60), p=1), A.Affine(translate_px=(-60, -60), p=1))
    data = {"image": photo(), "bboxes": BOXES, "labels": [1, 2, 3], "keypoints": [(9, 9, 0), (150, 9, 0)]}
    for fused in (wf.fuse(native), pickle.loads(pickle.dumps(wf.fuse(native)))):
        same(native(**data), fused(**data))


def test_limits_apply_after_each_transform_as_in_the_original():
    native = A.Compose([A.HorizontalFlip(p=0), A.Resize(484, 652)], A.BboxParams("pascal_voc", min_area=2200))
    result = wf.fuse(native)(image=photo(), bboxes=BOXES)
    assert len(result["bboxes"]) == 1
    np.testing.assert_allclose(result["bboxes"], native(image=photo(), bboxes=BOXES)["bboxes"], atol=1e-3)
    native.p = 0
    assert wf.fuse(native)(image=photo(), bboxes=BOXES)["bboxes"] == BOXES


def adding(amount, p=0.5):
    return A.RandomBrightnessContrast((amount / 255, amount / 255), (0, 0), p=p)


CONTAINERS = {
    "OneOf": lambda: A.OneOf([adding(10, 0.1), adding(20, 0.3), adding(40, 0)], p=0.7),
    "OneOrOther": lambda: A.OneOrOther(adding(10, 0.1), adding(20, 0), p=0.3),
    "SomeOf": lambda: A.SomeOf([adding(10), adding(20, 1), adding(40)], 2, p=0.8),
    "RandomOrder": lambda: A.RandomOrder([adding(10, 1), A.InvertImg(p=1)], 2, replace=True),
    "Sequential": lambda: A.Sequential([adding(10, 1), adding(20)], p=0.4),
    "Compose": lambda: A.Compose([A.Compose([adding(10)], p=0.5), adding(20)], p=0.8),
    "chosen SomeOf": lambda: A.OneOf([A.SomeOf([adding(10, 1)], p=0.3), adding(20, 0.2)], p=1),
    "SelectiveChannelTransform": lambda: A.SelectiveChannelTransform([adding(30)], (2,), p=0.6),
}


@pytest.mark.parametrize("name", CONTAINERS)
def test_containers_choose_as_often(name):
    native, image = CONTAINERS[name](), np.full((2, 2, 3), 100, np.uint8)
    fused = wf.fuse(native, strict=True, seed=0)
    native.set_random_state(np.random.default_rng(0), random.Random(0))
    counts = [
        np.bincount([round(f(image=image)["image"].mean() / 5) for _ in range(1000)], minlength=52)
        for f in (native, fused)
    ]
    assert np.abs(counts[0] - counts[1]).max() < 75


def test_additional_targets_and_other_keys():
    native = labelled(A.HorizontalFlip(p=1), A.InvertImg(p=1), A.ToTensorV2(), additional_targets={"depth": "mask"})
    native.add_targets({"pair": "image"})
    data = {"image": photo(), "pair": photo()[::-1], "depth": speckle(121, 163), "masks": [speckle(121, 163)]}
    data |= {"bboxes": np.array(BOXES, np.float32), "labels": np.arange(3), "key": 5, "out": 7}
    result = wf.fuse(native)(**data)
    assert isinstance(result["pair"], torch.Tensor)
    same(native(**data), result)


def test_live_attributes_count():
    native = A.Compose([A.Rotate(p=0), A.Normalize()], mask_interpolation=1)
    native[0].p, native[0].limit = 1, (31, 31)
    data = {"image": smooth(), "mask": smooth()[..., 0].astype(np.float32)}
    assert np.abs(wf.fuse(native, strict=True)(**data)["mask"] - native(**data)["mask"]).mean() < 0.2
    native[1].mean = (0, 0, 0)  # it has no effect on the original
    assert "Normalize runs natively: it was changed" in wf.fuse(native).explain()
    assert np.abs(wf.fuse(native)(**data)["image"] - native(**data)["image"]).mean() < 0.02


def test_seeds():
    def draws(fused):
        return [fused(image=photo())["image"][0, 0].tolist() for _ in range(5)]

    seeded, unseeded = (A.Compose([A.RandomCrop(9, 9), Shift(p=1)], seed=seed) for seed in (3, None))
    assert draws(wf.fuse(seeded)) == draws(pickle.loads(pickle.dumps(wf.fuse(seeded))))
    assert draws(wf.fuse(seeded)) == draws(wf.fuse(unseeded, seed=3)) != draws(wf.fuse(seeded, seed=4))
    assert draws(wf.fuse(unseeded)) != draws(wf.fuse(unseeded))


def test_a_seed_holds_for_a_pipeline_that_runs_natively():
    class Own(A.Compose):
        pass

    def draws(fused):
        return [fused(image=photo())["image"][0, 0].tolist() for _ in range(5)]

    native = Own([A.RandomCrop(9, 9)])
    fused = wf.fuse(native, seed=3)
    assert (first := draws(fused)) == draws(wf.fuse(native, seed=3)) != draws(fused)
    fused.set_random_seed(3)
    assert draws(fused) == first


def test_strict_keys_and_force_apply():
    fused = wf.fuse(A.Compose([A.InvertImg(p=1)], p=0, strict=True))
    assert distance(fused(image=photo(), force_apply=True)["image"], 255 - photo()) == 0
    assert distance(wf.fuse(A.InvertImg(p=1e-9))(image=photo(), force_apply=True)["image"], 255 - photo()) == 0
    with pytest.raises(ValueError, match="imgae"):
        fused(image=photo(), imgae=photo())


class Shift(A.ImageOnlyTransform):
    def get_params(self):
        return {"amount": self.py_random.randint(1, 200)}

    def apply(self, img, amount, **params):
        return img + np.uint8(amount)


class Quarter(A.RandomRotate90):
    def get_params(self):
        return {"factor": 1}


class Twice(A.Sequential):
    def __call__(self, **data):
        return super().__call__(**super().__call__(**data))


def negative(image, **params):
    return 255 - image


@pytest.mark.parametrize(
    "custom",
    [Quarter(p=1), Twice([Quarter(p=1)], p=1), A.Lambda(image=negative, mask=negative), A.OneOf([Quarter()], p=1)],
    ids=lambda custom: type(custom).__name__,
)
def test_users_own_run_natively_with_all_targets(custom):
    native = labelled(A.Crop(10, 5, 150, 100), custom, A.HorizontalFlip(p=1))
    data = {"image": photo(), "mask": speckle(121, 163), "bboxes": BOXES, "labels": [7, 8, 9]}
    data["keypoints"] = np.array([(70, 44, 30), (3, 117, 10)], np.float32)
    same(native(**data), wf.fuse(native)(**data))
    assert "runs natively" in wf.fuse(native).explain(**data)
    with pytest.raises(ValueError, match=r"strict=True.*(Quarter|Twice|Lambda)"):
        wf.fuse(native, strict=True)


def test_a_users_colour_transform_leaves_the_mask_in_one_pass():
    fused = wf.fuse(A.Compose([A.Rotate(p=1), Shift(p=1), A.Rotate(p=1)]))
    assert fused.explain(image=photo(), mask=speckle(121, 163)).partition("mask:")[2].count("pass ") == 1


def test_calls_that_we_cannot_take_go_to_the_original():
    native = A.HorizontalFlip(p=1)
    for data in ({"image": photo().astype(np.int32)}, {"image": photo(), "bboxes": np.array([[0.1, 0.2, 0.5, 1.3]])}):
        same(native(**data), wf.fuse(native)(**data))
        assert "This call runs natively" in wf.fuse(native).explain(**data)


def test_a_fused_replay_compose_replays():
    native = A.ReplayCompose([A.RandomResizedCrop((50, 70)), A.Rotate(p=1)], keypoint_params=A.KeypointParams("xy"))
    fused, data = wf.fuse(native, seed=1), {"image": photo(), "keypoints": [(80, 60), (70, 50)]}
    result = fused(**data)
    same(fused.replay(result.pop("replay"), **data), result)
    assert "record" in fused.explain()


@pytest.mark.parametrize("members", [[A.LongestMaxSize(77)], [A.Rotate((30, 30), p=1), A.Rotate((-30, -30), p=1)]])
def test_a_replay_moves_labels_by_the_rule_of_each_transform(members):
    fused = wf.fuse(A.ReplayCompose(members, keypoint_params=A.KeypointParams("xy")))
    data = {"image": photo(), "keypoints": [(80, 110), (2, 2)]}
    result = fused(**data)
    same(fused.replay(result.pop("replay"), **data), result)


def test_explain_names_differences_only_for_labels_that_are_taken():
    assert "ElasticTransform differs on purpose" in wf.fuse(labelled(A.ElasticTransform())).explain()
    assert wf.fuse(A.Compose([A.ElasticTransform()])).explain() == "Nothing runs natively."


@pytest.mark.parametrize(
    ("native", "name", "value"),
    [(A.SafeRotate(), "scale", {"x": (2, 2), "y": (2, 2)}), (A.RandomCrop3D((2, 2, 2)), "pad_position", "center")],
    ids=["SafeRotate", "RandomCrop3D"],
)
def test_an_attribute_that_is_no_argument_sends_it_to_the_original(native, name, value):
    fused = wf.fuse(native)
    assert fused.explain() == "Nothing runs natively."
    setattr(fused, name, value)
    assert f"its {name} no longer matches" in fused.explain()


def test_floats_of_0_to_255_are_treated_as_by_the_original():
    native, image = A.Compose([adding(10, p=1)]), photo().astype(np.float32)
    for fused in wf.fuse(native), wf.fuse([native]):
        same(native(image=image), fused(image=image))


@pytest.mark.parametrize(
    "member",
    [adding(10, p=1), A.GaussianBlur((3, 3), (1, 1), p=1), A.MedianBlur((3, 3), p=1), A.Solarize((0.5, 0.5), p=1)],
    ids=lambda member: type(member).__name__,
)
def test_floats_outside_0_to_1_are_clipped_where_the_original_clips_them(member):
    for members, image in ([member], photo() / np.float32(60) - 2), ([A.Normalize(), member], photo()):
        native = A.Compose(members)
        np.testing.assert_allclose(wf.fuse(native)(image=image)["image"], native(image=image)["image"], atol=1.01 / 255)
    assert "natively:" not in wf.fuse(A.Compose([member])).explain(image=photo() / np.float32(255))


@pytest.mark.slow
@pytest.mark.parametrize(
    "requirements",
    [
        "albumentations==1.3.1 qudida==0.0.4",
        "albumentations==1.4.10 albucore==0.0.12",
        "albumentations==1.4.24 albucore==0.0.23",
        "albumentations==2.0.0 albucore==0.0.23",
        "albumentations==2.0.7",
        "albumentationsx==2.0.9 albucore==0.0.33",
        "albumentationsx==2.5.1 albucore==0.2.21 numkong==7.8.7",
    ],
)
def test_other_releases_run_natively(requirements):
    run_with(requirements.split(), "tests/interop/fusing/test_any_release.py", "-k", "albumentations", "--tb=line")
