"""Recording how one member of a pipeline draws, so that a script can repeat it with other random numbers."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from ..arguments import PerAxis, parsers_of
from ..backends.cpu.tape import Symbol, Tape, TooLong, Untapeable, value_of
from ..steps import Boundary, Canvas, Dense, Encoding, Erase, Form, Map, Pixel, Step, Steps, is_solid
from ..steps.parameters import Held
from ..targets import Delivery
from ..transforms.containers import Container
from ..transforms.frame import Frame
from ..transforms.functions import NoOp
from ..transforms.rng import LEHMER, UNIT, Rng, constants_of


class Kind(NamedTuple):
    """All that a frame knows of an image, but for its width and height."""

    channels: int
    encoding: Encoding
    delivery: Delivery | None
    depth: int | None


class Taped(NamedTuple):
    canvas: Canvas
    kind: Kind
    structures: tuple[Hashable, ...]
    marks: tuple[bool, ...]
    """What structures leave out, since it matters only to objects."""
    numbers: tuple[Any, ...]


class _SymbolRng(Rng):
    """The same numbers as Rng's."""

    __slots__ = ()
    _seed: Any
    _state: Any

    def __init__(self, seed: Symbol) -> None:
        self._seed = self._state = seed

    def child(self, place: int) -> Rng:
        return _SymbolRng(self._seed.tape.scrambled(self._seed, *constants_of(int(place))))

    def chance(self, place: int, p: float) -> Rng | None:
        child = self.child(place)
        return child if p == 1 or child.random() < p else None

    def _next(self, name: str, operand: Any, result: Any) -> Any:
        state = self._state = self._state.tape.scrambled(self._state, LEHMER, 0)
        return state.tape.note(name, state, operand, result(state.value))

    def _share(self) -> Any:
        return self._next("share", 0, lambda state: float(state >> 75))

    def random(self) -> float:
        return self._share() * UNIT

    def uniform(self, low: float, high: float) -> float:
        return low + 0.0 if low == high else low + (high - low) * UNIT * self._share()

    def integer(self, low: int, high: int) -> int:
        count = high - low + 1
        if not (count > 0 and low > -(2**52) and high < 2**52):
            raise Untapeable
        return low + self._next("below", count, lambda state: value_of(count) * state >> 128)


class _Unseen:
    """Stands for the sample, and for the pipeline but for its `value_range`. No tape can look at them."""

    def __init__(self, value_range: Any) -> None:
        self.value_range = value_range

    def __getattr__(self, name: str) -> Any:
        raise Untapeable


class _BlindFrame(Frame):
    # Using any of these makes a draw untapeable.
    batch_seed: Any = property(lambda self: self.contents.batch_seed)
    grid: Any = property(lambda self: self.contents.grid)
    pyramid: Any = property()

    def add(self, steps: Any, by: str) -> None:
        if not all(_is_only_numbers(step) and is_solid(step) == bool(self.depth) for step in steps):
            raise Untapeable
        super().add(steps, by)


def _is_only_numbers(step: Step) -> bool:
    """Not so if it has arrays, which last for one call."""
    if type(step) is Map:
        return not step.warp or _is_only_numbers(step.warp)
    if type(step) is Pixel:
        return not any(isinstance(parameter, Held) for parameter in step.parameters)
    if type(step) is Erase:
        return not step.region
    return not isinstance(step, Boundary | Dense) and getattr(step, "into", None) is None


def _is_constant(value: Any) -> bool:
    if isinstance(value, tuple | PerAxis):
        return all(map(_is_constant, value.values() if isinstance(value, PerAxis) else value))
    return value is None or type(value) in (bool, int, float, str)


def is_pure(transform: Any) -> bool:
    """Whether all its code is ours, and its arguments can't change unnoticed."""
    kind: Any = type(transform)
    if isinstance(transform, NoOp) and transform._idle:
        return True
    if transform._restyles:
        return is_pure(transform._restyles)
    if not kind.__module__.startswith(("warpfold.transforms.", "warpfold.interop.old.")) or transform._opaque:
        return False
    fields = {name: getattr(transform, name) for name in parsers_of(kind)}
    members = fields.pop("transforms") if isinstance(transform, Container) else ()
    return bool(fields) and all(map(_is_constant, fields.values())) and all(map(is_pure, members))


def chance_of(member: Any) -> float | None:
    """None unless it is a plain attribute, and the container takes it."""
    return None if member._decides or type(p := vars(member).get("p")) not in (int, float) else p


def _blind_frame(form: Form, value_range: Any) -> Frame:
    unseen: Any = _Unseen(value_range)
    return _BlindFrame(form, unseen, unseen)


def _offer(member: Any, place: int, rng: Rng, frame: Frame) -> None:
    if own := rng.child(place) if (p := chance_of(member)) is None else rng.chance(place, p):
        if not is_pure(member):
            raise Untapeable
        (member._offer if p is None else member._fire)(own, frame)


def steps_of(members: Sequence[tuple[int, Any]], seed: int, form: Form, value_range: Any) -> Steps:
    """`members` come with their places."""
    frame = _blind_frame(form, value_range)
    for place, member in members:
        _offer(member, place, Rng(seed), frame)
    return frame.steps


def _drawn(member: Any, place: int, rng: Rng, canvas: Canvas, kind: Kind, value_range: Any) -> Taped:
    frame = _blind_frame(Form(canvas, kind.channels, kind.encoding), value_range)
    frame.delivery, frame.depth = kind.delivery, kind.depth
    _offer(member, place, rng, frame)
    marks = tuple(getattr(step, "ellipse", False) or getattr(step, "hides", False) for step in frame.steps)
    structures, numbers = tuple(step.structure for step in frame.steps), sum((s.numbers for s in frame.steps), ())
    kind = Kind(frame.channels, frame.encoding, frame.delivery, frame.depth)
    hash((kind, structures))  # a symbol among them refuses
    return Taped(frame.canvas, kind, structures, marks, numbers)


def record(
    member: Any, place: int, seed: int, canvas: Canvas, kind: Kind, number: int, value_range: Any
) -> tuple[Tape, Taped | None]:
    """The tape of this draw, and what it drew, in symbols. Without that, the tape leads to where it was stuck."""
    tape = Tape([-2, -2, *canvas, number], strict=True)
    (_, _, *symbols, own_number), root = tape.inputs, _SymbolRng(Symbol(tape, 0, seed)).child(-1)
    int(own_number)  # pins it: the tape is for this kind of pixel only
    try:
        taped = _drawn(member, place, root, tuple(symbols), kind, value_range)
        plain = _drawn(member, place, Rng(seed), canvas, kind, value_range)
    except TooLong:
        return Tape([-2] * len(tape.inputs)), None  # which every later draw fits
    except Exception:  # anything may fail on symbols, and the ordinary call reports what is really wrong
        return tape, None
    values = [value_of(own) for own in (*taped.canvas, *taped.numbers)]
    return tape, taped if values == [*plain.canvas, *plain.numbers] and taped[1:4] == plain[1:4] else None
