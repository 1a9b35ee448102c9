"""The shared checkers take 2D images, so these rows are for the benchmark and for tests/transforms/test_volumes.py."""

import numpy as np

from tests.catalogue import Row


def cube(arguments):
    """`arguments(edge)` are for an RGB cube with about as many voxels as the square image has pixels."""

    def timed(side):
        edge = round(side ** (2 / 3))
        return arguments(edge), {"volume": np.random.default_rng(0).integers(0, 256, (edge, edge, edge, 3), np.uint8)}

    return timed


def halved(edge):
    return {"size": (edge // 2,) * 3}


def defaults(edge):
    return {}


ROWS = []

VOLUME_ROWS = [
    Row("CenterCrop3D", {"size": (4, 7, 9)}, moves=True, timed=cube(halved)),
    Row("CenterCrop3D", {"size": (12, 14, 20), "pad_if_needed": True, "fill": 9, "fill_mask": 3}, moves=True),
    Row("RandomCrop3D", {"size": (4, 7, 9)}, fixed=False, moves=True, timed=cube(halved)),
    Row("RandomCrop3D", {"size": (12, 7, 20), "pad_if_needed": True}, fixed=False, moves=True),
    Row("Pad3D", {"padding": (1, 2, 3, 4, 5, 6), "fill": 9}, moves=True, timed=cube(lambda edge: {"padding": 4})),
    Row("Pad3D", {"padding": (1, 0, 3), "fill_mask": 3}, moves=True),
    Row("Pad3D", {"padding": 2}, moves=True),
    Row("PadIfNeeded3D", {"min_zyx": (12, 5, 20)}, moves=True, timed=cube(lambda edge: {"min_zyx": (edge + 8,) * 3})),
    Row("PadIfNeeded3D", {"pad_divisor_zyx": (4, 8, 13)}, moves=True),
    Row("PadIfNeeded3D", {"min_zyx": (12, 14, 20), "position": "random"}, fixed=False, moves=True),
    Row("CubicSymmetry", fixed=False, moves=True, timed=cube(defaults)),
    Row("CoarseDropout3D", {"num_holes_range": (2, 4), "fill_mask": 0}, fixed=False, hides=True, timed=cube(defaults)),
    Row("Flip3D", fixed=False, moves=True),
    Row("RandomRotate90_3D", {"axes": (0, 2)}, fixed=False, moves=True),
    Row("ToTensor3D", timed=cube(defaults)),
]
