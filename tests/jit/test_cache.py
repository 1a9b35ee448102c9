"""Code and traces on disk: later processes start warm, and nothing that happens to the files changes a picture."""

import gc
import os
import subprocess
import sys
import weakref
from dataclasses import replace

import numpy as np
import pytest

import warpfold as wf
from warpfold.jit import cache, library
from warpfold.jit.cache import DiskCache
from warpfold.steps import Pixel, formula

from tests.support.hostile import Given
from tests.support.pictures import speckle

IMAGE = speckle(30, 40, 3)
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs owners and modes")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("WARPFOLD_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(library._Current, "library", None)
    return tmp_path / "cache"


def as_a_new_process(*members):
    """The pictures, and how many functions and traces had to be made."""
    library._Current.library = None
    augment = wf.Compose(members or [wf.HorizontalFlip()], seed=0)
    pictures = [augment(image=IMAGE)["image"] for _ in range(24)]
    return np.array(pictures), library.current().compiled, library.current().recorded


def files(folder):
    return sorted(folder.rglob("*.jit"))


def test_the_second_time_nothing_is_made(folder):
    first, second = as_a_new_process(), as_a_new_process()
    np.testing.assert_array_equal(first[0], second[0])
    assert min(first[1:]) > 0 and second[1:] == (0, 0)


DAMAGE = {
    "cut short": lambda contents, other: contents[: len(contents) // 2],
    "empty": lambda contents, other: b"",
    "one bit": lambda contents, other: contents[:-1] + bytes([contents[-1] ^ 1]),
    "another's": lambda contents, other: other,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_files_are_made_again(folder, damage):
    expected = as_a_new_process()
    contents = [path.read_bytes() for path in files(folder)]
    for path, original, other in zip(files(folder), contents, [*contents[1:], contents[0]]):
        path.write_bytes(DAMAGE[damage](original, other))
    np.testing.assert_equal(as_a_new_process(), expected)
    assert as_a_new_process()[1:] == (0, 0)


@posix
def test_it_is_private_and_trusts_no_file_that_others_could_write(folder, monkeypatch):
    disk = DiskCache(folder, b"")
    disk.write(2, b"code")
    (path,) = files(folder)
    assert not any(made.stat().st_mode & 0o077 for made in (path, *path.parents[:3])) and disk.read(2) == b"code"
    with monkeypatch.context() as another_user:
        another_user.setattr(os, "geteuid", lambda: os.getuid() + 1)
        assert disk.read(2) is None
    path.chmod(0o620)
    assert disk.read(2) is None
    path.unlink()
    os.mkfifo(path)
    assert disk.read(2) is None


@pytest.mark.parametrize("what", ["source", "processor"])
def test_other_releases_and_machines_share_the_folder_and_no_file(folder, what, monkeypatch):
    made = as_a_new_process()[1:]
    with monkeypatch.context() as other:
        other.setattr(*(library, "_SOURCE", b"1") if what == "source" else (library.target, "IDENTITY", "1"))
        assert as_a_new_process()[1:] == made
    assert as_a_new_process()[1:] == (0, 0)


def test_a_full_disk_or_a_folder_that_cannot_be_made_costs_only_time(folder, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    folder.write_text("a file is in the way")
    expected = as_a_new_process()
    folder.unlink()
    monkeypatch.setattr(os, "replace", full)
    np.testing.assert_equal(as_a_new_process(), expected)
    assert not files(folder)


def test_it_keeps_to_its_size_and_deletes_only_its_own_files(folder, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 256 * 8192)
    disk = DiskCache(folder, b"")
    disk.write(0, b"code")
    (note := files(folder)[0].with_name("note.txt")).write_text("mine")
    for key in range(1, 1500):
        disk.write(key, bytes(3000))
    assert 400 < len(files(folder)) <= 512 and disk.read(1499) and note.exists()


@pytest.mark.skipif(sys.platform != "linux", reason="XDG")
def test_where_it_lies(monkeypatch, tmp_path):
    monkeypatch.delenv("WARPFOLD_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert cache.folder_of_cache() == tmp_path / "warpfold"
    monkeypatch.setenv("WARPFOLD_CACHE", "off")
    assert cache.folder_of_cache() is None


def scaled_by(factor):
    return Given(lambda frame: [Pixel(formula()(lambda xp, value: value * factor))])


def test_a_users_formula_is_known_by_the_code_that_it_writes(folder):
    """Each draw here makes a new formula."""
    halved, compiled, _ = as_a_new_process(scaled_by(0.5))
    assert compiled < 12 and as_a_new_process(scaled_by(0.5))[1] == 0
    quartered, compiled, _ = as_a_new_process(scaled_by(0.25))
    assert compiled == 1
    np.testing.assert_allclose([halved[0], quartered[0]], [IMAGE / 2, IMAGE / 4], atol=0.51)


def test_code_that_nothing_uses_is_freed(folder, monkeypatch):
    monkeypatch.setattr(library, "MOST_FUNCTIONS", 20)
    augment, linker = wf.Compose([scaled_by(0.5)]), weakref.ref(library.current()._linker)
    for _ in range(60):
        augment(image=IMAGE)
    gc.collect()
    assert linker() is None


WORKERS = """
import hashlib, sys
from torch.utils.data import DataLoader
from tests.support.long_pipelines import long_pipeline, long_sample

class Samples:
    augment = long_pipeline(1)
    def __len__(self):
        return 80
    def __getitem__(self, key):
        from warpfold.jit.library import current
        image = self.augment(**long_sample(key))["image"]
        return hashlib.sha256(image).hexdigest(), current().compiled + current().recorded

if __name__ == "__main__":
    for method in ("fork", "fork", "spawn"):
        digests, made = zip(*DataLoader(Samples(), None, num_workers=2, multiprocessing_context=method))
        print(hash(digests), max(made))
"""


@posix
def test_a_loaders_later_workers_start_warm(folder, tmp_path):
    (script := tmp_path / "train.py").write_text(WORKERS)
    path = os.pathsep.join([os.getcwd(), os.environ.get("PYTHONPATH", "")])
    printed = subprocess.check_output([sys.executable, script], env={**os.environ, "PYTHONPATH": path}, text=True)
    digests, (first, second, spawned) = zip(*[map(int, line.split()) for line in printed.splitlines()])
    assert len(set(digests)) == 1
    assert second < first / 20 and spawned < first / 20  # of two that write one file at once, one's traces are lost


def test_another_release_of_a_fused_library_gets_code_of_its_own(folder, monkeypatch):
    """Kornia's colour formulas read which release is installed."""
    import kornia.augmentation as K
    import torch

    from warpfold.interop.adapters.kornia import formulas, releases

    native = K.RandomSaturation((2.0, 2.0), p=1)
    image = torch.from_numpy(IMAGE).permute(2, 0, 1)[None] / 200 - 0.1

    def picture():
        library._Current.library = None
        return wf.fuse(native)(image)

    newer = picture()
    monkeypatch.setattr(formulas, "BEFORE_0_9", True)
    try:
        replace(releases.RELEASES, installed="0.8.3")
        older = picture()
        monkeypatch.setenv("WARPFOLD_CACHE", "off")
        assert torch.equal(older, picture()) and not torch.equal(older, newer)
    finally:
        replace(releases.RELEASES)
