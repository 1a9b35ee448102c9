"""`check`, which compares another library's pipeline with its fused form."""

import os
from collections.abc import Iterator, Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np

from ...arguments import integer
from ...transforms.base import Transform
from ...transforms.container_base import leaves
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

    Args:
        native: Another library's pipeline or transform, or a list of them.
        sample: An RGB array, for which a mask and other labels are made up. Or else what the pipeline is called with: a
            tuple of positional arguments, a dict of Albumentations' keywords, or any one argument.
        draws: How many results of each side the distributions are compared on, from 30 to 100,000.
        seed: Fixes every draw of the check, so that its verdicts can be repeated.
        out: A picture to write, with the original's and the fused result of each transform side by side.
    """
    # Under `patch`, the originals would fuse themselves, and be compared with their own translations.
    return unpatched(_check, native, sample, draws, seed, out)


def _check(native: Any, sample: Any, draws: int, seed: int, out: str | os.PathLike[str] | None) -> Report:
    try:
        integer(FEWEST_DRAWS, 100_000)(draws)
        integer(0, 2**32 - 1)(seed)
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


def _is_photo(sample: object) -> bool:
    return isinstance(sample, np.ndarray) and sample.dtype == np.uint8 and sample.shape[2:] == (3,)


def _single_transforms(adapter: Library, native: Any) -> Iterator[Any]:
    """Yield the transforms of a pipeline, without its containers."""
    members = adapter.members(native)
    if members is None:
        yield native
    for member in members or ():
        yield from _single_transforms(adapter, member)


def _name(native: Any, translation: Transform) -> str:
    """Return the name of a transform's row in the report."""
    only, *others = leaves(translation) or [translation]
    return type(native).__name__ if others else only._name or type(only).__name__


def _image_types(native: Any, call: Call) -> list[tuple[str, int]]:
    """Return the form and the number of channels of each image in a call."""
    targets = Reader(native, *call).given.values()
    return [(target.form, target.values.shape[-1]) for target in targets if target.kind == "image"]


class _Run:
    """One check. `shown` collects the rows of its picture: a title, the original's result and the fused one."""

    def __init__(self, sample: Any, draws: int, seed: int) -> None:
        self.sample = sample
        self.draws = draws
        self.seed = seed
        self.shown: list[tuple[str, Outcome, Outcome]] = []

    def _call(self, native: Any, sample: Any) -> Call:
        """Return the arguments with which this pipeline takes the sample."""
        if _is_photo(sample):
            return Call(*library(owner_of(native) or "").call_for(native, sample))
        if owner_of(native) in ("albumentations", "batchgeneratorsv2"):
            return Call((), sample if isinstance(sample, Mapping) else {"image": sample})
        return Call(sample if isinstance(sample, tuple) else (sample,), {})

    def pipeline(self, native: Any) -> Report:
        """Check one library's pipeline, member by member and then as a whole."""
        adapter = library(owner_of(native) or "")
        call = self._call(native, self.sample)
        try:
            call.to(independent(native, self.seed))
        except Exception as error:
            raise ValueError(f"check: the original refuses the sample: {type(error).__name__}: {error}") from error
        if adapter.members(native) is None:
            return Report([self._alone(adapter, native, [call])[0]], None)
        verdicts = []
        typed = call  # the sample after only those members that changed its type
        latest = call  # the sample after all the members so far
        for member in _single_transforms(adapter, native):
            # The least changed sample shows a difference best, but a member may need what the earlier ones did.
            verdict, used = self._alone(adapter, member, [typed, latest, *self._photo_calls(member)])
            verdicts.append(verdict)
            latest = self._after(adapter, member, latest)
            if used is typed:
                after = self._after(adapter, member, typed)
                if _image_types(native, after) != _image_types(native, typed):
                    typed = after
        return Report(verdicts, self._verdict(Trial(adapter, native, call, self.seed, chain=True), "whole chain"))

    def mixed(self, members: Any) -> Report:
        """Check each member of a list, whose members may come from several libraries."""
        if not _is_photo(self.sample):
            raise TypeError("check: the members of a list take different kinds of input, so give an RGB uint8 array")
        verdicts = []
        for member in map(original_of, flattened(members)):
            if owner_of(member):
                verdicts += self.pipeline(member).verdicts
            elif not isinstance(member, Transform):
                function = Function(member)
                verdicts.append(Verdict(function._name, native=function.reason))
        return Report(verdicts, None)

    def _photo_calls(self, member: Any) -> list[Call]:
        """Return the call in which the member's own library takes the photograph, if the sample is one."""
        return [self._call(member, self.sample)] if _is_photo(self.sample) and owner_of(member) else []

    def _after(self, adapter: Library, member: Any, call: Call) -> Call:
        """Return the call that follows once the member has fired, or the same call if the member raises."""
        try:
            if owner_of(member):
                member = adapter.injected(member, self.seed, *deepcopy(call)).native
            return call.continued(call.to(member))
        except Exception:  # it was given another call, or has its verdict already
            return call

    def _alone(self, adapter: Library, member: Any, calls: list[Call]) -> tuple[Verdict, Call]:
        """Check one member on the first of the calls that the original takes. Return the verdict and that call."""
        translation = adapter.translate(member)
        name = _name(member, translation)
        parts = leaves(translation)
        if parts and all(isinstance(part, Untranslated) for part in parts):
            return Verdict(name, native=parts[0].reason), calls[0]
        errors = []
        for call in calls:
            try:
                return self._verdict(Trial(adapter, member, call, self.seed, chain=False), name), call
            except Exception as error:
                errors.append(f"{type(error).__name__}: {error}")
        return Verdict(name, differs(f"it could not be compared on this sample: {errors[0]}")), calls[0]

    def _verdict(self, trial: Trial, name: str) -> Verdict:
        verdict = trial.verdict(name, self.draws)
        if trial.shown:
            self.shown.append((f"{name}: {verdict.word}", *trial.shown))
        return verdict
