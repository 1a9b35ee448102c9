"""We are guests in the user's process: threads, forks, leaks, and machines that refuse generated code."""

import gc
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import warpfold as wf
from warpfold.jit import library

from tests.support.pictures import speckle
from tests.support.untraced import in_python

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


def run_script(script):
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=200)
    assert not run.returncode, run.stderr
    return run.stdout


def test_importing_and_calling_disturb_nothing():
    run_script("""
import os, socket, sys, threading, warnings
import numpy
socket.socket, before = None, (dict(os.environ), warnings.filters[:], numpy.geterr(), numpy.random.get_state()[2])
import warpfold
assert "llvmlite" not in sys.modules
augment = warpfold.Compose([warpfold.Rotate(p=1), warpfold.GaussNoise(p=1)])
for _ in range(50):
    augment(image=numpy.ones((9, 9), "uint8"))
assert not {"torch", "cv2", "scipy"} & set(sys.modules) and threading.active_count() == 1
assert before == (dict(os.environ), warnings.filters, numpy.geterr(), numpy.random.get_state()[2])
""")


@pytest.mark.skipif(sys.platform != "linux", reason="counts native threads in /proc")
def test_a_large_volume_starts_no_thread():
    run_script("""
import os, numpy, warpfold
before = os.listdir("/proc/self/task")
warpfold.Compose([warpfold.Affine3D(rotate=(9, 9), p=1)])(volume=numpy.ones((128, 128, 128), "float32"))
assert os.listdir("/proc/self/task") == before
""")


def recipe():
    choice = wf.OneOf([wf.GaussianBlur(), wf.CLAHE(), wf.CoarseDropout(), wf.GridDistortion()], p=0.4)
    transforms = [wf.RandomResizedCrop((40, 48)), wf.Rotate(), wf.ColorJitter(), choice, wf.Normalize()]
    return wf.Compose(transforms, wf.BboxParams("pascal_voc"), seed=0)


def sample(key):
    image = speckle(50 + key % 7, 70 - key % 5, 3)
    return {"image": image, "mask": image[..., 0], "key": key, **({} if key % 4 else {"bboxes": [[3, 4, 40, 45]]})}


def test_many_threads_share_a_pipeline_while_it_learns(monkeypatch):
    monkeypatch.setattr(library._Current, "library", None)
    monkeypatch.setattr(library, "MOST_TRACE_BYTES", 600_000)  # so that libraries are also replaced meanwhile
    augment, interval = recipe(), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(12) as pool:
            results = list(pool.map(lambda key: augment(**sample(key)), range(600)))
    finally:
        sys.setswitchinterval(interval)
    for key, result in enumerate(results):
        for name, expected in in_python(augment, **sample(key)).items():
            np.testing.assert_array_equal(result[name], expected)


FORKS = """
import faulthandler, os, threading, time, numpy, warpfold as wf
image = numpy.ones(({side}, {side}, 3), "uint8")
def work():
    for transform in (wf.Rotate(p=1), wf.ColorJitter(p=1), wf.Blur(p=1)):
        wf.Compose([transform]).batch(image=[image] * 2, threads=2)
{start}
children = []
for _ in range({count}):
    time.sleep({pause})
    if not (child := os.fork()):
        faulthandler.dump_traceback_later(40, exit=True)
        work()
        os._exit(0)
    children.append(child)
assert not any(os.waitpid(child, 0)[1] for child in children)
"""


@needs_fork
def test_a_fork_while_another_thread_loads_or_compiles():
    run_script(FORKS.format(side=20, start="threading.Thread(target=work).start()", count=6, pause=0.04))


@needs_fork
def test_workers_forked_after_a_large_threaded_call():
    run_script(FORKS.format(side=2000, start="work()", count=2, pause=0))


def test_calls_leave_nothing_behind():
    augment = wf.Compose([wf.RandomResizedCrop((9, 9)), wf.Rotate(p=1), wf.GaussNoise()], wf.BboxParams("pascal_voc"))
    samples = [sample(key) for key in range(20)]

    def blocks_after(rounds):
        for data in samples * rounds:
            augment(**data)
        cycles = gc.collect()
        return sys.getallocatedblocks(), cycles

    blocks_after(20)
    gc.disable()
    try:
        (before, _), (after, cycles) = blocks_after(5), blocks_after(50)
    finally:
        gc.enable()
    assert after - before < 100 and not cycles  # over 1,000 calls. A cycle would hold a call's pictures


@pytest.mark.parametrize(
    "obstacle",
    ["sys.modules['llvmlite'] = None", "import llvmlite.binding as b; b.check_jit_execution = lambda: open('')"],
)
def test_without_generated_code_auto_warns_once_and_uses_arrays(obstacle):
    printed = run_script(f"""
import sys, warnings, numpy, warpfold as wf
{obstacle}
image = numpy.arange(60, dtype="uint8").reshape(4, 5, 3)
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    for augment in [wf.Compose([wf.HorizontalFlip(p=1)]) for _ in range(2)] * 40:
        assert (augment(image=image)["image"] == image[:, ::-1]).all()
        assert (augment.batch(image=image[None])["image"] == image[:, ::-1]).all()
print(*[warning.message for warning in caught], sep="|")
try:
    wf.Compose([], backend="cpu")(image=image)
except RuntimeError as error:
    print(error)
""")
    warned, refused = printed.splitlines()
    assert "uses backend='array'" in warned and "|" not in warned
    assert "backend='cpu' needs generated code" in refused
