"""`warpfold preview` with a depth and a flow."""

import struct

import numpy as np
import pytest
from PIL import Image

import warpfold as wf
from warpfold.cli import main
from warpfold.cli.pictures import CELL, GAP

from tests.support.pictures import photo

FLO = b"PIEH" + struct.pack("<2i", 163, 121) + np.tile(np.float32([5, 0]), (121, 163, 1)).tobytes()


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(photo()).save("photo.png")
    return tmp_path


def test_a_mirror_moves_the_depth_and_reverses_the_flow(folder):
    (folder / "flow.flo").write_bytes(FLO)
    Image.fromarray(np.tile(np.arange(1000, 1163, dtype=np.uint16), (121, 1))).save("depth.png")
    wf.save(wf.Compose([wf.HorizontalFlip(p=1)]), "flip.json")
    flags = "--recipe", "flip.json", "--depth", "depth.png", "--flow", "flow.flo", "--draws", "1"
    assert main(["preview", "photo.png", *flags]) == 0
    sheet = np.array(Image.open("sheet.png"))

    def cell(row, column):
        top, left = GAP + row * (CELL + GAP) + (CELL - 121) // 2, GAP + column * (CELL + GAP) + (CELL - 163) // 2
        return sheet[top : top + 121, left : left + 163].astype(int)

    assert cell(0, 1)[0, 0].sum() > 2 * cell(0, 1)[0, -1].sum()
    np.testing.assert_array_equal(cell(1, 1), cell(0, 1)[:, ::-1])
    assert (cell(0, 2) == (255, 0, 0)).all() and abs(cell(1, 2) - (0, 255, 255)).max() < 8


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("flow.flo", FLO[:-1], "cut short"),
        ("flow.flo", b"", "no .flo file"),
        ("flow.npy", b"\x93NUMPY\x01\x00\x04\x00{((\n", "can't read it as a NumPy array"),
        ("flow.png", b"", "must be a .flo or a .npy"),
        ("flow.npy", np.zeros((121, 163), object), "can't read it as a NumPy array"),
        ("flow.npy", np.zeros((121, 163)), "has 2 or 3 channels"),
        ("flow.npy", np.zeros((9, 9, 2)), "flow: its size is"),
    ],
    ids=range(7),
)
def test_a_bad_file_is_named(folder, capsys, name, content, cause):
    if isinstance(content, bytes):
        (folder / name).write_bytes(content)
    else:
        np.save(name, content)
    assert main(["preview", "photo.png", "--flow", name]) == 1
    assert cause in capsys.readouterr().err and not (folder / "sheet.png").exists()
