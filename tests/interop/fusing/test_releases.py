"""What runs natively says so, once."""

import multiprocessing
import warnings

import pytest
from torchvision.transforms import v2

import warpfold as wf
from warpfold.interop.fusing.releases import Releases, announce

from tests.support.releases import forget_warnings


def said_by(function, *arguments):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        function(*arguments)
    return [str(warning.message) for warning in caught if warning.category is wf.NativeWarning]


@pytest.mark.parametrize("version", ["0.8.2", "0.9.0rc1", "0.10.0", "0.10.7+cu124"])
def test_releases_within_the_bounds(version):
    assert Releases("Kornia", version, "0.8.2", "0.10").refusal is None


@pytest.mark.parametrize("version", ["0.8.1", "0.8", "0.11.0", "1.0", "unknown"])
def test_releases_outside_the_bounds(version):
    assert f"Kornia 0.8.2 to 0.10, not {version}" in Releases("Kornia", version, "0.8.2", "0.10").refusal


def test_fusing_warns_once_and_not_of_the_users_own_code():
    class Mine(v2.RandomInvert):
        pass

    forget_warnings()
    native = v2.Compose([Mine(), v2.Lambda(abs), abs, v2.FiveCrop(4), v2.FiveCrop(2)])
    (line,) = said_by(wf.fuse, native)
    assert line.startswith("FiveCrop runs natively: it has several outputs")
    assert not said_by(wf.fuse, native)


def announce_in_worker(results, size):
    results.put(len(said_by(announce, v2.Identity(), f"the input has {size} rows")))


@pytest.mark.parametrize("method", ["fork", pytest.param("spawn", marks=pytest.mark.slow)])
def test_later_workers_do_not_repeat_a_warning(method):
    forget_warnings()
    context = multiprocessing.get_context(method)
    results = context.SimpleQueue()
    for size in 3, 4:
        worker = context.Process(target=announce_in_worker, args=(results, size))
        worker.start()
        worker.join()
        assert worker.exitcode == 0
    assert [results.get(), results.get()] == [1, 0]
