import os

import pytest
from hypothesis import HealthCheck, settings

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
if not os.environ.get("WARPFOLD_TEST_GPU"):
    os.environ["TRITON_INTERPRET"] = "1"

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.register_profile("long", settings.get_profile("quick"), max_examples=3000)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


@pytest.fixture(params=["cpu", "array"])
def backend(request):
    return request.param
