"""Comparing what a transform draws with what Albumentations' draws."""

import albumentations
import numpy as np
from scipy.stats import ks_2samp

import warpfold as wf


def draws(library, name, arguments, count=400, **data):
    options = {"bbox_params": library.BboxParams("pascal_voc")} if "bboxes" in data else {}
    augment = library.Compose([getattr(library, name)(**arguments, p=1)], seed=1, **options)
    return [augment(**data) for _ in range(count)]


def assert_same_distribution(name, arguments, measure, count=400, **data):
    """`measure(result)` gives some numbers, and each goes through a Kolmogorov-Smirnov test."""
    ours, theirs = (
        np.array([measure(result) for result in draws(library, name, arguments, count, **data)], float)
        for library in (wf, albumentations)
    )
    assert np.ptp(theirs, axis=0).any()
    for place, samples in enumerate(zip(ours.T, theirs.T)):
        assert ks_2samp(*samples, method="asymp").pvalue > 1e-3, (place, [sample.mean() for sample in samples])


def coordinates(height=121, width=163):
    """An image whose pixels are their own (x, y), plus 1 so that a fill of 0 stands out."""
    return np.dstack(np.indices((height, width))[::-1] + 1).astype(np.float32)


def window(result):
    """The (left, top, right, bottom) of `coordinates()` that a result shows."""
    image = result["image"]
    return (*np.rint(image[0, 0] - 1), *np.rint(image[-1, -1]))
