"""Drawing as a phase that can be traced. Each item is one member's turn, and a container's turn makes further turns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

from ..arguments import parsers_of
from ..arguments.registry import is_built_in
from ..jit import INPUT, OUTPUT, Lists, Note, Phase, plain
from ..jit.fingerprints import origin_of
from ..jit.symbols import Recorder, Symbol, Untraceable
from ..jit.trees import flatten, rebuild
from ..plan import adds_detail, magnifies
from ..steps import Encoding, Filter, Fixed, Form, Keep, Layer, Map, Mix, Step, Steps, View, is_volumetric
from ..steps.flattening import hoisted, is_deep
from ..steps.matrix import read_through
from ..steps.nesting import arrays_in, has_boundary, layers_of, nested_steps
from ..steps.scalars import lesser
from ..targets import TensorOutput
from ..transforms.base import Transform, offer
from ..transforms.container_base import Container
from ..transforms.frame import SHARED_PLACE, Frame
from ..transforms.functions import NoOp
from ..transforms.rng import Rng
from .symbolic_rng import root_of


class Kind(NamedTuple):
    """All that a frame knows of an image, but for its size."""

    channels: int
    encoding: Encoding
    tensor_output: TensorOutput | None
    is_volume: bool
    value_range: Any
    """The pipeline's `value_range`."""
    labels: tuple[int, Encoding] | tuple[()] | None = None
    """The channels and the encoding of a volume's label map. It is () if there is none, and None if that is unknown."""
    pyramid: Any = ()


class Context(NamedTuple):
    """What a draw may read beside its own generator and the image's size."""

    batch_seed: tuple[int, int]
    """The seed's upper and lower 32 bits."""
    labels: tuple[int, ...] = (0,) * 5
    """The address and the strides of the label map as it stands. The address is 0 unless it can be read in place."""


def labels_after(steps: Steps, labels: tuple[int, ...]) -> tuple[int, ...]:
    """The `labels` of a Context after these steps. Flips, turns and crops only change the address and the strides."""
    for step in steps:
        if type(step) is Map and len(step.canvas) == 3 and not (step.kernel or step.border):
            address, *strides, channel = labels
            offset, strides = read_through(step.matrix, strides[::-1])
            labels = address + offset * lesser(address, 1), *strides[::-1], channel
        elif type(step) in (Map, Mix) or getattr(step, "fill_mask", None) is not None or _changes_masks(step):
            labels = 0, *labels[1:]
    return labels


def _changes_masks(step: Step) -> bool:
    return isinstance(step, Filter) and bool(step.for_mask())


class Turn(NamedTuple):
    """A member's turn to fire, or, with a `pick`, that of one of a container's members."""

    identity: Fixed[str]
    path: Fixed[tuple[int, ...]]
    """The places by which its generator descends from the call's."""
    certain: bool
    """Whether it fires whatever its `p`."""
    pick: int | None
    member: Note[Any]

    @staticmethod
    def of(member: Transform, path: tuple[int, ...], certain: bool = False, pick: int | None = None) -> "Turn":
        return Turn(identity_of(member), path, certain, pick, Note(member))


@dataclass
class Drawing:
    """The phase's state between two turns."""

    kind: Fixed[Kind]
    seed: tuple[int, int]
    """The seed's upper and lower 32 bits."""
    size: tuple[Any, Any, Any]
    """The width, the height, and a volume's depth or 0."""
    context: Context
    count: int = 0
    """The number of steps so far. The next two count those for which `magnifies` and `adds_detail` hold."""
    magnifying: int = 0
    detailing: int = 0

    def take(self, turn: Turn, lists: Lists) -> Phase:
        member = turn.member.value if turn.pick is None else turn.member.value.transforms[turn.pick]
        if not (rng := self._generator(member, turn, self.seed)):
            return self
        if reason := untraceable(member):
            raise Untraceable(reason)
        if isinstance(member, Container):
            for index, place, certain in reversed(member._turns(rng)):
                path, is_fixed = (*turn.path, int(place)), not member._picks
                lists.push(
                    INPUT, Turn.of(member[index], path, certain) if is_fixed else Turn.of(member, path, certain, index)
                )
            return self
        frame = self._fired(member, turn, rng, self.size, self.context)
        if isinstance(self.size[0], Symbol):
            self._check(member, turn, frame)
        for step in hoisted(frame.steps):
            lists.push(OUTPUT, step)
        for step in frame.steps:
            self.count += 1
            self.magnifying += magnifies(step)
            self.detailing += adds_detail(step)
        self.kind = kind_of(frame, self.kind.labels)
        self.size = size_of(frame)
        self.context = frame.context
        return self

    @staticmethod
    def _generator(member: Any, turn: Turn, seed: Sequence[Any]) -> Rng | None:
        """The member's generator in the call with this seed, or None if the member doesn't fire."""
        parent = root_of(*seed)
        for place in turn.path[:-1]:
            parent = parent.child(place)
        if turn.certain or (p := chance_of(member)) is None:
            return parent.child(turn.path[-1])
        return parent.chance(turn.path[-1], p) if p else None

    def _fired(self, member: Any, turn: Turn, rng: Rng, size: Sequence[Any], context: Context) -> "_BlindFrame":
        frame = _BlindFrame(self.kind, size, context)
        (member._offer if member._decides and not turn.certain else member._fire)(rng, frame)
        return frame

    def _check(self, member: Any, turn: Turn, traced: Frame) -> None:
        """Refuse a trace that differs from the draw on plain numbers, as it may if the code asks for their type."""
        rng = self._generator(member, turn, list(map(plain, self.seed)))
        assert rng
        context = rebuild(self.context, map(plain, chain(*self.context)))
        frames = traced, self._fired(member, turn, rng, list(map(plain, self.size)), context)
        first, second = (
            [
                kind_of(frame),
                *map(plain, size_of(frame)),
                *((step.structure, *map(plain, step.numbers)) for step in frame.steps),
            ]
            for frame in frames
        )
        if first != second:
            raise Untraceable("it draws differently on symbols")


def kind_of(frame: Frame, labels: Any = None) -> Kind:
    is_volume = frame.depth is not None
    return Kind(
        frame.channels,
        frame.encoding,
        frame.tensor_output,
        is_volume,
        frame.pipeline.value_range,
        labels,
        frame.pyramid,
    )


def size_of(frame: Frame) -> tuple[int, int, int]:
    width, height = frame.canvas
    return width, height, 0 if frame.depth is None else frame.depth


class _Unseen:
    """Stands for the sample, and for the pipeline but for its `value_range`. No trace can look at them."""

    root = None

    def __init__(self, value_range: Any) -> None:
        self.value_range = value_range

    def __getattr__(self, name: str) -> Any:
        raise Untraceable("it looks at the sample")


class _BlindFrame(Frame):
    """A frame without a sample. It raises Untraceable for whatever a trace could not hold."""

    grid: Any = property(lambda self: self.contents.grid)

    def __init__(self, kind: Kind, size: Sequence[int], context: Context) -> None:
        self._unseen: Any = _Unseen(kind.value_range)
        super().__init__(Form(tuple(size[:2]), kind.channels, kind.encoding), self._unseen, self._unseen)
        self.tensor_output = kind.tensor_output
        self.depth = size[2] if kind.is_volume else None
        self.pyramid = kind.pyramid
        self.context = context
        self._labels = kind.labels

    def batch_generator(self) -> Rng:
        return root_of(*self.context.batch_seed).child(SHARED_PLACE)

    def labels(self) -> Layer | None:
        address, *strides = self.context.labels
        if self._labels == ():
            return None
        if not self._labels or not address:
            raise Untraceable(
                "it reads labels that were resampled or padded" if self._labels else "it looks at the sample"
            )
        return Layer(View(address, tuple(strides), Form((*self.canvas, self.depth or 1), *self._labels)))

    def add(self, steps: Any, by: str) -> None:
        for step in steps:
            if reason := _unpackable(step, self.depth is not None):
                raise Untraceable(reason)
        super().add(steps, by)
        if self._labels:
            self.context = self.context._replace(labels=labels_after(steps, self.context.labels))


def _unpackable(step: Step, is_volume: bool) -> str | None:
    """Why the step can't be written as a structure and numbers alone, or None if it can."""
    if has_boundary(step) or _changes_masks(step):
        return "it needs the whole image"
    if is_volumetric(step) != is_volume:
        return "it works slice by slice"
    if any(is_deep(layer) and type(layer.source) is not Keep for layer in layers_of(step)):
        return "it takes the labels through several passes"
    holds_region = any(getattr(inner, "region", None) for inner in nested_steps(step))
    return "it makes an array" if holds_region or next(arrays_in(step), None) else None


def redrawn(
    members: Sequence[tuple[int, Any]], seed: int, kind: Kind, size: Sequence[int], context: Context
) -> list[Step]:
    """The steps that traces have drawn for these members, which come with their places."""
    frame, rng = _BlindFrame(kind, size, context), Rng(seed)
    for place, member in members:
        offer(member, place, rng, frame)
    return frame.steps


def chance_of(member: Any) -> float | None:
    """The member's `p`, or None unless that is a plain number for which its container rolls."""
    return None if member._decides or type(p := vars(member).get("p")) not in (int, float) else p


def arguments_of(member: Any) -> dict[str, Any]:
    """The member's arguments by name, but for a container's `transforms`."""
    found = {name: vars(member).get(name) for name in parsers_of(member.__class__)}
    return {name: value for name, value in found.items() if name != "transforms" or not isinstance(member, Container)}


def _is_constant(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_constant, value))
    return value is None or type(value) in (bool, int, float, str)


def _is_watched(value: Any) -> bool:
    """Whether `Draws.holds` would notice any change in it."""
    return _is_constant(
        tuple(value.items()) if isinstance(value, dict) else tuple(value) if type(value) is list else value
    )


def untraceable(member: Any) -> str | None:
    """Why no trace may draw for it, as far as that is known without a draw. A container's members are asked in turn."""
    if isinstance(member, NoOp) and member._idle:
        return None
    if member._restyles:
        return untraceable(member._restyles)
    # A declared class draws from its fields alone. Traces are kept under the digest of our source, and no one else's.
    if not member._is_declared or member._opaque or not is_built_in(type(member)):
        return "it is not one of warpfold's own transforms"
    if isinstance(member, Container) and not member._takes_turns:
        return "it chooses its members in its own way"
    if chance_of(member) is None and not member._decides:
        return "its p is no plain number"
    if not all(map(_is_watched, arguments_of(member).values())):
        return "an argument could change unnoticed"
    return None


def identity_of(member: Any) -> str:
    """A text that holds all that decides how the member draws. Its traces are kept under this."""
    if untraceable(member):
        return f"python {chance_of(member)!r}"
    name = f"{origin_of(type(member).__module__)}.{type(member).__qualname__} {chance_of(member)!r}"
    if member._restyles:
        return f"{name} {identity_of(member._restyles)}"
    inner = list(map(identity_of, member.transforms)) if isinstance(member, Container) else ()
    return f"{name} {arguments_of(member)!r} [{', '.join(inner)}]"


def drawn_in_python(member: Any, kind: Kind, size: tuple[int, int, int]) -> Iterator[str]:
    """A line for each transform among the member and its own that no trace draws for, on such an image."""
    if chance_of(member) == 0:
        return
    reason = untraceable(member)
    if not reason and isinstance(member, Container):
        yield from (line for inner in member.transforms for line in drawn_in_python(inner, kind, size))
    elif reason := reason or next(filter(None, (_failure(member, kind, size, seed) for seed in range(4))), None):
        yield f"{member._name or type(member).__name__} draws in Python: {reason}"


def _failure(member: Any, kind: Kind, size: tuple[int, int, int], seed: int) -> str | None:
    """Why it can't make this draw on symbols."""
    state, numbers = Drawing(kind, (seed, 1), size, Context((seed, 2), (1,) * 5)), list[Any]()
    flatten(state, numbers)
    try:
        rebuild(state, iter(Recorder(numbers, strict=True).inputs)).take(Turn.of(member, (0,), True), Lists())
    except ValueError:  # it may suit the image that it gets at its place in the pipeline
        return None
    except Exception as error:
        return (str(error) if isinstance(error, Untraceable) else "") or "its arithmetic can't be traced"
    return None
