"""What is imported on first use behaves as if it had been there all along. Each test needs a fresh process."""

import os
import pickle

import pytest

import warpfold as wf

from tests.backends.test_process import run_script

LATE = "data", "recipes", "interop.fusing", "interop.patching", "interop.verify"
LATE += "transforms.vision", "transforms.intensity", "transforms.smauglab"


def test_a_common_pipeline_needs_none_of_it():
    modules = run_script("""
import numpy, pickle, sys, warpfold as wf
from warpfold.pytorch import ToTensorV2
augment = wf.from_dict(wf.to_dict(wf.Compose([wf.Rotate(always_apply=True), wf.Cutout()], backend="array")))
pickle.loads(pickle.dumps(augment))(image=numpy.ones((9, 9), "uint8"))
assert not hasattr(wf, "__wrapped__")
print(*sys.modules)
""").split()
    assert "warpfold" in modules and not {f"warpfold.{name}" for name in LATE} & set(modules)


@pytest.mark.parametrize(
    "listing",
    [
        "names = wf.__all__",
        "names = dir(wf)",
        "names = vars(wf)",
        "from warpfold import *; names = globals()",
        "from warpfold.core.composition import *; names = globals()",
    ],
)
def test_every_name_is_listed(listing):
    names = run_script(f"import warpfold as wf\n{listing}\nprint(*names)").split()
    assert set(names) >= {*wf.__all__, "Loader", "fuse", "RandAugment", "RandomGammaGPU", "Affine"}


def test_names_are_found_and_suggested():
    run_script("""
import warpfold as wf
try:
    wf.from_dict({"__warpfold__": 1, "transform": {"__class_fullname__": "RandomGamaGPU"}})
except ValueError as error:
    assert "did you mean 'RandomGammaGPU'" in str(error), error
from warpfold.augmentations.transforms import RandAugment
assert RandAugment is wf.RandAugment and wf.recipes.yolo and wf.data.Loader and not hasattr(wf, "Nothing")
""")


def test_threads_and_forks_may_be_the_first_to_ask():
    kinds = wf.RandomGammaGPU, wf.RandomScharrGPU, wf.RandomErasing, wf.RandAugment
    run_script(f"""
import os, pickle, signal, sys, warpfold as wf
from concurrent.futures import ThreadPoolExecutor
sys.setswitchinterval(1e-5)
with ThreadPoolExecutor(12) as pool:
    jobs = [pool.submit(pickle.loads, own) for own in {[pickle.dumps(kind()) for kind in kinds]}]
    jobs += [pool.submit(wf.from_dict, own) for own in {[wf.to_dict(kind()) for kind in kinds]}]
    jobs += [pool.submit(lambda name: getattr(wf, name)(), name) for name in {[kind.__name__ for kind in kinds]}]
    if {hasattr(os, "fork")}:
        if not os.fork():
            signal.alarm(60)
            os._exit(not (wf.RandomGammaGPU() and wf.RandAugment()))
        assert not os.wait()[1]
    made = [job.result() for job in jobs]
assert made[:4] == made[4:8] == made[8:]
""")
