"""The folder that `warpfold augment` writes equals a fresh run's, and old results go only when new ones are there."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import warpfold as wf
from warpfold.cli import main
from warpfold.cli.augment import fingerprints, locks

from tests.samples import record_augment
from tests.support import datasets
from tests.support.paths import SAMPLES

COCO, YOLO, CLASSES = ["set/annotations.json"], ["set/data.yaml"], ["set"]
MASKS = ["set/images", "--masks", "set/masks"]


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)  # it is most of these tests' time
    save_recipe(wf.HorizontalFlip(p=1), wf.RandomCrop(80, 80))


def save_recipe(*transforms):
    wf.save(wf.Compose(list(transforms)), "recipe.json")


def augment(*arguments, out="out"):
    return main(["augment", "recipe.json", *map(str, arguments), "--out", out])


def contents(folder="out"):
    """Its files and its folders, even empty ones."""
    paths = (path for path in Path(folder).rglob("*") if ".warpfold" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.is_file() and path.read_bytes() for path in paths}


def fresh(*arguments):
    shutil.rmtree("fresh", ignore_errors=True)
    assert augment(*arguments, out="fresh") == 0
    return contents("fresh")


def assert_no_litter(folder="out"):
    names = sorted(path.name for path in Path(folder, ".warpfold").rglob("*") if path.is_file())
    assert names == ["journal.jsonl", "lock", "lock"]


def make(dataset, items=3):
    if dataset is YOLO:
        datasets.yolo(Path("set"), "pose", items)
    else:
        {COCO[0]: datasets.coco, MASKS[0]: datasets.with_masks, "set": datasets.classes}[dataset[0]](Path("set"), items)


def replaced(path, old, new):
    def edit():
        text = Path(path).read_text("utf-8")
        assert old in text
        Path(path).write_text(text.replace(old, new, 1), "utf-8")

    return edit


def edit_a_pixel():
    """The file keeps its size and its time."""
    path = Path("set/red/000.bmp")
    before = path.stat()
    path.write_bytes(path.read_bytes()[:15000] + b"\x55" * 300 + path.read_bytes()[15300:])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def edit_a_mask():
    with Image.open("set/masks/1_mask.PNG") as mask:
        mask.point(lambda id: id and 4 - id).save("set/masks/1_mask.PNG")


CHANGES = {
    "pixels": (CLASSES, edit_a_pixel),
    "an image's class": (CLASSES, lambda: os.rename("set/grün/001.jpg", "set/red/001.jpg")),
    "a class's name": (CLASSES, lambda: os.rename("set/red", "set/rot")),
    "an image's name": (CLASSES, lambda: os.rename("set/grün/001.jpg", "set/grün/002.jpg")),
    "the last image gone": (CLASSES, lambda: os.remove("set/red/000.jpg")),
    "a class gone": (CLASSES, lambda: shutil.rmtree("set/blue")),
    "a mask": (MASKS, edit_a_mask),
    "flip_idx": (YOLO, replaced("set/data.yaml", "[1, 0, 2]", "[0, 2, 1]")),
    "names": (YOLO, replaced("set/data.yaml", "red", "rot")),
    "a row's class": (YOLO, replaced("set/labels/train/0.txt", "0 ", "2 ")),
    "a category's id": (COCO, replaced(COCO[0], '"categories": [', '"categories": [{"id": 1, "name": "x"},')),
    "joint names": (COCO, lambda: Path(COCO[0]).write_text(Path(COCO[0]).read_text().replace("_top", "_ear"))),
    "an annotation's key": (COCO, replaced(COCO[0], '"iscrowd": 0', '"iscrowd": 0, "track": 7')),
    "an image's key": (COCO, replaced(COCO[0], '"width"', '"license": 2, "width"')),
    "a crowd flag": (COCO, replaced(COCO[0], '"iscrowd": 0', '"iscrowd": 1')),
    "the recipe": (COCO, lambda: save_recipe(wf.RandomCrop(70, 70))),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_of_any_input_is_refused_and_then_gives_a_fresh_result(change, capsys):
    dataset, edit = CHANGES[change]
    make(dataset)
    if change == "pixels":
        datasets.scene(0)[0].save("set/red/000.bmp")
    assert augment(*dataset) == 0
    before = contents()
    edit()
    assert augment(*dataset) == 1 and "--overwrite" in capsys.readouterr().err and contents() == before
    assert augment(*dataset, "--overwrite") == 0 and contents() == fresh(*dataset) != before
    assert_no_litter()


@pytest.mark.parametrize("flags", [["--seed", 1], ["--copies", 1], ["--mode", "grey"]])
def test_so_does_a_change_of_a_flag(flags):
    make(YOLO)
    assert augment(*YOLO, "--copies", 2) == 0 and augment(*YOLO, "--copies", 2, *flags) == 1
    assert augment(*YOLO, "--copies", 2, *flags, "--overwrite") == 0
    assert contents() == fresh(*YOLO, "--copies", 2, *flags)


def test_a_file_that_the_recipe_names_is_an_input(capsys):
    make(CLASSES)
    save_recipe(wf.TextImage("font.ttf", p=0))
    Path("font.ttf").write_bytes(b"one")
    assert augment(*CLASSES) == 0
    Path("font.ttf").write_bytes(b"two")
    assert augment(*CLASSES) == 1 and "other settings" in capsys.readouterr().err


def test_only_the_changed_item_is_made_again_unless_items_are_mixed(capsys):
    make(YOLO)
    for label, transform, made in (("1", wf.HorizontalFlip(), 1), ("2", wf.CornerMosaic(48), 3)):
        save_recipe(transform)
        assert augment(*YOLO, "--overwrite") == 0
        path = Path("set/labels/train/0.txt")
        path.write_text(label + path.read_text()[1:])
        capsys.readouterr()
        assert augment(*YOLO, "--overwrite") == 0 and f"Wrote {made} images" in capsys.readouterr().out
        assert contents() == fresh(*YOLO)


def test_a_run_goes_on_after_the_image_that_stopped_it_is_mended(capsys):
    make(YOLO)
    path = Path("set/images/train/2.png")
    whole = path.read_bytes()
    path.write_bytes(whole[:90])
    assert augment(*YOLO) == 1 and augment(*YOLO, "--skip-bad") == 0 and augment(*YOLO) == 1
    path.write_bytes(whole)
    capsys.readouterr()
    assert augment(*YOLO) == 0 and "Wrote 1 images" in capsys.readouterr().out and contents() == fresh(*YOLO)


def test_damaged_and_missing_results_are_made_again():
    make(MASKS)
    assert augment(*MASKS) == 0
    before = contents()
    Path("out/masks/000000_0_0.png").write_bytes(bytes(len(before["masks/000000_0_0.png"])))
    os.remove("out/images/000001_1_0.png")
    assert augment(*MASKS) == 0 and contents() == before


def test_another_warpfold_makes_the_results_again_without_being_asked(monkeypatch, capsys):
    make(COCO)
    assert augment(*COCO) == 0
    monkeypatch.setattr(fingerprints, "_code", lambda: "later")
    assert augment(*COCO) == 0 and capsys.readouterr().out.count("Wrote 3 images") == 2
    assert_no_litter()


def test_another_kind_of_dataset_leaves_nothing_of_the_first_but_the_users_files():
    make(YOLO)
    assert augment(*YOLO) == 0
    Path("out/labels/notes.txt").write_text("mine")
    shutil.rmtree("set")
    make(CLASSES)
    os.mkdir("set/empty")
    assert augment(*CLASSES, "--overwrite") == 0
    assert contents() == {**fresh(*CLASSES), "labels": False, "labels/notes.txt": b"mine"}
    assert wf.ClassFolders("fresh").classes == wf.ClassFolders("set").classes


def test_a_run_that_fails_late_leaves_the_old_results():
    make(COCO, 6)
    assert augment(*COCO) == 0
    before = contents()
    save_recipe(wf.RandomCrop(100, 100))
    assert datasets.scene(0)[0].size >= (100, 100) and augment(*COCO, "--overwrite") == 1 and contents() == before
    save_recipe(wf.HorizontalFlip(p=1), wf.RandomCrop(80, 80))
    assert augment(*COCO) == 0 and contents() == before
    assert_no_litter()


def test_a_dataset_of_which_nothing_can_be_read_replaces_nothing(capsys):
    make(CLASSES)
    assert augment(*CLASSES) == 0
    before = contents()
    for path in Path("set").rglob("*.jpg"):
        path.write_bytes(b"")
    assert augment(*CLASSES, "--overwrite", "--skip-bad") == 1 and contents() == before
    assert "nothing in the dataset can be read" in capsys.readouterr().err


def test_a_failed_run_does_not_make_a_users_folder_ours():
    make(COCO, 6)
    os.mkdir("out")
    Path("out/annotations.json").write_text("mine")
    assert augment(*COCO) == 1 and os.listdir("out") == ["annotations.json"]
    save_recipe(wf.RandomCrop(100, 100))
    assert augment(*COCO, "--overwrite") == 1
    save_recipe(wf.HorizontalFlip())
    assert augment(*COCO) == 1 and contents() == {"annotations.json": b"mine"}


def test_links_to_the_old_results_are_no_dataset_to_replace_them_with(capsys):
    make(CLASSES)
    assert augment(*CLASSES) == 0
    os.makedirs("links/red")
    os.symlink(next(Path("out/red").iterdir()).resolve(), "links/red/a.jpg")
    assert augment("links", "--overwrite") == 1 and "within each other" in capsys.readouterr().err


def test_old_results_stay_until_the_last_shard_is_done(capsys):
    make(COCO)
    assert augment(*COCO) == 0
    before = contents()
    assert augment(*COCO, "--seed", 1, "--shard", "0/2", "--overwrite") == 0 and contents() == before
    assert "until the other shards have made 1 more" in capsys.readouterr().out
    assert augment(*COCO, "--seed", 1, "--shard", "1/2") == 0 and contents() == fresh(*COCO, "--seed", 1)
    assert augment(*COCO, "--seed", 2) == 1
    assert_no_litter()


def test_a_shard_with_a_folder_of_its_own_replaces_its_results():
    make(COCO)
    assert augment(*COCO, "--shard", "1/2") == augment(*COCO, "--shard", "1/2", "--seed", 1, "--overwrite") == 0
    assert contents() == fresh(*COCO, "--shard", "1/2", "--seed", 1)


def test_a_running_shard_keeps_other_runs_out_and_its_siblings_from_finishing(capsys):
    make(COCO)
    assert augment(*COCO, "--shard", "0/2") == 0
    with locks.lock(next(Path("out/.warpfold").glob("*/lock"))):
        assert augment(*COCO, "--seed", 1, "--overwrite") == 1 and "is writing to out" in capsys.readouterr().err
        assert augment(*COCO, "--shard", "1/2") == 0 and "last shard" in capsys.readouterr().out
    assert augment(*COCO, "--shard", "0/2") == 0 and contents() == fresh(*COCO)


def fail_from(allowed, monkeypatch, names, error):
    """These functions of `os` raise once they have been called that often in all."""
    calls = count()

    def limited(real, *args, **kwargs):
        if next(calls) >= allowed:
            raise error
        return real(*args, **kwargs)

    for name in names:
        monkeypatch.setattr(os, name, partial(limited, getattr(os, name)))


def pictures_with_labels(found):
    """Each picture with the label file of its name, or with the annotations."""
    pictures = (name for name in found if name.startswith("images/") and found[name])
    masks = {name: found.get(name.replace("images/", "masks/"), found.get("annotations.json")) for name in pictures}
    return {(found[name], labels) for name, labels in masks.items() if labels}


@pytest.mark.parametrize("dataset", [COCO, MASKS], ids=["coco", "masks"])
def test_a_stop_before_any_change_of_a_file_loses_nothing(dataset, monkeypatch):
    """From the nth change on, every one fails. That leaves what a kill leaves."""
    make(dataset, 2)
    new = fresh(*dataset, "--seed", 1)
    assert augment(*dataset, "--copies", 2, out="old") == 0
    old = contents("old")
    for allowed in count():
        shutil.rmtree("out", ignore_errors=True)
        shutil.copytree("old", "out")
        with monkeypatch.context() as patched:
            fail_from(allowed, patched, ("replace", "unlink", "rmdir"), KeyboardInterrupt())
            if augment(*dataset, "--seed", 1, "--overwrite") == 0:
                break
        on_disk = {path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}
        assert contents() == old or on_disk >= set(filter(None, new.values()))
        assert pictures_with_labels(contents()) <= pictures_with_labels(old) | pictures_with_labels(new)
        assert augment(*dataset, "--seed", 1, "--overwrite") == 0 and contents() == new
        assert_no_litter()
    assert allowed > 10


def test_a_full_disk_at_any_write_leaves_the_old_results(monkeypatch, capsys):
    make(COCO, 2)
    new = fresh(*COCO, "--seed", 1)
    assert augment(*COCO, out="old") == 0
    for room in range(5):  # the journal, two pictures, the annotations and the merged journal
        shutil.rmtree("out", ignore_errors=True)
        shutil.copytree("old", "out")
        with monkeypatch.context() as patched:
            fail_from(room, patched, ["fsync"], OSError(errno.ENOSPC, "No space left on device"))
            assert augment(*COCO, "--seed", 1, "--overwrite") == 1 and "No space" in capsys.readouterr().err
        assert contents() == contents("old")
        assert augment(*COCO, "--seed", 1, "--overwrite") == 0 and contents() == new


def started(*arguments):
    command = [sys.executable, "-m", "warpfold", "augment", "recipe.json", *map(str, arguments), "--out", "out"]
    environment = {**os.environ, "PYTHONPATH": str(Path(wf.__file__).parents[1])}
    return subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL)


def lines_in_journals():
    try:
        return sum(path.read_bytes().count(b"\n") for path in Path("out/.warpfold").glob("*/journal.jsonl"))
    except FileNotFoundError:
        return 0


def kill_after(child, lines):
    """Return whether the kill came before its end."""
    goal = lines_in_journals() + lines
    while child.poll() is None and lines_in_journals() < goal:
        time.sleep(0.002)
    child.send_signal(signal.SIGKILL)
    return child.wait() == -signal.SIGKILL


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_killed_run_goes_on(capsys):
    make(COCO)
    assert kill_after(started(*COCO, "--copies", 40), 10)
    early = {path: path.stat().st_ino for path in Path("out/images").iterdir()}
    assert early and augment(*COCO, "--copies", 40) == 0
    assert all(path.stat().st_ino == was for path, was in early.items())
    assert contents() == fresh(*COCO, "--copies", 40)
    assert_no_litter()


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_shards_that_run_together_and_are_killed_replace_old_results():
    make(MASKS, 6)
    rng = np.random.default_rng(0)
    for seed in range(3):
        flags = [*MASKS, "--copies", 40 - 5 * seed, "--seed", seed]
        for kills in (True, True, False):
            shards = [started(*flags, "--shard", f"{shard}/3", "--overwrite") for shard in range(3)]
            for child in shards if kills else ():
                kill_after(child, rng.integers(1, 60))
            assert {child.wait() for child in shards} <= {0, -signal.SIGKILL * kills}
        assert contents() == fresh(*flags)
        assert_no_litter()


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("kind", record_augment.COMMANDS)
def test_a_stored_folder_is_recognised(kind, version, capsys):
    shutil.unpack_archive(SAMPLES / f"augment-{version}.zip")
    out = f"out/{kind}"
    before, command = contents(out), record_augment.command(kind, out)
    assert main([*command, "--seed", "1"]) == 1 and "other settings" in capsys.readouterr().err
    assert contents(out) == before
    assert main(command) == main(record_augment.command(kind, "fresh")) == 0 and contents(out) == contents("fresh")
    assert_no_litter(out)


def test_what_a_kill_left_in_a_folder_of_version_2_is_removed():
    shutil.unpack_archive(SAMPLES / "augment-2.zip")
    (journal,) = Path("out/yolo/.warpfold").iterdir()
    journal.write_bytes(journal.read_bytes()[:-30])
    Path("out/yolo/images/train/.0123456789abcdef.part").write_bytes(b"half")
    Path("out/yolo/images/train/000001_mine_1.png").write_bytes(b"mine")
    assert augment("coco/annotations.json", "--overwrite", out="out/yolo") == 0
    mine = {"images/train": False, "images/train/000001_mine_1.png": b"mine"}
    assert contents("out/yolo") == {**fresh("coco/annotations.json"), **mine}


def test_a_journal_of_a_later_version_is_left_alone(capsys):
    make(COCO)
    assert augment(*COCO) == 0
    (journal,) = Path("out/.warpfold").glob("*/journal.jsonl")
    journal.write_text(json.dumps({"version": 4}))
    before = contents()
    assert augment(*COCO, "--overwrite") == 1 and "version 4" in capsys.readouterr().err and contents() == before
