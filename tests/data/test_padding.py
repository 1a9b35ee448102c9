"""Padded batches, groups by aspect ratio, the ready collations, and our datasets under torch's DataLoader."""

import copy
from functools import partial

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader
from torchvision.ops import box_convert

import warpfold as wf

from tests.backends.test_process import needs_fork
from tests.support import datasets


@pytest.fixture
def coco(tmp_path):
    return partial(wf.CocoDataset, datasets.coco(tmp_path))


def channels_last(image):
    return image.permute(1, 2, 0).numpy() if torch.is_tensor(image) else image


def corners_of(boxes, height, width):
    return box_convert(torch.as_tensor(boxes), "cxcywh", "xyxy").numpy() * (width, height, width, height)


@pytest.mark.parametrize(("last", "layout"), [([], False), ([wf.ToTensorV2()], False), ([wf.ToTensorV2()], True)])
def test_padding_keeps_pictures_and_labels_in_place(coco, last, layout):
    dataset = coco(targets=["labels", "masks"])
    pipeline = wf.Compose(last, wf.BboxParams("yolo"))
    (batch,) = wf.Loader(dataset, pipeline, 6, shuffle=False, pad=48, channels_last=layout)
    assert batch["valid"].shape == (6, 144, 144)
    assert not layout or batch["image"].is_contiguous(memory_format=torch.channels_last)
    for row, item in enumerate(dataset):
        image, valid = channels_last(batch["image"][row]), np.asarray(batch["valid"][row])
        np.testing.assert_array_equal(image[valid].reshape(item["image"].shape), item["image"])
        assert not image[~valid].any()
        labels = np.asarray(batch["labels"][row])
        datasets.assert_boxes_hold_their_patches(image, corners_of(batch["bboxes"][row], 144, 144), labels)
        np.testing.assert_array_equal(batch["masks"][row], datasets.ids_in(image) == labels[:, None, None] + 1)


def test_tuples_are_padded_with_their_masks(tmp_path):
    pairs = [(item["image"], item["mask"]) for item in wf.MaskFolders(*datasets.with_masks(tmp_path))]
    ((images, masks, valid),) = wf.Loader(pairs, wf.NoOp(), 6, fields=("image", "mask"), pad=True)
    np.testing.assert_array_equal(masks, datasets.ids_in(images))
    assert valid.sum() == sum(mask.size for _, mask in pairs) and valid[:, -1].any() and valid[:, :, -1].any()


@pytest.mark.parametrize("world", [1, 2])
def test_groups_by_aspect_mix_only_where_one_ends(world):
    items = [{"image": np.zeros((3, 4) if index % 3 else (4, 3), np.uint8)} for index in range(61)]
    loaders = [wf.Loader(items, wf.NoOp(), 4, group_by_aspect=True, rank=at, world_size=world) for at in range(world)]
    epochs = [[batch["index"] for loader in loaders for batch in loader] for _ in range(2)]
    for batches in epochs:
        assert sorted(np.concatenate(batches)) == list(range(61))
        assert sum(len(set(batch % 3 > 0)) > 1 for batch in batches) <= 2 * world
        assert np.count_nonzero(np.diff([batch[0] % 3 > 0 for batch in batches])) > 2
    assert epochs[0][0].tolist() != epochs[1][0].tolist()


def test_groups_go_by_the_files_of_our_datasets(tmp_path):
    for index in range(8):
        datasets.save(datasets.scene(0)[0].resize((20, 10) if index < 4 else (10, 20)), tmp_path / f"a/{index}.png")
    batches = wf.Loader(wf.ClassFolders(tmp_path), wf.NoOp(), 4, group_by_aspect=True)
    assert {batch["image"].shape for batch in batches} == {(4, 10, 20, 3), (4, 20, 10, 3)}


@pytest.mark.parametrize("pad", [False, 32])
def test_detrs_boxes_are_in_shares_of_the_unpadded_image(coco, pad):
    dataset = coco(targets=["labels", "masks", "image_id"])
    pipeline = wf.Compose([wf.HorizontalFlip(), wf.ToFloat(), wf.ToTensorV2()])
    (batch,) = wf.Loader(dataset, pipeline, 6, collate_fn=wf.collate_detr, pad=pad)
    for image, valid, target in zip(*batch.values()):
        height, width = dataset[target["image_id"].item()]["image"].shape[:2]
        assert target["size"].tolist() == [height, width] and valid.sum() == valid[:height, :width].numel()
        image, labels = channels_last(image * 255), target["class_labels"].numpy()
        datasets.assert_boxes_hold_their_patches(image, corners_of(target["boxes"], height, width), labels)
        np.testing.assert_array_equal(target["masks"], datasets.ids_in(image) == labels[:, None, None] + 1)


@pytest.mark.parametrize(
    ("task", "targets"),
    [("detect", None), ("segment", None), ("segment", ["labels", "masks"]), ("pose", None), ("obb", None)],
)
def test_ultralytics_labels_lie_on_their_patches(tmp_path, task, targets):
    file = datasets.yolo(tmp_path, task)
    (tmp_path / "labels/train/2.txt").write_text("")
    dataset = wf.YoloDataset(file, targets=targets)
    (batch,) = wf.Loader(dataset, wf.NoOp(), 6, shuffle=False, collate_fn=wf.collate_ultralytics)
    collate = partial(wf.collate_ultralytics, formats=dataset)
    torch.testing.assert_close([batch], list(DataLoader(dataset.with_transform(wf.NoOp()), 6, collate_fn=collate)))
    height, width = batch["img"].shape[2:]
    assert height % 32 == width % 32 == 0 and batch["batch_idx"].tolist() == [0, 0, 1, 1, 3, 3, 4, 4, 5, 5]
    for row in (0, 1, 3, 4, 5):
        image, mine = channels_last(batch["img"][row]), batch["batch_idx"] == row
        boxes, labels, ids = batch["bboxes"][mine], batch["cls"][mine, 0].long().numpy(), datasets.ids_in(image)
        if task == "obb":
            pixels = boxes[:, 2:4] * torch.tensor([width, height])
            assert (pixels[:, 0] >= pixels[:, 1] - 1e-3).all()
            upright = torch.where(boxes[:, 4:] > 1, pixels.flip(1), pixels) / torch.tensor([width, height])
            boxes = torch.hstack([boxes[:, :2], upright])
        datasets.assert_boxes_hold_their_patches(image, corners_of(boxes, height, width), labels)
        if task == "pose":
            x, y = (batch["keypoints"][mine, :, :2].numpy() * (width, height)).astype(int).T
            assert (ids[y, x] == labels + 1).all()
        if task == "segment":
            numbers = batch["masks"][row].numpy()
            assert (np.append(0, labels + 1)[numbers] != ids[2::4, 2::4]).mean() < 0.03
            assert (numbers == 1).sum() >= (numbers == 2).sum() > 0


def test_collations_refuse_what_would_train_wrongly(coco):
    with pytest.raises(TypeError, match="must be uint8"):
        list(wf.Loader(coco(), wf.Normalize(), 2, collate_fn=wf.collate_ultralytics))
    with pytest.raises(TypeError, match="end the pipeline with Normalize"):
        list(wf.Loader(coco(), wf.NoOp(), 2, collate_fn=wf.collate_detr))
    with pytest.raises(TypeError, match="formats=dataset"):
        list(DataLoader(coco(), 2, collate_fn=wf.collate_detr))
    with pytest.raises(ValueError, match="'yolo'"):
        list(wf.Loader(coco(), wf.recipes.yolo(size=32), 2, collate_fn=partial(wf.collate_ultralytics, formats=coco())))


def mosaics(folder):
    closing = wf.DuringEpochs([wf.CornerMosaic(128)], stop=2)
    return wf.CocoDataset(datasets.coco(folder), transform=wf.Compose([closing], wf.BboxParams("pascal_voc"), seed=0))


@pytest.mark.parametrize(
    "context", [None, pytest.param("fork", marks=needs_fork), pytest.param("spawn", marks=pytest.mark.slow)]
)
def test_torchs_loader_gets_partners_and_the_epoch(tmp_path, context):
    dataset = mosaics(tmp_path)
    workers = {"num_workers": 1, "persistent_workers": True, "multiprocessing_context": context} if context else {}
    loader = DataLoader(dataset, None, **workers)
    epochs = []
    for epoch in range(3):
        dataset.set_epoch(epoch)
        epochs.append(list(loader))
        assert [item["image"].shape == (256, 256, 3) for item in epochs[-1]] == [epoch < 2] * 6
    for item, later in zip(*epochs[:2]):
        assert item.keys() == {"image", "bboxes", "labels"} and not torch.equal(item["image"], later["image"])
        datasets.assert_boxes_hold_their_patches(*(item[name].numpy() for name in ("image", "bboxes", "labels")))
    assert max(len(item["bboxes"]) for item in epochs[0]) > 4


def test_an_epoch_that_is_never_set_gets_a_warning_and_copies_have_their_own(tmp_path):
    dataset = mosaics(tmp_path)
    for other in (copy.deepcopy(dataset), dataset.with_transform(dataset.transform)):
        other.set_epoch(5)
    with pytest.warns(UserWarning, match="set_epoch"):
        assert {item["image"].shape for _ in range(3) for item in dataset} == {(256, 256, 3)}
