"""Which epoch each pass over a loader gets, and how far training has come."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeVar

Batch = TypeVar("Batch")

MOST_PEEKS = 3
"""After so many peeks in a row, further ones are taken for training with a limit of one step an epoch."""


class Position(NamedTuple):
    epoch: int
    step: int


class Progress:
    """Counts a loader's epochs and steps.

    A pass uses up its epoch, however early it stops, unless it is a *peek*: a pass that stops after its first batch.
    Often only one rank peeks at a batch, and it must then still share each epoch with the others.
    """

    def __init__(self) -> None:
        self.go_to(Position(0, 0))

    def go_to(self, position: Position) -> None:
        self._next_pass = position
        self.position = position
        """The position of the batch after the last one that was handed over."""
        self._peek: Position | None = None
        """Where the latest pass began, for as long as it may be a peek."""
        self._peeks_in_a_row = 0

    def set_epoch(self, epoch: int) -> None:
        """Start the next pass in this epoch: at its first step, unless the pass would go on within it anyway."""
        self.undo_peek()
        self.go_to(self._next_pass if epoch == self._next_pass.epoch else Position(epoch, 0))

    def undo_peek(self) -> None:
        """If the latest pass has handed over only one batch, let the next begin where that one did."""
        self._next_pass = self._peek or self._next_pass
        self._peek = None

    def follow(
        self, batches_from: Callable[[Position], Iterable[tuple[Batch, Position]]], left_out: Batch
    ) -> Iterator[Batch]:
        """Yield the batches of one pass, and keep count.

        `batches_from` gives each batch, or `left_out` in place of one, with the position after it.
        """
        start = self._next_pass
        earlier = self.position
        self._next_pass = Position(start.epoch + 1, 0)
        self._peeks_in_a_row += 1
        is_peek = self._peeks_in_a_row <= MOST_PEEKS
        self._peek = start if is_peek else None
        for batch, after in batches_from(start):
            self.position = after
            if batch is left_out:
                continue
            try:
                yield batch
            except GeneratorExit:
                if is_peek and self.position is after:
                    self.undo_peek()
                    self.position = earlier
                raise
            self._peeks_in_a_row = 0
            if is_peek:
                is_peek = False
                self._use_up(start)
        if is_peek:
            self._use_up(start)

    def _use_up(self, start: Position) -> None:
        """Note that the pass that began at `start` was no peek, though a later `iter()` may have taken it for one."""
        if self._peek == start:
            self._peek = None
        elif self._next_pass == start:
            self._next_pass = Position(start.epoch + 1, 0)
