"""`warpfold preview`, and the demo."""

import re
import runpy
import subprocess
import sys

import nibabel
import numpy as np
import pytest
from PIL import Image

import warpfold as wf
from warpfold.cli import main
from warpfold.cli.pictures import CELL, GAP, read_photo

from tests.support.pictures import distance, photo
from tests.support.scans import phantom


@pytest.fixture
def path(tmp_path):
    Image.fromarray(photo()).save(tmp_path / "a photo é.png")
    return tmp_path / "a photo é.png"


def test_preview_draws_different_cells_and_prints_the_plan_without_torch(path):
    script = "import sys, runpy; sys.modules['torch'] = None; runpy.run_module('warpfold', run_name='__main__')"
    out = path.with_name("sheet.png")
    printed = subprocess.check_output([sys.executable, "-c", script, "preview", path, "--out", out, "--draws", "3"])
    assert b"-> 256x256x3 uint8, one linear resampling" in printed
    sheet = np.array(Image.open(out))[GAP:, GAP:]
    assert sheet.shape == (2 * (CELL + GAP), 2 * (CELL + GAP), 3)
    left, right = np.hsplit(sheet[CELL + GAP :], 2)
    assert left.std() > 30 and distance(left, right) > 10


@pytest.mark.parametrize(
    ("source", "out", "cause"),
    [
        ("absent.png", "sheet.png", "absent.png: No such file"),
        ("text.png", "sheet.png", "text.png: is empty, damaged"),
        ("a photo é.png", "a photo é.png", "the photograph itself"),
        ("a photo é.png", "sheet.txt", "name it .png"),
        ("a photo é.png", "absent/sheet.png", "can't write"),
    ],
)
def test_preview_names_what_went_wrong_and_writes_nothing(path, capsys, source, out, cause):
    folder = path.parent
    (folder / "text.png").write_text("not a picture")
    before = {file: file.read_bytes() for file in folder.iterdir()}
    assert main(["preview", str(folder / source), "--out", str(folder / out)]) == 1
    assert cause in capsys.readouterr().err
    assert {file: file.read_bytes() for file in folder.iterdir()} == before


def cells(path, recipe, *flags):
    """The photograph's cell and the first draw's, without their margins."""
    wf.save(recipe, path.with_name("recipe.yaml"))
    files = ["--recipe", path.with_name("recipe.yaml"), "--out", path.with_name("sheet.png")]
    assert main([str(part) for part in ("preview", path, "--draws", 1, *files, *flags)]) == 0
    sheet = np.array(Image.open(path.with_name("sheet.png")))[GAP:, GAP:]
    return [cell[67:188, 46:209] for cell in np.hsplit(sheet, 2)]


@pytest.mark.parametrize(
    "ending", [[], [wf.Normalize(), wf.ToTensorV2()], [wf.Normalize(normalization="image")], [wf.Normalize(0, 1, 1)]]
)
def test_a_recipe_gives_a_viewable_sheet_whatever_it_ends_in(path, ending):
    original, drawn = cells(path, wf.Compose([wf.HorizontalFlip(p=1), *ending]))
    assert np.array_equal(original, photo()) and distance(drawn, photo()[:, ::-1]) < 1


def test_labels_are_overlaid_in_pixels_whatever_the_recipe_declares(path):
    mask = Image.new("P", (163, 121))
    mask.putpalette([9, 9, 9, 0, 0, 0])
    mask.paste(1, (100, 80, 140, 110))
    mask.save(path.with_name("mask.png"))
    recipe = wf.Compose([wf.HorizontalFlip(p=1)], wf.BboxParams("yolo", ["labels"]), wf.KeypointParams("yx", ["names"]))
    flags = "--box", 10, 20, 50, 60, "--keypoint", 80, 10, "--mask", path.with_name("mask.png")
    original, drawn = cells(path, recipe, *flags)
    marked = (original != photo()).any(axis=2)
    assert marked[20:60, 10].all() and marked[10, 80] and marked[80:110, 100:140].all()
    assert not marked[25:55, 15:45].any() and not marked[62:78].any()
    assert np.array_equal(drawn, original[:, ::-1])


def test_a_faulty_recipe_is_reported_with_its_line(path, capsys):
    path.with_name("bad.yaml").write_text("transform:\n  __class_fullname__: Rotat")
    assert main(["preview", str(path), "--recipe", str(path.with_name("bad.yaml"))]) == 1
    assert "bad.yaml, line 2: unknown transform 'Rotat'; did you mean 'Rotate'?" in capsys.readouterr().err


def test_photographs_are_read_upright_and_in_eight_bit_rgb(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("CMYK", (10, 4), (0, 255, 255, 0)).save(tmp_path / "turned.jpg", exif=exif)
    Image.fromarray(np.uint16([[0, 40000, 65535]])).save(tmp_path / "deep.png")
    assert distance(read_photo(tmp_path / "turned.jpg"), np.full((10, 4, 3), (255, 0, 0), np.uint8)) < 2
    assert read_photo(tmp_path / "deep.png")[0, :, 0].tolist() == [0, 156, 255]


def test_the_demo_writes_a_picture_and_prints_its_speed(tmp_path, capsys):
    runpy.run_path("examples/demo.py")["main"](tmp_path / "demo.png")
    assert np.array(Image.open(tmp_path / "demo.png")).std() > 30
    assert re.findall(r"(\w+): [\d,]+ samples a second", capsys.readouterr().out) == ["warpfold", "albumentations"]


@pytest.fixture
def scan(tmp_path):
    volume, labels = phantom((40, 48, 12))
    for name, voxels in {"scan": np.int16(volume * 4 - 500), "seg": labels, "small": labels[::2]}.items():
        nibabel.save(nibabel.Nifti1Image(voxels, np.diag([-1.0, 1, 4, 1])), tmp_path / f"{name}.nii.gz")
    (tmp_path / "cut.nii.gz").write_bytes((tmp_path / "scan.nii.gz").read_bytes()[:3000])
    return lambda name: str(tmp_path / f"{name}.nii.gz")


def test_preview_draws_three_planes_of_a_scan_in_proportion(scan, tmp_path):
    out = tmp_path / "sheet.png"
    assert main(["preview", scan("scan"), "--mask", scan("seg"), "--out", str(out), "--draws", "1"]) == 0
    original, drawn = (np.hsplit(row, 3) for row in np.vsplit(np.array(Image.open(out))[GAP:, GAP:], 2))
    assert [(cell != 32).any(axis=(0, 2)).sum() for cell in original] == [213, 213, 256]
    assert all(np.ptp(cell, axis=2).max() > 50 for cell in original + drawn)  # the labels' colours
    assert distance(original[0], drawn[0]) > 3
    wf.save(wf.Compose([wf.Flip3D(["L"], 1)]), recipe := str(tmp_path / "flip.json"))
    assert main(["preview", scan("scan"), "--recipe", recipe, "--out", str(out), "--draws", "1"]) == 0
    before, after = (
        row[:CELL, (CELL - 213) // 2 :][:, :213] for row in np.vsplit(np.array(Image.open(out))[GAP:, GAP:], 2)
    )
    assert distance(before[:, ::-1], after) < 1 < distance(before, after)


@pytest.mark.parametrize(
    ("source", "mask", "cause"), [("scan", "small", "not on the grid"), ("cut", "seg", "can't read")]
)
def test_preview_names_what_is_wrong_with_a_scan(scan, tmp_path, capsys, source, mask, cause):
    assert main(["preview", scan(source), "--mask", scan(mask), "--out", str(tmp_path / "sheet.png")]) == 1
    assert cause in capsys.readouterr().err and not (tmp_path / "sheet.png").exists()
