"""RAFT's augmentation for optical flow on frames of Sintel's size, against the same steps in OpenCV and NumPy."""

from functools import partial

import cv2
import numpy as np

import warpfold as wf

from .recipes import photographs
from .timing import cpu_times, print_table

cv2.setNumThreads(0)

SIZE, CROP = (436, 1024), (368, 768)
JITTER, HUE, SEPARATE = 0.4, 0.5 / np.pi, 0.2
SCALES = 0.9, 1.7
HOLES = 50, 100


def ours():
    scale = wf.RandomScale((SCALES[0] - 1, SCALES[1] - 1), p=0.2)
    stretch = wf.Affine({"x": SCALES, "y": SCALES}, fit_output=True, border_mode="replicate", p=0.8)
    transforms = [
        wf.ColorJitter(JITTER, JITTER, JITTER, HUE, p=1),
        wf.CoarseDropout((1, 2), HOLES, HOLES, fill=128, p=0.5),
        wf.OneOf([scale, stretch], p=0.8),
        wf.HorizontalFlip(p=0.5),
        wf.VerticalFlip(p=0.1),
        wf.RandomCrop(*CROP),
    ]
    targets = {
        "image": {"holes": False},
        "second": {"kind": "image", "separate": SEPARATE},
        "flow": {"kind": "flow", "interpolation": "linear"},
    }
    return wf.Compose(transforms, additional_targets=targets, seed=0)


def jittered(image, factors, order):
    """Each change in OpenCV's fastest form: a table where there can be one, and always in uint8."""
    levels = np.arange(256, dtype=np.float32)
    for change in order:
        factor = factors[change]
        if change == 0:
            image = cv2.convertScaleAbs(image, alpha=factor)
        elif change == 1:
            mean = cv2.mean(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY))[0]
            image = cv2.LUT(image, np.clip(levels * factor + mean * (1 - factor), 0, 255).astype(np.uint8))
        elif change == 2:
            grey = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
            image = cv2.addWeighted(image, factor, grey, 1 - factor, 0)
        else:
            table = np.stack([(levels + 180 * factor) % 180, levels, levels], axis=-1).astype(np.uint8)[None]
            image = cv2.cvtColor(cv2.LUT(cv2.cvtColor(image, cv2.COLOR_RGB2HSV), table), cv2.COLOR_HSV2RGB)
    return image


def theirs(rng, image, second, flow):
    """The vectors are scaled and mirrored once, after the crop, which is less work than RAFT's own code does."""

    def colours():
        return [*rng.uniform(1 - JITTER, 1 + JITTER, 3), rng.uniform(-HUE, HUE)], rng.permutation(4)

    shared = colours()
    image, second = jittered(image, *shared), jittered(second, *(colours() if rng.random() < SEPARATE else shared))
    for _ in range(rng.integers(1, 3) if rng.random() < 0.5 else 0):
        height, width = rng.integers(*HOLES, 2)
        top, left = rng.integers(SIZE[0] - height), rng.integers(SIZE[1] - width)
        second[top : top + height, left : left + width] = 128
    arrays, factors = [image, second, flow], np.ones(2)
    if rng.random() < 0.8:
        factors = rng.uniform(*SCALES, 2) if rng.random() < 0.8 else np.full(2, rng.uniform(*SCALES))
        arrays = [cv2.resize(array, None, fx=factors[0], fy=factors[1]) for array in arrays]
    top, left = (rng.integers(side - kept + 1) for side, kept in zip(arrays[0].shape, CROP))
    arrays = [array[top : top + CROP[0], left : left + CROP[1]] for array in arrays]
    for axis, chance in enumerate((0.5, 0.1)):
        if rng.random() < chance:
            arrays = [cv2.flip(array, 1 - axis) for array in arrays]
            factors[axis] *= -1
    return *map(np.ascontiguousarray, arrays[:2]), cv2.multiply(arrays[2], (*factors, 0, 0))


def samples():
    rng = np.random.default_rng(0)
    flows = (cv2.resize(rng.normal(0, 9, (8, 16, 2)).astype(np.float32), SIZE[::-1]) for _ in range(99))
    return [
        {"image": image, "second": np.roll(image, 5, axis=1), "flow": flow}
        for image, flow in zip(photographs(*SIZE), flows)
    ]


def report():
    augment, rng, given = ours(), np.random.default_rng(0), samples()
    augment.prepare(**given[0])
    entrants = {
        "OpenCV and NumPy": [partial(theirs, rng, **sample) for sample in given],
        "warpfold": [partial(augment, **sample) for sample in given],
    }
    peer, fused = cpu_times(entrants, 20, 0.1, warm_up=0.5).values()
    row = "RAFT", f"{peer:,.0f}", f"{fused:,.0f}", f"{peer / fused:.1f}x"
    print_table("Optical flow: microseconds of CPU for a pair and its flow", ["recipe", *entrants, "speed-up"], [row])
