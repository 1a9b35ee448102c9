"""`warpfold report` and `warpfold preview --steps`, against arithmetic and against the pipeline's own calls."""

import base64
import io
import json
import random
import re
import shlex
import sys
from html.parser import HTMLParser
from itertools import pairwise
from xml.etree.ElementTree import TreeBuilder

import nibabel
import numpy as np
import pytest
from PIL import Image

import warpfold as wf
from warpfold.cli import main
from warpfold.cli.drawing import Drawer
from warpfold.cli.pictures import CELL, GAP
from warpfold.cli.watching import shown
from warpfold.data import CocoDataset

from tests.support import datasets
from tests.support.pictures import photo
from tests.support.scans import phantom

HOSTILE = '<script>alert("1")</script> & <img src=//x>'
THIS = sys.modules[__name__]


class Page(HTMLParser):
    """The page as a tree, read by a parser that knows nothing of how it was written."""

    def __init__(self, path):
        super().__init__()
        self.builder = TreeBuilder()
        self.feed(path.read_text("utf-8"))
        self.root = self.builder.close()

    def handle_starttag(self, tag, attrs):
        self.builder.start(tag, dict(attrs))
        if tag in ("meta", "img"):
            self.builder.end(tag)

    def handle_endtag(self, tag):
        self.builder.end(tag)

    def handle_data(self, data):
        self.builder.data(data)

    def section(self, name):
        return self.root.find(f".//section[@id='{name}']")

    def rows(self, name):
        return [list(map(text, row)) for row in self.section(name).iter("tr") if row[0].tag == "td"]

    def table(self, name):
        return {first: rest for first, *rest in self.rows(name)}

    def galleries(self, name):
        """Return the figures under each heading of a section."""
        parts = list(self.section(name))
        return {part.text.strip(): list(grid) for part, grid in pairwise(parts) if part.tag == "h3"}


def text(element):
    return "".join(element.itertext())


def pixels(figure):
    return np.array(Image.open(io.BytesIO(base64.b64decode(figure.find("img").get("src").partition(",")[2]))))


def key_of(figure):
    return tuple(map(int, re.findall(r"\d+", figure.find(".//code").text)))


@pytest.fixture
def squares(tmp_path):
    """Two grey pictures of 100x100, with a cat on the left and a dog on the right. The dog's joints lie 10 apart."""
    joints = ["left_eye", "right_eye", "nose"]
    categories = [{"id": 1, "name": "cat", "keypoints": joints}, {"id": 2, "name": HOSTILE, "keypoints": joints}]
    document = {"images": [], "annotations": [], "categories": categories}
    for index, level in enumerate([51, 102]):
        name = f"a&b'{index}.png"
        datasets.save(Image.new("RGB", (100, 100), (level,) * 3), tmp_path / "images" / name)
        document["images"].append({"id": index, "file_name": name, "width": 100, "height": 100})
        for label, x, visibility in ((1, 10, 0), (2, 60, 1)):
            shapes = {"bbox": [x, 10, 30, 30], "keypoints": [x + 5, 20, 2, x + 15, 20, 2, x + 25, 20, visibility]}
            document["annotations"].append({"id": 2 * index + label, "image_id": index, "category_id": label, **shapes})
    (tmp_path / "it's.json").write_text(json.dumps(document))
    return tmp_path / "it's.json"


@pytest.fixture
def address(monkeypatch):
    """Give a pipeline a name in this module."""

    def named(pipeline):
        monkeypatch.setattr(sys, "path", sys.path[:])
        monkeypatch.setattr(THIS, "RECIPE", pipeline, raising=False)
        return f"{__name__}:RECIPE"

    return named


@pytest.fixture
def report(tmp_path, address):
    def page(recipe, dataset, *flags, draws=4):
        recipe = recipe if isinstance(recipe, str) else address(recipe)
        words = ["report", recipe, dataset, "--draws", draws, "--out", tmp_path / "report.html", *flags]
        assert main(list(map(str, words))) == 0
        return Page(tmp_path / "report.html")

    return page


class Darken(wf.ImageOnlyTransform):
    """It draws from the global generator, as many users' transforms do."""

    def __init__(self, factors=(0.2, 1.0), p=1):
        super().__init__(p=p)
        self.factors = factors

    def get_params(self):
        return {"factor": random.uniform(*self.factors), "note": "<b>", "table": np.zeros(9)}

    def apply(self, img, factor, **params):
        return np.uint8(np.rint(img * factor))


class Upside(wf.DualTransform):
    def apply(self, img, **params):
        return img[::-1]

    def apply_to_bboxes(self, bboxes, **params):
        return np.column_stack([bboxes[:, 0], 1 - bboxes[:, 3], bboxes[:, 2], 1 - bboxes[:, 1], bboxes[:, 4:]])


def test_losses_fill_scale_and_brightness_are_those_of_arithmetic(report, squares):
    geometry = [wf.HorizontalFlip(p=1), wf.Crop(30, 0, 80, 100), wf.Resize(200, 100)]
    padding = wf.PadIfNeeded(200, 125, position="top_left", fill=0.5)
    page = report(wf.Compose([*geometry, wf.InvertImg(p=1), wf.Normalize(), padding, wf.ToTensorV2()]), squares)
    # The crop shows x from 20 to 70 of the input: one of the cat's two joints, and one of the dog's three.
    assert page.rows("lost") == [
        ["cat", "4", "0", "0%", "8", "4", "50.0%"],
        [HOSTILE, "4", "0", "0%", "12", "8", "66.7%"],
    ]
    spreads = page.table("fill")
    assert spreads["Fill"] == ["20.0%"] * 6 and spreads["Scale"] == ["2\N{MULTIPLICATION SIGN}"] * 6
    assert spreads["Brightness"] == ["0.60", "0.60", "0.70", "0.80", "0.80", "0.70"]
    assert spreads["Brightness of the input"][::2] == ["0.20", "0.30", "0.40"]
    assert [row[0] for row in page.rows("transforms")][-3:] == ["Normalize", "PadIfNeeded", "ToTensorV2"]


@pytest.mark.parametrize(
    ("transforms", "cat", "dog", "fill"),
    [
        ([wf.Crop(0, 0, 50, 100)], "4 0 8 0", "4 4 12 12", "0%"),
        # Copies of the cat make up for no dog, and the mirror image of one eye is not the other.
        ([wf.Crop(20, 0, 50, 100), wf.Pad((30, 0), border_mode="reflect")], "4 0 8 4", "4 4 12 12", "0%"),
        ([wf.CoarseDropout((1, 1), (100, 100), (100, 100), p=1)], "4 4 8 8", "4 4 12 12", "100%"),
        ([wf.Mosaic((1, 2), (100, 200), (100, 100), p=1), wf.Crop(0, 0, 150, 100)], "8 0 16 0", "8 4 24 12", "0%"),
        ([wf.Mosaic((1, 2), (200, 200), (200, 100), fit_mode="contain", p=1)], "8 0 16 0", "8 0 24 0", "50.0%"),
        # The partner loses its dog, and has fill only on the right, where this sample has some too.
        (
            [wf.Pad((0, 0, 100, 0)), wf.SampleMixUp([wf.Crop(0, 0, 50, 100), wf.Pad((0, 0, 150, 0))], p=1)],
            "8 0 16 0",
            "8 4 24 12",
            "50.0%",
        ),
    ],
)
def test_copies_holes_and_partners_are_counted(report, squares, transforms, cat, dog, fill):
    page = report(wf.Compose(transforms), squares)
    counts = {name: " ".join(row[index] for index in (0, 1, 3, 4)) for name, row in page.table("lost").items()}
    assert counts == {"cat": cat, HOSTILE: dog} and page.table("fill")["Fill"][-1] == fill


def test_each_place_fires_as_often_as_in_the_pipelines_own_calls(report, squares):
    def recipe(flip):
        inner = wf.Sequential([wf.InvertImg(p=0.5), wf.OneOf([wf.ToGray(p=1), wf.Transpose(p=3 / 4)], p=0.8)], p=0.6)
        return [wf.VerticalFlip(p=0.3), inner, flip, flip]

    page = report(wf.Compose(recipe(wf.HorizontalFlip()), seed=1), squares, "--seed", 7, draws=40)
    replayed = wf.ReplayCompose([*recipe(wf.HorizontalFlip())[:3], wf.HorizontalFlip()], seed=7)

    def flags(node):
        return [flag for member in node.get("transforms", ()) for flag in (member["applied"], *flags(member))]

    expected = np.sum([flags(replayed(image=photo(), key=key)["replay"]) for key in range(40)], axis=0)
    assert [int(row[2]) for row in page.rows("transforms")] == expected.tolist() and len(set(expected)) > 4


def test_the_extremes_are_the_true_ones_and_their_command_repeats_them(report, tmp_path):
    path = datasets.coco(tmp_path / "it's", count=1)
    recipe = wf.Compose([wf.Affine((0.4, 1), rotate=30, fill=(1, 2, 3), interpolation="nearest", p=1)])
    wf.save(recipe, tmp_path / "a recipe.yaml")
    page = report(str(tmp_path / "a recipe.yaml"), path, "--seed", 3, draws=12)
    recipe.seed = 3
    images = [recipe(image=CocoDataset(path)[0]["image"], key=key)["image"] for key in range(12)]
    fills = [(image == (1, 2, 3)).all(axis=2).mean() for image in images]
    cards = page.galleries("extreme")["Most fill"]
    assert [key_of(card)[1] for card in cards] == np.argsort(fills)[::-1][:4].tolist()
    assert cards[0].find(".//b").text == f"{max(fills):.1%} fill"
    command = shlex.split(page.section("extreme").find("pre").text)
    assert main([*command[1:], "--out", str(tmp_path / "steps.png")]) == 0
    listed = pixels(cards[0])
    top, left = ((CELL - side) // 2 + GAP for side in listed.shape[:2])
    repeated = np.array(Image.open(tmp_path / "steps.png"))[top:, left + CELL + GAP :]
    repeated = repeated[: listed.shape[0], : listed.shape[1]]
    assert (repeated == images[np.argmax(fills)]).all(axis=2).mean() > 0.9  # the rest is under the labels
    errors = [np.abs(pixels(card) - repeated.astype(float)).mean() for card in cards]
    assert errors[0] < min(errors[1:])


def test_a_users_transform_shows_its_values_and_is_swept(report, squares):
    state = random.getstate()
    page = report(wf.Compose([Darken(), wf.Normalize(), wf.ToTensorV2()]), squares, draws=6)
    assert random.getstate() == state
    for card in page.galleries("extreme")["Darkest"]:
        factor = float(re.fullmatch(r"Darken factor=([\d.]+), note=<b>", text(card.find(".//li")))[1])
        assert abs(pixels(card)[80, 50, 0] - 51 * (key_of(card)[0] + 1) * factor) < 2
        assert "another draw" not in text(card)
    sweep = page.galleries("strengths")["Darken: factors"]
    assert [text(figure) for figure in sweep] == ["0.2", "0.4", "0.6", "0.8", "1"]
    levels = np.array([pixels(figure).mean() for figure in sweep])
    assert np.allclose(levels / levels[-1], [0.2, 0.4, 0.6, 0.8, 1], atol=0.02)


def test_a_draw_that_ignores_its_key_is_pointed_out(report, squares):
    levels = iter(range(1, 255, 4))
    page = report(wf.Lambda(image=lambda image, **_: np.full_like(image, next(levels))), squares)
    assert "another draw" in text(page.galleries("extreme")["Darkest"][0])


def test_sweeps_fix_ranges_and_amounts_but_no_sizes(report, tmp_path):
    path = datasets.classes(tmp_path / "classes", count=3)
    crop = wf.RandomResizedCrop((32, 48), (1, 1), (1, 1))
    recipe = wf.Compose([crop, wf.Blur((3, 7), p=0.01), wf.HSVGains(0, 0, 0.2), wf.Rotate(p=0)])
    sweeps = report(recipe, path).galleries("strengths")
    assert {title: list(map(text, figures)) for title, figures in sweeps.items()} == {
        "Blur: blur_limit": ["3", "5", "7"],
        "HSVGains: value": ["0", "0.1", "0.2", "0.3", "0.4"],
    }
    blurred = list(map(pixels, sweeps["Blur: blur_limit"]))
    assert blurred[0].shape == (32, 48, 3) and blurred[0].std() > blurred[1].std() > blurred[2].std()


def test_mask_ids_are_counted_and_unknown_geometry_is_left_out(report, tmp_path):
    mask = np.zeros((40, 40), np.uint8)
    mask[:10] = 1
    mask[30:, :20] = 2
    datasets.save(Image.new("L", (40, 40), 90), tmp_path / "images" / "a.png")
    datasets.save(Image.fromarray(mask), tmp_path / "masks" / "a.png")
    recipe = wf.Compose([Upside(p=1), wf.Crop(0, 0, 40, 20), wf.Pad((0, 0, 0, 5), fill_mask=255)])
    page = report(recipe, tmp_path / "images", "--masks", tmp_path / "masks")
    assert page.rows("masks") == [
        ["1", "25.0%", "0%", "4", "4", "100%"],
        ["0", "62.5%", "60.0%", "4", "0", "0%"],
        ["2", "12.5%", "20.0%", "4", "0", "0%"],
        ["255", "0%", "20.0%", "0", "0", "\N{EN DASH}"],
    ]
    assert "Fill" not in page.table("fill") and "leave out the 4 draws" in text(page.section("fill"))


def test_a_users_geometry_carries_boxes_alone(report, squares, address, capsys):
    recipe = wf.Compose([Upside(p=1), wf.Crop(0, 50, 50, 100)])
    assert main(["report", address(recipe), str(squares), "--out", str(squares.with_suffix(".html"))]) == 1
    assert "no apply_to_keypoints(); --boxes-only" in capsys.readouterr().err
    assert report(recipe, squares, "--boxes-only").rows("lost") == [
        [HOSTILE, "4", "4", "100%"],
        ["cat", "4", "0", "0%"],
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    "transforms",
    [
        [wf.ThinPlateSpline(interpolation="nearest", p=1), wf.GridDropout(p=1)],
        [wf.Rotate(interpolation="nearest", p=1), wf.RandomGridShuffle((2, 2), p=1)],
        [wf.Perspective(fit_output=True, keep_size=False, interpolation="nearest", p=1), wf.RandomErasing(p=1)],
        [wf.Pad(50), wf.SampleCutMix([wf.Pad((100, 0, 0, 100))], p=1)],
        [wf.CornerMosaic(100), wf.Affine((0.5, 1.5), interpolation="nearest", p=1), wf.CenterCrop(100, 100)],
    ],
)
def test_fill_is_the_share_of_black_in_the_results_of_a_grey_dataset(report, squares, transforms):
    drawer = Drawer(CocoDataset(squares), [wf.Compose(transforms)], None, False)
    fills = [(drawer.draw(0, 0, key).colours == 0).mean() for key in range(4)]
    least, *_, most, mean = (float(cell[:-1]) for cell in report(wf.Compose(transforms), squares).table("fill")["Fill"])
    assert mean > 1 and np.allclose(
        [least, most, mean], np.multiply([min(fills), max(fills), np.mean(fills)], 100), atol=0.06
    )


def test_views_and_epochs(report, squares):
    views = [wf.Compose([wf.DuringEpochs([wf.Crop(0, 0, 50, 100)], start=5)]), wf.Compose([wf.InvertImg(p=1)])]
    assert [row[2] for row in report(views, squares).rows("transforms")] == ["0", "0", "2"]
    page = report(views, squares, "--epoch", 5)
    assert [row[2] for row in page.rows("transforms")] == ["2", "2", "2"]
    assert sorted(key_of(card)[0] for card in page.galleries("extreme")["Most boxes lost"]) == [0, 1]
    assert "--epoch=5" in page.section("extreme").find("pre").text


def test_the_page_fetches_nothing_and_users_text_stays_text(report, squares):
    page = report(wf.Compose([wf.Lambda(name=HOSTILE), Darken()]), squares)
    elements = list(page.root.iter())
    assert not {"script", "link", "iframe", "object"} & {element.tag for element in elements}
    links = [value for element in elements for name, value in element.items() if name in ("src", "href")]
    assert links and all(link.startswith(("#", "data:image/jpeg;base64,")) for link in links)
    assert HOSTILE in page.table("lost") and "a&b'0.png" in text(page.section("extreme"))


@pytest.mark.parametrize(
    ("recipe", "flags", "cause"),
    [
        ("imagenet", ["--out", "images/a&b'0.png"], "name it .html"),
        ("imagenet", ["--out", "absent/report.html"], "its folder does not exist"),
        ("dinov2", ["--draws", "3"], "has 10 views"),
        ("train.py", [], "train.py:augment"),
        ("os:sep", [], "expected a warpfold pipeline"),
        (wf.RandomCrop(101, 5), ["--draws", "1"], ", key 0): RandomCrop"),
    ],
)
def test_report_names_what_went_wrong_and_writes_nothing(squares, address, monkeypatch, capsys, recipe, flags, cause):
    monkeypatch.chdir(squares.parent)
    given = address(recipe)
    before = datasets.digest(squares.parent)
    assert main(["report", recipe if isinstance(recipe, str) else given, str(squares), *flags]) == 1
    assert cause in capsys.readouterr().err and datasets.digest(squares.parent) == before


def test_a_damaged_picture_is_named_or_skipped(report, squares, address, capsys):
    (squares.parent / "images" / "a&b'1.png").write_text("no picture")
    assert main(["report", address(wf.NoOp()), str(squares), "--out", str(squares.with_suffix(".html"))]) == 1
    assert "a&b'1.png" in capsys.readouterr().err
    assert report(wf.NoOp(), squares, "--skip-bad").table("fill")["Brightness"] == ["0.20"] * 6


@pytest.mark.slow
@pytest.mark.parametrize("task", ["detect", "segment", "pose", "obb"])
def test_yolos_recipe_with_all_its_mixes(report, tmp_path, task):
    recipe = wf.recipes.yolo(task, 96, mixup=0.5, cutmix=0.5, copy_paste=0.5 * (task == "segment"))
    page = report(recipe, path := datasets.yolo(tmp_path / "yolo", task), draws=20)
    mixes = sum(int(row[2]) for row in page.rows("transforms") if row[0].startswith("Sample"))
    assert mixes and sum(int(row[1]) for row in page.rows("lost")) == 8 * (20 + mixes)
    assert "No picture" not in text(page.root) and "another draw" not in text(page.root)
    assert all(len(row) == 4 for row in report(wf.HorizontalFlip(), path, "--boxes-only").rows("lost"))


@pytest.mark.slow
@pytest.mark.parametrize("recipe", ["rtmpose", "dinov2", "simclr", "imagenet"])
def test_the_ready_recipes(report, tmp_path, recipe):
    page = report(recipe, datasets.coco(tmp_path / "coco"), draws=10)
    assert page.galleries("strengths") and "No picture" not in text(page.root)


def test_steps_show_the_picture_after_each_applied_transform(tmp_path, address, capsys):
    Image.fromarray(image := photo()).save(tmp_path / "photo.png")
    inner = wf.Sequential([wf.VerticalFlip(p=0), wf.Crop(0, 0, 100, 80)], p=1)
    recipe = wf.Compose([wf.HorizontalFlip(p=1), Darken((0.5, 0.5)), wf.Normalize(), inner, wf.ToTensorV2()])
    words = ["preview", tmp_path / "photo.png", "--recipe", address(recipe), "--out", tmp_path / "steps.png"]
    assert main([*map(str, words), "--steps", "--key", "9"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[:3] == ["Key 9:", "  1. HorizontalFlip", "  2. Darken: factor=0.5, note=<b>"]
    assert lines[4].startswith("  4. Crop to 80x100") and lines[5].startswith("  5. ToTensorV2")
    sheet = np.array(Image.open(tmp_path / "steps.png"))
    dark = np.uint8(np.rint(image[:, ::-1] * 0.5))
    for column, expected in enumerate([image, image[:, ::-1], dark, dark, dark[:80, :100], dark[:80, :100]]):
        top, left = ((CELL - side) // 2 + GAP for side in expected.shape[:2])
        cell = sheet[top:, left + column * (CELL + GAP) :][: expected.shape[0], : expected.shape[1]]
        assert np.array_equal(cell, expected)
    assert sheet[CELL + 2 * GAP :].max() > 200  # the captions


def test_steps_of_a_scan_have_three_planes_each(tmp_path, address):
    volume, _ = phantom((24, 24, 24))
    nibabel.save(nibabel.Nifti1Image(np.int16(volume * 4), np.eye(4)), tmp_path / "scan.nii")
    recipe = address(wf.Compose([wf.Flip3D(["L"], 1), wf.Flip3D(["L"], 1)]))
    words = ["preview", tmp_path / "scan.nii", "--recipe", recipe, "--out", tmp_path / "steps.png"]
    assert main([*map(str, words), "--steps", "--draws", "1"]) == 0
    first, second = np.vsplit(np.array(Image.open(tmp_path / "steps.png")), [CELL + 3 * GAP + 32])
    original, flipped = (first[GAP:, GAP + column * (CELL + GAP) :][:CELL, :CELL] for column in (0, 3))
    assert np.array_equal(second[GAP:, GAP:][:CELL, :CELL], original) and not np.array_equal(flipped, original)


@pytest.mark.parametrize(
    ("source", "flags", "cause"),
    [
        ("it's.json", ["--item", "2"], "run from 0 to 1"),
        ("images/a&b'0.png", ["--item", "0"], "--item is for datasets"),
        ("images/a&b'0.png", ["--steps", "--draws", "200"], "its limit is 600"),
    ],
)
def test_preview_refuses_what_it_cant_honour(squares, address, monkeypatch, capsys, source, flags, cause):
    monkeypatch.chdir(squares.parent)
    assert main(["preview", source, "--recipe", address(wf.Compose([wf.NoOp(p=1)] * 9)), *flags]) == 1
    assert cause in capsys.readouterr().err and not (squares.parent / "sheet.png").exists()


def test_only_scalars_and_short_tuples_are_shown():
    values = [np.float32(0.12345), -0.0, 1234.5678, (1, np.int64(2)), True, "r90", np.arange(2)]
    assert list(map(shown, values)) == ["0.123", "0", "1235", "(1, 2)", "True", "r90", "(0, 1)"]
    assert not any(map(shown, [None, np.eye(3), [(1, 2)], tuple(range(5)), {}, "a" * 99, []]))
