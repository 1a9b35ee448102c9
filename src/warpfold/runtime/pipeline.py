"""A compiled pipeline. `Compose` makes one from its arguments, and another after any of them is set."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ..jit.loading import imported
from ..transforms.frame import Frame
from .drawing import drawn_in_python, kind_of, size_of
from .sample import Sample
from .settings import Settings

if TYPE_CHECKING:
    from .bound import Bound

_WARM, _WARM_AGAIN = 16, 1000
"""It draws natively after this many draws, and waits that many more if an edit of a member made it start again.

So a pipeline that is made for one call, or changed at every step, records nothing.
"""

Firing = Callable[[int, Frame, bool], None]
"""`fire(seed, frame, force_apply)` draws for the whole pipeline in Python."""


class Pipeline:
    def __init__(self, settings: Settings, fire: Firing, is_plain: bool) -> None:
        """It `is_plain` if a draw only gives each member of the root its turn."""
        self.settings, self._fire = settings, fire
        self._is_plain = is_plain and not settings.sided_ids
        self._bound: Bound | None = None
        self._draws = 0

    def warm(self, draws: int = 1) -> "Bound | None":
        """Count so many draws. Return what draws natively, if anything does by now."""
        if (bound := self._bound) and bound.holds():
            return bound
        self._bound, self._draws = None, draws + (-_WARM_AGAIN if bound else self._draws)
        if self._is_plain and self._draws > _WARM and self.settings.runner.is_native:
            self._bind()
        return self._bound

    def _bind(self) -> None:
        root = self.settings.root
        root._check_members()
        draws = imported(".draws", __package__).Draws(root.transforms)
        self._bound = imported(".bound", __package__).Bound(self.settings, draws)

    def call(self, seed: int, data: dict[str, Any], out: Any = None, force: bool = False) -> None:
        """Put the results in `data`."""
        bound = self.warm()
        if not (bound and out is None and self.settings.threads == 1 and bound.call(seed, data)):
            sample = Sample(self.settings, data)
            self.draw(seed, sample, force)
            sample.run(out)

    def explain(self, seed: int, sample: Sample, force: bool = False) -> str:
        """Its `notes` come first."""
        kind, size, sample.notes = kind_of(sample.frame), size_of(sample.frame), sample.notes or []
        self.draw(seed, sample, force)
        slow = [line for own in self.settings.root.transforms for line in drawn_in_python(own, kind, size)]
        if not self._is_plain:
            slow = ["Every member draws in Python, since the pipeline has a p below 1, records, or restyles masks"]
        return "\n".join([sample.explain(), *dict.fromkeys(slow)])

    def draw(self, seed: int, sample: Sample, force: bool = False) -> None:
        """Give the sample's frames their steps."""
        frame, bound = sample.frame, self._bound
        frame.batch_seed = frame.batch_seed or seed
        self.settings.check_ranges(sample.rasters)
        if bound and sample.takes_packed:
            if bound.draws.is_outdated:
                self._bind()
            (self._bound or bound).draws.draw(seed, frame)
        else:
            self._fire(seed, frame, force)
