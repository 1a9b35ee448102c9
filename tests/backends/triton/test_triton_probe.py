"""Where Triton is missing, too old or without a C compiler."""

import os
import sys

import pytest
import torch
import triton

import warpfold as wf
from warpfold.backends import Runner, runner
from warpfold.backends.triton import probe

from tests.backends.test_process import run_script
from tests.support.devices import DEVICE


@pytest.fixture
def meta_is_a_gpu(monkeypatch):
    monkeypatch.setattr(runner, "_suits_triton", lambda device: True)
    probe.obstacle.cache_clear()
    runner._warn_once.cache_clear()
    yield
    probe.obstacle.cache_clear()


@pytest.mark.parametrize(("version", "cause"), [("2.3.1", "too old"), ("3.1.0", "too old"), (None, "imported")])
def test_auto_falls_back_and_says_so_once(meta_is_a_gpu, monkeypatch, version, cause):
    if version:
        monkeypatch.setattr(triton, "__version__", version)
    else:
        monkeypatch.setitem(sys.modules, "triton", None)
    images = torch.zeros(2, 3, 8, 8, device="meta")
    with pytest.warns(RuntimeWarning, match=f"uses backend='array'.*{cause}") as caught:
        for _ in range(2):
            assert wf.Compose([wf.Resize(4, 5)]).batch(image=images)["image"].shape == (2, 3, 4, 5)
    assert len(caught) == 1
    with pytest.raises(RuntimeError, match=f"backend='triton' needs.*{cause}"):
        wf.Compose([wf.Resize(4, 5)], backend="triton").batch(image=images)


@pytest.mark.parametrize("version", ["3.2.0", "3.10.0+git1f2e3d4c"])
def test_later_releases_are_used(meta_is_a_gpu, monkeypatch, version):
    monkeypatch.setattr(triton, "__version__", version)
    assert Runner("auto").choice(torch.device("meta"), False) == "triton"


@pytest.mark.device
def test_the_trial_kernel_runs():
    probe.launch_trial(words := torch.zeros(1, dtype=torch.int64, device=DEVICE))
    assert words.item() == 7 and probe.obstacle(DEVICE) is None


@pytest.mark.slow
def test_without_a_c_compiler(monkeypatch, tmp_path):
    """Triton itself finds that out, when it is told that there is a GPU."""
    for name in ("PATH", "TRITON_CACHE_DIR", "TRITON_LIBCUDA_PATH"):
        monkeypatch.setenv(name, os.fspath(tmp_path))
    monkeypatch.setenv("TRITON_INTERPRET", "0")
    monkeypatch.delenv("CC", raising=False)
    warned, refused = run_script("""
import contextlib, warnings, torch, triton
from warpfold.backends import Runner
triton.backends.backends["nvidia"].driver.is_active = lambda: True
torch.cuda.get_device_capability, torch.cuda.device = lambda _: (9, 0), contextlib.nullcontext
torch.empty = lambda size, dtype, device: torch.zeros(size, dtype=dtype)
with warnings.catch_warnings(record=True) as caught:
    assert Runner("auto").choice(torch.device("cuda", 0), False) == "array"
print(caught[-1].message)
try:
    Runner("triton").choice(torch.device("cuda", 0), False)
except RuntimeError as error:
    print(error)
""").splitlines()
    assert "uses backend='array'" in warned and "Failed to find C compiler" in warned
    assert "backend='triton' needs" in refused and "Failed to find C compiler" in refused
