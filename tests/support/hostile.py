"""Calls that reach every stage, and random chains of hostile values, all between guard pages.

`python -m tests.support.hostile FIRST COUNT` runs that many chains. A crash names its seed in the last line.
"""

import contextlib
import math
import random
import sys
from unittest import mock

import numpy as np

import warpfold as wf
from warpfold.jit.workspace import Workspace, workspaces
from warpfold.steps import Bins, Erase, Layer, Map, Pixel, Readback, Table, formula, stencil
from warpfold.steps.sampling import KERNELS
from warpfold.transforms.base import Transform
from warpfold.transforms.fields import BORDERS

from tests.catalogue import rows
from tests.catalogue.intensity import INTENSITY_ROWS
from tests.catalogue.volumes import VOLUME_ROWS
from tests.support.guards import everything_guarded, guarded
from tests.support.pictures import speckle

WILD = (
    math.nan,
    math.inf,
    -math.inf,
    1e38,
    -1e30,
    2.0**31,
    -(2.0**31) - 1,
    2.0**63,
    2.0**63 - 2048,
    65536.5,
    2.0**19,
    1e-40,
    0.0,
)
SIDES = 1, 1, 2, 3, 5, 7, 8, 9, 15, 16, 17, 31, 33, 64, 70


class Given(Transform):
    """A transform that returns the steps of `make(frame)`, which no check of arguments has seen."""

    p = 1

    def __init__(self, make):
        self.make = make

    def draw(self, rng, frame):
        return self.make(frame)


@formula(mixes=True)
def _thrown(xp, position, far, table):
    return [xp.where(xp.sin(at * 1.7) > 0.0, at * far, at + table[at * far]) for at in position]


def _wild_map(rng, dims):
    matrix = np.eye(dims + 1)
    matrix[:dims, dims] = [rng.uniform(-20, 20) if rng.random() < 0.7 else rng.randint(-20, 20) for _ in range(dims)]
    shape = rng.choice(["aligned", "turned", "horizon"])
    for row in range(dims):
        for column in range(dims) if shape != "aligned" else [row]:
            matrix[row, column] = rng.uniform(-1, 1) * rng.choice([0.1, 1, 3, 9])
    if shape == "horizon":
        matrix[dims, :dims] = [rng.uniform(-0.3, 0.3) for _ in range(dims)]
    for _ in range(rng.choice([0, 0, 1, 3])):
        row = rng.randrange(dims + (shape == "horizon"))
        matrix[row, rng.choice([row, dims]) if shape == "aligned" else rng.randrange(dims + 1)] = rng.choice(WILD)
    canvas = (rng.choice([*SIDES, 530]), *(rng.choice(SIDES[: -4 * dims + 7]) for _ in range(dims - 1)))
    kernel = rng.choice(["linear"] * 6 + ["nearest", *KERNELS])
    style = kernel, rng.choice(["nearest", "best_class"]), rng.choice([*BORDERS, None])
    bend = Pixel(_thrown, rng.choice(WILD), Table([1, rng.choice(WILD[:5]), -3])) if rng.random() < 0.2 else None
    return Given(lambda frame: [Map(tuple(matrix.ravel().tolist()), canvas, *style, warp=bend)])


def _wild_pad(rng, dims):
    shifts = [rng.choice([rng.randint(-80, 80), rng.randint(-3, 3), 2**31, -(2**40)]) for _ in range(dims)]
    matrix = np.eye(dims + 1)[[*rng.sample(range(dims), dims), dims]] if rng.random() < 0.3 else np.eye(dims + 1)
    matrix[:dims] *= [[rng.choice([1, -1])] for _ in range(dims)]
    matrix[:dims, dims] = shifts
    canvas = tuple(rng.choice(SIDES[: -4 * dims + 7]) for _ in range(dims))
    border = rng.choice([*BORDERS, None, None])
    if rng.random() < 0.2:
        # The map then does not move whole pixels after all.
        matrix[rng.randrange(dims + 1), rng.randrange(dims + 1)] = rng.choice([0.0, 0.3, 2.5, *WILD])
    return Given(lambda frame: [Map(tuple(matrix.ravel().tolist()), canvas, border=border)])


def _wild_hole(rng, dims):
    corner, size = ([rng.choice([-5, 0, 3, 60, 2**31][least:]) for _ in range(dims)] for least in (0, 2))
    return Given(lambda frame: [Erase(tuple(corner), tuple(size), 1, 1)])


def _laid_out(rng, array, at_end):
    """Return a guarded array of the same shape, whose axes may be permuted, reversed, spaced or of no stride."""
    order = rng.choice([list(range(array.ndim))] * 3 + [[array.ndim - 1, *range(array.ndim - 1)]] * 2 + [None])
    order = order or rng.sample(range(array.ndim), array.ndim)
    steps = [rng.choice([1] * 9 + [-1, -1, 2, 0]) for _ in order]
    base = array.transpose(order)
    for axis, step in enumerate(steps):
        base = base.repeat(2, axis) if step == 2 else base if step else base.take([0], axis)
    view = guarded(base, at_end)[tuple(slice((step == 2 and at_end) or None, None, step or 1) for step in steps)]
    return np.broadcast_to(view.transpose(np.argsort(order)), array.shape)


def case(seed):
    """Return a random pipeline, and the targets to call it with."""
    rng = random.Random(seed)
    at_end = bool(seed % 2)
    dims = rng.choice([2, 2, 2, 3])
    usual = [row for row in (rows() if dims == 2 else VOLUME_ROWS + INTENSITY_ROWS) if not row.data]
    makers = [_wild_map] * 3 + [_wild_pad, _wild_hole] + [lambda rng, dims: rng.choice(usual).make()] * 3
    transforms = [rng.choice(makers)(rng, dims) for _ in range(rng.randint(1, 3))]
    size = (*(rng.choice(SIDES[: -4 * dims + 7]) for _ in range(dims - 1)), rng.choice([*SIDES, 530]))
    dtype = rng.choice([np.uint8] * 5 + [np.float32] * 3 + [np.uint16, np.float16, np.float64])
    image = speckle(*size, rng.choice([1, 2, 3, 3, 3, 4, 5]), dtype=dtype)
    mask = speckle(*size, rng.choice([1, 1, 3])).astype(rng.choice([np.uint8, np.uint8, np.int16, np.int64]))
    with np.errstate(all="ignore"):
        for _ in range(rng.choice([0, 9]) * (image.dtype.kind == "f")):
            image.flat[rng.randrange(image.size)] = rng.choice(WILD)
    names = ("image", "mask") if dims == 2 else ("volume", "mask3d")
    data = {name: _laid_out(rng, array, at_end) for name, array in zip(names, (image, mask))}
    return wf.Compose(transforms, antialias=rng.random() < 0.2, value_range=rng.choice(["auto", None])), data


def chain(seed):
    """Call a `case` between guard pages. Return True if it ran, and False if it was refused."""
    augment, data = case(seed)
    with (
        np.errstate(all="ignore"),
        everything_guarded(bool(seed % 2)),
        contextlib.suppress(ValueError, ArithmeticError),
    ):
        return bool(augment(**data, key=seed))
    return False


def chain_on_gpu(seed):
    """Like `chain`, on tensors, for a memory checker to watch."""
    import torch

    augment, data = case(seed)
    tensors = {name: torch.from_numpy(np.array(array)).cuda().movedim(-1, 0) for name, array in data.items()}
    with np.errstate(all="ignore"), contextlib.suppress(ValueError, ArithmeticError):
        return all(result.cpu().numel() for result in augment(**tensors, key=seed).values())
    return False


def tour():
    """Run every stage at least once, between guard pages."""
    image = speckle(45, 67, 3)
    floats = speckle(45, 67, 3, dtype=np.float32)
    volume = speckle(7, 9, 19, 1)
    bins = Given(lambda frame: [Readback([Bins(2)], lambda sums: [])])
    calls = [
        *(([transform], image) for transform in (wf.MedianBlur((size, size), p=1) for size in (3, 9, 17))),
        *(([kind(p=1)], image) for kind in (wf.CLAHE, wf.Equalize, wf.RandomGamma, wf.ToSepia, wf.AdvancedBlur)),
        *(([kind(p=1)], image) for kind in (wf.Downscale, wf.CoarseDropout, wf.PixelDropout, wf.UnsharpMask)),
        *(([kind(p=1)], image) for kind in (wf.HorizontalFlip, wf.VerticalFlip, wf.ColorJitter, wf.GridDistortion)),
        ([wf.MotionBlur(p=1), wf.ImageCompression(p=1)], image),
        ([wf.Blur((17, 17), p=1), bins], image),
        ([Given(lambda frame: [Pixel(stencil, Layer(image[..., :1] // 200), (0.0,) * 3)])], image),
        ([wf.Rotate(p=1), wf.Rotate(border_mode="reflect", p=1)], image),
        ([wf.Compose([wf.Rotate(p=1)], mask_interpolation="best_class")], image),
        ([wf.Resize(31, 90), wf.Pad(3, border_mode="wrap"), wf.Resize(40, 40)], floats),
        ([wf.GaussianBlur(p=1), wf.Morphological(p=1)], floats),
        ([wf.HorizontalFlip(p=1), wf.Pad(3)], image),
        ([wf.Rotate(p=1), wf.Normalize(normalization="image")], floats),
        ([wf.Rotate(interpolation="cubic", p=1)], floats.astype(np.float16)),
        ([wf.Resize(31, 90), wf.Normalize()], image),
        *(([wf.Resize(11, 20, "area")], pixels) for pixels in (image, speckle(45, 67, 4))),
    ]
    for at_end in (False, True):
        with everything_guarded(at_end):
            for transforms, pixels in calls:
                wf.Compose(transforms)(image=guarded(pixels, at_end), mask=guarded(image[..., 0], at_end), key=0)
            wf.Compose([wf.CubicSymmetry()])(volume=guarded(volume, at_end), key=1)
            for reader in (wf.RandomPaletteGPU(), wf.RandomRedistributeSegGPU(), wf.RandomRandConvGPU()):
                wf.Compose([reader])(volume=guarded(volume, at_end), mask3d=guarded(volume[..., 0], at_end), key=1)
            with mock.patch.object(workspaces, "current", Workspace()):
                for transforms in ([wf.HorizontalFlip(p=1)], [wf.OpticalDistortion(p=1), wf.GridDropout(p=1)]):
                    augment = wf.Compose(transforms, wf.BboxParams("coco"), wf.KeypointParams("xy"))
                    augment(image=image, bboxes=[(0, 0, 67, 45)], keypoints=np.full((1100, 2), 9.0), key=0)
    warm = wf.Compose([wf.Rotate(p=1)], wf.BboxParams("coco"))
    for _ in range(40):
        warm(image=image, bboxes=[(0, 0, 9, 9)])
        warm.batch(image=image[None])


def main(first, count):
    ran = 0
    for seed in range(first, first + count):
        print(seed, flush=True)
        ran += chain(seed)
    return ran


if __name__ == "__main__":
    print(main(*map(int, sys.argv[1:])), "chains ran")
