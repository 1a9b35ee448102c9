"""Pictures whose pixels say where they came from, and fields whose values are known everywhere."""

import numpy as np
from scipy import ndimage

HEIGHT, WIDTH = 61, 83


def positions(height=HEIGHT, width=WIDTH):
    """The (x, y) of each pixel, as indices."""
    return np.indices((height, width), np.float32)[::-1].transpose(1, 2, 0).copy()


def motion(points):
    """A smooth flow of a few pixels, at any (x, y)."""
    x, y = np.moveaxis(points, -1, 0)
    return np.stack([3 + np.sin(y / 40) + x / 80, -2 + np.cos(x / 50)], axis=-1).astype(np.float32)


def sampled(picture, points):
    """Interpolate a picture at (x, y), with NaN outside it."""
    places = np.moveaxis(points, -1, 0)[::-1]
    return np.stack(
        [ndimage.map_coordinates(plane, places, order=1, cval=np.nan) for plane in picture.T.swapaxes(1, 2)], -1
    )


def pair(height=HEIGHT, width=WIDTH):
    """Two frames and their flow. The second holds its own positions, and the first those that its pixels move to."""
    second = positions(height, width)
    flow = motion(second)
    return {"first": second + flow, "second": second, "flow": flow}


BLENDED = {"kind": "mask", "interpolation": "linear", "fill": float("nan")}
PAIR = {"first": BLENDED, "second": BLENDED, "flow": {"kind": "flow", "interpolation": "linear", "fill": float("nan")}}


def misses(result):
    """For each pixel, by how far warping the second frame by the flow misses the first. It is NaN where unknown."""
    ends = np.nan_to_num(positions(*result["flow"].shape[:2]) + result["flow"][..., :2], nan=-9)
    return np.linalg.norm(sampled(result["second"], ends) - result["first"], axis=-1)
