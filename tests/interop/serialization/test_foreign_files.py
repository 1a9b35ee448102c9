"""Files that Albumentations saved."""

import inspect
import io
import json

import albumentations
import numpy as np
import pytest

import warpfold as wf

from tests.catalogue import rows
from tests.interop.serialization.test_saving import SAMPLES, reloaded, same
from tests.samples.record_1x import REQUIRED
from tests.support.pictures import photo

# Albumentations drops a `plasma_size` as it is given.
THEIRS = [row for row in rows() if hasattr(albumentations, row.name) and "plasma_size" not in row.arguments]


def saved_by(version, name, **arguments):
    return wf.from_dict({"__version__": version, "transform": node(name, **arguments)})


def node(name, **arguments):
    return {"__class_fullname__": name, **arguments}


def share_that_changes(pipeline):
    image = np.arange(6, dtype=np.uint8).reshape(2, 3)
    return np.mean([(pipeline(image=image, key=key)["image"] != image).any() for key in range(600)])


@pytest.mark.parametrize("row", THEIRS, ids=[row.name for row in THEIRS])
def test_a_file_of_2_0_8_draws_as_the_call_does(row):
    buffer = io.StringIO()
    try:
        albumentations.save(row.make(albumentations), buffer)
    except (TypeError, ValueError, NotImplementedError):
        pytest.skip("Albumentations can't make or save this")
    pair = wf.load(io.StringIO(buffer.getvalue())), row.make()
    if pair[0] != pair[1]:
        loaded, made = (wf.Compose([each])(image=photo(), key=0, **row.data)["image"] for each in pair)
        assert np.abs(loaded.astype(float) - made).max() <= 1


def test_the_containers_and_params_of_2_0_8():
    def build(library):
        def two():
            return [library.HorizontalFlip(p=0.25), library.Rotate(10)]

        members = [
            library.SomeOf(two(), 2, True, 0.5),
            library.RandomOrder(two(), 2),
            library.OneOrOther(*two(), p=0.2),
        ]
        members += [library.OneOf([library.Sequential(two(), 0.3), library.NoOp()])]
        boxes = library.BboxParams("yolo", ["labels"], min_visibility=0.5, clip=True)
        return library.ReplayCompose(members, boxes, library.KeypointParams("xya"), {"b": "mask"}, 0.9, save_key="k")

    assert wf.to_dict(wf.from_dict(albumentations.to_dict(build(albumentations)))) == wf.to_dict(build(wf))


@pytest.mark.parametrize("version", ["1.3.1", "1.4.10", "1.4.24"])
def test_every_class_of_1x_loads_and_saves_again(version):
    path = SAMPLES / f"albumentations-{version}.json"
    pipeline, written = wf.load(path), json.loads(path.read_text())["transform"]["transforms"]
    assert [type(each).__name__.removesuffix("V1") for each in pipeline] == [n["__class_fullname__"] for n in written]
    assert pipeline.bbox_params == wf.BboxParams("coco", ["labels"], 4) and same(reloaded(pipeline), pipeline)
    variants = {type(each).__name__ for each in pipeline}
    assert ("ShiftScaleRotateV1" in variants) == (version == "1.3.1")
    assert ("GaussNoiseV1" in variants) == ("ElasticTransformV1" in variants) == (version != "1.4.24")


def test_a_file_of_1_3_1_draws_as_the_old_call_does():
    for loaded in wf.load(SAMPLES / "albumentations-1.3.1.json"):
        kind = getattr(wf, type(loaded).__name__.removesuffix("V1"))
        names = {*inspect.signature(kind).parameters}
        required = REQUIRED.keys() & (names | {"height", "width"} if "size" in names else names)
        called = kind(**{key: REQUIRED[key] for key in required}, always_apply=False)
        ours, theirs = wf.to_dict(loaded)["transform"], wf.to_dict(called)["transform"]
        for key, value in ours.items():
            if value != theirs[key] and not key.startswith(("shift_limit_", "translate_px", "color")):
                assert value == pytest.approx(theirs[key]), (kind, key)


def test_a_yaml_file_of_1x():
    chooser, warp, _ = wf.load(SAMPLES / "albumentations-1.3.1.yaml")
    assert np.multiply(chooser[0].std_range, 255) == pytest.approx((10**0.5, 50**0.5))
    assert warp.scale_limit == pytest.approx((-0.2, 0.2)) and warp.border_mode == "reflect_101"


def test_a_file_of_1x_has_its_meaning_even_where_the_call_is_valid_now():
    dotted = "albumentations.augmentations.transforms.Rotate"
    assert saved_by("0.5.2", dotted, limit=5).border_mode == "reflect_101"
    assert saved_by("2.0.8", dotted, limit=5).border_mode == saved_by(None, dotted, limit=5).border_mode == "constant"
    assert saved_by("1.1.0", "Affine", rotate=[10, 20]).rotate == (-20, -10)
    assert saved_by("1.2.1", "Affine", rotate=[10, 20]).rotate == (10, 20)
    with pytest.raises(ValueError, match=r"__version__ is '3\.0'"):
        saved_by("3.0", "Rotate")
    with pytest.raises(ValueError, match="MixUp has no successor"):
        saved_by("1.4.10", "MixUp")
    with pytest.raises(ValueError, match="did you mean 'var_limit'"):
        saved_by("1.3.1", "GaussNoise", var_limt=5)


@pytest.mark.parametrize(
    ("version", "member", "share"),
    [
        ("1.3.1", node("Sequential", p=0.5, transforms=[node("Flip", p=1)]), 1),
        ("1.4.4", node("Sequential", p=0.5, transforms=[node("Flip", p=1)]), 0.5),
        ("1.3.1", node("OneOf", p=1, transforms=[node("Flip", p=0.1, always_apply=True), node("NoOp", p=0.3)]), 0.25),
        ("1.3.1", node("SomeOf", p=1, n=1, transforms=[node("Flip", p=0.3), node("NoOp", p=0.1)]), 0.75),
        ("2.0.8", node("SomeOf", p=1, n=1, transforms=[node("Flip", p=0.3), node("NoOp", p=0.1)]), 0.15),
        ("1.3.1", node("Compose", p=0.2, transforms=[node("Flip", p=0, always_apply=True)]), 1),
        ("1.3.1", node("Compose", p=0.2, transforms=[node("Flip", p=1), node("NoOp", always_apply=True)]), 0.2),
    ],
)
def test_containers_fire_as_in_the_release_that_saved_them(version, member, share):
    pipeline = saved_by(version, "Compose", transforms=[member])
    assert share_that_changes(reloaded(pipeline)) == pytest.approx(share, abs=0.06)


class Brighten(wf.ImageOnlyTransform):
    def __init__(self, by=(1, 2), p=0.5):
        super().__init__(p=p)
        self.by = by

    def apply(self, img, **params):
        return img + self.by[0]


def test_users_classes_load_by_name_if_they_are_defined():
    mine = reloaded(wf.Compose([Brighten((3, 4), 0.25)]))[0]
    assert (type(mine), mine.by, mine.p) == (Brighten, (3, 4), 0.25)
    mine = saved_by("1.3.1", "__main__.Brighten", by=[5, 6], always_apply=True, p=0.5)
    assert (mine.by, mine.p) == ([5, 6], 1)
    with pytest.raises(ValueError, match="Brighten: unknown argument 'bye'; did you mean 'by'"):
        saved_by("2.0.8", "__main__.Brighten", bye=1)


def test_a_lambda_is_saved_by_name():
    mine = wf.Lambda(image=np.flipud, name="upend")
    theirs = albumentations.to_dict(albumentations.Compose([albumentations.Lambda(image=np.flipud, name="upend")]))
    for saved in (wf.to_dict(wf.Compose([mine])), theirs):
        assert wf.from_dict(saved, {"upend": mine})[0] is mine
        with pytest.raises(ValueError, match="nonserializable"):
            wf.from_dict(saved)
    with pytest.raises(ValueError, match="needs a name"):
        wf.to_dict(wf.Lambda(image=np.flipud))


def test_a_setting_that_albumentations_leaves_out_is_warned_of():
    saved = albumentations.to_dict(albumentations.SelectiveChannelTransform([albumentations.InvertImg()], (1,)))
    with pytest.warns(UserWarning, match="channels"):
        wf.from_dict(saved)
