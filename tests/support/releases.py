"""Running tests against other releases of the libraries that can be fused.

A library's rows are in its own test file:

    @pytest.mark.slow
    @pytest.mark.parametrize("release", ["0.8.2", "0.10.0"])
    def test_other_releases(release):
        run_with([f"kornia=={release}"], "tests/interop/adapters/test_kornia.py")

Each release is installed once, without its dependencies, under `WARPFOLD_RELEASES` or else in the virtual environment.
"""

import multiprocessing.util
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from warpfold.interop.fusing import releases

from tests.support.paths import ROOT

CACHE = Path(os.environ.get("WARPFOLD_RELEASES") or Path(sys.prefix, "releases"))


def _run(*arguments, **options):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, cwd=ROOT, **options)
    assert not done.returncode, done.stdout[-6000:] + done.stderr[-3000:]


def installed(requirement):
    """The folder that holds NAME==VERSION. It appears only when the installation is complete."""
    folder = CACHE / requirement.replace("==", "-")
    if not folder.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            target = Path(scratch, "target")
            _run("-m", "pip", "install", "--quiet", "--no-deps", "--target", target, requirement)
            target.rename(folder)
    return folder


def run_with(requirements, *arguments):
    """Run pytest with these arguments in a process where the given releases hide the pinned ones."""
    folders = [*map(installed, requirements), ROOT / "src"]
    variables = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, folders)), "ALBUMENTATIONS_OFFLINE": "1"}
    _run("-m", "pytest", "-p", "no:cacheprovider", *arguments, env=variables)


def forget_warnings():
    """Let each NativeWarning be given again."""
    releases._said.clear()
    for marker in Path(multiprocessing.util.get_temp_dir()).glob("warpfold-*"):
        marker.unlink()
