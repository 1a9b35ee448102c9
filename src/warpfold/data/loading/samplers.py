"""Keeping a loader's epoch and that of a user's sampler or iterable the same, whichever of them is set."""

from collections.abc import Callable, Iterator
from numbers import Integral
from typing import Any


class EpochLink:
    """Sets the epoch of a sampler, a batch sampler's sampler or an iterable, and notices if the user does."""

    def __init__(self, source: object) -> None:
        candidates = source, getattr(source, "sampler", None)
        self._target: Any = next((each for each in candidates if hasattr(each, "set_epoch")), None)
        self._told = 0

    def tell(self, epoch: int) -> None:
        if self._target is not None:
            self._target.set_epoch(epoch)
            self._told = self._epoch() or 0

    def set_by_user(self) -> int | None:
        """Return the epoch that the source has been given behind the loader's back, if any."""
        epoch = self._epoch()
        return None if epoch == self._told else epoch

    def _epoch(self) -> int | None:
        epoch = getattr(self._target, "epoch", None)
        return int(epoch) if isinstance(epoch, Integral) else None


class SamplerView:
    """A loader's `sampler`. Its `set_epoch` is the loader's, and all else is that of the user's sampler, if any."""

    def __init__(self, sampler: Any, set_epoch: Callable[[int], None]) -> None:
        self._sampler = sampler
        self.set_epoch = set_epoch

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("_sampler"), name)

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[int]:
        return iter(self._sampler)

    def __len__(self) -> int:
        return len(self._sampler)
