"""A compiled pipeline. `Compose` makes one from its arguments, and another after any of them is set."""

from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from ..jit.loading import imported
from ..targets import Raster
from ..transforms.container_base import keys_read_by, leaves
from ..transforms.frame import Frame
from .drawing import chance_of, drawn_in_python, kind_of, size_of
from .moving import has_gradient
from .sample import Sample
from .settings import Settings

if TYPE_CHECKING:
    from .bound import Bound
    from .draws import Labels

_WARM = 16
"""A pipeline draws natively after this many draws, so one that is made for a single call records no traces."""
_WARM_AGAIN = 1000
"""It waits this many more draws after an edit of a member, so one that is changed at every step records none either."""

_MOST_STACKS = 256

Firing = Callable[[int, Frame, bool], None]
"""`fire(seed, frame, force_apply)` draws for the whole pipeline in Python."""


class Members(NamedTuple):
    """What a batch must know of a pipeline's transforms."""

    keys: Sequence[str]
    """The keys of a call that they take as parameters."""
    opaque: bool
    """Whether any of them runs a user's own code."""


class Pipeline:
    """Draws for samples and runs single calls. It owns all that is cached for one state of a `Compose`."""

    def __init__(self, settings: Settings, fire: Firing, is_plain: bool) -> None:
        """`is_plain` says that a draw only gives each member of the root its turn, so that it can be native."""
        self.settings = settings
        self._fire = fire
        self._is_plain = is_plain and not settings.sided_ids
        self._bound: Bound | None = None
        self.stacks: dict[Hashable, Raster] = {}
        """For each type and shape of a batch's stack, the raster of one of its samples, without pixels."""
        self._draws = 0
        self._declared: set[Hashable] = set()
        self._members: tuple[Bound | None, Members] = None, Members((), False)

    def remember(self, key: Hashable, raster: Raster) -> Raster:
        """Add the raster to `stacks`, and return it."""
        if len(self.stacks) >= _MOST_STACKS:
            self.stacks.clear()
        self.stacks[key] = raster
        return raster

    def members(self) -> Members:
        """Describe the transforms. Every batch asks, so the answer is kept while they are known to be the same."""
        bound, members = self._members
        if not (bound and bound is self._bound and bound.holds()) or members.opaque:
            root = self.settings.root
            members = Members(keys_read_by(root), any(leaf._opaque for leaf in leaves(root)))
            self._members = self._bound if self._bound and self._bound.holds() else None, members
        return members

    def declare(self, rasters: Sequence[Raster]) -> None:
        """Make a device's kernels hold every operation that such rasters can need, unless they do already."""
        kinds = tuple(
            [
                (raster.form[1:], raster.is_mask, raster.target, raster.depth is None, raster.device)
                for raster in rasters
            ]
        )
        if kinds not in self._declared and not any(map(has_gradient, rasters)):
            runner = self.settings.runner
            rasters = [raster for raster in rasters if raster.device is not None]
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
        """Count this many draws. Return the fast path, if the pipeline has one by now."""
        if (bound := self._bound) and bound.holds():
            return bound
        self._bound = None
        if bound:  # a member was edited
            self._draws = -_WARM_AGAIN
        self._draws += draws
        if self._is_plain and self._draws > _WARM and self.settings.runner.is_native:
            self._bind()
        return self._bound

    def _bind(self) -> None:
        root = self.settings.root
        root._check_members()
        draws = imported(".draws", __package__).Draws(root.transforms)
        self._bound = imported(".bound", __package__).Bound(self.settings, draws)

    def call(self, seed: int, data: dict[str, Any], out: object = None, force: bool = False) -> None:
        """Transform one sample, and put the results in `data`."""
        bound = self.warm()
        if not (bound and out is None and self.settings.threads == 1 and bound.call(seed, data)):
            sample = Sample(self.settings, data)
            self.draw(seed, sample, force)
            sample.run(out)

    def explain(self, seed: int, sample: Sample, force: bool = False) -> str:
        """Draw for the sample, and describe its passes and the members that draw in Python.

        Any `notes` that the sample already has come first.
        """
        labels = self._labels(sample).kind if self.settings.runner.is_native else None
        kind = kind_of(sample.frame, labels)
        size = size_of(sample.frame)
        sample.notes = sample.notes or []
        self.draw(seed, sample, force)
        slow = [line for member in self.settings.root.transforms for line in drawn_in_python(member, kind, size)]
        if not self._is_plain:
            slow = ["Every member draws in Python, since the pipeline has a p below 1, records, or restyles masks"]
        return "\n".join([sample.explain(), *dict.fromkeys(slow)])

    def _labels(self, sample: Sample) -> "Labels":
        """Describe the sample's label map for native draws.

        Only the cpu and triton back ends can read one that is known by its address.
        """
        labels: type[Labels] = imported(".draws", __package__).Labels
        first = sample.rasters[0]
        if not first.depth or any(map(has_gradient, sample.rasters)):
            return labels()
        if first.device is None or self.settings.runner.launches(first.device):
            return labels.of(sample.rasters)
        return labels()

    def draw(self, seed: int, sample: Sample, force: bool = False) -> None:
        """Give the sample's frames their steps."""
        frame = sample.frame
        bound = self._bound
        frame.batch_seed = frame.batch_seed or seed
        self.settings.check_ranges(sample.rasters)
        if sample.rasters[0].device is not None and sample.notes is None:
            self.declare(sample.rasters)
        if sample.has_unshaped:
            self._draw_unshaped(seed, sample, force)
        elif bound and sample.takes_packed:
            if bound.draws.is_outdated:
                self._bind()
            (self._bound or bound).draws.draw(seed, frame, self._labels(sample))
        else:
            self._fire(seed, frame, force)
        if sample.has_unshaped:
            sample.check_unshaped()

    def _draw_unshaped(self, seed: int, sample: Sample, force: bool) -> None:
        """Draw for a sample that has an array which is no picture. That is the cause of any built-in's error."""
        try:
            self._fire(seed, sample.frame, force)
        except ValueError as error:
            for raster in sample.unshaped():
                if not raster.lent:
                    raise raster.refusal from error
            raise
