"""The error after five chained warps, against an exact answer."""

import albumentations
import numpy as np

import warpfold

from .recipes import photographs
from .timing import print_table

SIZE = 256
MIDDLE = np.s_[64:-64, 64:-64]  # no border reaches it


def _waves(x, y):
    """A picture that is known between its pixels too: waves 5 to 40 pixels long, in all directions."""
    rng = np.random.default_rng(0)
    lengths, angles, phases = np.geomspace(5, 40, 24), rng.uniform(0, np.pi, 24), rng.uniform(0, 2 * np.pi, 24)
    along = x[..., None] * np.cos(angles) + y[..., None] * np.sin(angles)
    return 127.5 + 9 * np.sin(2 * np.pi * along / lengths + phases).sum(axis=-1)


def _errors(image, warps, exact):
    errors = []
    for library in (warpfold, albumentations):
        chain = library.Compose(
            [library.Affine(rotate=(angle, angle), scale=(scale, scale), p=1) for angle, scale in warps]
        )
        difference = (chain(image=image)["image"] - exact)[MIDDLE]
        errors.append(f"{np.abs(difference).mean():.2f}")
    return errors


def report():
    warps = [(17, 1.1), (-9, 0.95), (23, 1.05), (-14, 0.9), (8, 1.08)]
    y, x = np.mgrid[:SIZE, :SIZE] - (SIZE - 1) / 2
    # Turns and scalings about one centre compose as complex numbers.
    source = (x + 1j * y) * np.prod([np.exp(1j * np.radians(angle)) / scale for angle, scale in warps])
    waves = np.clip(np.rint(_waves(x, y)), 0, 255).astype(np.uint8)
    rows = [["waves, against their formula", *_errors(waves, warps, _waves(source.real, source.imag))]]

    photo = photographs(SIZE, SIZE)[0]
    there_and_back = [(17, 1.1), (-9, 1), (23, 1), (-14, 1 / 1.1), (73, 1)]
    cells = _errors(photo, there_and_back, np.rot90(photo).astype(float))
    rows.append(["a photograph, by warps that add up to a quarter turn", *cells])
    print_table("Five chained warps: mean error in grey levels", ["", "warpfold", "albumentations"], rows)
