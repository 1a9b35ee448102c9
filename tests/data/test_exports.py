"""Datasets in the shapes that CVAT, Label Studio, Roboflow, VOC and Ultralytics give them."""

import json
import os

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image
from pycocotools.coco import COCO

import warpfold as wf
from warpfold.cli import main

BRUSH = {"iscrowd": 1, "bbox": [10, 0, 20, 80], "segmentation": {"size": [80, 100], "counts": [800, 1600, 5600]}}
BOX = {"iscrowd": 0, "bbox": [20, 35, 60, 10], "segmentation": []}
CVAT = {"attributes": {"occluded": False}}
ROW = "0 0.5 0.5 0.2 0.2"
FLIP = wf.Compose([wf.HorizontalFlip(p=1)])


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    (tmp_path / "home").mkdir()
    monkeypatch.chdir(tmp_path / "home")
    monkeypatch.setenv("YOLO_CONFIG_DIR", str(tmp_path / "settings"))


def put(*paths, level=0, text=ROW):
    """A text file, or a picture of one grey level."""
    for path in paths:
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
        if path.endswith(".png"):
            Image.new("RGB", (100, 80), (level,) * 3).save(path)
        else:
            with open(path, "w") as file:
                file.write(text)
    return paths[0]


def coco(*annotations, categories=({"id": 1, "name": "log"},), names=("a.png",), path="set/result.json"):
    put("set/images/a.png")
    rows = [{"id": id, "image_id": 0, "category_id": 1, **row} for id, row in enumerate(annotations)]
    images = [{"id": id, "file_name": name, "width": 100, "height": 80} for id, name in enumerate(names)]
    return put(path, text=json.dumps({"images": images, "annotations": rows, "categories": categories}))


@pytest.mark.parametrize("rows", [[BRUSH], [{**BRUSH, **CVAT}, {**BOX, **CVAT}]], ids=["all", "CVAT's"])
def test_brush_masks_that_are_marked_as_crowds_are_not_dropped_unasked(rows):
    path = coco(*rows)
    with pytest.raises(wf.DatasetError, match=r'annotations\[0\].*crowds="objects"'):
        wf.CocoDataset(path, errors="skip")
    item = wf.CocoDataset(path, targets=["masks", "iscrowd"], crowds="objects")[0]
    assert item["iscrowd"].tolist() == [0] * len(rows) and item["masks"][0].sum() == 1600
    assert wf.CocoDataset(path, targets=["iscrowd"])[0]["iscrowd"][0] == 1
    with pytest.warns(UserWarning, match="a crowd"):
        assert len(wf.CocoDataset(path, crowds="skip")[0]["bboxes"]) == len(rows) - 1


def test_all_that_is_left_out_is_counted():
    path = coco(BRUSH, BOX, {**BRUSH, "iscrowd": 0})
    with pytest.warns(UserWarning, match="left out"):
        dataset = wf.CocoDataset(path, targets=["polygons"])
    assert len(dataset[0]["bboxes"]) == 2
    assert (dataset.report.total("skipped"), dataset.report.total("repaired")) == (2, 1)
    whole = wf.CocoDataset(path, targets=["iscrowd"])
    assert (whole.by_object().report.total("skipped"), whole.report.total("skipped")) == (1, 0)


@pytest.mark.parametrize("degrees", [30, 90, 200.5, "-15"])
def test_a_rotated_box_is_opencvs_rotated_rectangle(degrees):
    corners = cv2.boxPoints(((50, 40), (60, 10), float(degrees)))
    path = coco({**BOX, "attributes": {"rotation": degrees}})
    np.testing.assert_allclose(wf.CocoDataset(path)[0]["bboxes"], [[*corners.min(0), *np.ptp(corners, 0)]], atol=1e-3)
    ((ring,),) = wf.CocoDataset(path, targets=["polygons"])[0]["polygons"]
    np.testing.assert_allclose(np.roll(ring, 1, 0), corners, atol=1e-3)


def test_a_rotation_applies_once():
    turned = {"attributes": {"rotation": 90}}
    path = coco({**BOX, **turned}, {**BRUSH, "iscrowd": 0, **turned})
    boxes = [[45, 10, 10, 60], BRUSH["bbox"]]
    assert wf.CocoDataset(path)[0]["bboxes"].tolist() == boxes
    wf.save(wf.Compose([]), "recipe.json")
    assert main(["augment", "recipe.json", path, "--out", "out"]) == 0
    written = list(COCO("out/annotations.json").anns.values())
    assert [entry["bbox"] for entry in written] == boxes and written[0]["attributes"] == {"rotation": 0}


@pytest.mark.parametrize(
    "name",
    [
        "images\\a.png",
        "..\\..\\label-studio\\media\\upload\\4\\a.png",
        "../../media/upload/4/0c1f22ab-a.png",
        "images/0c1f22ab__a.png",
        "/data/upload/4/a.png",
        "/data/local-files/?d=a.png",
        "/data/local-files/?d=pets%2F%61.png",
        "s3://bucket/pets/a.png",
        "https://example.com/data/upload/4/%61.png?signature=a/b",
    ],
)
@pytest.mark.parametrize("images", [None, "set/images"])
def test_label_studios_paths(name, images):
    assert os.path.samefile(wf.CocoDataset(coco(BOX, names=[name]), images).path(0), "set/images/a.png")


def test_no_image_stands_in_for_another():
    with pytest.raises(wf.DatasetError, match="another's file"):
        wf.CocoDataset(coco(BOX, names=["/left/a.png", "/right/a.png"]))
    with pytest.raises(wf.DatasetError, match="missing"):
        wf.CocoDataset(coco(BOX, names=["val/a.png"]), "set/images")
    assert len(wf.CocoDataset(coco(BOX, names=["/left/a.png"] * 2))) == 2


def test_cvats_subsets_have_their_own_images():
    path = coco(BOX, path="set/annotations/person_keypoints_day_2.json")
    assert os.path.samefile(put("set/images/day_2/a.png"), wf.CocoDataset(path).path(0))


FACE = {"bbox": [10, 10, 30, 30], "keypoints": [30, 20, 2, 20, 20, 2, 25, 30, 2]}
PEN = {"category_id": 2, "bbox": [50, 50, 30, 10], "keypoints": [52, 55, 2, 78, 55, 2]}


def face_and_pen(names):
    face = {"id": 1, "name": "face", "keypoints": ["left_eye", "right_eye", "nose"]}
    return coco(FACE, PEN, categories=[face, {"id": 2, "name": "pen", "keypoints": names}])


def test_each_category_mirrors_its_own_skeleton():
    path, expected = face_and_pen(["tip", "cap"]), [[79, 69], [47, 21]]
    dataset = wf.CocoDataset(path, targets=["keypoints"])
    (batch,) = wf.Loader(dataset, FLIP, 1)
    assert batch["keypoints"][0][:, :2, 0].tolist() == expected
    assert [item["keypoints"][0, :2, 0].tolist() for item in dataset.with_transform(FLIP).by_object()] == expected
    wf.save(wf.Compose(FLIP.transforms, dataset.bbox_params, dataset.keypoint_params), "a.json")
    assert wf.load("a.json")(**dataset[0])["keypoints"][:, :2, 0].tolist() == expected
    assert main(["augment", "a.json", path, "--out", "out"]) == 0
    assert [entry["keypoints"][:4:3] for entry in COCO("out/annotations.json").anns.values()] == expected


def test_augment_keeps_yolos_channels_and_each_classs_skeleton():
    names = "kpt_names: {0: [left_ear, right_ear], 1: [tip, cap]}"
    put(config := yolo("set"), text=f"train: images/train\nnames: [cat, pen]\nchannels: 1\nkpt_shape: [2, 3]\n{names}")
    put("set/labels/train/a.txt", text="\n".join(f"{label}{ROW[1:]} 0.4 0.5 2 0.55 0.5 2" for label in (0, 1)))
    wf.save(FLIP, "recipe.json")
    assert main(["augment", "recipe.json", config, "--out", "out"]) == 0
    written = wf.YoloDataset("out")
    np.testing.assert_allclose(written[0]["keypoints"][..., 0], [[45, 60], [60, 45]], atol=1e-3)
    assert written.mode == "grey" and written.keypoint_params == wf.YoloDataset(config).keypoint_params


@pytest.mark.parametrize("names", [[], ["1", "2"]])
def test_a_skeleton_of_unknown_sides_does_not_take_anothers(names):
    with pytest.raises(ValueError, match="pairs"):
        wf.CocoDataset(face_and_pen(names), targets=["keypoints"], transform=FLIP)[0]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (["JPEGImages/a.png", "Annotations/a.xml", "SegmentationClass/a.png"], "VOC"),
        (["VOC2012/JPEGImages/a.png"], "VOC"),
        (["train/cat/a.png", "valid/cat/a.png"], "splits"),
        (["train2017/a.png", "val2017/a.png", "annotations/a.json"], "splits"),
        (["train/a.png", "train/_annotations.coco.json"], "splits"),
        (["images/a.png", "masks/a.png"], "images beside masks"),
        (["images/a.png", "result.json"], "images beside result.json"),
    ],
)
def test_the_parts_of_a_dataset_are_no_classes(files, cause, capsys):
    put(*(f"set/{name}" for name in files))
    with pytest.raises(wf.DatasetError, match=cause):
        wf.ClassFolders("set")
    assert main(["inspect", "set"]) == 1 and cause in capsys.readouterr().err


def test_classes_may_have_such_names():
    put("a/train/a.png", "a/masks/a.png", "a/no_label/a.png", "b/train/a.png", "b/test/a.png")
    with pytest.warns(UserWarning, match="without a label"):
        assert wf.ClassFolders("a").classes == ("masks", "train")
    assert len(wf.ClassFolders("b", classes=["train", "test"])) == 2


def masks_of(mask, **options):
    put("images/a.png", "masks/a.png")
    mask.resize((100, 80), Image.Resampling.NEAREST).save("masks/a.png")
    return wf.MaskFolders("images", "masks", **options)[0]["mask"][0, ::25].tolist()


def test_colours_tell_the_class_however_the_mask_is_stored():
    mask = Image.fromarray(np.uint8([[0, 1, 1, 0]]))
    mask.putpalette([255, 255, 255, 0, 0, 0])
    colours = [(0, 0, 0), (255, 0, 0), (255, 255, 255)]
    for mode in ("P", "1", "L", "RGB", "RGBA"):
        assert masks_of(mask.convert(mode), colours=colours) == [2, 0, 0, 2]
    assert masks_of(mask) == [0, 1, 1, 0] and masks_of(mask, colours="keep")[0] == [255] * 3
    for indices in ([0, 1, 255, 1], [0, 0, 255, 0]):
        voc = Image.fromarray(np.uint8([indices]))
        voc.putpalette([0, 0, 0, 255, 0, 0] + [224] * 762)
        assert masks_of(voc, colours=colours[:2]) == indices
    with pytest.raises(wf.ImageFileError, match="not among"):
        masks_of(mask, colours=colours[:2])


def test_a_mask_keeps_its_bands():
    put("images/a.png", "masks/.keep")
    tifffile.imwrite("masks/a.tif", bands := np.random.default_rng(0).integers(0, 2, (5, 80, 100), np.uint8))
    np.testing.assert_array_equal(wf.MaskFolders("images", "masks")[0]["mask"], bands.transpose(1, 2, 0))


def yolo(folder, settings="", config=None, level=0):
    put(f"{folder}/images/train/a.png", f"{folder}/labels/train/a.txt", level=level)
    return put(config or f"{folder}/data.yaml", text=f"train: images/train\nnames: [cat]\n{settings}")


def test_yolos_channels(capsys):
    assert wf.YoloDataset(yolo("grey", "channels: 1"))[0]["image"].shape == (80, 100)
    assert wf.YoloDataset("grey", mode="rgb")[0]["image"].shape == (80, 100, 3)
    with pytest.raises(wf.ImageFileError, match=r"3 channels, but .* says 10"):
        wf.YoloDataset(yolo("set", "channels: 10"))[0]
    os.remove("set/images/train/a.png")
    pages = np.random.default_rng(0).integers(0, 256, (10, 80, 100), np.uint8)
    cv2.imwritemulti("set/images/train/a.tiff", list(pages))
    (batch,) = wf.Loader(wf.YoloDataset("set"), FLIP, 1)
    np.testing.assert_array_equal(batch["image"][0], pages.transpose(1, 2, 0)[:, ::-1])
    assert main(["inspect", "set"]) == 0 and "Refused: 0" in capsys.readouterr().out
    with pytest.raises(wf.DatasetError, match="line 3: channels"):
        wf.YoloDataset(yolo("set", "channels: many"))


@pytest.mark.parametrize("home", ["pets", "datasets/pets", "../datasets/pets", "../disk/pets", "configs/pets"])
def test_yolos_path_starts_where_ultralytics_or_the_exporter_starts_it(home):
    put("../settings/settings.json", text=json.dumps({"datasets_dir": os.path.abspath("../disk")}))
    yolo("configs", level=1)  # another dataset, beside the file
    config = yolo(home, "path: pets", "configs/pets.yaml", level=2)
    assert wf.YoloDataset(config)[0]["image"].max() == 2


def test_a_path_that_leads_to_two_datasets_is_refused():
    yolo("datasets/pets")
    with pytest.raises(wf.DatasetError, match=r"line 3: path: .* or .*absolute"):
        wf.YoloDataset(yolo("pets", "path: pets", "pets.yaml"))
    yolo(".", level=1)
    assert wf.YoloDataset(yolo("set", "path: .", level=2))[0]["image"].max() == 2


@pytest.mark.parametrize(
    ("train", "val", "extras"),
    [
        ("obj_Train_data", "obj_Validation_data", {"obj.names": "cat\n"}),
        ("train", "valid", {"train/_darknet.labels": "cat"}),
        (
            "images/train2017",
            "images/val2017",
            {"pets.yaml": "train: images/train2017\nval: images/val2017\nnames: [cat]"},
        ),
        ("images/train2017", "images/val2017", {"classes.txt": "cat"}),
        (
            "images/Train",
            "images/Validation",
            {
                "data.yaml": "Train: Train.txt\nValidation: Validation.txt\nnames: {0: cat}\npath: .",
                "Train.txt": "data/images/Train/a.png",
                "Validation.txt": "data/images/Validation/a.png",
            },
        ),
    ],
)
def test_yolos_splits_stay_apart(train, val, extras):
    for level, folder in enumerate((train, val)):
        put(f"set/{folder}/a.png", f"set/{folder.replace('images', 'labels')}/a.txt", level=level)
    for name, text in extras.items():
        put(f"set/{name}", text=text)
    for level, split in enumerate(("train", "val")):
        dataset = wf.YoloDataset("set", split)
        assert [item["image"].max() for item in dataset] == [level] and dataset.classes == ("cat",)
        assert len(dataset[0]["bboxes"]) == 1 and not dataset.report.total("skipped")


def test_an_empty_list_of_classes_is_named():
    put("set/a.png", "set/a.txt")
    put("set/classes.txt", text="")
    with pytest.raises(wf.DatasetError, match=r"classes\.txt: it is empty"):
        wf.YoloDataset("set")


def test_a_label_file_beside_no_image_is_counted():
    put("set/a.png", "set/a.txt", "set/b.txt", "set/train.txt")
    with pytest.warns(UserWarning, match=r"b\.txt: a label file without an image$"):
        wf.YoloDataset("set")


def test_joints_are_no_polygon_and_their_names_give_their_sides():
    config = yolo("set")
    put("set/labels/train/a.txt", text=f"{ROW} 0.4 0.5 2 0.55 0.5 1")
    with pytest.raises(wf.DatasetError, match="kpt_shape"):
        wf.YoloDataset(config)
    put(config, text="train: images/train\nnames: [cat]\nkpt_shape: [2, 3]\nkpt_names: {0: [left_ear, right_ear]}")
    np.testing.assert_allclose(wf.YoloDataset(config, transform=FLIP)[0]["keypoints"], [[[45, 40, 1], [60, 40, 2]]])


def test_inspect_counts_an_animations_other_frames(capsys):
    put("set/cat/b.png")
    Image.new("L", (9, 9)).save("set/cat/a.gif", save_all=True, append_images=[Image.new("L", (9, 9), 99)])
    assert main(["inspect", "set"]) == 0 and "1 x an animation" in capsys.readouterr().out
