"""Taking outlines through a warp. Their vertices are carried forwards, except where the warp folds the picture over.

There a point shows in several places or in none, so the outline is traced around the places that sample the object.
"""

import numpy as np
from numpy.typing import NDArray

from ..aliases import Array
from ..annotations.box_formats import Floats
from .clipping import Polygon, Shape, area, densified, encloses, extent, inside, signed_area
from .warps import Warp

_SPACING, _MOST_VERTICES = 3.0, 256
"""An outline gets a vertex about every _SPACING pixels before it is bent, but at most _MOST_VERTICES more."""
_MOST_NODES = 96
"""The most nodes along a side of the grid on which an outline is traced. Bisection then refines each vertex."""
_BISECTIONS = 5


def bend(shapes: list[Shape], shares: list[float], warp: Warp) -> None:
    """Replace each shape by its image under the warp, and scale its share by how much of it stays on the canvas.

    That loss is measured in the input, since the warp need not make sense outside its canvas.
    """
    parts = [
        (row, part, densified(part, _SPACING, _MOST_VERTICES)) for row, shape in enumerate(shapes) for part in shape
    ]
    if not parts:
        return
    places, found = warp.forward(np.concatenate([dense for *_, dense in parts]), thorough=False)
    shown = found & ((places >= 0) & (places <= warp.canvas)).all(axis=1)
    given = shapes[:]
    cropped = set()
    end = 0
    shapes[:] = [[] for _ in given]
    for row, part, dense in parts:
        span = slice(end, end + len(dense))
        end = span.stop
        outline = [places[span].tolist()]
        whole = shown[span].all()
        box = extent([part])
        if whole:
            traced = _traced(part, warp, places[span]) if warp.folds_within(box) else []
            shapes[row] += traced or outline
        else:
            cropped.add(row)
            trusted = warp.gentle and found[span].all()
            shapes[row] += inside(outline, warp.canvas) if trusted else _traced(part, warp, places[span][shown[span]])
    for row in cropped:
        pulled = [np.transpose(warp.backward(*densified(part, _SPACING, _MOST_VERTICES).T)) for part in shapes[row]]
        seen = area([part[np.isfinite(part).all(axis=1)].tolist() or [(0, 0)] for part in pulled])
        shares[row] *= min(seen / (area(given[row]) or 1.0), 1.0)


def _traced(part: Polygon, warp: Warp, known: Floats) -> Shape:
    """Return the outline of the output's region that samples this polygon, found on a grid.

    `known` are points of the bent outline, which restore the corners that the grid would cut.
    """
    if not (window := warp.window(extent([part]))):
        return []
    xs, ys = (np.linspace(low, high, min(int(high - low), _MOST_NODES) + 2) for low, high in window)

    def samples_it(x: Floats, y: Floats) -> NDArray[np.bool_]:
        width, height = warp.canvas
        return encloses(part, *warp.backward(np.clip(x, 0.5, width - 0.5), np.clip(y, 0.5, height - 0.5)))

    inner, outer, rings = _borders(np.pad(samples_it(xs, ys[:, None]), 1))
    nodes = np.pad(np.stack(np.meshgrid(xs, ys), axis=2), ((1, 1), (1, 1), (0, 0)), "edge").reshape(-1, 2)
    inner, outer = nodes[inner], nodes[outer]
    for _ in range(_BISECTIONS):
        middle = (inner + outer) / 2
        within = samples_it(*middle.T)[:, None]
        inner, outer = np.where(within, middle, inner), np.where(within, outer, middle)
    vertices = (inner + outer) / 2
    cell = max(xs[1] - xs[0], ys[1] - ys[0])
    shape: Shape = [_sharpened(vertices[ring], known, cell).tolist() for ring in rings]
    order = 1 if (signed_area(part) > 0) != warp.mirrors else -1
    return [ring[::order] for ring in shape if signed_area(ring) > 0]  # the others are gaps in it


def _borders(cells: NDArray[np.bool_]) -> tuple[Array, Array, list[list[int]]]:
    """Find each pair of a true cell and a false neighbour.

    Return the flat indices of the true cells, those of the neighbours, and for each region its pairs in order around
    it.
    """
    width = cells.shape[1]
    flat = cells.ravel()
    moves = np.array([1, width, -1, -width])
    filled = np.flatnonzero(flat)
    index, side = np.nonzero(~flat[filled[:, None] + moves])
    inner = filled[index]
    outwards = moves[side]
    onwards = moves[(side + 1) % 4]
    straight = flat[inner + onwards]
    inwards = straight & flat[inner + onwards + outwards]
    next_cell = inner + onwards * straight + outwards * inwards
    next_side = (side + ~straight - 1 * inwards) % 4
    following = dict(enumerate(np.searchsorted(inner * 4 + side, next_cell * 4 + next_side).tolist()))
    rings = []
    while following:
        pair = next(iter(following))
        ring = []
        while pair in following:
            ring.append(pair)
            pair = following.pop(pair)
        rings.append(ring)
    return inner, inner + outwards, rings


def _sharpened(ring: Floats, known: Floats, cell: float) -> Floats:
    """Move each vertex of the ring to the furthest of the known points that are nearest to it, within two cells."""
    distances = abs((known @ (1, 1j))[:, None] - ring @ (1, 1j))
    nearest = distances.argmin(axis=1)
    gaps = distances.min(axis=1)
    order = gaps.argsort()[: np.count_nonzero(gaps < 2 * cell)]
    ring[nearest[order]] = known[order]
    return ring
