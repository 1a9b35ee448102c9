"""`warpfold augment`, `inspect` and `bench`, and `preview` of a dataset."""

import json

import albumentations
import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco_masks
from pycocotools.coco import COCO

import warpfold as wf
from warpfold.cli import main

from tests.support import datasets
from tests.support.datasets import assert_boxes_hold_their_patches, digest, ids_in


@pytest.fixture
def augment(tmp_path):
    """With a recipe that Albumentations saved, whose box format is no dataset's."""
    steps = [albumentations.HorizontalFlip(), albumentations.Affine(scale=(0.7, 1.3), p=1), albumentations.Normalize()]
    albumentations.save(
        albumentations.Compose(steps, albumentations.BboxParams("pascal_voc", ["classes"])),
        str(tmp_path / "recipe.yaml"),
        "yaml",
    )

    def run(dataset, *flags, out="out", recipe=tmp_path / "recipe.yaml"):
        return main([*map(str, ("augment", recipe, dataset, "--out", tmp_path / out, "--copies", 2, *flags))])

    return run


def results(folder):
    return {name: content for name, content in digest(folder).items() if name.parts[0] != ".warpfold"}


def with_a_crowd(document):
    mask = np.asfortranarray(ids_in(datasets.scene(0)[0]) == 1, np.uint8)
    runs = {"size": list(mask.shape), "counts": coco_masks.encode(mask)["counts"].decode()}
    document["annotations"][0].update(segmentation=runs, iscrowd=1, remark="<b>ü</b>")


def test_pycocotools_finds_each_object_where_it_is(augment, tmp_path):
    path = datasets.coco(tmp_path / "set", change=with_a_crowd)
    before = digest(path.parent)
    assert augment(path, "--images", path.parent / "images") == 0 and digest(path.parent) == before
    written = COCO(tmp_path / "out" / "annotations.json")
    assert (len(written.imgs), len(written.anns), list(written.cats)) == (12, 24, datasets.IDS)
    assert [entry["remark"] for entry in written.anns.values() if entry["iscrowd"]] == ["<b>ü</b>"] * 2
    for entry in written.anns.values():
        image = Image.open(tmp_path / "out" / "images" / written.imgs[entry["image_id"]]["file_name"])
        patch, mask = ids_in(image) == datasets.IDS.index(entry["category_id"]) + 1, written.annToMask(entry)
        assert (mask != patch).sum() < 0.2 * patch.sum() and entry["area"] == pytest.approx(mask.sum(), rel=0.1)
        np.testing.assert_allclose(entry["bbox"], coco_masks.toBbox(written.annToRLE(entry)), atol=1.01)
        joints = np.reshape(entry["keypoints"], (3, 3)).round().astype(int)
        assert all(patch[y, x] for x, y, seen in joints if seen) and (
            joints[0, 0] < joints[1, 0] or not joints[:, 2].all()
        )


def test_cvats_rotated_boxes_and_crowds_and_skeletons_of_other_lengths_are_written_back(augment, tmp_path):
    def as_cvat_exports(document):
        turned, plain = document["annotations"]
        turned.update(bbox=[30, 40, 40, 10], segmentation=[], attributes={"occluded": False, "rotation": 90})
        plain.update(bbox=[5, 6, 7, 8], segmentation=[], iscrowd=1, attributes={"occluded": True})
        plain["keypoints"] = [8, 9, 2]
        document["categories"][1]["keypoints"] = ["tip"]

    wf.save(wf.Compose([wf.Pad((3, 0))]), tmp_path / "pad.json")
    assert augment(datasets.coco(tmp_path / "set", 1, as_cvat_exports), recipe=tmp_path / "pad.json") == 0
    turned, plain = list(COCO(tmp_path / "out" / "annotations.json").anns.values())[:2]
    assert (turned["bbox"], turned["area"], len(turned["keypoints"])) == ([48, 25, 10, 40], 400, 9)
    assert turned["attributes"] == {"occluded": False, "rotation": 0}
    assert (plain["bbox"], plain["iscrowd"], plain["keypoints"]) == ([8, 6, 7, 8], 1, [11, 9, 2])
    assert plain["attributes"] == {"occluded": True} and not plain.get("segmentation")


def test_each_category_is_mirrored_by_its_own_skeleton(augment, tmp_path):
    def two_skeletons(document):
        first, second = document["annotations"]
        first["keypoints"] = [10, 1, 2, 20, 2, 2, 30, 3, 2]
        second["keypoints"] = [*first["keypoints"], 40, 4, 1]
        document["categories"][1]["keypoints"] = ["nose", "tail", "left_paw", "right_paw"]

    wf.save(wf.Compose([wf.HorizontalFlip(p=1)]), tmp_path / "flip.json")
    assert augment(datasets.coco(tmp_path / "set", 1, two_skeletons), recipe=tmp_path / "flip.json") == 0
    written = list(COCO(tmp_path / "out" / "annotations.json").anns.values())
    assert [entry["keypoints"][1::3] for entry in written[:2]] == [[2, 1, 3], [1, 2, 4, 3]]


@pytest.mark.parametrize("task", ["detect", "segment", "pose", "obb"])
def test_yolo_stays_yolo(augment, tmp_path, task):
    assert augment(datasets.yolo(tmp_path / "set", task)) == 0
    written = wf.YoloDataset(
        tmp_path / "out", targets=["bboxes", "labels"], transform=wf.Compose([], wf.BboxParams("pascal_voc"))
    )
    assert (len(written), written.task, written.classes, written.report.total("skipped")) == (
        12,
        task,
        tuple(datasets.NAMES),
        0,
    )
    for item in written:
        assert_boxes_hold_their_patches(item["image"], item["bboxes"], item["labels"])


def test_folders_stay_folders(augment, tmp_path):
    images, masks = datasets.with_masks(tmp_path / "set")
    assert (
        augment(images, "--masks", masks)
        == augment(datasets.classes(tmp_path / "classes"), out="views", recipe="simclr")
        == 0
    )
    written = wf.MaskFolders(tmp_path / "out" / "images", tmp_path / "out" / "masks")
    assert len(written) == 12 and all((item["mask"] != ids_in(item["image"])).mean() < 0.03 for item in written)
    assert np.bincount(wf.ClassFolders(tmp_path / "views").labels).tolist() == [8, 8, 8]


def test_shards_add_up_to_the_whole(augment, tmp_path):
    path = datasets.coco(tmp_path / "set")
    assert augment(path) == 0
    assert augment(path, "--shard", "1/2", out="shards") == augment(path, "--shard", "0/2", out="shards") == 0
    assert results(tmp_path / "out") == results(tmp_path / "shards")


def test_overwrites_only_when_told(augment, tmp_path, capsys):
    path = datasets.coco(tmp_path / "set")
    assert augment(path, "--copies", 3) == 0
    (tmp_path / "out" / "notes.txt").write_text("mine")
    before = digest(tmp_path)
    assert (
        augment(path, "--seed", 1)
        == augment(path, "--overwrite", out="set")
        == augment(path, "--overwrite", out=".")
        == 1
    )
    assert "--overwrite" in capsys.readouterr().err and digest(tmp_path) == before
    assert augment(path, "--seed", 1, "--overwrite") == 0 and len(results(tmp_path / "out")) == 12 + 2


def test_an_edited_polygon_makes_another_run(augment, tmp_path, capsys):
    path = datasets.coco(tmp_path / "set")
    assert augment(path) == 0
    document = json.loads(path.read_bytes())
    ring = document["annotations"][0]["segmentation"][0]
    ring[:] = ring[2:] + ring[:2]
    path.write_text(json.dumps(document))
    assert augment(path) == 1 and "have changed" in capsys.readouterr().err
    assert augment(path, "--overwrite") == 0


def test_writes_nothing_outside_whatever_a_file_name_says(augment, tmp_path):
    path = datasets.coco(
        tmp_path / "set", change=lambda document: document["images"][0].update(file_name="../../set/images/é 0.PNG")
    )
    before = digest(tmp_path)
    assert augment(path) == 0
    assert {name: content for name, content in digest(tmp_path).items() if name.parts[0] != "out"} == before
    assert all(
        "/" not in entry["file_name"] for entry in json.loads((tmp_path / "out/annotations.json").read_text())["images"]
    )


def test_a_bad_file_is_counted_named_or_skipped(augment, tmp_path, capsys):
    path = datasets.yolo(tmp_path / "set")
    assert main(["inspect", str(path)]) == 0 and "6 images" in capsys.readouterr().out
    (bad := tmp_path / "set/images/train/3.png").write_bytes(bad.read_bytes()[:90])
    (tmp_path / "set/labels/train/1.txt").write_text("0 0.5 0.5 1.02 0.2\n1 0.5 0.5 0 0")
    assert main(["inspect", str(path)]) == 1
    printed = capsys.readouterr().out
    assert all(part in printed for part in ("Repaired: 1", "Skipped: 1", "Refused: 1", "1.txt, line 2", "3.png"))
    with pytest.warns(UserWarning, match="left out"):
        assert augment(path) == 1 and "3.png" in capsys.readouterr().err
        assert augment(path, "--skip-bad") == 0 and len(wf.YoloDataset(tmp_path / "out")) == 10


def test_bench_and_preview_take_a_dataset(tmp_path, capsys):
    path = str(datasets.coco(tmp_path))
    assert main(["bench", "imagenet", path, "--seconds", "1"]) == 0
    printed = capsys.readouterr().out
    assert all(word in printed for word in ("images per second", "decoding", "labels", "pixels"))
    assert main(["preview", path, "--recipe", "yolo", "--draws", "3", "--out", str(tmp_path / "sheet.png")]) == 0
    assert (np.array(Image.open(tmp_path / "sheet.png")) == (0, 230, 118)).all(axis=-1).sum() > 200  # the second box
    assert main(["bench", "yoloo", path]) == main(["inspect", path, "--split", "val"]) == 1
    assert "did you mean 'yolo'" in capsys.readouterr().err
