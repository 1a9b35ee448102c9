"""Datasets of scans: reading them, several patches from one load, and the cache of a pipeline's start."""

import json
import pickle
import re
import runpy

import nibabel
import numpy as np
import pytest

import warpfold as wf
from warpfold.data.scans.cases import validation_names
from warpfold.targets.io.files import ImageFileError

from tests.support.paths import ROOT
from tests.support.scan_files import AFFINE, CLASSES, LAYOUTS, case, recipe, save, start, write


@pytest.fixture
def root(tmp_path):
    return write(tmp_path / "scans", "nnunet2")


@pytest.fixture
def reads(monkeypatch):
    """The path of each file whose voxels have been read."""
    paths = []
    proxy = nibabel.arrayproxy.ArrayProxy
    read = proxy.__getitem__
    monkeypatch.setattr(proxy, "__getitem__", lambda self, box: paths.append(self.file_like) or read(self, box))
    return paths


def assert_same(batches, others):
    for batch, other in zip(batches, others, strict=True):
        assert batch.keys() == other.keys()
        for name in batch:
            np.testing.assert_allclose(batch[name], other[name], atol=1e-9)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_voxels_that_were_saved(tmp_path, layout):
    dataset = wf.ScanDataset(write(tmp_path, layout))
    assert len(dataset) == 3 and dataset.name(2) == "case_0002"
    assert (dataset.classes, dataset.modalities) == (((), ()) if layout == "folders" else (CLASSES, ("T1", "T2")))
    cropped = dataset.with_transform(wf.CenterCrop3D((4, 5, 7)))
    for index, item in enumerate(dataset):
        volume, labels = case(index)
        assert item["mask3d"].dtype == np.uint8 and item["volume"].dtype == np.int16
        assert_same([item], [{"volume": volume, "mask3d": labels, "affine": AFFINE}])
        np.testing.assert_array_equal(cropped[index]["volume"], volume[5:9, 6:11, 7:14])


def test_numbers_that_count_cases_are_no_modalities(tmp_path):
    for index in range(2):
        save(tmp_path / f"ct/liver_{index:04d}.nii", case(index)[0][..., :1])
        save(tmp_path / f"seg/liver_{index:04d}_seg.nii.gz", case(index)[1])
    for dataset in wf.ScanDataset(tmp_path / "ct", tmp_path / "seg"), wf.ScanDataset(tmp_path / "ct"):
        np.testing.assert_array_equal(dataset[1]["volume"], case(1)[0][..., 0])
    with pytest.raises(wf.DatasetError, match="named as a label map"):
        wf.ScanDataset(tmp_path)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda root: (root / "imagesTr/case_0001_0000.nii.gz").unlink(), "case_0001_0001.*lacks a modality"),
        (lambda root: (root / "imagesTr/case_0001_0001.nii.gz").unlink(), "case_0001_0000.*number of modalities"),
        (lambda root: (root / "labelsTr/case_0001.nii.gz").unlink(), "case_0001_0000.*without a label map"),
        (lambda root: (root / "labelsTr/case_0001.nii.gz").write_text("<html>"), "labelsTr.case_0001"),
        (lambda root: save(root / "labelsTr/case_0001.nii.gz", case(1)[1][1:]), "case_0001.nii.gz: its shape"),
        (lambda root: save(root / "imagesTr/case_0001_0001.nii.gz", case(1)[1], np.eye(4)), "1.nii.gz: its affine"),
    ],
)
def test_a_bad_case_names_its_file_or_is_skipped(root, damage, message):
    damage(root)
    with pytest.raises(wf.DatasetError, match=message):
        wf.ScanDataset(root)
    with pytest.warns(UserWarning, match=message):
        assert wf.ScanDataset(root, errors="skip").name(1) == "case_0002"


@pytest.mark.parametrize(("value", "message"), [(0.5, "0.5, which is no class"), (np.nan, "nan"), (4, "the id 4")])
def test_bad_ids_name_their_file_or_are_skipped(root, value, message):
    save(root / "labelsTr/case_0001.nii.gz", np.full(case(1)[1].shape, value, np.float32))
    with pytest.raises(ImageFileError, match=f"^{re.escape(str(root))}.*case_0001.nii.gz: it holds {message}"):
        list(wf.Loader(wf.ScanDataset(root), recipe(), 3))
    with pytest.warns(UserWarning, match=message):
        (batch,) = wf.Loader(wf.ScanDataset(root), recipe(), 3, shuffle=False, patches=2, errors="skip")
    assert batch["index"].tolist() == [0, 0, 2, 2]


def test_regions_splits_and_the_test_set(root):
    header = json.loads((root / "dataset.json").read_bytes())
    header["labels"] = {"background": 0, "whole": [1, 2, 3], "core": [2, 3], "enhancing": 3}
    (root / "dataset.json").write_text(json.dumps(header))
    (root / "splits_final.json").write_text(json.dumps([{"train": ["case_0000", "case_0002"], "val": ["case_0001"]}]))
    for channel in range(2):
        save(root / f"imagesTs/new_{channel:04d}.nii.gz", case(5)[0][..., channel])
    held_out = wf.ScanDataset(root, split="val", fold=0)
    assert (len(held_out), held_out.name(0), len(wf.ScanDataset(root, fold=0))) == (1, "case_0001", 2)
    assert held_out.classes == ("background", "whole", "core", "enhancing")
    assert_same(wf.ScanDataset(root, split="test"), [{"volume": case(5)[0], "affine": AFFINE}])
    with pytest.raises(wf.DatasetError, match="no split 'val'"):
        wf.ScanDataset(root, split="val")


@pytest.mark.slow
def test_default_folds_are_those_of_nnunet():
    from nnunetv2.utilities.crossval_split import generate_crossval_split

    names = [f"case_{index:03d}" for index in range(23)]
    for fold, expected in enumerate(generate_crossval_split(names, seed=12345, n_splits=5)):
        assert validation_names(names[::-1], fold) == set(expected["val"])


def test_reading_a_case_takes_no_lock_within_another(root, monkeypatch):
    """Arrays share a few locks, so that would sooner or later wait for ever."""

    class Lock:
        is_held = False

        def __enter__(self):
            assert not self.is_held
            self.is_held = True

        def __exit__(self, *error):
            self.is_held = False

    monkeypatch.setattr("warpfold.targets.io.lazy_arrays._locks", [Lock()])
    assert wf.ScanDataset(root, transform=recipe())[0]["volume"].shape == (6, 6, 6, 2)


def test_patches_share_one_read_and_differ(root, reads):
    (batch,) = wf.Loader(wf.ScanDataset(root), recipe(), 3, patches=4, shuffle=False)
    assert len(reads) == 9 and batch["index"].tolist() == [0] * 4 + [1] * 4 + [2] * 4
    assert len({patch.tobytes() for patch in batch["volume"]}) == 12
    (single,) = wf.Loader(wf.ScanDataset(root), recipe(), 3, shuffle=False)
    np.testing.assert_array_equal(batch["volume"][::4], single["volume"])


def test_patches_follow_epochs_ranks_and_resuming(root):
    def loader(**arguments):
        return wf.Loader(wf.ScanDataset(root), recipe(), 1, patches=2, **arguments)

    def by_item(batches):
        return {int(batch["index"][0]): batch["volume"].tobytes() for batch in batches}

    whole = loader()
    first = list(whole)
    assert not set(by_item(first).values()) & set(by_item(whole).values())
    assert by_item(batch for rank in range(3) for batch in loader(rank=rank, world_size=3)) == by_item(first)
    resumed = loader()
    settings = {"items": 3, "shuffle": True, "batch_size": 1, "world_size": 1, "drop_last": False, "seed": 0}
    resumed.load_state_dict({"version": 1, "epoch": 0, "step": 1, **settings})
    assert_same(resumed, first[1:])


@pytest.mark.parametrize("as_dicts", [False, True])
def test_the_cache_keeps_the_start_and_the_draws(root, tmp_path, reads, as_dicts):
    items = dataset = wf.ScanDataset(root)
    if as_dicts:
        items = [{"volume": dataset.paths(index)[0], "mask3d": dataset.paths(index)[2]} for index in range(3)]
    plain, cached = (wf.Loader(items, recipe(), 2, patches=2, cache=cache) for cache in (None, tmp_path / "cache"))
    assert_same(list(cached), list(plain))
    expected = list(plain)
    reads.clear()
    assert_same(list(pickle.loads(pickle.dumps(cached))), expected)
    assert not reads
    for loader in (plain, cached):
        loader.set_epoch(2)
        loader.pipeline[1].pixdim = 2
    assert_same(list(cached), list(plain))
    save(root / "labelsTr/case_0001.nii.gz", case(7)[1])
    assert_same(list(cached), list(plain))


def test_a_dataset_caches_the_start_of_its_transform(root, tmp_path, reads):
    warp = wf.Affine3D(rotate=(10, 10), p=1)
    dataset = wf.ScanDataset(root, transform=wf.Compose([*start(), warp]), cache=tmp_path / "cache")
    volume, labels = case(1)
    expected = warp(**wf.Compose(start())(volume=volume, mask3d=labels, affine=AFFINE))
    assert_same([dataset[1], pickle.loads(pickle.dumps(dataset))[1]], [expected] * 2)
    assert len(reads) == 3
    np.testing.assert_array_equal(dataset.with_transform(None)[1]["volume"], volume)


def test_what_the_cache_cannot_keep_is_refused(root, tmp_path):
    item = {"volume": root / "imagesTr/case_0000_0000.nii.gz", "locations": [[1, 2, 3]]}
    with pytest.raises(ValueError, match="locations can't follow"):
        list(wf.Loader([item], recipe(), 1, cache=tmp_path / "cache"))
    with pytest.raises(ValueError, match="longest_side is for images"):
        wf.ScanDataset(root, cache=wf.Cache(tmp_path / "small", longest_side=8))[0]


@pytest.mark.slow
def test_the_example_learns(tmp_path, capsys):
    runpy.run_path(str(ROOT / "examples/train_3d.py"))["main"](tmp_path / "phantoms", 2)
    first, last = map(float, re.findall(r"loss ([\d.]+)", capsys.readouterr().out))
    assert last < 0.8 * first
