"""`check`."""

import os
from collections.abc import Iterator, Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np

from ...arguments import integer
from ...transforms.base import Transform
from ...transforms.containers import leaves
from ..fusing.libraries import Library, foreign, library, owner_of
from ..fusing.lists import Function, flattened
from ..fusing.rules import Untranslated
from ..fusing.seeding import globally_seeded
from ..fusing.stand_ins import original_of
from ..fusing.unpatched import unpatched
from .outcomes import Outcome, Reader
from .report import Report, Verdict, differs
from .trials import Call, Trial, independent

FEWEST_DRAWS = 30
"""With fewer, the test could hardly tell any two distributions apart."""


def check(
    native: Any, sample: Any, *, draws: int = 200, seed: int = 0, out: str | os.PathLike[str] | None = None
) -> Report:
    """Compare a pipeline with `fuse(pipeline)`: each transform alone, and then the whole chain.

    The report prints as a table, and is true unless something differs that is not meant to.

    sample: an RGB array, for which a mask and other labels are made up. Or else what the pipeline is called with:
        a tuple of positional arguments, a dict of Albumentations' keywords, or any one argument.
    draws: how many results of each side the distributions are compared on.
    out: a picture to write, with the original's and the fused result of each transform side by side.
    """
    # Under `patch`, the originals would fuse themselves, and be compared with their own translations.
    return unpatched(_check, native, sample, draws, seed, out)


def _check(native: Any, sample: Any, draws: int, seed: int, out: str | os.PathLike[str] | None) -> Report:
    try:
        integer(FEWEST_DRAWS, 100_000)(draws), integer(0, 2**32 - 1)(seed)
    except (TypeError, ValueError) as error:
        raise type(error)(f"check: draws and seed: {error}") from None
    native = original_of(native)
    if owner_of(native) is None and not isinstance(native, list | tuple):
        raise foreign("check", native)
    run = _Run(sample, draws, seed)
    with globally_seeded(seed):
        report = run.pipeline(native) if owner_of(native) else run.mixed(native)
    if out is not None:
        from .sheet import write_sheet

        write_sheet(run.shown, Path(out))
    return report


def _is_photo(sample: Any) -> bool:
    return isinstance(sample, np.ndarray) and sample.dtype == np.uint8 and sample.shape[2:] == (3,)


def _each(own: Library, native: Any) -> Iterator[Any]:
    members = own.members(native)
    if members is None:
        yield native
    for member in members or ():
        yield from _each(own, member)


def _name(native: Any, translation: Transform) -> str:
    only, *others = leaves(translation) or [translation]
    return type(native).__name__ if others else only._name or type(only).__name__


def _types(native: Any, call: Call) -> list[Any]:
    return [(t.form, t.values.shape[-1]) for t in Reader(native, *call).given.values() if t.kind == "image"]


class _Run:
    def __init__(self, sample: Any, draws: int, seed: int) -> None:
        self.sample, self.draws, self.seed = sample, draws, seed
        self.shown: list[tuple[str, Outcome, Outcome]] = []

    def _call(self, native: Any, sample: Any) -> Call:
        if _is_photo(sample):
            return Call(*library(owner_of(native) or "").call_for(native, sample))
        if owner_of(native) in ("albumentations", "batchgeneratorsv2"):
            return Call((), sample if isinstance(sample, Mapping) else {"image": sample})
        return Call(sample if isinstance(sample, tuple) else (sample,), {})

    def pipeline(self, native: Any) -> Report:
        own, call = library(owner_of(native) or ""), self._call(native, self.sample)
        try:
            call.to(independent(native, self.seed))
        except Exception as error:
            raise ValueError(f"check: the original refuses the sample: {type(error).__name__}: {error}") from error
        if own.members(native) is None:
            return Report([self._alone(own, native, [call])[0]], None)
        verdicts, typed, latest = [], call, call
        for member in _each(own, native):
            # The sample itself shows most, until a transform changes its type. What came before may be needed, though.
            verdict, used = self._alone(own, member, [typed, latest, *self._fresh(member)])
            verdicts.append(verdict)
            latest = self._after(own, member, latest)
            if used is typed and _types(native, after := self._after(own, member, typed)) != _types(native, typed):
                typed = after
        return Report(verdicts, self._verdict(Trial(own, native, call, self.seed, True), "whole chain"))

    def mixed(self, members: Any) -> Report:
        if not _is_photo(self.sample):
            raise TypeError("check: the members of a list take different kinds of input, so give an RGB uint8 array")
        verdicts = []
        for member in map(original_of, flattened(members)):
            if owner_of(member):
                verdicts += self.pipeline(member).verdicts
            elif not isinstance(member, Transform):
                verdicts.append(Verdict((function := Function(member))._name, native=function.reason))
        return Report(verdicts, None)

    def _fresh(self, member: Any) -> list[Call]:
        """The member's own way to take the photograph."""
        return [self._call(member, self.sample)] if _is_photo(self.sample) and owner_of(member) else []

    def _after(self, own: Library, member: Any, call: Call) -> Call:
        try:
            if owner_of(member):
                member = own.pinned(member, self.seed, *deepcopy(call)).native
            return call.continued(call.to(member))
        except Exception:  # it was given another call, or has its verdict already
            return call

    def _alone(self, own: Library, member: Any, calls: list[Call]) -> tuple[Verdict, Call]:
        """With the first of the calls that the original takes."""
        translation = own.translate(member)
        name, parts = _name(member, translation), leaves(translation)
        if parts and all(isinstance(part, Untranslated) for part in parts):
            return Verdict(name, native=parts[0].reason), calls[0]
        errors = []
        for call in calls:
            try:
                return self._verdict(Trial(own, member, call, self.seed, False), name), call
            except Exception as error:
                errors.append(f"{type(error).__name__}: {error}")
        return Verdict(name, differs(f"it could not be compared on this sample: {errors[0]}")), calls[0]

    def _verdict(self, trial: Trial, name: str) -> Verdict:
        verdict = trial.verdict(name, self.draws)
        if trial.shown:
            self.shown.append((f"{name}: {verdict.word}", *trial.shown))
        return verdict
