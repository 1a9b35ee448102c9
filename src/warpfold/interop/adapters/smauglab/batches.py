"""Running a batch of volumes, and handing back the inputs that no transform touches."""

from collections.abc import Sequence
from copy import copy
from typing import TYPE_CHECKING, Any

from ....compose import Compose
from ....runtime import Batch, Pipeline
from ....runtime.batch import Member
from ....runtime.results import OutputOptions
from ....transforms.base import offer
from ....transforms.container_base import Container, leaves
from ....transforms.frame import Frame
from ....transforms.rng import Rng
from ....transforms.smauglab import RandomAffineGPU, RandomCropTransformGPU, RandomFlipTransformGPU

if TYPE_CHECKING:
    from ....runtime.bound import Bound
    from ....runtime.stacked import Stacked

_MOVERS = RandomFlipTransformGPU, RandomAffineGPU, RandomCropTransformGPU
"""The transforms that change the labels too."""
_DEFAULT_OUTPUT = OutputOptions(None, None, False)


class _DryFrame:
    """Takes a Frame's place in a dry run of a draw, which only finds out whether any transform fires."""

    batch_generator = Frame.batch_generator
    has_fired = False

    def __init__(self, batch_seed: int) -> None:
        self.batch_seed = batch_seed


def _note_firing(rng: Rng, frame: _DryFrame) -> None:
    frame.has_fired = True


def _chances_of(member: Any) -> Any:
    """A copy of a member that makes the same decisions, and then only notes in a _DryFrame that it fired."""
    twin = copy(member)
    if isinstance(member, Container):
        vars(twin)["transforms"] = list(map(_chances_of, member.transforms))
    else:
        vars(twin)["_fire"] = _note_firing
    return twin


def _any_fires(members: Sequence[tuple[int, Any]], seeds: Sequence[int]) -> bool:
    """Whether any member fires for any of these seeds. Each member comes with its place in the pipeline."""
    frame: Any = _DryFrame(seeds[0])
    for rng in map(Rng, seeds):
        for place, member in members:
            offer(member, place, rng, frame)
            if frame.has_fired:
                return True
    return False


class _VolumeMember(Member):
    """A sample of a _VolumeBatch. After its draw it keeps only the volume."""

    def draw(self, compiled: Pipeline, seed: int, batch_seed: int) -> None:
        super().draw(compiled, seed, batch_seed)
        self.rasters = self.rasters[:1]
        self.frames = self.frames[:1]


class _VolumeBatch(Batch):
    """A batch whose label maps are read by its draws, and are then left out, so that they get no result."""

    def _member(self, index: int) -> Member:
        member = super()._member(index)
        member.__class__ = _VolumeMember
        return member

    def _stacked_draws(self, bound: "Bound", seeds: Sequence[int]) -> "Stacked | None":
        if stacked := super()._stacked_draws(bound, seeds):
            outline = stacked.outline
            if outline.rasters[0].device is not None:
                self.compiled.declare(outline.rasters)  # the kernels must hold what reads the labels
            outline.rasters = outline.rasters[:1]
            outline.frames = outline.frames[:1]
            stacked._names = stacked._names[:1]
        return stacked


class Augmenter:
    """Gives what `Compose.batch` gives, for a pipeline of SmaugLab's transforms that is not edited afterwards."""

    def __init__(self, pipeline: Compose) -> None:
        self.pipeline = pipeline
        self._movers: list[tuple[int, Any]] = []
        self._others: list[tuple[int, Any]] = []
        members: list[Any] = pipeline.transforms
        for place, member in enumerate(members):
            if member.p and (possible := [leaf for leaf in leaves(member) if leaf.p]):
                moves = any(isinstance(leaf, _MOVERS) for leaf in possible)
                (self._movers if moves else self._others).append((place, _chances_of(member)))

    def __call__(self, volumes: Any, labels: Any, seeds: Sequence[int], threads: int) -> list[Any]:
        """Augment a batch, with a seed for each sample.

        Volumes or labels that nothing changes are returned as given.
        """
        moves = _any_fires(self._movers, seeds)
        if not moves and not _any_fires(self._others, seeds):
            return [volumes, labels]
        batch = (Batch if moves else _VolumeBatch)(self.pipeline._pipeline(), {"volume": volumes, "mask3d": labels})
        results = batch.run(lambda _: seeds, _DEFAULT_OUTPUT, threads)
        return [results["volume"], results["mask3d"] if moves else labels]
