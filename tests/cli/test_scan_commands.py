"""The commands, on datasets of scans."""

import numpy as np
import pytest

import warpfold as wf
from warpfold.cli import main

from tests.support.scan_files import AFFINE, LAYOUTS, case, recipe, save, write


def run(*words):
    return main(list(map(str, words)))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_augment_writes_a_dataset_in_which_a_flip_stays(tmp_path, capsys, layout):
    root = write(tmp_path / "scans", layout)
    wf.save(wf.Compose([wf.CenterCrop3D((12, 17, 21)), wf.Flip3D([1], 1), wf.ToTensor3D()]), tmp_path / "flip.json")
    for count in (6, 0):
        assert run("augment", tmp_path / "flip.json", root, "--out", tmp_path / "out", "--copies", 2) == 0
        assert f"Wrote {count} scans" in capsys.readouterr().out
    written = wf.ScanDataset(tmp_path / "out")
    assert len(written) == 6 and written.classes == wf.ScanDataset(root).classes
    for name, voxels in zip(("volume", "mask3d"), case(1)):
        np.testing.assert_array_equal(written[3][name], voxels[1:13, ::-1])
    np.testing.assert_allclose(written[3]["affine"], np.column_stack([AFFINE[:, :3], AFFINE @ (1, 0, 0, 1)]))


def test_inspect_reads_every_voxel(tmp_path, capsys):
    assert run("inspect", write(tmp_path) / "dataset.json") == 0
    assert "3 x a label map of floats" in capsys.readouterr().out
    save(tmp_path / "labelsTr/case_0001.nii.gz", case(1)[1] * 2)
    assert run("inspect", tmp_path) == 1
    assert "case_0001.nii.gz: it holds the id 6" in capsys.readouterr().out


def test_cache_fills_what_a_loader_needs(tmp_path, capsys):
    root = write(tmp_path / "scans")
    wf.save(recipe(), tmp_path / "recipe.json")
    assert run("cache", root, "--out", tmp_path / "cache", "--recipe", tmp_path / "recipe.json") == 0
    assert "after Orientation, Spacing, CropForeground" in capsys.readouterr().out
    size = (tmp_path / "cache/warpfold-cache.arrays").stat().st_size
    list(wf.Loader(wf.ScanDataset(root), recipe(), 3, cache=tmp_path / "cache"))
    assert (tmp_path / "cache/warpfold-cache.arrays").stat().st_size == size


def test_bench_runs_and_report_refuses(tmp_path, capsys):
    root = write(tmp_path / "scans")
    wf.save(recipe(), tmp_path / "recipe.json")
    assert run("bench", tmp_path / "recipe.json", root, "--seconds", 1, "--threads", 1) == 0
    assert "scans per second" in capsys.readouterr().out
    assert run("report", tmp_path / "recipe.json", root, "--out", tmp_path / "report.html") == 1
    assert "not scans" in capsys.readouterr().err
