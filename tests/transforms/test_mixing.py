"""Shuffled tiles, mosaics, overlays and text, with the metadata that they take."""

from collections import Counter

import albumentations
import numpy as np
import pytest
from scipy import ndimage

import warpfold as wf

from tests.support.fonts import FONT
from tests.support.pictures import as_type, blob, distance, photo, smooth, speckle

LABELS = {
    "bbox_params": wf.BboxParams("pascal_voc", ["labels"]),
    "keypoint_params": wf.KeypointParams("xy", origin="corner"),
}
GRID = {"target_size": (100, 120), "cell_shape": (60, 80), "center_range": (0.3, 0.3), "p": 1}


def flat(value, height=30, width=40):
    return np.full((height, width, 3), value, np.uint8)


def test_a_shuffle_moves_whole_tiles_with_their_masks_and_points(backend):
    ids = np.arange(13 * 17, dtype=np.int32).reshape(13, 17)
    augment = wf.Compose([wf.RandomGridShuffle((3, 4), p=1)], backend=backend, keypoint_params=wf.KeypointParams("xy"))
    points = np.array([(x, y, ids[y, x]) for y in range(13) for x in range(17)], float)
    result = augment(image=ids.astype(np.uint8), mask=ids, keypoints=points, key=0)
    np.testing.assert_array_equal(result["image"], result["mask"])
    np.testing.assert_array_equal(np.sort(result["mask"], axis=None), ids.ravel())
    assert (result["mask"] != ids).any()
    assert (np.diff(result["mask"], axis=1) != 1).any(axis=0).sum() <= 3
    assert (np.diff(result["mask"], axis=0) != 17).any(axis=1).sum() <= 2
    x, y, labels = result["keypoints"].astype(int).T
    assert len(labels) == ids.size and (result["mask"][y, x] == labels).all()


def test_every_order_of_tiles_is_as_likely():
    augment = wf.Compose([wf.RandomGridShuffle((1, 3), p=1)], seed=0)
    counts = Counter(augment(image=np.uint8([[0, 1, 2]]))["image"].tobytes() for _ in range(600))
    assert len(counts) == 6 and min(counts.values()) > 70


def test_a_box_across_tiles_becomes_one_for_each():
    mask = np.zeros((20, 40), np.uint8)
    mask[5:9, 15:28] = 1
    augment = wf.Compose([wf.RandomGridShuffle((1, 2), p=1)], **LABELS)
    results = [augment(image=mask, bboxes=[(15, 5, 28, 9)], labels=["a"], key=key) for key in range(8)]
    swapped = next(result for result in results if result["image"][5, 0])
    assert sorted(map(tuple, swapped["bboxes"])) == [(0, 5, 8, 9), (35, 5, 40, 9)] and swapped["labels"] == ["a", "a"]


@pytest.mark.parametrize("fit_mode", ["cover", "contain"])
@pytest.mark.parametrize("grid", [(2, 2), (3, 4)])
def test_a_mosaic_is_albumentations(grid, fit_mode, backend):
    other = {"image": smooth(), "mask": np.full((61, 83), 2, np.uint8)}
    arguments = {**GRID, "grid_yx": grid, "fit_mode": fit_mode, "fill": (9, 9, 9), "fill_mask": 7}
    data = {"image": photo(70, 60), "mask": np.ones((70, 60), np.uint8), "mosaic_metadata": [other] * 12}
    expected = albumentations.Mosaic(**arguments)(**data)
    result = wf.Compose([wf.Mosaic(**arguments)], backend=backend)(**data)
    assert distance(result["image"], expected["image"]) < 0.5
    np.testing.assert_array_equal(result["mask"], expected["mask"])


@pytest.mark.parametrize("offered", [0, 2, 3, 6])
def test_a_mosaic_uses_each_item_once_and_fills_up_with_the_sample(offered):
    augment, seen = wf.Compose([wf.Mosaic(**GRID)], seed=0), set()
    others = [{"image": flat(value)} for value in range(1, offered + 1)]
    for _ in range(60):
        corners = augment(image=flat(0), mosaic_metadata=others)["image"][::99, ::119, 0].ravel().tolist()
        assert corners[0] == 0 and len(set(corners)) == min(offered, 3) + 1
        seen |= set(enumerate(corners))
    assert len(seen) == 1 + 3 * (offered + (offered < 3))


def test_a_mosaic_carries_each_samples_labels():
    def sample(label, height, width):
        x, y = 0.52 * width, 0.47 * height
        return {
            "image": blob(height, width, x, y),
            "mask": np.full((height, width), label),
            "bboxes": [(x - 2, y - 2, x + 2, y + 2)],
            "labels": [label],
            "keypoints": [(x, y)],
        }

    augment = wf.Compose([wf.Mosaic(**GRID), wf.HorizontalFlip(p=1)], **LABELS)
    result = augment(**sample(1, 45, 60), mosaic_metadata=[sample(2, 60, 80), sample(3, 90, 120), sample(4, 31, 41)])
    assert sorted(result["labels"]) == [1, 2, 3, 4]
    for label, box, point in zip(result["labels"], np.array(result["bboxes"]), result["keypoints"], strict=True):
        spot = np.add(ndimage.center_of_mass(result["image"], result["mask"], label)[::-1], 0.5)
        np.testing.assert_allclose([point, (box[:2] + box[2:]) / 2], [spot, spot], atol=0.25)


def test_an_item_without_labels_has_none_and_the_masks_fill():
    augment = wf.Compose([wf.Mosaic(**GRID, fill_mask=255)], **LABELS)
    main = {"image": flat(0), "mask": np.ones((30, 40), np.uint8), "bboxes": [(20, 20, 30, 25)], "labels": ["a"]}
    result = augment(**main, mosaic_metadata=[{"image": flat(1)}] * 3)
    np.testing.assert_array_equal(result["mask"], np.where(result["image"][..., 0], 255, 1))
    assert result["labels"] == ["a"]


def test_cells_must_cover_the_mosaic():
    with pytest.raises(ValueError, match=r"Mosaic.*target_size"):
        wf.Mosaic(cell_shape=(200, 512))


@pytest.mark.parametrize(
    "item",
    [
        {"image": smooth(), "bbox": (0.1, 0.2, 0.4, 0.5), "mask_id": 3},
        {"image": smooth(20, 30), "bbox": (0.3, 0.4, 1, 1, 5), "mask": speckle(73, 115) // 128, "mask_id": 3},
        {"image": smooth(150, 170)},
    ],
)
def test_an_overlay_is_albumentations(item, backend):
    mask = np.ones((121, 163), np.uint8)
    expected = albumentations.OverlayElements(p=1)(image=photo(), mask=mask.copy(), overlay_metadata=item)
    result = wf.Compose([wf.OverlayElements(p=1)], backend=backend)(image=photo(), mask=mask, overlay_metadata=item)
    assert distance(result["image"], expected["image"]) < 0.3
    np.testing.assert_array_equal(result["mask"], expected["mask"])
    assert (mask == 1).all()


def test_an_overlay_without_a_box_lands_anywhere_with_its_mask():
    augment, corners = wf.Compose([wf.OverlayElements(p=1)], seed=0), set()
    item = {"image": flat(9, 3, 3), "mask": np.eye(3, dtype=bool), "mask_id": 9}
    for _ in range(60):
        result = augment(image=flat(0, 4, 5), mask=np.zeros((4, 5), int), overlay_metadata=[item])
        np.testing.assert_array_equal(result["mask"], result["image"][..., 1])
        assert result["mask"].sum() == 27
        corners.add(tuple(np.argwhere(result["mask"])[0]))
    assert corners == set(np.ndindex(2, 3))


def test_an_overlay_hides_the_objects_below_it():
    item = {"image": flat(9), "bbox": (0, 0, 0.5, 1), "mask": np.uint8([[1], [0]])}
    objects = {"bboxes": [(2, 2, 9, 9), (2, 20, 9, 29)], "labels": ["under", "beside"], "keypoints": [(5, 5), (5, 25)]}
    result = wf.Compose([wf.OverlayElements(p=1)], **LABELS)(image=flat(0), overlay_metadata=[item], **objects)
    assert result["labels"] == ["beside"] and np.array_equal(result["keypoints"], [(5, 25)])


def test_an_overlay_is_in_the_images_own_range():
    augment = wf.Compose([wf.OverlayElements(p=1)], value_range=(-1, 1))
    for overlay in (np.full((2, 2), -0.6, np.float32), np.full((2, 2), 51, np.uint8)):
        result = augment(image=np.zeros((2, 2), np.float32), overlay_metadata={"image": overlay})
        np.testing.assert_allclose(result["image"], -0.6, atol=1e-6)


LINE = {"bbox": (0.05, 0.3, 0.95, 0.5), "text": "one two three four five"}


@pytest.mark.parametrize("clear_bg", [False, True])
@pytest.mark.parametrize(
    "image", [photo(), photo()[..., 0].copy(), as_type(photo(), np.float32)], ids=["rgb", "grey", "float"]
)
def test_text_is_albumentations_in_every_pixel(image, clear_bg):
    arguments = {"font_size_fraction_range": (0.7, 0.7), "font_color": (250, 20, 90), "clear_bg": clear_bg, "p": 1}
    result, expected = (
        library.TextImage(FONT, **arguments)(image=image, textimage_metadata=LINE) for library in (wf, albumentations)
    )
    assert distance(result["image"], image) > 1
    np.testing.assert_allclose(result["image"], expected["image"], atol=1 if image.dtype == np.uint8 else 0.005)
    assert result["overlay_data"] == expected["overlay_data"]


def written(draws=40, lines=(LINE,), **arguments):
    augment = wf.Compose([wf.TextImage(FONT, p=1, **arguments)], seed=0)
    return [augment(image=flat(0), textimage_metadata=lines)["overlay_data"] for _ in range(draws)]


def test_edits_change_half_the_words():
    words = LINE["text"].split()
    inserted, deleted, swapped = (
        [line["text"].split() for (line,) in written(augmentations=[edit], stopwords=["so"])]
        for edit in ("insertion", "deletion", "swap")
    )
    assert all(len(new) == 7 and [word for word in new if word != "so"] == words for new in inserted)
    assert all(len(new) == 3 and new == [word for word in words if word in new] for new in deleted)
    assert all(new != words and sorted(new) in ([], sorted(words)) for new in swapped)
    assert all(len(set(map(tuple, each))) > 7 for each in (inserted, deleted, swapped))


def test_a_share_of_the_texts_is_written():
    chosen = [{line["bbox_index"] for line in lines} for lines in written(lines=[LINE] * 5, fraction_range=(0.5, 0.5))]
    assert set(map(len, chosen)) == {2} and set().union(*chosen) == set(range(5))
    assert written(1, lines=[]) == [[]]


def test_a_missing_font_is_named(tmp_path):
    with pytest.raises(ValueError, match=r"TextImage: font_path.*nothing\.ttf"):
        wf.TextImage(tmp_path / "nothing.ttf", p=1)(image=photo(), textimage_metadata=LINE)


MOSAIC, OVERLAY, TEXT = wf.Mosaic(**GRID), wf.OverlayElements(p=1), wf.TextImage(FONT, p=1)
GOOD = {**LINE, "image": flat(1)}


@pytest.mark.parametrize("transform", [MOSAIC, OVERLAY, TEXT], ids=["mosaic", "overlay", "text"])
def test_metadata_must_be_a_list_of_dicts(transform):
    name, key = type(transform).__name__, transform.metadata_key
    for data, message in (
        ({}, ": missing"),
        ({key: 3}, ": expected a list"),
        ({key: [GOOD, 3]}, r"\[1\]: expected a dict"),
    ):
        with pytest.raises(ValueError, match=f"{name}: {key}{message}"):
            transform(image=flat(0), **data)


@pytest.mark.parametrize(
    ("transform", "fault", "message"),
    [
        (MOSAIC, {"image": None}, "image: missing"),
        (MOSAIC, {"image": 5}, "image: expected a NumPy array"),
        (MOSAIC, {"image": "a.png"}, "a.png: No such file"),
        (MOSAIC, {"image": flat(1)[..., 0]}, "image: is uint8 with 1 channels"),
        (MOSAIC, {"mask": np.ones((3, 3), np.uint8)}, "mask: its size"),
        (MOSAIC, {"mask": np.ones((30, 40))}, "mask: is float64"),
        (OVERLAY, {"image": flat(1)[..., :2]}, "image: has 2 channels"),
        (OVERLAY, {"bbox": (2, 3, 20, 20)}, "bbox: expected .* shares"),
        (OVERLAY, {"bbox": (0.5, 0, 0.2, 1)}, "bbox: .* reversed"),
        (OVERLAY, {"bbox": None, "mask": np.ones((3, 3))}, "mask: its size"),
        (OVERLAY, {"mask_id": "cat"}, "mask_id: expected a number"),
        (TEXT, {"bbox": 4}, "bbox: expected"),
        (TEXT, {"text": None}, "text: missing"),
        (TEXT, {"text": 12}, "text: expected a string"),
    ],
)
def test_a_bad_item_is_named(transform, fault, message):
    data = {transform.metadata_key: [GOOD, {**GOOD, **fault}]}
    with pytest.raises(ValueError, match=rf"{type(transform).__name__}: {transform.metadata_key}\[1\]: {message}"):
        transform(image=flat(0), mask=np.ones((30, 40), np.uint8), **data)
