"""`warpfold preview` of a dataset of scans."""

import numpy as np
from PIL import Image

import warpfold as wf
from warpfold.cli import main
from warpfold.cli.pictures import contact_sheet
from warpfold.cli.scans import planes

from tests.support.scan_files import AFFINE, case, write


def test_each_draw_shows_the_next_scan(tmp_path):
    root = write(tmp_path / "scans")
    wf.save(wf.Compose([]), tmp_path / "nothing.json")
    words = ["preview", root, "--recipe", tmp_path / "nothing.json", "--draws", 2, "--out", tmp_path / "sheet.png"]
    assert main(list(map(str, words))) == 0
    scans = [{"volume": case(index)[0][..., 0], "mask3d": case(index)[1], "affine": AFFINE} for index in (0, 0, 1)]
    expected = contact_sheet([plane for scan in scans for plane in planes(scan)], 3)
    np.testing.assert_array_equal(Image.open(tmp_path / "sheet.png"), expected)
