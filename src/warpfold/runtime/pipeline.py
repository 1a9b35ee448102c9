"""A compiled pipeline. `Compose` makes one from its arguments, and another after any of them is set."""

from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from ..jit.loading import imported
from ..targets import Raster
from ..transforms.containers import keys_read_by, leaves
from ..transforms.frame import Frame
from .drawing import chance_of, drawn_in_python, kind_of, size_of
from .moving import has_gradient
from .sample import Sample
from .settings import Settings

if TYPE_CHECKING:
    from .bound import Bound
    from .draws import Labels

_WARM, _WARM_AGAIN = 16, 1000
"""It draws natively after this many draws, and waits that many more if an edit of a member made it start again.

So a pipeline that is made for one call, or changed at every step, records nothing.
"""

_MOST_STACKS = 256

Firing = Callable[[int, Frame, bool], None]
"""`fire(seed, frame, force_apply)` draws for the whole pipeline in Python."""


class Members(NamedTuple):
    """What a batch must know of a pipeline's transforms."""

    keys: Sequence[str]
    """Those of a call that they take as parameters."""
    opaque: bool


class Pipeline:
    def __init__(self, settings: Settings, fire: Firing, is_plain: bool) -> None:
        """It `is_plain` if a draw only gives each member of the root its turn."""
        self.settings, self._fire = settings, fire
        self._is_plain = is_plain and not settings.sided_ids
        self._bound: Bound | None = None
        self.stacks: dict[Hashable, Raster] = {}
        """By the type and shape of a batch's stack, the raster of its items, without pixels."""
        self._draws = 0
        self._declared: set[Hashable] = set()
        self._members: tuple[Bound | None, Members] = None, Members((), False)

    def remember(self, key: Hashable, raster: Raster) -> Raster:
        if len(self.stacks) >= _MOST_STACKS:
            self.stacks.clear()
        self.stacks[key] = raster
        return raster

    def members(self) -> Members:
        """Every batch asks, so it is remembered for as long as the members are known to be the same."""
        bound, members = self._members
        if not (bound and bound is self._bound and bound.holds()) or members.opaque:
            root = self.settings.root
            members = Members(keys_read_by(root), any(leaf._opaque for leaf in leaves(root)))
            self._members = self._bound if self._bound and self._bound.holds() else None, members
        return members

    def declare(self, rasters: Sequence[Raster]) -> None:
        """Let a device's kernels hold all that such rasters can need, unless they do already."""
        kinds = tuple([(own.form[1:], own.is_mask, own.depth is None, own.device) for own in rasters])
        if kinds not in self._declared and not any(map(has_gradient, rasters)):
            runner, rasters = self.settings.runner, [own for own in rasters if own.device is not None]
            # The runner outlives edits. Most change only a number, and are not worth another rehearsal.
            key: Any = (
                kinds,
                self.settings.options,
                *[(type(leaf), chance_of(leaf) == 0) for leaf in leaves(self.settings.root)],
            )
            if key not in runner.declared and runner.launches(rasters[0].device):
                runner.kernels.declare(imported(".rehearsal", __package__).rehearsed(self.settings, rasters))
                runner.declared.add(key)
            self._declared.add(kinds)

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
        labels = self._labels(sample).kind if self.settings.runner.is_native else None
        kind, size, sample.notes = kind_of(sample.frame, labels), size_of(sample.frame), sample.notes or []
        self.draw(seed, sample, force)
        slow = [line for own in self.settings.root.transforms for line in drawn_in_python(own, kind, size)]
        if not self._is_plain:
            slow = ["Every member draws in Python, since the pipeline has a p below 1, records, or restyles masks"]
        return "\n".join([sample.explain(), *dict.fromkeys(slow)])

    def _labels(self, sample: Sample) -> "Labels":
        """Only the cpu and triton back ends can read a label map that is known by its address."""
        kind, first = imported(".draws", __package__).Labels, sample.rasters[0]
        if not first.depth or any(map(has_gradient, sample.rasters)):
            return kind()
        return (
            kind.of(sample.rasters) if first.device is None or self.settings.runner.launches(first.device) else kind()
        )

    def draw(self, seed: int, sample: Sample, force: bool = False) -> None:
        """Give the sample's frames their steps."""
        frame, bound = sample.frame, self._bound
        frame.batch_seed = frame.batch_seed or seed
        self.settings.check_ranges(sample.rasters)
        if sample.rasters[0].device is not None and sample.notes is None:
            self.declare(sample.rasters)
        if bound and sample.takes_packed:
            if bound.draws.is_outdated:
                self._bind()
            (self._bound or bound).draws.draw(seed, frame, self._labels(sample))
        else:
            self._fire(seed, frame, force)
