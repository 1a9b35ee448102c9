"""Comparing a stand-in's results with those of MONAI, TorchIO or batchgeneratorsv2: voxels, types and records."""

import warnings
from collections.abc import Mapping
from contextlib import contextmanager

import numpy as np
import torch

import warpfold as wf

from tests.support.releases import forget_warnings

TURNED = np.array([[0, 0, -1.6, 30], [1.1, 0, 0, -20], [0, -1.3, 0, 5], [0, 0, 0, 1]])
"""An affine whose axes are in another order than the world's, and two of them reversed."""
_TILT = np.array([[np.cos(0.2), -np.sin(0.2), 0, 0], [np.sin(0.2), np.cos(0.2), 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
OBLIQUE = _TILT @ TURNED


def assert_same(ours, theirs, tolerance=1e-4, strays=0.0, path="result"):
    """`tolerance` is a share of each array's range, and `strays` the share of its voxels that may be further off."""
    assert type(ours) is type(theirs), path
    inner = lambda a, b, name: assert_same(a, b, tolerance, strays, f"{path}.{name}")  # noqa: E731
    for name in ("meta", "applied_operations", "pending_operations", "applied_transforms"):
        if hasattr(theirs, name):
            inner(getattr(ours, name), getattr(theirs, name), name)
    if isinstance(theirs, Mapping):
        assert set(ours) == set(theirs), path
        for key in set(theirs) - {"id"}:
            inner(ours[key], theirs[key], key)
    elif isinstance(theirs, list | tuple):
        assert len(ours) == len(theirs), path
        for place, pair in enumerate(zip(ours, theirs)):
            inner(*pair, place)
    elif isinstance(theirs, np.ndarray | torch.Tensor):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), path
        a, b = (np.asarray(result).astype(float) for result in (ours, theirs))
        if b.ndim < 3:
            np.testing.assert_allclose(a, b, atol=1e-6, err_msg=path)
        else:
            wrong = ~np.isclose(a, b, 0, tolerance * max(np.ptp(b), 1e-3))
            assert wrong.mean() <= strays, f"{path}: {wrong.mean():.2%} differ, by up to {abs(a - b).max()}"
    else:
        np.testing.assert_equal(ours, theirs, path)


def seed_globally(seed):
    torch.manual_seed(seed)
    np.random.seed(seed)


@contextmanager
def said_once(reason):
    """Exactly one NativeWarning names the reason."""
    forget_warnings()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield
    lines = [str(warning.message) for warning in caught if warning.category is wf.NativeWarning]
    assert sum(reason in line for line in lines) == 1, lines
