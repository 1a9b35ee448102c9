"""`warpfold run`: a program runs as under `python`, with its pipelines fused in all its processes."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import warpfold as wf
from warpfold.cli import main
from warpfold.interop.patching.summary import FUSED, WARMING_UP, summary

NOTHING = "warpfold: no container of Albumentations, torchvision, Kornia, MONAI or TorchIO was called\n"
SHOWS = """
import sys
customised = getattr(sys.modules.get("sitecustomize"), "__file__", None)
print(sys.argv, __name__, sorted(globals()), sys.path, customised, "numpy" in sys.modules, sys.stdin.read())
"""
WORKERS = """
import multiprocessing, os, signal, sys
sys.modules["torch"] = None  # which Albumentations would take seconds to import
import albumentations as A, numpy

def work(is_killed):
    for _ in range(20):
        RESIZE(image=numpy.ones((9, 9), "uint8"))
        FLIP(image=numpy.ones((9, 9), "uint8"))
    if is_killed:
        os.kill(os.getpid(), signal.SIGTERM)

RESIZE, FLIP = A.Compose([A.Resize(5, 5), A.Lambda()]), A.Compose([A.HorizontalFlip()])
if __name__ == "__main__":
    for method in sys.argv[1:]:
        worker = multiprocessing.get_context(method).Process(target=work, args=[method == "spawn"])
        worker.start()
        worker.join()
    work(False)
"""
RANKS = """
import torch
from torchvision import transforms

class Pictures(torch.utils.data.Dataset):
    transform = transforms.Compose([transforms.RandomResizedCrop(9)])

    def __len__(self):
        return 20

    def __getitem__(self, index):
        return self.transform(torch.ones(3, 20, 20))

assert len(list(torch.utils.data.DataLoader(Pictures(), num_workers=1))) == 20
"""


@pytest.fixture
def python(tmp_path):
    """Runs Python in a folder of its own, and gives its exit code, output and errors."""
    (tmp_path / "temporary").mkdir()

    def run(*arguments, path=()):
        paths = [*map(str, path), str(Path(wf.__file__).parent.parent)]
        variables = {**os.environ, "PYTHONPATH": os.pathsep.join(paths), "TMPDIR": str(tmp_path / "temporary")}
        options = {"cwd": tmp_path, "env": variables, "input": "piped", "text": True, "timeout": 300}
        done = subprocess.run([sys.executable, *arguments], capture_output=True, **options)
        return done.returncode, done.stdout, done.stderr

    return run


@pytest.mark.parametrize(
    ("command", "ending"),
    [
        ("train.py --help -m -- -I", "sys.exit(7)"),
        ("-u -W ignore -m train -E", "def fail():\n    1 / 0\nfail()"),
        pytest.param("missing.py", "", marks=pytest.mark.slow),
    ],
)
def test_a_program_runs_as_under_python(command, ending, python, tmp_path):
    (tmp_path / "train.py").write_text(SHOWS + ending)
    code, output, errors = python(*command.split())
    assert code and python("-m", "warpfold", "run", *command.split()) == (code, output, errors + NOTHING)
    assert not list((tmp_path / "temporary").iterdir())


@pytest.mark.parametrize(
    "text", ["import sys; sys.customised = True", pytest.param("import absent", marks=pytest.mark.slow)]
)
def test_another_sitecustomize_runs_too(text, python, tmp_path):
    (site := tmp_path / "site").mkdir()
    (site / "sitecustomize.py").write_text(text)
    program = "-c", SHOWS + "print(hasattr(sys, 'customised'))"
    _, output, errors = python(*program, path=[site])
    # The process that starts the program has run it too.
    assert python("-m", "warpfold", "run", *program, path=[site]) == (0, output, 2 * errors + NOTHING)


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_a_signal_is_the_programs_own(python):
    code, _, errors = python("-m", "warpfold", "run", "-c", "raise KeyboardInterrupt")
    assert code == -signal.SIGINT and errors.endswith("KeyboardInterrupt\n" + NOTHING)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_forked_spawned_and_killed_workers_are_fused_and_counted(python, tmp_path):
    (tmp_path / "train.py").write_text(WORKERS)
    assert python("-m", "warpfold", "run", "train.py", "fork", "spawn") == (
        0,
        "",
        "warpfold: fused 12 of 120 calls in 3 processes\n"
        "  Albumentations Compose(HorizontalFlip): 60 as before: there is nothing to gain in HorizontalFlip\n"
        "  Albumentations Compose(Resize, Lambda): 12 of 60 fused, but for Lambda\n",
    )


@pytest.mark.slow
@pytest.mark.parametrize("launcher", ["torchrun", "-m torch.distributed.run"])
def test_ranks_and_their_loaders(launcher, python, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]))
    (tmp_path / "train.py").write_text(RANKS)
    ranks = "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1", "--nproc-per-node=2"
    code, _, errors = python("-m", "warpfold", "run", *launcher.split(), *ranks, "train.py")
    assert not code and re.findall("warpfold: .*", errors) == ["warpfold: fused 8 of 40 calls in 2 processes"], errors


@pytest.mark.parametrize("options", ["-I", "-uE", "-W ignore -S"])
def test_options_that_would_turn_it_off_are_refused(options, capsys, monkeypatch):
    monkeypatch.setattr(os, "execvpe", lambda *_: pytest.fail("it ran"))
    assert main(["run", *options.split(), "train.py"]) == 1 and "nothing would be fused" in capsys.readouterr().err


def test_the_summary_stays_short():
    counts = {(f"Compose {number}", WARMING_UP): number for number in range(1, 30)}
    lines = summary([counts, {("Compose 29", FUSED): 1000}]).splitlines()
    assert lines[:2] == ["warpfold: fused 1,000 of 1,435 calls in 2 processes", "  Compose 29: 1,000 of 1,029 fused"]
    assert lines[9:] == ["  and 21 more, with 231 calls"]
