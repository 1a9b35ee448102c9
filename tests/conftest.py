import gc
import os
import tempfile

import pytest
from hypothesis import HealthCheck, settings

if "WARPFOLD_CACHE" not in os.environ:  # the tests share a cache of their own, which starts empty
    _cache = tempfile.TemporaryDirectory(prefix="warpfold-cache-")
    os.environ["WARPFOLD_CACHE"] = _cache.name
os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
if "PYTEST_XDIST_WORKER" in os.environ:  # each core has a worker already, so the peers' threads would only spin
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
if not os.environ.get("WARPFOLD_TEST_GPU"):
    os.environ["TRITON_INTERPRET"] = "1"

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.register_profile("long", settings.get_profile("quick"), max_examples=3000)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


def pytest_collection_finish():
    """Spare the collector the millions of objects that the peers and the tests have made by now."""
    gc.freeze()


@pytest.fixture(params=["cpu", "array"])
def backend(request):
    return request.param
