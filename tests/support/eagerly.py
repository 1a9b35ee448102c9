"""With `pytest -p tests.support.eagerly`, pipelines draw natively from their first call. Most tests make only one."""

import pytest

from warpfold.runtime import pipeline


@pytest.fixture(autouse=True)
def eagerly(request):
    with pytest.MonkeyPatch.context() as patch:
        if "monkeypatch" not in request.fixturenames:  # such a test may replace the generator, or count Python's calls
            patch.setattr(pipeline, "_WARM", 0)
            patch.setattr(pipeline, "_WARM_AGAIN", 0)
        yield
