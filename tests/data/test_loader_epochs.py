"""Which epoch each pass over a `Loader` gets: after looks, limits on steps, forks, and under Lightning."""

import os
import pickle
import subprocess
import sys
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

import warpfold as wf
from warpfold.data.loading.progress import MOST_PEEKS

from tests.backends.test_process import needs_fork, run_script
from tests.support.paths import ROOT


def new_loader(**options):
    return wf.Loader([{"image": np.zeros((1, 1), np.uint8)}] * 40, wf.Compose([]), 10, **options)


def indices(batches):
    return [batch["index"].tolist() for batch in batches]


def epoch(number, **options):
    loader = new_loader(**options)
    loader.set_epoch(number)
    return indices(loader)


@pytest.mark.parametrize("looks", [1, MOST_PEEKS])
@pytest.mark.parametrize("keeps_iterators", [False, True])
def test_looks_before_each_epoch_change_nothing(looks, keeps_iterators):
    loader, kept = new_loader(rank=0, world_size=2), []
    for number in range(3):
        for _ in range(looks):
            kept.append(iter(loader))
            next(kept[-1] if keeps_iterators else kept.pop())
        assert indices(loader) == epoch(number, rank=0, world_size=2)
    kept.clear()
    assert loader.state_dict()["epoch"] == 3 and indices(loader) == epoch(3, rank=0, world_size=2)


def test_looks_within_an_epoch_change_neither_it_nor_the_state():
    loader = new_loader()
    for number in range(2):
        found = []
        for batch in loader:
            state = loader.state_dict()
            next(iter(loader))
            assert loader.state_dict() == state
            found.append(batch)
        assert indices(found) == epoch(number)


def test_a_look_keeps_a_loaded_place():
    loader = new_loader()
    loader.load_state_dict(state := {**loader.state_dict(), "epoch": 5, "step": 2})
    next(iter(loader))
    assert loader.state_dict() == state
    next(kept := iter(loader))
    loader.set_epoch(5)
    assert indices(loader) == epoch(5)[2:] and kept


@pytest.mark.parametrize("limit", [2, 3, 4])
def test_a_pass_that_a_limit_cuts_short_moves_on(limit):
    loader = new_loader()
    assert [indices(islice(loader, limit)) for _ in range(3)] == [epoch(number)[:limit] for number in range(3)]


def test_a_loop_that_takes_one_batch_of_each_pass_moves_on():
    loader = new_loader()
    firsts = indices(next(iter(loader)) for _ in range(MOST_PEEKS + 4))
    assert firsts[MOST_PEEKS:] == [epoch(number)[0] for number in range(4)]


def test_passes_side_by_side_are_different_epochs():
    loader = new_loader()
    assert list(map(indices, zip(*zip(loader, loader)))) == [epoch(0), epoch(1)] and indices(loader) == epoch(2)


def test_the_samplers_set_epoch_counts_until_the_first_batch():
    """Lightning calls it after `iter`."""
    loader = new_loader()
    batches = iter(loader)
    loader.sampler.set_epoch(7)
    assert indices(batches) == epoch(7)


def test_a_pickled_loader_goes_on():
    loader = new_loader()
    list(loader)
    assert indices(pickle.loads(pickle.dumps(loader))) == epoch(1)


@needs_fork
def test_a_forked_child_goes_on_with_the_iterator():
    run_script("""
import faulthandler, os, sys, threading, numpy, warpfold as wf
parent, forked = os.getpid(), threading.Event()
class Slow(list):
    def __getitem__(self, index):
        if index > 1 and os.getpid() == parent:
            forked.wait()
        return {"image": numpy.full((9, 9), index, "uint8")}
loader = wf.Loader(Slow(range(12)), wf.HorizontalFlip(), 2, shuffle=False, threads=4)
next(batches := iter(loader))
child = os.fork()
faulthandler.dump_traceback_later(30, exit=True)
forked.set() if child else None
assert [int(image.max()) for batch in batches for image in batch["image"]] == list(range(2, 12))
assert len(list(loader)) == 6
sys.exit(child and os.waitpid(child, 0)[1] != 0)
""")


@pytest.fixture(scope="module")
def under_lightning(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lightning")
    packages = ["lightning==2.6.6", "lightning-utilities", "torchmetrics"]
    subprocess.run([sys.executable, "-m", "pip", "install", "--no-deps", "--target", folder, *packages], check=True)

    def run(check, cwd):
        paths = os.pathsep.join(map(str, [folder, Path(wf.__file__).parent.parent]))
        environment = {**os.environ, "PYTHONPATH": paths, "GLOO_SOCKET_IFNAME": "lo"}
        command = [sys.executable, ROOT / "tests/support/lightning_checks.py", check]
        done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=900)
        assert not done.returncode, done.stderr[-3000:]

    return run


@pytest.mark.slow
@pytest.mark.parametrize("check", ["resuming", "ranks"])
def test_lightning(under_lightning, check, tmp_path):
    under_lightning(check, tmp_path)
