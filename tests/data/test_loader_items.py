"""What a `Loader` makes of items that differ in their keys, of unreadable masks, and of a pipeline that changes."""

import threading

import numpy as np
import pytest
import torch
from PIL import Image

import warpfold as wf

from tests.support import datasets
from tests.support.pictures import photo, speckle

IMAGE = speckle(24, 32, 3)
TRIANGLE = np.array([[4, 4], [28, 4], [16, 20]], np.float32)
BOXES = {"bboxes": np.array([[4, 4, 28, 20]], np.float32), "labels": np.array([7])}
VOC = wf.BboxParams("pascal_voc", ["labels"])
OBJECTS = {
    "arrays": (BOXES, VOC, None),
    "lists": ({"bboxes": [[4, 4, 28, 20]], "labels": ["cat"]}, VOC, None),
    "oriented": ({"obboxes": np.array([[16, 12, 20, 10, 15.0]]), "labels": np.array([7])}, VOC, None),
    "polygons": ({**BOXES, "polygons": [[TRIANGLE]]}, wf.BboxParams("pascal_voc", ["labels", "polygons"]), None),
    "masks": ({**BOXES, "masks": [IMAGE[..., 0] // 128]}, wf.BboxParams("pascal_voc", ["labels", "masks"]), None),
    "keypoints": ({"keypoints": TRIANGLE, "ids": [1, 2, 3]}, None, wf.KeypointParams("xy", ["ids"])),
}


def samples(loader):
    """Each item's results, by its place."""
    batches = list(loader)
    assert len({frozenset(batch) for batch in batches}) == 1
    rows = [dict(zip(batch, values)) for batch in batches for values in zip(*batch.values())]
    return sorted(rows, key=lambda row: row["index"])


@pytest.mark.parametrize("kind", OBJECTS)
@pytest.mark.parametrize(
    "transform", [wf.HorizontalFlip(p=1), wf.CornerMosaic(32), wf.SampleMixUp([wf.CornerMosaic(32)], p=1)], ids=type
)
def test_a_missing_key_of_objects_means_that_there_are_none(kind, transform):
    objects, *params = OBJECTS[kind]
    pipeline, none = wf.Compose([transform], *params), {name: value[:0] for name, value in objects.items()}
    backgrounds = [{"image": IMAGE}, {"image": IMAGE, **dict.fromkeys(objects)}]
    expected = samples(
        wf.Loader([{"image": IMAGE, **labels} for labels in (none, none, objects, objects) * 2], pipeline, 8)
    )
    assert sum(len(row[next(iter(objects))]) for row in expected) >= 4
    for size in (1, 3):
        items = [*backgrounds, *[{"image": IMAGE, **objects}] * 2] * 2
        found = samples(wf.Loader(items, pipeline, size, shuffle=False))
        np.testing.assert_equal(found, expected)
        assert [list(map(type, row.values())) for row in found] == [list(map(type, row.values())) for row in expected]


def test_a_background_can_be_pasted_from():
    objects, params, _ = OBJECTS["polygons"]
    items = [{"image": IMAGE}, {"image": IMAGE, **objects}] * 12
    rows = samples(wf.Loader(items, wf.Compose([wf.CopyPaste(share=1, p=1)], params), 2))
    assert {len(row["bboxes"]) for row in rows[::2]} == {0, 1}


def test_other_keys_that_some_items_lack():
    items = [
        {"image": IMAGE},
        {"image": IMAGE, "caption": "a cat", "polygons": [[TRIANGLE]], "masks": IMAGE.transpose(2, 0, 1)},
    ]
    (batch,) = wf.Loader(items, wf.HorizontalFlip(p=1), 2, shuffle=False)
    assert batch["caption"] == [None, "a cat"]
    assert list(map(len, batch["polygons"])) == [0, 1] and list(map(len, batch["masks"])) == [0, 3]


@pytest.mark.parametrize("lacking", [0, 1])
def test_a_mask_that_only_some_items_have_is_refused(lacking):
    items = [{"image": IMAGE} if index == lacking else {"image": IMAGE, "mask": IMAGE} for index in range(2)]
    with pytest.raises(ValueError, match=f"item {lacking} has no 'mask'"):
        list(wf.Loader(items, wf.HorizontalFlip(), 2))


def test_a_target_that_only_a_later_view_knows():
    views = [wf.Compose([]), wf.Compose([wf.HorizontalFlip(p=1)], additional_targets={"depth": "mask"})]
    (batch,) = wf.Loader([{"image": IMAGE, "depth": IMAGE}], views, 1)
    np.testing.assert_array_equal(batch["depth"], [[IMAGE], [IMAGE[:, ::-1]]])


@pytest.mark.parametrize("name", ["mask", "depth", "night"])
@pytest.mark.parametrize("damage", ["missing", "cut"])
def test_any_unreadable_file_of_an_item_is_skipped(tmp_path, name, damage):
    Image.fromarray(IMAGE).save(good := tmp_path / "good.png")
    bad = tmp_path / "bad.png"
    if damage == "cut":
        bad.write_bytes(good.read_bytes()[:700])
    items = [dict.fromkeys(["image", "mask", "depth", "night"], good) for _ in range(4)]
    items[1][name] = bad
    pipeline = wf.Compose([wf.CornerMosaic(16)], additional_targets={"depth": "mask", "night": "image"})
    with pytest.raises(ValueError, match=bad.name):
        list(wf.Loader(items, pipeline, 2))
    with pytest.warns(UserWarning, match=bad.name):
        assert [row["index"] for row in samples(wf.Loader(items, pipeline, 2, errors="skip"))] == [0, 2, 3]


@pytest.mark.filterwarnings("ignore:skipped")
def test_a_rank_with_no_readable_item_names_the_file(tmp_path):
    loader = wf.Loader([{"image": tmp_path / "gone.png"}] * 2, wf.NoOp(), 1, errors="skip", rank=0, world_size=2)
    with pytest.raises(ValueError, match="gone"):
        list(loader)


@pytest.mark.parametrize("reduced", [None, True, False])
def test_reduced_decoding_is_that_of_an_image_file(tmp_path, reduced):
    Image.fromarray(photo()).resize((512, 512)).save(path := tmp_path / "photo.jpg")
    for resize in (wf.Resize(64, 64), wf.Resize(16, 16, interpolation="area")):
        pipeline = wf.Compose([resize], additional_targets={"night": "image"})
        options = {} if reduced is None else {"reduced": reduced}
        (batch,) = wf.Loader([{"image": path, "night": path}], pipeline, 1, **options)
        expected = pipeline(image=wf.ImageFile(path, reduced=reduced))["image"]
        np.testing.assert_array_equal([batch["image"][0], batch["night"][0]], [expected] * 2)


def test_assignments_to_the_pipeline_count_from_the_next_batch_that_is_begun():
    pipeline = wf.Compose([wf.InvertImg(p=1)])
    loader, is_plain = wf.Loader([{"image": IMAGE}] * 5, pipeline, 1, prefetch=1), []
    for batch in loader:
        is_plain.append(np.array_equal(batch["image"][0], IMAGE))
        pipeline.transforms = []
    assert is_plain == [False, False, True, True, True]
    loader.pipeline = wf.Resize(5, 7)
    assert {batch["image"].shape for batch in loader} == {(1, 5, 7, 3)}
    loader.pipeline = pipeline
    assert {batch["image"].shape for batch in loader} == {(1, 24, 32, 3)}
    pipeline.transforms.append(wf.CornerMosaic(8))  # which needs other samples
    assert {batch["image"].shape for batch in loader} == {(1, 16, 16, 3)}


def test_assignments_to_the_params_and_to_one_of_our_datasets(tmp_path):
    dataset, pipeline = wf.CocoDataset(datasets.coco(tmp_path)), wf.Compose([wf.Resize(32, 32)], wf.BboxParams("coco"))
    loader = wf.Loader(dataset, pipeline, 6)
    assert any(len(row["bboxes"]) for row in samples(loader))
    pipeline.bbox_params.min_area = 2000
    assert not any(len(row["bboxes"]) for row in samples(loader))
    dataset.mode = "grey"
    assert samples(loader)[0]["image"].shape == (32, 32)


def test_a_pipeline_that_stays_the_same_stays_warm():
    loader = wf.Loader([{"image": IMAGE}] * 40, wf.Compose([wf.HorizontalFlip()], VOC), 40)
    feeder = loader._feeder
    list(loader), list(loader)
    assert loader._feeder is feeder


def test_a_users_transform_runs_on_one_thread_even_after_a_look():
    seen = set()
    noting = wf.Lambda(image=lambda image, **_: seen.add(threading.current_thread()) or image)
    loader = wf.Loader([{"image": IMAGE}] * 8, noting, 2, threads=4)
    next(iter(loader))
    list(loader)
    assert len(seen) == 1


def test_it_does_not_start_cuda_unasked(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: False)
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda _: pytest.fail("pinning starts CUDA"))
    (batch,) = wf.Loader([{"image": IMAGE}], wf.ToTensorV2(), 1)
    assert batch["image"].shape == (1, 3, 24, 32)
