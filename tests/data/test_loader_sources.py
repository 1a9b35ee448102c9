"""What a `Loader` takes besides our datasets and pipelines: samplers, iterables, tuples and fused pipelines."""

import io
import itertools
import json
import threading

import albumentations
import numpy as np
import pytest
import timm.data
import torch
from PIL import Image
from torch.utils import data
from torchvision import transforms
from torchvision.datasets import ImageFolder
from torchvision.transforms import v2

import warpfold as wf

from tests.support import datasets
from tests.support.pictures import speckle

NOISE = wf.Compose([wf.GaussNoise(p=1)])
ITEMS = [{"image": np.full((8, 8, 3), 100 + number, np.uint8), "label": number} for number in range(10)]


class Stream(data.IterableDataset):
    def __init__(self, items=ITEMS):
        self.items = items

    def __iter__(self):
        return iter(self.items)


def labels(batches):
    return [batch["label"].tolist() for batch in batches]


def pictures(*loaders):
    return [image.tobytes() for loader in loaders for batch in loader for image in batch["image"]]


def encoded(image):
    Image.fromarray(image).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


@pytest.mark.parametrize(
    "options",
    [
        lambda: {"batch_size": 2, "sampler": data.DistributedSampler(ITEMS, 2, 1)},
        lambda: {"batch_size": 2, "sampler": data.DistributedSampler(ITEMS, 2, 0), "drop_last": True},
        lambda: {"batch_sampler": data.BatchSampler(data.DistributedSampler(ITEMS, 2, 1), 3, False)},
    ],
)
@pytest.mark.parametrize("who_sets", ["nobody", "sampler", "loader"])
def test_samplers_give_the_batches_that_they_give_torch(options, who_sets):
    def sampler_in(arguments):
        return arguments.get("sampler") or arguments["batch_sampler"].sampler

    ours, theirs = options(), options()
    loader, expected = wf.Loader(ITEMS, NOISE, **ours), data.DataLoader(ITEMS, **theirs)
    assert len(loader) == len(expected)
    for epoch in (0, 1, 2) if who_sets == "nobody" else (7, 8, 3):
        sampler_in(theirs).set_epoch(epoch)
        if who_sets != "nobody":
            (sampler_in(ours) if who_sets == "sampler" else loader.sampler).set_epoch(epoch)
        assert labels(loader) == labels(expected) and loader.state_dict()["epoch"] == epoch + 1


def test_an_index_that_repeats_gets_a_new_draw_on_any_rank():
    def loader(size, rank=0):
        return wf.Loader(ITEMS, NOISE, size, sampler=torch.tensor([0, 0, 1, 0, 0]), rank=rank, world_size=2)

    assert len(set(pictures(loader(2), loader(2, rank=1)))) == 10
    assert pictures(loader(2)) == pictures(loader(5))
    assert pictures(loader(2))[0] == pictures(wf.Loader(ITEMS, NOISE, 1, shuffle=False))[0]


def test_an_endless_sampler():
    loader = wf.Loader(ITEMS, NOISE, 4, sampler=itertools.cycle([1, 2, 3]))
    assert labels(itertools.islice(loader, 2)) == [[1, 2, 3, 1], [2, 3, 1, 2]]
    with pytest.raises(TypeError, match="no length"):
        len(loader)


@pytest.mark.parametrize(
    "source",
    [{"dataset": Stream()}, {"dataset": ITEMS, "sampler": [3] * 9}, {"dataset": ITEMS, "group_by_aspect": True}],
)
def test_each_order_resumes_within_an_epoch(source):
    loader, resumed = (wf.Loader(pipeline=wf.CornerMosaic(8), batch_size=3, **source) for _ in "ab")
    next(batches := iter(loader)), next(batches)
    resumed.load_state_dict(state := json.loads(json.dumps(loader.state_dict())))
    assert pictures(resumed) == (rest := pictures(batches)) and len(rest) >= 3
    assert pictures(resumed) == pictures(loader)
    with pytest.raises(ValueError, match="order="):
        wf.Loader(ITEMS, NOISE, 3).load_state_dict(state)


def test_an_iterable_gives_what_a_list_does_and_is_read_on_another_thread():
    loader, listed = wf.Loader(Stream(), NOISE, 4), wf.Loader(ITEMS, NOISE, 4, shuffle=False)
    next(iter(loader))
    for _ in range(2):
        np.testing.assert_equal(list(loader), list(listed))
    assert labels(wf.Loader(Stream(), NOISE, 4, drop_last=True)) == [[0, 1, 2, 3], [4, 5, 6, 7]]
    once = wf.Loader(({**item, "label": threading.get_ident()} for item in ITEMS), NOISE, 10)
    assert threading.get_ident() not in labels(once)[0]
    with pytest.raises(ValueError, match="lasts for one pass"):
        list(once)


def test_an_iterables_partners_are_its_latest_items():
    mosaic = wf.CornerMosaic(8, fill=100)
    images = np.concatenate([batch["image"] for batch in wf.Loader(Stream(), mosaic, 3)])
    assert [image.max() for image in images] == list(range(100, 110)) and len(np.unique(images[-1])) > 2
    assert pictures(wf.Loader(Stream(), mosaic, 7)) == [image.tobytes() for image in images]


def test_bad_bytes_are_named_by_their_item():
    good = {"__key__": "shard/good", "png": encoded(speckle(8, 8, 3)), "cls": b"3\n"}
    stream = Stream([good, {**good, "__key__": "shard/bad", "png": good["png"][:80]}, good])
    with pytest.raises(ValueError, match="shard/bad"):
        list(wf.Loader(stream, NOISE, 3))
    with pytest.raises(ValueError, match="item 1: "):
        list(wf.Loader([{"image": item["png"]} for item in stream], NOISE, 3))
    with pytest.warns(UserWarning, match="shard/bad"):
        assert labels(wf.Loader(stream, NOISE, 3, errors="skip")) == [[3, 3]]
        assert labels(wf.Loader(stream, NOISE, 1, errors="skip", rank=0, world_size=2)) == [[3]] * 3


def test_image_folder_gives_the_tuples_that_torch_does(tmp_path):
    root = datasets.classes(tmp_path / "set", extension="png")
    theirs = v2.Compose([v2.CenterCrop(80), v2.PILToTensor()])
    expected = list(data.DataLoader(ImageFolder(root, theirs, lambda label: label), 4))
    cropped = ImageFolder(root, v2.CenterCrop(80))
    for loader in (
        wf.Loader(cropped, wf.ToTensorV2(), 4, shuffle=False),
        wf.Loader(cropped, wf.ToTensorV2(), 4, shuffle=False, collate_fn=data.default_collate),
        wf.Loader(ImageFolder(root), wf.fuse(theirs), 4, shuffle=False, cache=tmp_path / "cache"),
    ):
        torch.testing.assert_close(list(loader), expected)


def test_fields_name_the_parts_of_an_item():
    image, flip = speckle(4, 6, 3), wf.HorizontalFlip(p=1)
    pairs = [(image, image[..., 0])]
    with pytest.raises(TypeError, match="name its entries"):
        list(wf.Loader(pairs, flip, 1))
    ((_, masks),) = wf.Loader(pairs, flip, 1, fields=("image", "mask"))
    (made,) = wf.Loader(pairs, flip, 1, fields=lambda pair: {"image": pair[0], "mask": pair[1]})
    rows = [{"img": {"bytes": encoded(image), "path": "a.png"}, "gt": image[..., 0]}]
    (renamed,) = wf.Loader(rows, flip, 1, fields={"image": "img", "mask": "gt"})
    np.testing.assert_array_equal([masks, made["mask"], renamed["mask"]], [[image[:, ::-1, 0]]] * 3)
    np.testing.assert_array_equal(renamed["image"][0], image[:, ::-1])
    with pytest.raises(ValueError, match="'img', 'gt'"):
        list(wf.Loader(rows, flip, 1))


def test_collate_fn_gets_each_sample_with_its_views(tmp_path):
    dataset = wf.CocoDataset(datasets.coco(tmp_path))
    views = [wf.Resize(8, 8), wf.Resize(4, 4)]
    (batch,), (samples,) = wf.Loader(dataset, views, 6), wf.Loader(dataset, views, 6, collate_fn=list)
    for row, sample in enumerate(samples):
        assert sample.pop("index") == batch["index"][row] and sample.keys() == {"image", "bboxes", "labels"}
        np.testing.assert_equal(sample, {name: [view[row] for view in batch[name]] for name in sample})
    assert list(wf.Loader(dataset, views, 3, collate_fn=lambda _: None)) == [None, None]


@pytest.mark.parametrize(
    "native",
    [
        v2.Compose([v2.Resize((40, 40)), v2.ToImage(), v2.ToDtype(torch.float32, True), v2.Normalize([0.5], [1])]),
        transforms.Compose([transforms.Resize(48), transforms.CenterCrop(40), transforms.ToTensor()]),
        timm.data.create_transform(40, mean=(0, 0, 0), std=(1, 1, 1)),
    ],
)
def test_a_fused_pipeline_gives_the_originals_batches(tmp_path, native):
    root = datasets.classes(tmp_path)
    ((found, _),) = wf.Loader(ImageFolder(root), wf.fuse(native), 6, shuffle=False)
    ((expected, _),) = data.DataLoader(ImageFolder(root, native), 6)
    assert found.shape == expected.shape and (found - expected).abs().mean() < 1 / 255


def test_a_fused_albumentations_pipeline_moves_boxes_and_follows_edits(tmp_path):
    native = albumentations.Compose(
        [albumentations.RandomCrop(80, 80), albumentations.HorizontalFlip()],
        albumentations.BboxParams("pascal_voc", ["labels"]),
    )
    dataset = wf.CocoDataset(datasets.coco(tmp_path))
    (batch,) = loader = wf.Loader(dataset, wf.fuse(native), 6)
    for sample in zip(batch["image"], batch["bboxes"], batch["labels"]):
        datasets.assert_boxes_hold_their_patches(*sample)
    assert pictures([batch]) == pictures(wf.Loader(dataset, wf.fuse(native), 6))
    native.transforms[0].height = 30
    assert next(iter(loader))["image"].shape == (6, 30, 80, 3)


def test_what_runs_natively_leaves_the_callers_generator_alone():
    threads = set()
    noting = v2.Lambda(lambda image: threads.add(threading.current_thread()) or image + torch.rand(1))
    fused = wf.fuse(v2.Compose([v2.ToImage(), v2.ToDtype(torch.float32), noting]))
    state = torch.get_rng_state()
    first, second = (list(wf.Loader(ITEMS, fused, 4)) for _ in "ab")
    torch.testing.assert_close(first, second)
    assert threads == {threading.current_thread()} and torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize(
    ("message", "options"),
    [
        ("sampler and shuffle", {"sampler": [0], "shuffle": True}),
        ("either a batch_size", {"batch_sampler": [[0]]}),
        ("drop_last", {"batch_size": None, "batch_sampler": [[0]], "drop_last": True}),
        ("lists of indices", {"batch_size": None, "batch_sampler": [0]}),
        ("iterable dataset and sampler", {"dataset": Stream(), "sampler": [0]}),
        ("iterable dataset and group_by_aspect", {"dataset": Stream(), "group_by_aspect": True}),
        ("dict of splits", {"dataset": {"train": ITEMS}}),
        ("the items are dicts", {"fields": ["image", "label"]}),
        (r"wf\.fuse", {"pipeline": v2.CenterCrop(4)}),
        ("belong to the boxes", {"dataset": [{**ITEMS[0], "bboxes": [], "labels": []}], "pipeline": wf.fuse([NOISE])}),
    ],
)
def test_refusals(message, options):
    with pytest.raises((TypeError, ValueError), match=message):
        list(wf.Loader(**{"dataset": ITEMS, "pipeline": NOISE, "batch_size": 2, **options}))
