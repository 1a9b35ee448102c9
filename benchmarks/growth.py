"""How time and memory grow with ten times the usual size, and with a million calls."""

import io
import itertools
import sys
from functools import partial

import numpy as np
from PIL import Image

import warpfold as wf

from .memory import traced_peak
from .recipes import CORE, MIXED, NORMALIZE, Recipe, built, photographs
from .timing import cpu_times, print_table, resident


def _calling(transforms, side=256, boxes=0):
    augment = wf.Compose(transforms, wf.BboxParams("pascal_voc", ["labels"]) if boxes else None)
    return partial(augment, **Recipe((side, side), [], boxes).samples()[0], key=1)


def _encoded(side):
    Image.fromarray(photographs(side, side)[0]).save(file := io.BytesIO(), "JPEG", quality=90)
    return partial(wf.Compose([wf.Rotate(p=1)]), image=file.getvalue(), key=0)


def _loading(text):
    return lambda: wf.load(io.StringIO(text))


def _nested(depth):
    pipeline = wf.Rotate()
    for _ in range(depth):
        pipeline = wf.Sequential([pipeline])
    wf.save(pipeline, text := io.StringIO())
    return _loading(text.getvalue())


def _aliased(count):
    members = ", ".join(["&turn {__class_fullname__: Rotate, limit: 9}", *["*turn"] * (count - 1)])
    return _loading(f"__warpfold__: 1\ntransform: {{__class_fullname__: Compose, transforms: [{members}]}}")


def _side(usual, times):
    return round(usual * times**0.5)


CASES = {
    "pixels, from 640x640": lambda n: _calling(built(wf, [*MIXED, NORMALIZE]), _side(640, n)),
    "output pixels, from 640x640": lambda n: _calling([wf.Resize(*[_side(640, n)] * 2), wf.Blur(p=1)]),
    "decoded pixels, from 640x640": lambda n: _encoded(_side(640, n)),
    "taps of a blur, from 21": lambda n: _calling([wf.GaussianBlur((21 * n, 21 * n), (9 * n, 9 * n), p=1)], 512),
    "cells of a median, from 9x9": lambda n: _calling([wf.MedianBlur((_side(9, n),) * 2, p=1)], 512),
    "transforms, from 18": lambda n: _calling(built(wf, MIXED * 2 * n)),
    "boxes, from 100": lambda n: _calling(built(wf, CORE["detr4"].transforms), 64, 100 * n),
    "containers nested in a file, from 4": lambda n: _nested(4 * n),
    "YAML aliases, from 100": lambda n: _aliased(100 * n),
}


def report():
    rows = []
    for name, make in CASES.items():
        calls = {times: make(times) for times in (1, 10)}
        usual, larger = cpu_times({times: [call] for times, call in calls.items()}, warm_up=0.3).values()
        small, large = (traced_peak(call)[0] for call in calls.values())
        rows.append(
            [name, f"{usual / 1e3:.2f}", f"{larger / usual:.1f}x", f"{small / 1e6:.2f}", f"{large / small:.1f}x"]
        )
    print_table("Ten times the size", ["ten times the", "usual, ms", "time", "usual, MB", "memory"], rows)


def leaks():
    """Every fourth call has boxes, and sizes keep changing."""
    choice = wf.OneOf([wf.GaussianBlur(), wf.GaussNoise(), wf.CoarseDropout(), wf.Equalize(p=0.05)])
    transforms = [wf.RandomResizedCrop((16, 16)), wf.Rotate(), wf.RandomGamma(), choice, wf.Normalize()]
    augment, photo = wf.Compose(transforms, wf.BboxParams("pascal_voc")), photographs(400, 400)[0]
    keys, boxes, rows = itertools.count(), np.array([[2.0, 3, 15, 18]]), []
    for done in (100_000, 200_000, 1_200_000):
        while (key := next(keys)) < done:
            image = photo[: 20 + key % 379, : 20 + key % 373]
            augment(image=image, mask=image[..., 0], key=key, bboxes=None if key % 4 else boxes)
        rows.append([f"{done:,}", f"{resident('VmRSS') / 1e6:.1f}", f"{sys.getallocatedblocks():,}"])
    print_table("A million calls", ["after calls", "resident, MB", "Python's blocks"], rows)
