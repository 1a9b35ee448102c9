"""Which epoch each pass over a loader gets, and how far training has come."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeVar

Batch = TypeVar("Batch")

MOST_LOOKS = 3
"""Further passes in a row that stop after one batch are taken for training with a limit of one step."""


class Place(NamedTuple):
    epoch: int
    step: int


class Progress:
    """A pass uses up its epoch, however early it stops, unless it is a *look*: one that stops after its first batch.

    Often only one rank looks at a batch, and must then still share each epoch with the others.
    """

    def __init__(self) -> None:
        self.go_to(Place(0, 0))

    def go_to(self, place: Place) -> None:
        self._next_pass = place
        self.position = place
        """The place of the batch after the last one that was handed over."""
        self._look: Place | None = None
        """Where the latest pass began, for as long as it may be a look."""
        self._looks_in_a_row = 0

    def set_epoch(self, epoch: int) -> None:
        """A place within that epoch, from which the next pass would go on anyway, is kept."""
        self.undo_look()
        self.go_to(self._next_pass if epoch == self._next_pass.epoch else Place(epoch, 0))

    def undo_look(self) -> None:
        """If the latest pass has handed over only one batch, let the next begin where that one did."""
        self._next_pass = self._look or self._next_pass
        self._look = None

    def follow(self, batches_from: Callable[[Place], Iterable[tuple[Batch | None, Place]]]) -> Iterator[Batch]:
        """One pass. `batches_from` gives each batch, or None for one that is left out, with the place after it."""
        start, earlier = self._next_pass, self.position
        self._next_pass = Place(start.epoch + 1, 0)
        self._looks_in_a_row += 1
        is_look = self._looks_in_a_row <= MOST_LOOKS
        self._look = start if is_look else None
        for batch, after in batches_from(start):
            self.position = after
            if batch is None:
                continue
            try:
                yield batch
            except GeneratorExit:
                if is_look and self.position is after:
                    self.undo_look()
                    self.position = earlier
                raise
            self._looks_in_a_row = 0
            if is_look:
                is_look = False
                self._use_up(start)
        if is_look:
            self._use_up(start)

    def _use_up(self, start: Place) -> None:
        """The pass that began there was no look, though a later `iter()` may have taken it for one."""
        if self._look == start:
            self._look = None
        elif self._next_pass == start:
            self._next_pass = Place(start.epoch + 1, 0)
