"""Packing steps into the words that the planner's traces take: each step's numbers, and then its fingerprint."""

import struct
from collections.abc import Callable, Hashable

from ..jit.library import Library
from ..jit.trees import flatten
from ..plan import Begin, Finish, Options, Start, flat_steps
from ..steps import Packed, Step, Steps
from .driver import needs_driver

_Packer = tuple[Callable[..., bytes], int]
"""A function that packs a step's numbers and its fingerprint, and that fingerprint."""


class Encoder:
    """Packs steps for one library, since a fingerprint that is not lasting has a meaning only there."""

    def __init__(self, library: Library) -> None:
        self._name = library.name
        self._packers: tuple[dict[Hashable, _Packer | None], ...] = {}, {}
        """The packer of each structure, for images and for masks. It is None for a step that needs the driver."""

    def words(self, steps: Steps, is_mask: bool) -> bytes | None:
        """Return the steps' words, or None if any step needs the driver."""
        packers = self._packers[is_mask]
        words = []
        is_packed = len(steps) == 1 and type(steps[0]) is Packed
        for step in steps if is_packed else flat_steps(steps, is_mask):
            if type(step) is Packed:
                words.append(step.words)
            elif packer := packers.get(step.structure) or self._packer(step, is_mask):
                pack, fingerprint = packer
                words.append(pack(*step.numbers, fingerprint))
            else:
                return None
        return b"".join(words)

    def _packer(self, step: Step, is_mask: bool) -> _Packer | None:
        packers = self._packers[is_mask]
        if step.structure not in packers:
            if needs_driver([step], Options(mask=is_mask)):
                packers[step.structure] = None
            else:
                packers[step.structure] = struct.Struct(f"={len(step.numbers)}dq").pack, self.fingerprint(step)
        return packers[step.structure]

    def fingerprint(self, value: object) -> int:
        return self._name(flatten(value, []))

    def frame(self, begin: Begin) -> tuple[int, int, int]:
        """Return the fingerprints of the planner's first state, of this Begin, and of its Finish."""
        finish = Finish(begin.options, begin.form.encoding, len(begin.form.canvas))
        return self.fingerprint(Start()), self.fingerprint(begin), self.fingerprint(finish)
