"""A dataset's epoch, which the workers of torch's DataLoader see too, even those that outlive an epoch."""

import multiprocessing.context
import multiprocessing.sharedctypes
import warnings
from typing import Any

from ..transforms.base import Transform
from ..transforms.container_base import Container
from ..transforms.containers import DuringEpochs

_EPOCH, _READS = range(2)


class SharedEpoch:
    """An epoch in shared memory. A copy or a pickle of it is independent, unless it is made to start a process.

    Args:
        cells: The epoch, or -1 while it is unset, and about how many items have been read while it was unset.
    """

    def __init__(self, cells: Any = (-1, 0)) -> None:
        self._cells = multiprocessing.sharedctypes.RawArray("q", cells) if isinstance(cells, tuple) else cells

    def __reduce__(self) -> tuple[Any, ...]:
        is_for_a_worker = multiprocessing.context.get_spawning_popen() is not None
        return SharedEpoch, (self._cells if is_for_a_worker else (self._cells[_EPOCH], 0),)

    def set(self, epoch: int) -> None:
        self._cells[_EPOCH] = epoch

    def read(self, pipeline: Transform, count: int) -> int:
        """Return the epoch for one item of a dataset with `count` items.

        An unset epoch is 0. That gets a warning after two epochs' worth of items, if the pipeline goes by epochs.
        """
        cells = self._cells
        if (epoch := cells[_EPOCH]) >= 0:
            return epoch
        cells[_READS] = reads = cells[_READS] + 1
        if reads == 2 * count + 1 and _goes_by_epochs(pipeline):
            message = "the transform has a DuringEpochs, but is still in epoch 0; call dataset.set_epoch before each"
            warnings.warn(message, stacklevel=3)
        return 0


def _goes_by_epochs(transform: Transform) -> bool:
    members = transform.transforms if isinstance(transform, Container) else ()
    return isinstance(transform, DuringEpochs) or any(map(_goes_by_epochs, members))
