"""Which items each rank gets in each step of an epoch."""

import numpy as np
from numpy.typing import NDArray

from ...transforms.rng import mix


def step_count(count: int, batch_size: int, world_size: int, drop_last: bool) -> int:
    """Return the steps of an epoch. Every rank takes as many, or they would wait for each other forever."""
    return count // (batch_size * world_size) if drop_last else -(-count // (batch_size * world_size))


def epoch_order(count: int, seed: int, epoch: int, shuffle: bool) -> NDArray[np.int64]:
    # NumPy promises that RandomState's stream never changes, which a resumed run depends on.
    state = mix(seed % 2**64, epoch)
    return np.random.RandomState(divmod(state, 2**32)).permutation(count) if shuffle else np.arange(count)


def batch_indices(order: NDArray[np.int64], step: int, steps: int, size: int, rank: int, world_size: int) -> list[int]:
    """Return the items of one rank's batch in this step.

    A rank that would have nothing for the last step saves an item of the step before, or else repeats one.
    """
    shard = order[rank::world_size]
    if len(shard) < steps:
        shard = np.append(shard, order[rank % len(order)])
    last_start = min((steps - 1) * size, len(shard) - 1)
    if step == steps - 1:
        return shard[last_start : last_start + size].tolist()
    return shard[step * size : min((step + 1) * size, last_start)].tolist()


def grouped(order: NDArray[np.int64], groups: NDArray[np.int8], size: int) -> NDArray[np.int64]:
    """Rearrange an epoch's order into steps of `size` items from one group, or from neighbouring ones where one ends.

    Each step comes where the first of its items did. The items that fill no step stay last, whatever their groups, so
    that dropping them favours no group.
    """
    whole = len(order) - len(order) % size
    places = groups[order[:whole]].argsort(kind="stable").reshape(-1, size)
    return np.concatenate([order[places[places[:, 0].argsort()].ravel()], order[whole:]])
