"""From a library's objects to transforms of Cases, and the stand-in that runs them."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any

from ....backends import Queue
from ....steps import Steps
from ....transforms.base import Transform
from ....transforms.containers import Sequential
from ....transforms.frame import Frame
from ....transforms.rng import Rng
from ..libraries import Pinned, library, runner_and_stream
from ..rules import Params, Settings, Untranslated, notes_on
from ..seeding import globally_seeded
from .volume import Case, Refusal, Volume


@dataclass(frozen=True)
class Port:
    """A row of a library's table. Its settings are a copy of the foreign transform."""

    steps: Callable[[Settings, Params, Volume], Steps] = lambda settings, params, volume: ()
    draw: Callable[[Settings, Rng, Case], Params] = lambda settings, rng, case: {}
    heard: Callable[[Settings, Any], Params] = lambda native, result: {}
    """The draw that the original has just made, from itself and from what its dialect overheard."""
    refusal: Callable[[Settings], Any] = lambda settings: None
    act: Callable[[Settings, Params, Case], None] | None = None
    """In place of `steps`, where one volume's change depends on another's."""
    noisy: bool = False


class Dialect:
    """A `Library`. A subclass says how a call holds its volumes."""

    owner: str
    RULES: Mapping[str, Port]

    def names(self, settings: Settings, case: Case) -> list[Any]:
        """Of the volumes that a transform changes."""
        raise NotImplementedError

    def read(self, value: Any, name: Any) -> tuple[Any, Any, bool]:
        """A volume's voxels with their channels first, its affine, and whether it holds labels."""
        raise NotImplementedError

    def written(self, value: Any, results: Mapping[Any, tuple[Any, Volume]]) -> Any:
        """A value like this, with these volumes' tensors. The given one stays as it is."""
        raise NotImplementedError

    def members(self, native: Any) -> list[Any] | None:
        raise NotImplementedError

    def container(self, native: Any, inside: list[Transform]) -> Transform:
        raise NotImplementedError

    def overheard(self, native: Any, seed: int, value: Any) -> tuple[Callable[..., Any], Any, Any]:
        """A function that always makes one draw of the original; a copy that has made it; and what else that showed."""
        raise NotImplementedError

    def chance(self, native: Any) -> float:
        return 1.0

    def certain(self, native: Any) -> Any:
        """A copy that always fires."""
        return native

    def refusal(self, native: Any) -> Any:
        return None

    def value_of(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Any:
        if len(args) != 1 or kwargs:
            raise TypeError("expected one sample as the only argument")
        return args[0]

    def applied(self, function: Any, value: Any) -> Any:
        return function(value)

    def call(self, native: Any, case: Case) -> None:
        case.value = self.applied(native, case.value)

    def entropy(self) -> int:
        """From the generator that the library's users seed."""
        return int(sys.modules["torch"].empty((), dtype=sys.modules["torch"].int64, device="cpu").random_())

    def translate(self, native: Any) -> Transform:
        name = type(native).__name__
        if (inside := self.members(native)) is not None:
            return self.container(native, [self.translate(member) for member in inside])
        if name not in self.RULES or type(native).__module__.partition(".")[0] != self.owner:
            return Native(native, "it has no translation")
        reason = self.refusal(native) or self.RULES[name].refusal(native)
        return (
            Native(native, f"its {reason} is not translated")
            if reason
            else Ported(self.owner, native, self.chance(native))
        )

    def fused(self, native: Any, transform: Transform, options: Mapping[str, Any]) -> "FusedVolumes":
        return FusedVolumes(self.owner, transform, options)

    def pinned(self, native: Any, seed: int, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Pinned:
        """Each member on one way through the containers draws for what the original has made of the sample so far."""
        value, rng, theirs, ours, exact = self.value_of(args, kwargs), Rng(seed), [], [], True
        for leaf in self._one_way(native, rng):
            function, twin, shown = self.overheard(leaf, rng.integer(0, 2**31), deepcopy(_first(value)))
            ported = self.translate(leaf)
            if isinstance(ported, Ported):
                ported.p, ported.params = 1.0, ported.port.heard(twin, shown)
                exact &= not ported.port.noisy
            theirs.append(function)
            ours.append(ported if isinstance(ported, Ported) else Native(function, "it has no translation"))
            value = self._in_turn([function], value)
        original = partial(self._called, theirs)
        return Pinned(original, FusedVolumes(self.owner, Sequential(ours, 1), {}), exact)

    def _one_way(self, native: Any, rng: Rng) -> Iterator[Any]:
        inside = self.members(native)
        if inside is None:
            yield native
        for member in [rng.choice(inside)] if inside and "OneOf" in type(native).__name__ else inside or ():
            yield from self._one_way(member, rng)

    def _in_turn(self, functions: list[Any], value: Any) -> Any:
        for function in functions:
            apply = partial(self.applied, function)
            value = [apply(deepcopy(own)) for own in value] if type(value) is list else apply(deepcopy(value))
        return value

    def _called(self, functions: list[Any], *args: Any, **kwargs: Any) -> Any:
        return self._in_turn(functions, self.value_of(args, kwargs))


def _first(value: Any) -> Any:
    return value[0] if type(value) is list else value


def seeded(seed: int, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    with globally_seeded(seed):
        return function(*args, **kwargs)


def _as_case(frame: Frame, name: str) -> Case:
    if not isinstance(frame, Case):
        raise ValueError(f"{name}: a transform of another library's volumes can't be part of a list; fuse its pipeline")
    return frame


class Ported(Transform):
    params: Params | None = None
    """A fixed draw."""

    def __init__(self, owner: str, native: Any, p: float) -> None:
        self.owner, self.native, self.p, self._name = owner, deepcopy(native), p, type(native).__name__

    def __repr__(self) -> str:
        return f"{self.owner}.{self._name}"

    @property
    def port(self) -> Port:
        return library(self.owner).RULES[self._name]

    def _fire(self, rng: Rng, frame: Frame) -> None:
        case, port, settings = _as_case(frame, self._name), self.port, self.native
        try:
            volumes = [case[name] for name in case.dialect.names(settings, case)]
            params = port.draw(settings, rng, case) if self.params is None else self.params
            if port.act:
                port.act(settings, params, case)
                return
            drawn = [port.steps(settings, params, volume) for volume in volumes]
        except Refusal as refusal:
            case.call(case.dialect.certain(settings), str(refusal))
            return
        except ValueError as error:
            raise ValueError(f"{self._name}: {error}") from error
        for volume, steps in zip(volumes, drawn):
            volume.add(steps, self._name)


class Native(Untranslated):
    def _fire(self, rng: Rng, frame: Frame) -> None:
        _as_case(frame, self._name).call(self.native, self.reason)


def _flattened(members: Sequence[Any]) -> list[Any]:
    flat: list[Any] = []
    for member in members:
        flat += _flattened(member.transforms) if type(member) is Sequential and member.p == 1 else (member,)
    return flat


class FusedVolumes:
    """Called as the original was."""

    strict = False

    def __init__(self, owner: str, transform: Transform, options: Mapping[str, Any]) -> None:
        self.owner, self.transform = owner, transform
        self._runner, self._stream = runner_and_stream(options)

    def __repr__(self) -> str:
        return f"fuse({self.transform!r})"

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        dialect: Any = library(self.owner)
        seed = self._stream.next() if self._stream else dialect.entropy()
        return self._run(dialect, dialect.value_of(args, kwargs), seed, None)

    def explain(self, *args: Any, **kwargs: Any) -> str:
        """What runs natively and why; and, given a call's arguments, the passes of one draw. It uses up no draw."""
        always, notes, dialect = notes_on(self.transform), list[str](), library(self.owner)
        if args or kwargs:
            value = deepcopy(dialect.value_of(args, kwargs))  # type: ignore[attr-defined]
            seeded(0, self._run, dialect, value, self._stream.peek() if self._stream else 0, notes)
        return "\n".join([line for line in always if line not in notes] + notes) or "every transform is translated"

    def _run(self, dialect: Dialect, value: Any, seed: int, notes: list[str] | None) -> Any:
        """A transform may make several samples of one. The rest then draw for each."""
        rng, several = Rng(seed), type(value) is list
        cases = [
            Case(dialect, own, self._runner, self.strict and notes is None, notes)
            for own in (value if several else [value])
        ]
        rngs = list(map(rng.child, range(len(cases))))
        for place, member in enumerate(_flattened([self.transform])):
            forked = False
            for case, parent in zip(cases, rngs):
                if own := parent.chance(place, member.p):
                    member._fire(own, case)
                    forked |= case.forks is not None
            if forked:
                cases = [made for case in cases for made in ([case] if case.forks is None else case.forks)]
                rngs, several = list(map(rng.child, range(len(cases)))), True
        queue = Queue(self._runner)
        values = [case.started(queue) for case in cases]
        queue.run(sys.modules["torch"].get_num_threads())
        return values if several else values[0]
