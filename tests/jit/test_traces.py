"""A warm pipeline, which runs by traces, gives exactly what Python gives, and notices every change to the pipeline."""

import copy
import pickle
from functools import partial
from importlib import import_module
from importlib.util import find_spec

import numpy as np
import pytest
from PIL import Image

import warpfold as wf
from warpfold.jit import library
from warpfold.runtime import batch, labels, pipeline, sample
from warpfold.targets.annotations.box_formats import from_corners

from tests.catalogue import rows
from tests.catalogue.intensity import INTENSITY_ROWS
from tests.catalogue.volumes import VOLUME_ROWS
from tests.support.pictures import speckle
from tests.support.untraced import in_python

IMAGE = speckle(37, 45, 3)
# These tests also run with the oldest and newest NumPy, whose arrays native code looks into. Torch is missing there.
HAS_TORCH = float(find_spec("torch") is not None)


def tensor(array, channels=False):
    if not HAS_TORCH:
        return array
    return import_module("torch").from_numpy(np.moveaxis(array, -1, 0) if channels else array)


@pytest.fixture(autouse=True)
def eager(monkeypatch):
    monkeypatch.setattr(pipeline, "_WARM", 0)
    monkeypatch.setattr(pipeline, "_WARM_AGAIN", 0)


@pytest.fixture
def unbound_calls(monkeypatch):
    calls, run = [], sample.Sample.run
    monkeypatch.setattr(sample.Sample, "run", lambda self, out: (calls.append(0), run(self, out)))
    return calls


def assert_as_in_python(augment, keys, data=lambda key: {"image": IMAGE}):
    for key in keys:
        given = data(key)
        result, expected = augment(**given, key=key), in_python(augment, **given, key=key)
        assert result.keys() == expected.keys()
        for name in given:
            assert type(result[name]) is type(expected[name])
            np.testing.assert_array_equal(np.asarray(result[name]), np.asarray(expected[name]), strict=True)


def varied(key):
    image = speckle(30 + key % 17, 60 - key % 23, 3)
    return {"image": image, "mask": image[..., 0] // 64, "label": key}


@pytest.mark.parametrize("row", [row for row in rows() if not row.data], ids=lambda row: row.name)
def test_every_transform_gives_pythons_result(row):
    image = speckle(121, 163, 3)
    assert_as_in_python(wf.Compose([row.make()], seed=0), range(8), lambda key: {"image": image, "mask": image[..., 0]})


@pytest.mark.parametrize("kind", [wf.Compose, wf.Sequential, wf.OneOf, wf.SomeOf, wf.RandomOrder, wf.OneOrOther])
def test_a_container_gives_its_steps_again_for_whatever_looks_at_them(kind):
    members = [wf.Rotate(), wf.Compose([wf.RandomCrop(20, 30)])]
    inner = kind(*members) if kind is wf.OneOrOther else kind(members)
    augment = wf.Compose([inner, wf.CropNonEmptyMaskIfExists(9, 9), wf.Compose([wf.Blur()])], seed=0)
    assert_as_in_python(augment, range(20), varied)


def scan(key):
    volume = speckle(16 + key % 2, 18 + key % 3, 20, 2) / np.float32(255)
    if key % 4 == 3:
        return {"volume": tensor(volume, channels=True)}
    return {"volume": volume if key % 4 else volume[..., 0], "mask3d": np.int16(volume[..., 1] * 3)}


@pytest.mark.parametrize("row", [*VOLUME_ROWS, *INTENSITY_ROWS], ids=lambda row: row.name)
def test_every_transform_of_volumes_gives_pythons_result(row):
    assert_as_in_python(wf.Compose([row.make()], seed=0), range(6), lambda key: scan(key % 2))


def test_volumes_skip_python_too(unbound_calls):
    augment = wf.Compose([wf.Pad3D(2), wf.RandomCrop3D((9, 10, 11)), wf.ToTensor3D(p=HAS_TORCH)], seed=0)
    assert_as_in_python(augment, range(100), scan)
    assert len(unbound_calls) < 100 + 50
    with pytest.raises(ValueError, match="mask3d: its depth"):
        augment(**{**scan(0), "mask3d": scan(0)["mask3d"][1:]})


@pytest.mark.parametrize(
    "last", [wf.HorizontalFlip(), wf.Affine3D(rotate=(-30, 30), p=1), wf.LabelPyramid([1, 0.5])], ids=type
)
def test_volumes_keep_their_slices_grids_and_pyramids(last):
    augment = wf.Compose([wf.Resize3D((8, 20, 20)), last], seed=0)
    assert_as_in_python(augment, range(12), lambda key: scan(0))


RECIPES = {
    "classification": lambda: [
        wf.RandomResizedCrop((24, 20)),
        wf.HorizontalFlip(),
        wf.Normalize(),
        wf.ToTensorV2(p=HAS_TORCH),
    ],
    "colour": lambda: [wf.HueSaturationValue(), wf.RandomGamma(), wf.ToGray(1), wf.GaussNoise(p=1)],
    "warps": lambda: [wf.Affine((0.8, 1.2), (-0.1, 0.1), None, (-30, 30), (-5, 5), p=1), wf.SafeRotate()],
    "sizes": lambda: [wf.RandomScale(0.5, p=1), wf.LongestMaxSize(40), wf.PadIfNeeded(44, 44), wf.RandomCrop(30, 30)],
    "choices": lambda: [wf.OneOf([wf.GaussianBlur((3, 5)), wf.Sequential([wf.VerticalFlip(), wf.Blur((3, 5))])])],
}


@pytest.mark.parametrize("recipe", RECIPES)
def test_most_calls_skip_python_whatever_the_size(recipe, unbound_calls):
    augment = wf.Compose(RECIPES[recipe](), seed=1)
    assert_as_in_python(augment, range(250), varied)
    unbound_calls.clear()
    for key in range(1000, 1100):
        augment(**varied(key), key=key)
    assert len(unbound_calls) < 20


def with_boxes(format, key):
    """Some have whole coordinates, and some stick out a little."""
    rng, data = np.random.default_rng(key), varied(key)
    size, count = np.array(data["image"].shape[1::-1] * 2), key % 9
    starts = rng.uniform(-0.005, 0.8, (count, 2))
    corners = np.hstack([starts, np.minimum(starts + rng.uniform(0.05, 0.7, (count, 2)), 1.005)]) * size
    rows = from_corners(corners if key % 3 else corners.round(), format, tuple(size[:2].tolist()))
    kinds = (
        rows,
        rows.astype(np.float32),
        np.asfortranarray(rows),
        [(*row, 7) for row in rows.tolist()],
        tensor(rows),
    )
    return {**data, "bboxes": kinds[key % 5], "ids": np.arange(count), "names": list("abcdefgh"[:count])}


BOX_RULES = [
    {"format": "pascal_voc"},
    {"format": "coco", "min_visibility": 0.6, "min_area": 30},
    {"format": "yolo", "min_width": 4, "min_height": 6, "check_each_transform": False},
    {"format": "albumentations", "max_accept_ratio": 2, "clip": True},
]


@pytest.mark.parametrize("rules", BOX_RULES, ids=lambda rules: rules["format"])
@pytest.mark.parametrize("recipe", ["classification", "warps", "sizes"])
def test_boxes_skip_python_and_keep_their_bits(recipe, rules, unbound_calls):
    augment = wf.Compose(RECIPES[recipe](), wf.BboxParams(label_fields=["ids", "names"], **rules), seed=2)
    assert_as_in_python(augment, range(200), partial(with_boxes, rules["format"]))
    assert len(unbound_calls) < 200 + 110


@pytest.mark.parametrize(
    "other",
    [
        wf.Rotate(rotate_method="ellipse"),
        wf.Rotate(border_mode="reflect"),
        wf.Perspective(),
        wf.OpticalDistortion(),
        wf.CoarseDropout(hole_height_range=(9, 9), hole_width_range=(9, 9)),
        wf.Transpose(),
    ],
    ids=type,
)
def test_boxes_on_any_other_route_are_ordinary_too(other):
    rules = wf.BboxParams("pascal_voc", ["ids", "names"], min_visibility=0.7)
    augment = wf.Compose([wf.OneOf([wf.Rotate(), other], p=1), wf.CenterCrop(25, 30)], rules, seed=0)
    assert_as_in_python(augment, range(60), partial(with_boxes, "pascal_voc"))


@pytest.mark.parametrize("rules", BOX_RULES[:2], ids=lambda rules: rules["format"])
def test_an_unbound_calls_boxes_move_natively_and_keep_their_bits(rules, monkeypatch):
    others = [wf.Rotate(), wf.Perspective(), wf.CoarseDropout(), wf.Rotate(border_mode="wrap"), wf.HorizontalFlip()]
    steps = [wf.CornerMosaic(40, p=0.7), wf.Affine((0.5, 1.5), p=1), wf.OneOf(others), wf.CenterCrop(30, 30)]
    augment, done = wf.Compose(steps, wf.BboxParams(label_fields=["ids", "names"], **rules), seed=0), []
    samples = [with_boxes(rules["format"], key) for key in range(80)]
    calls = [partial(augment, **samples[key], mosaic_metadata=samples[key + 5 :: 5][:3], key=key) for key in range(65)]
    expected, carried = [in_python(augment, **call.keywords) for call in calls], labels.carried
    monkeypatch.setattr(labels, "carried", lambda *given: done.append(carried(*given)) or done[-1])
    for call, old in zip(calls, expected):
        for name in ("bboxes", "ids", "names"):
            np.testing.assert_array_equal(np.asarray(call()[name]), np.asarray(old[name]), strict=True)
    assert len(done) > sum(result is not None for result in done) > len(done) / 2


def test_boxes_are_checked_and_their_rules_may_change():
    augment, box = wf.Compose([wf.Rotate(p=1)], wf.BboxParams("pascal_voc", ["ids"]), seed=0), [[9, 9, 30, 30]]
    assert_as_in_python(augment, range(10), lambda key: {"image": IMAGE, "bboxes": box, "ids": [0]})
    for row, cause in ([9, 9, 90, 30], "is outside"), ([9, 9, 9, 30], "no area"), ([9, 9, np.inf, 30], "infinity"):
        with pytest.raises(ValueError, match=cause):
            augment(image=IMAGE, bboxes=[row], ids=[0])
    with pytest.raises(ValueError, match="2 labels for 1 rows"):
        augment(image=IMAGE, bboxes=box, ids=[0, 1])
    augment.bbox_params.min_area = 5000
    assert augment(image=IMAGE, bboxes=box, ids=[0])["ids"] == []


def test_types_and_libraries_share_a_pipeline():
    images = [
        IMAGE,
        IMAGE[..., 0],
        IMAGE[..., :1],
        IMAGE[::-1, ::2, ::-1],
        IMAGE / np.float32(255),
        IMAGE.astype(">u2"),
    ]
    planar = np.moveaxis(np.moveaxis(IMAGE, -1, 0).copy(), 0, -1)
    images += tensor(planar, channels=True), Image.fromarray(IMAGE)
    augment = wf.Compose([wf.Rotate(p=1), wf.RandomBrightnessContrast(p=1)], seed=0)
    assert_as_in_python(augment, range(120), lambda key: {"image": images[key % len(images)]})


class Doubler(wf.ImageOnlyTransform):
    def apply(self, img, **params):
        return img * 2


CHANGES = {
    "p": lambda augment: setattr(augment[0], "p", 0),
    "idle p": lambda augment: setattr(augment[3], "p", 1),
    "custom p": lambda augment: setattr(augment[4], "p", 1),
    "function": lambda augment: setattr(augment[5], "image", lambda image, **_: image // 2),
    "argument": lambda augment: setattr(augment[1], "rotate", 77),
    "axis": lambda augment: augment[1].scale.update(x=(3, 3)),
    "append": lambda augment, new=wf.InvertImg(p=1): augment.transforms.append(new),  # noqa: B008
    "nested": lambda augment: augment[2].transforms.reverse(),
    "option": lambda augment: setattr(augment, "fuse", False),
    "seed": lambda augment: augment.set_random_seed(5),
    "target": lambda augment: augment.additional_targets.update(other="image"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_takes_effect_on_the_next_call(change, unbound_calls):
    choice = wf.OneOf([wf.Transpose(), wf.RandomGamma()], p=1)
    members = [wf.HorizontalFlip(p=1), wf.Affine(rotate=9, p=1), choice, wf.ToGray(p=0), Doubler(p=0), wf.Lambda()]
    augment, data = wf.Compose(members, additional_targets={}, seed=0), {"image": IMAGE, "other": IMAGE}
    before = [augment(**data, key=key % 3) for key in range(30)][-3:]
    assert len(unbound_calls) < 20
    CHANGES[change](augment)
    after = [augment(**data, key=key) for key in range(3)]
    assert any(not np.array_equal(old[name], new[name]) for old, new in zip(before, after) for name in data)
    for key, result in enumerate(after):
        for name, expected in in_python(augment, **data, key=key).items():
            np.testing.assert_array_equal(result[name], expected)


def test_a_warm_pipeline_is_copied_pickled_and_saved_as_a_cold_one():
    augment = wf.Compose(RECIPES["warps"](), seed=0)
    cold = wf.to_dict(augment)
    assert_as_in_python(augment, range(20))
    for twin in (pickle.loads(pickle.dumps(augment)), copy.deepcopy(augment), copy.copy(augment)):
        assert twin == augment and wf.to_dict(twin) == cold
        np.testing.assert_array_equal(twin(image=IMAGE, key=3)["image"], augment(image=IMAGE, key=3)["image"])


def test_errors_stay_as_they_were():
    augment = wf.Compose([wf.RandomCrop(30, 30)], seed=0)
    assert_as_in_python(augment, range(10))
    with pytest.raises(ValueError, match="RandomCrop: the 30x30 crop is larger than the 20x45 image"):
        augment(image=IMAGE[:20])
    with pytest.raises(ValueError, match="mask: its size"):
        augment(image=IMAGE, mask=IMAGE[1:])
    with pytest.raises(ValueError, match="bbox_params"):
        augment(image=IMAGE, bboxes=[])
    augment.transforms.append(3)
    with pytest.raises(TypeError, match="item 1 is 3"):
        augment(image=IMAGE)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("last", [wf.ToTensorV2(p=HAS_TORCH), wf.RandomScale(0.05, p=0.2), wf.CLAHE(p=0.2)], ids=type)
def test_batches_give_the_single_results(threads, last):
    augment = wf.Compose([wf.RandomResizedCrop((24, 20)), wf.HorizontalFlip(), last], seed=0)
    images = np.stack([np.roll(IMAGE, shift, 0) for shift in range(40)])
    for keys in (range(40), range(40, 80)):
        batch = augment.batch(image=images, mask=images[..., 0], keys=keys, threads=threads)
        for place, key in enumerate(keys):
            single = in_python(augment, image=images[place], mask=images[place, ..., 0], key=key)
            for name in single:
                np.testing.assert_array_equal(np.asarray(batch[name][place]), np.asarray(single[name]))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("listed", [False, True])
def test_batches_are_stored_in_the_type_that_is_asked_for(dtype, listed):
    augment, images = wf.Compose([wf.Rotate(), wf.Normalize()]), [np.roll(IMAGE, shift, 0) for shift in range(9)]
    data = {"image": images, "mask": images} if listed else {"image": np.stack(images), "mask": np.stack(images)}
    for _ in range(3):
        results = augment.batch(**data, keys=range(9), dtype=dtype)
    for key, image in enumerate(images):
        single = in_python(augment, image=image, mask=image, key=key)
        assert results["image"].dtype == dtype
        np.testing.assert_allclose(results["image"][key], single["image"], atol=0.02)  # within a grey level
        np.testing.assert_array_equal(results["mask"][key], single["mask"], strict=True)


@pytest.mark.parametrize("threads", [1, 3])
def test_batches_of_lists_with_boxes_skip_python_too(threads, monkeypatch):
    transforms = [wf.Rotate(p=1), wf.Resize(24, 20), wf.RandomScale(0.2, p=0.1)]
    augment = wf.Compose(transforms, wf.BboxParams("coco", ["ids", "names"], min_visibility=0.5), seed=0)
    samples, drawn, draw = [with_boxes("coco", key) for key in range(60)], [], batch.Member.draw
    samples[7]["image"] = samples[7]["image"].astype(np.float32)
    columns = {name: [given_sample[name] for given_sample in samples] for name in samples[0]}
    monkeypatch.setattr(batch.Member, "draw", lambda *given: (drawn.append(0), draw(*given)))
    for _ in range(3):
        drawn.clear()
        results = augment.batch(**columns, keys=range(60), threads=threads)
    assert len(drawn) < 20
    for key, given_sample in enumerate(samples):
        for name, expected in in_python(augment, **given_sample, key=key).items():
            assert type(results[name][key]) is type(expected)
            np.testing.assert_array_equal(np.asarray(results[name][key]), np.asarray(expected), strict=True)


ALIKE = {
    "arrays": lambda rows, ids: (rows.astype(np.float32), ids),
    "further columns": lambda rows, ids: (np.column_stack([rows, ids]), ids.astype(str)),
    "tensors": lambda rows, ids: (tensor(rows), tensor(ids)),
    "two types": lambda rows, ids: (rows.astype(np.float32 if len(ids) % 2 else np.float64), ids),
    "tuples": lambda rows, ids: (rows, tuple(ids)),
}


@pytest.mark.parametrize("kind", ALIKE)
def test_a_batchs_boxes_move_together_and_are_still_each_samples_own(kind):
    transforms = [wf.Rotate(p=1), wf.CenterCrop(24, 20), wf.CoarseDropout(p=0.2)]
    augment = wf.Compose(transforms, wf.BboxParams("coco", ["ids", "names"], min_visibility=0.5), seed=0)
    samples = [with_boxes("coco", key * 5) for key in range(40)]
    for given_sample in samples:
        given_sample["bboxes"], given_sample["ids"] = ALIKE[kind](given_sample["bboxes"], given_sample["ids"])
    columns = {name: [given_sample[name] for given_sample in samples] for name in samples[0]}
    for _ in range(3):
        results = augment.batch(**columns, keys=range(40))
    for key, given_sample in enumerate(samples):
        for name, expected in in_python(augment, **given_sample, key=key).items():
            assert type(results[name][key]) is type(expected)
            np.testing.assert_array_equal(np.asarray(results[name][key]), np.asarray(expected), strict=True)
    with pytest.raises(ValueError, match=r"sample 0: ids: 5 labels for 0 rows"):  # though the totals agree
        augment.batch(**{**columns, "ids": [*columns["ids"][1:], columns["ids"][0]]})
    columns["bboxes"][7][1, 2] = 900
    with pytest.raises(ValueError, match="sample 7: bboxes: row 1"):
        augment.batch(**columns)


def test_a_batch_without_keys_uses_up_the_draws_of_as_many_calls():
    together, alone = (wf.Compose([wf.Rotate(p=1)], seed=3) for _ in range(2))
    results = [image for count in (2, 70, 64, 1) for image in together.batch(image=[IMAGE] * count)["image"]]
    np.testing.assert_array_equal(results, [alone(image=IMAGE)["image"] for _ in results])


def test_a_long_draw_is_given_up_once():
    augment = wf.Compose([wf.RandomGravel(number_of_patches=200, p=1)], seed=0)
    assert_as_in_python(augment, range(6), lambda key: {"image": speckle(200, 200, 3)})
    recorded = library.current().recorded
    for key in range(6, 12):
        augment(image=speckle(200, 200, 3), key=key)
    assert library.current().recorded == recorded
