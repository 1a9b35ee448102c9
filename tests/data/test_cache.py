"""`Cache`, through the loader, the datasets and `warpfold cache`."""

import json
import os
import pickle
import shutil
import subprocess
import sys
import zlib
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image

import warpfold as wf
from warpfold.cli import main
from warpfold.data.cache import index, store
from warpfold.data.cache.store import Entry, Store

from tests.backends.test_process import needs_fork
from tests.support import datasets
from tests.support.paths import ROOT
from tests.support.pictures import photo, speckle

CROP = wf.Compose([wf.RandomResizedCrop((16, 16)), wf.ToTensorV2()])


@pytest.fixture
def decoded(monkeypatch):
    """The names of the files that get decoded."""
    names = []
    decode = wf.ImageFile._decoded
    monkeypatch.setattr(wf.ImageFile, "_decoded", lambda file, *rest: names.append(file.name) or decode(file, *rest))
    return names


@pytest.fixture
def dataset(tmp_path):
    return wf.ClassFolders(datasets.classes(tmp_path / "set"))


def epochs(dataset, pipeline=CROP, count=2, **options):
    loader = wf.Loader(dataset, pipeline, 4, **options)
    return [list(loader) for _ in range(count)]


def assert_same(found, expected):
    torch.testing.assert_close(found, expected, rtol=0, atol=0)


def size_of(folder):
    return sum(file.stat().st_size for file in folder.iterdir() if file.suffix != ".json")


CASES = {
    "classes": lambda folder: (wf.ClassFolders(datasets.classes(folder)), wf.recipes.imagenet(16)),
    "grey": lambda folder: (wf.ClassFolders(datasets.classes(folder), mode="grey"), [CROP, CROP]),
    "masks": lambda folder: (wf.MaskFolders(*datasets.with_masks(folder)), CROP),
    "mosaics": lambda folder: (wf.YoloDataset(datasets.yolo(folder, "segment")), wf.recipes.yolo("segment", 32)),
    "objects": lambda folder: (wf.CocoDataset(datasets.coco(folder)).by_object(), CROP),
    "dicts": lambda folder: (
        [{"image": path, "mask": path.read_bytes()} for path in datasets.classes(folder).rglob("*.jpg")],
        wf.Compose([wf.CornerMosaic(16), wf.ToTensorV2()]),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_batches_equal_those_from_the_files_and_nothing_is_decoded_again(tmp_path, decoded, case):
    dataset, pipeline = CASES[case](tmp_path / "set")
    expected = epochs(dataset, pipeline, 3, reduced=False)
    assert_same(epochs(dataset, pipeline, 3, cache=tmp_path / "cache"), expected)
    decoded.clear()
    assert_same(epochs(dataset, pipeline, 3, cache=tmp_path / "cache"), expected)
    assert not decoded


def test_a_dataset_shares_it_and_gives_arrays_that_may_be_written(tmp_path, decoded):
    folders = datasets.with_masks(tmp_path / "set")
    expected = list(wf.MaskFolders(*folders))
    dataset = wf.MaskFolders(*folders, cache=tmp_path / "cache")
    epochs(dataset)
    decoded.clear()
    for item in dataset:
        item["image"][:] = item["mask"][:] = 9
    np.testing.assert_equal(list(pickle.loads(pickle.dumps(dataset))), expected)
    assert not decoded
    assert wf.MaskFolders(*folders, colours="keep", mode="grey", cache=dataset.cache)[0]["mask"].ndim == 3


def test_a_changed_file_is_decoded_again_even_with_its_old_size_and_time(tmp_path):
    path = tmp_path / "a.bmp"
    for level in (10, 200):
        Image.new("RGB", (8, 8), (level,) * 3).save(path)
        os.utime(path, ns=(0, 0))
        assert epochs([{"image": path}], wf.NoOp(), cache=tmp_path / "cache")[1][0]["image"].mean() == level
    path.unlink()
    with pytest.raises(ValueError, match=r"a\.bmp"):
        epochs([{"image": path}], cache=tmp_path / "cache")


@pytest.mark.parametrize("pipeline", [wf.recipes.yolo(size=96), wf.Compose([wf.RandomCrop(80, 80), wf.ToTensorV2()])])
def test_a_longest_side_saves_space_and_changes_only_detail(tmp_path, pipeline):
    dataset = wf.CocoDataset(datasets.coco(tmp_path / "set"))
    expected = epochs(dataset, pipeline, cache=tmp_path / "full")
    found = epochs(dataset, pipeline, cache=wf.Cache(tmp_path / "small", longest_side=60))
    assert size_of(tmp_path / "small") < 0.4 * size_of(tmp_path / "full")
    assert_same(epochs(dataset, pipeline, cache=wf.Cache(tmp_path / "none", longest_side=60, limit=0)), found)
    assert_same(epochs(dataset, pipeline, cache=tmp_path / "small"), found)
    for small, full in zip(found[1], expected[1]):
        assert 0 < (small.pop("image").float() - full.pop("image")).abs().mean() < 3
        assert_same(small, full)


@pytest.mark.parametrize("transform", [wf.NoOp(), wf.Resize(100, 150)])
def test_a_shrunk_image_is_not_shifted(tmp_path, transform):
    y, x = np.mgrid[:127, :250]
    Image.fromarray(np.dstack([x, 2 * y, x]).astype(np.uint8)).save(path := tmp_path / "ramps.png")
    found = epochs([{"image": path}], transform, cache=wf.Cache(tmp_path / "cache", longest_side=47))[1][0]["image"][0]
    errors = (found.astype(int) - transform(image=wf.ImageFile(path).decode())["image"])[6:-6, 6:-6]
    assert abs(errors).max() <= 2 and abs(errors.mean(axis=(0, 1))).max() < 0.3


def test_past_the_limit_the_rest_comes_from_the_files(tmp_path, dataset, decoded):
    expected = epochs(dataset)
    assert_same(epochs(dataset, cache=wf.Cache(tmp_path / "cache", limit="0.1 MB")), expected)
    decoded.clear()
    assert_same(epochs(dataset, cache=tmp_path / "cache"), expected)
    assert 60_000 < size_of(tmp_path / "cache") <= 100_000 and 3 <= len(set(decoded)) <= 4


def test_it_leaves_room_on_the_disk(tmp_path, dataset, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=10**9, free=10**7))
    with pytest.warns(UserWarning, match="nearly full"):
        assert_same(epochs(dataset, cache=tmp_path / "cache"), epochs(dataset))
    assert not size_of(tmp_path / "cache")


def test_a_write_that_fails_halfway_leaves_it_usable(tmp_path, dataset, decoded):
    resource = pytest.importorskip("resource")
    expected = epochs(dataset)
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    cached = wf.ClassFolders(dataset.source, cache=tmp_path / "cache")
    with pytest.warns(UserWarning, match="takes no more"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, before[1]))
        try:
            items = list(cached)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)
    np.testing.assert_equal(items, list(dataset))
    decoded.clear()
    assert_same(epochs(dataset, cache=tmp_path / "cache"), expected)
    assert 0 < len(decoded) < len(dataset)


@pytest.mark.parametrize("name", ["arrays", "index"])
@pytest.mark.parametrize("damage", ["cut", "gone", "noise"])
def test_what_is_lost_is_decoded_again(tmp_path, dataset, decoded, name, damage):
    expected = epochs(dataset, cache=tmp_path / "cache")
    file = tmp_path / "cache" / f"warpfold-cache.{name}"
    content = file.read_bytes()
    file.unlink()
    if damage != "gone":
        file.write_bytes(content[: len(content) // 2 + 3] if damage == "cut" else speckle(len(content), 1).tobytes())
    assert_same(epochs(dataset, cache=tmp_path / "cache"), expected)
    decoded.clear()
    assert_same(epochs(dataset, cache=tmp_path / "cache"), expected)
    assert not decoded


WRITER = """
import itertools, sys, numpy as np
from warpfold.data.cache.store import Entry, Store
store = Store(sys.argv[1], None)
for number in itertools.count():
    store.put(number.to_bytes(16, "little"), Entry({"a": np.full(100_001, number)}))
    print(number, flush=True)
"""


@pytest.mark.slow
def test_writers_that_race_and_are_killed_leave_it_usable(tmp_path):
    for stop in (20, 60, 100):
        writers = [subprocess.Popen([sys.executable, "-c", WRITER, tmp_path], stdout=subprocess.PIPE) for _ in "abc"]
        for writer in writers:
            with writer:
                while int(writer.stdout.readline()) < stop:
                    pass
                writer.kill()
        found = Store(str(tmp_path), None)
        for number in range(stop):
            assert (found.get(number.to_bytes(16, "little")).arrays["a"] == number).all()


@needs_fork
def test_workers_fill_one_cache_once(tmp_path, dataset, decoded):
    cached = wf.ClassFolders(dataset.source, cache=tmp_path / "shared")
    list(torch.utils.data.DataLoader(cached, None, sampler=sorted([*range(6)] * 2), num_workers=2))
    list(cached)
    assert not decoded
    list(wf.ClassFolders(dataset.source, cache=tmp_path / "alone"))
    assert size_of(tmp_path / "shared") == size_of(tmp_path / "alone")


def test_a_store_holds_any_arrays_of_numbers(tmp_path, monkeypatch):
    monkeypatch.setattr(index, "_MOST_RECENT", 3)
    volume = np.asfortranarray(np.arange(60, dtype=">i2").reshape(3, 4, 5))
    arrays = {"volume": volume, "affine": np.eye(4), "none": np.zeros((0, 3), bool), "one": np.array(2.5)}
    writer, reader = (Store(str(tmp_path), None) for _ in "wr")
    keys = [bytes([number * 23]) * 16 for number in range(11)]
    for number, key in enumerate(keys):
        assert reader.get(key) is None
        writer.put(key, Entry(arrays, {"number": number}))
    for number, key in enumerate(keys):
        np.testing.assert_equal(tuple(reader.get(key, verify=True)), (arrays, {"number": number}))
    text = json.dumps({"arrays": [["a", "O", [1], 64]], "notes": None}).encode()
    with pytest.raises(TypeError, match="not of object"):
        store._description(text, zlib.crc32(text))


def test_version_1_still_opens(tmp_path, decoded):
    shutil.unpack_archive(ROOT / "tests/samples/cache-1.zip", tmp_path)
    content = (tmp_path / "picture.png").read_bytes()
    ((batch,),) = epochs([{"image": content, "mask": content}], wf.NoOp(), 1, cache=tmp_path / "cache")
    assert not decoded
    np.testing.assert_array_equal(batch["mask"][0], datasets.scene(0)[0])
    assert 0 < abs(batch["image"].astype(int) - batch["mask"]).mean() < 3


def test_refusals(tmp_path, dataset):
    cache = wf.Cache(tmp_path / "cache", longest_side=64)
    for message, attempt in {
        "was made with longest_side=64": lambda: wf.Cache(cache.folder, longest_side=32),
        "20GB": lambda: wf.Cache(cache.folder, limit="lots"),
        "part of the dataset": lambda: wf.Loader(dataset, CROP, 1, cache=Path(dataset.source, "cache")),
        "longest_side instead": lambda: wf.Loader(dataset, CROP, 1, cache=cache, reduced=True),
        "decoded already": lambda: epochs([{"image": photo()}], cache=cache),
        "another one": lambda: epochs(wf.ClassFolders(dataset.source, cache=cache), cache=tmp_path / "other"),
    }.items():
        with pytest.raises(ValueError, match=message):
            attempt()
    assert len(os.listdir(dataset.source)) == 3
    with pytest.raises(TypeError, match="a folder"):
        wf.Loader(dataset, CROP, 1, cache=True)
    for text, message in (('{"version": 2}', "version 2"), ("{", "damaged")):
        Path(cache.folder, "warpfold-cache.json").write_text(text)
        with pytest.raises(ValueError, match=message):
            wf.Cache(cache.folder)


def test_a_bad_file_names_itself_or_is_skipped(tmp_path, dataset, capsys):
    bad = Path(dataset.path(4))
    bad.write_bytes(bad.read_bytes()[:700])
    with pytest.raises(ValueError, match=bad.name):
        epochs(dataset, cache=tmp_path / "cache")
    with pytest.warns(UserWarning, match=bad.name):
        (batches,) = epochs(dataset, wf.CornerMosaic(8), 1, cache=tmp_path / "cache", errors="skip")
    assert sum(len(batch["index"]) for batch in batches) == 5
    command = ["cache", dataset.source, "--out", str(tmp_path / "cache")]
    assert main(command) == 1 and bad.name in capsys.readouterr().err
    assert main([*command, "--skip-bad"]) == 0 and "5 of 6 images" in capsys.readouterr().out


def test_the_command_fills_and_mends_it(tmp_path, dataset, decoded, capsys):
    expected = epochs(dataset)
    command = ["cache", dataset.source, "--out", str(tmp_path / "cache")]
    assert main([*command, "--limit", "100kB"]) == 0 and "reached its limit" in capsys.readouterr().out
    with (tmp_path / "cache/warpfold-cache.arrays").open("r+b") as file:
        file.write(b"\xff" * 20_000)
    assert main([*command, "--limit", "1GB"]) == 0 and "6 of 6 images" in capsys.readouterr().out
    decoded.clear()
    assert_same(epochs(dataset, cache=tmp_path / "cache"), expected)
    assert not decoded
