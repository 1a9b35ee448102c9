"""`warpfold preview`, and the demo."""

import runpy
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from warpfold.cli import main
from warpfold.cli.pictures import CELL, GAP, read_photo

from .pictures import distance, photo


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
        ("absent.png", "sheet.png", "can't read"),
        ("text.png", "sheet.png", "can't read"),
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


def test_photographs_are_read_upright_and_in_eight_bit_rgb(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("CMYK", (10, 4), (0, 255, 255, 0)).save(tmp_path / "turned.jpg", exif=exif)
    Image.fromarray(np.uint16([[0, 40000, 65535]])).save(tmp_path / "deep.png")
    assert distance(read_photo(tmp_path / "turned.jpg"), np.full((10, 4, 3), (255, 0, 0), np.uint8)) < 2
    assert read_photo(tmp_path / "deep.png")[0, :, 0].tolist() == [0, 156, 255]


def test_the_demo_writes_a_picture_and_prints_its_speed(tmp_path, capsys):
    runpy.run_path("examples/demo.py")["main"](tmp_path / "demo.png")
    assert np.array(Image.open(tmp_path / "demo.png")).std() > 30 and "samples a second" in capsys.readouterr().out
