"""Small datasets on disk. Each object is a patch of its class's own channel on black, so pixels can check labels."""

import hashlib
import json

import numpy as np
from PIL import Image, ImageDraw

NAMES = ["red", "grün", "blue"]
IDS = [0, 3, 90]
JOINTS = ["left_top", "right_top", "middle"]


def scene(index):
    """Return a picture, and the label and corners of each of its two rectangles."""
    rng = np.random.default_rng(index)
    width, height = rng.integers(90, 130, 2).tolist()
    picture = Image.new("RGB", (width, height))
    objects = []
    for half in range(2):
        x0 = half * width // 2 + int(rng.integers(4, 10))
        y0 = int(rng.integers(4, 40))
        x1 = x0 + int(rng.integers(20, 32))
        y1 = y0 + int(rng.integers(20, 45))
        label = (index + half) % 3
        ImageDraw.Draw(picture).rectangle(
            (x0, y0, x1 - 1, y1 - 1), tuple(255 * (channel == label) for channel in range(3))
        )
        objects.append((label, (x0, y0, x1, y1)))
    return picture, objects


def ring_of(x0, y0, x1, y1):
    return [x0, y0, x1, y0, x1, y1, x0, y1]


def joints_of(x0, y0, x1, y1):
    return [x0 + 4, y0 + 4, 2, x1 - 5, y0 + 4, 2, (x0 + x1) // 2, (y0 + y1) // 2, 1]


def save(picture, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    picture.save(path)


def coco(folder, count=6, change=lambda document: None):
    """Write a COCO dataset, and return its file. `change` may edit the document before it is written."""
    categories = [{"id": id, "name": name, "keypoints": JOINTS} for id, name in zip(IDS, NAMES)]
    document = {"images": [], "annotations": [], "categories": categories}
    for index in range(count):
        picture, objects = scene(index)
        save(picture, folder / "images" / f"é {index}.PNG")
        document["images"].append(
            {"id": index, "file_name": f"é {index}.PNG", "width": picture.width, "height": picture.height}
        )
        for label, (x0, y0, x1, y1) in objects:
            shapes = {"segmentation": [ring_of(x0, y0, x1, y1)], "keypoints": joints_of(x0, y0, x1, y1)}
            entry = {"id": len(document["annotations"]) + 1, "image_id": index, "category_id": IDS[label], "iscrowd": 0}
            document["annotations"].append({**entry, "bbox": [x0, y0, x1 - x0, y1 - y0], **shapes})
    change(document)
    (folder / "annotations.json").write_text(json.dumps(document, indent=1))
    return folder / "annotations.json"


def yolo(folder, task="detect", count=6):
    (folder / "labels" / "train").mkdir(parents=True)
    for index in range(count):
        (picture, objects) = scene(index)
        lines = []
        save(picture, folder / "images" / "train" / f"{index}.png")
        for label, (x0, y0, x1, y1) in objects:
            numbers = (
                ring_of(x0, y0, x1, y1)
                if task in ("segment", "obb")
                else [(x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0]
            )
            shares = (np.reshape(numbers, (-1, 2)) / picture.size).ravel().tolist()
            if task == "pose":
                shares += (np.reshape(joints_of(x0, y0, x1, y1), (3, 3)) / (*picture.size, 1)).ravel().tolist()
            lines.append(" ".join(map(str, [label, *shares])))
        (folder / "labels" / "train" / f"{index}.txt").write_text("\n".join(lines))
    skeleton = "kpt_shape: [3, 3]\nflip_idx: [1, 0, 2]\n" if task == "pose" else ""
    (folder / "data.yaml").write_text(
        f"train: images/train\ntask: {task}\nnames: [{', '.join(NAMES)}]\n{skeleton}", "utf-8"
    )
    return folder / "data.yaml"


def classes(folder, count=6, extension="jpg"):
    for index in range(count):
        picture, objects = scene(index)
        save(picture, folder / NAMES[objects[0][0]] / f"{index:03}.{extension}")
    return folder


def with_masks(folder, count=6):
    for index in range(count):
        picture, _ = scene(index)
        save(picture, folder / "images" / f"{index}.png")
        mask = Image.fromarray(ids_in(np.array(picture)))
        mask.putpalette([0, 0, 0, 9, 200, 9, 200, 9, 9, 70, 70, 70])
        save(mask, folder / "masks" / f"{index}_mask.PNG")
    return folder / "images", folder / "masks"


def ids_in(image, least_chroma=70):
    """Return the id of each pixel: 0 for black or grey, and otherwise 1 + the label."""
    image = np.asarray(image).astype(int)
    return np.uint8(np.where(np.ptp(image, axis=-1) > least_chroma, image.argmax(axis=-1) + 1, 0))


def assert_boxes_hold_their_patches(image, corners, labels):
    """Each box is filled with its colour, and no sizeable patch is without a box."""
    found = ids_in(image)
    boxed = np.zeros(image.shape[:2], bool)
    for box, label in zip(np.rint(corners).astype(int), labels, strict=True):
        x0, y0, x1, y1 = box.clip(0)
        assert (ids_in(image, 35)[y0 + 2 : max(y1 - 2, 0), x0 + 2 : max(x1 - 2, 0)] == label + 1).all()
        boxed[max(y0 - 1, 0) : y1 + 1, max(x0 - 1, 0) : x1 + 1] = True
    assert ((found > 0) & ~boxed).mean() < 0.025


def digest(folder):
    return {
        path.relative_to(folder): hashlib.sha256(path.read_bytes()).digest()
        for path in folder.rglob("*")
        if path.is_file()
    }
