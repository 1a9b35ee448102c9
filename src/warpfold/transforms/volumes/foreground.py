"""Finding voxels of interest in a volume. Arrays are (depth, height, width, channels), and may be memory maps."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...arguments import integer, parsed
from ...targets import Stack
from .. import reading
from ..rng import Rng

Array = NDArray[Any]
Selector = Callable[[Any], Array]
"""Given an index into the first three axes, whether each voxel there is wanted."""

_PROBES = 256, 16384
"""How many random voxels are tried, in a first round and a second, before the whole volume is read."""
_SLAB = 1 << 18
"""About how many voxels are read at a time."""


def above(values: Array, threshold: float) -> Selector:
    """The voxels that are above the threshold in any channel."""
    if values.shape[3] == 1:
        return lambda index: values[..., 0][index] > threshold
    return lambda index: np.logical_or.reduce(values[index] > threshold, axis=-1)


def _slabs(shape: Sequence[int]) -> Iterator[slice]:
    """Runs of slices that fit the cache, so that no temporary is as large as the volume."""
    step = max(1, _SLAB // (shape[1] * shape[2]))
    return (slice(start, start + step) for start in range(0, shape[0], step))


def random_voxel(rng: Rng, shape: Sequence[int], wanted: Selector) -> list[int] | None:
    """The indices of one of the wanted voxels, each as likely as the others, or None if there is none.

    The first hit among random probes is such a voxel, so the volume is read in full only if they are very rare.
    """
    voxel = _probed(rng.numpy(), shape, wanted)
    read = reading.corner([side - 1 for side in shape[:3]])
    return voxel and list(rng.named("voxel", voxel, read=read))


def _probed(generator: "np.random.Generator", shape: Sequence[int], wanted: Selector) -> list[int] | None:
    for count in _PROBES:
        probes = generator.integers(0, shape[:3], (count, 3))
        if (hits := wanted(tuple(probes.T))).any():
            return probes[hits.argmax()].tolist()
    slabs = list(_slabs(shape))
    totals = np.cumsum([np.count_nonzero(wanted(slab)) for slab in slabs])
    if not totals[-1]:
        return None
    slab = slabs[np.searchsorted(totals, generator.integers(totals[-1]), "right")]
    return (generator.choice(np.argwhere(wanted(slab))) + np.array([slab.start, 0, 0])).tolist()


def bounding_box(shape: Sequence[int], wanted: Selector) -> tuple[list[int], list[int]] | None:
    """The box around the wanted voxels, as their first indices and those past the last. None if there are none."""
    slices = np.zeros(shape[0], bool)
    plane = np.zeros(shape[1:3], bool)
    for slab in _slabs(shape):
        hits = wanted(slab)
        slices[slab] = hits.any(axis=(1, 2))
        plane |= hits.any(axis=0)
    found = [np.flatnonzero(hit) for hit in (slices, plane.any(axis=1), plane.any(axis=0))]
    if not len(found[0]):
        return None
    return [int(indices[0]) for indices in found], [int(indices[-1]) + 1 for indices in found]


def foreground_locations(mask3d: Any, per_class: int = 10_000, seed: int = 0) -> dict[Any, Array]:
    """For each label above 0, the (depth, height, width) indices of up to `per_class` of its voxels, chosen evenly.

    Compute them once for a scan, and pass them to RandomPatch3D's pipeline as `locations=`.
    """
    per_class = parsed("per_class", integer(1), per_class)
    (mask,) = Stack("mask3d", mask3d, "mask3d", None, (1, 1)).pixels
    generator = np.random.default_rng(seed)
    kept: dict[Any, tuple[Array, Array]] = {}
    for slab in _slabs(mask.shape):
        values = mask[slab].ravel()
        flat = np.flatnonzero(values > 0)
        labels = values[flat]
        flat = flat // mask.shape[3] + slab.start * mask.shape[1] * mask.shape[2]
        for label in np.unique(labels).tolist():
            # Each voxel draws a ticket, and the lowest tickets stay: an even choice in bounded memory.
            voxels = flat[labels == label]
            old_voxels, old_tickets = kept.get(label, (voxels[:0], np.empty(0)))
            tickets = np.concatenate([old_tickets, generator.random(len(voxels))])
            voxels = np.concatenate([old_voxels, voxels])
            best = np.argpartition(tickets, min(per_class, len(voxels)) - 1)[:per_class]
            kept[label] = voxels[best], tickets[best]
    return {label: np.stack(np.unravel_index(kept[label][0], mask.shape[:3]), axis=1) for label in sorted(kept)}
