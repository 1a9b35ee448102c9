"""Steps as the words that the planner's traces take: each one's numbers, and then the fingerprint of its structure."""

import struct
from collections.abc import Callable, Hashable
from typing import Any

from ..jit.library import Library
from ..jit.trees import flatten
from ..plan import Begin, Finish, Options, Start, flat_steps
from ..steps import Packed, Step, Steps
from .driver import needs_driver

_Packer = tuple[Callable[..., bytes], int]


class Encoder:
    """For one library, in which fingerprints keep their meaning."""

    def __init__(self, library: Library) -> None:
        self._name = library.name
        self._packers: tuple[dict[Hashable, _Packer | None], ...] = {}, {}
        """For images and for masks. A step that needs the driver has None."""

    def words(self, steps: Steps, is_mask: bool) -> bytes | None:
        """None if the steps need the driver."""
        packers, words = self._packers[is_mask], []
        is_packed = len(steps) == 1 and type(steps[0]) is Packed
        for step in steps if is_packed else flat_steps(steps, is_mask):
            if type(step) is Packed:
                words.append(step.words)
            elif packer := packers.get(step.structure) or self._packer(step, is_mask):
                words.append(packer[0](*step.numbers, packer[1]))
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

    def fingerprint(self, value: Any) -> int:
        return self._name(flatten(value, []))

    def frame(self, begin: Begin) -> tuple[int, int, int]:
        """The fingerprints of the first state, of this Begin, and of its Finish."""
        finish = Finish(begin.options, begin.form.encoding, len(begin.form.canvas))
        return self.fingerprint(Start()), self.fingerprint(begin), self.fingerprint(finish)
