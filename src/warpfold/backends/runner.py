"""Choosing a back end by where the pixels are, and handing it many jobs at once."""

import sys
import warnings
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cache
from typing import Any, Literal

from ..jit.loading import imported
from ..steps.lazy import lazy
from .columns import Columns
from .driver import Backend, Job, JobError, one_by_one
from .native import obstacle
from .threads import spread

BackendName = Literal["auto", "cpu", "triton", "array"]


@cache
def _suits_triton(device: Any) -> bool:
    return device.type == "cuda" and sys.modules["torch"].cuda.get_device_capability(device) >= (7, 5)


@cache
def _warn_once(reason: str) -> None:
    warnings.warn(
        f"warpfold can't run generated code here, so it uses backend='array', which is far slower: {reason}",
        RuntimeWarning,
        stacklevel=1,
    )


class Runner:
    """A pipeline's back ends. Each is imported on demand, so that importing warpfold loads neither LLVM nor torch."""

    def __init__(self, name: str) -> None:
        self.name, self.wants_tensors = name, name in ("triton", "array")
        self.declared: set[Hashable] = set()
        """The kinds of call for which `kernels` has been told what they can need."""

    @lazy
    def kernels(self) -> Any:
        """The triton back end's."""
        return imported(".triton", __package__).Kernels()

    @lazy
    def _host_name(self) -> str:
        if self.name == "array":
            return "array"
        return self._fall_back(reason) if (reason := obstacle()) else "cpu"

    def _fall_back(self, reason: str) -> str:
        """The back end to use where generated code can't run. Only "auto" may change to it."""
        if self.name != "auto":
            raise RuntimeError(f"backend={self.name!r} needs generated code, which can't run here: {reason}")
        _warn_once(reason)
        return "array"

    @lazy
    def run(self) -> Backend:
        """For one job on NumPy arrays."""
        return imported(f".{self._host_name}", __package__).run

    @lazy
    def is_native(self) -> bool:
        """Whether traces draw and plan."""
        return self._host_name == "cpu"

    def made(self) -> int:
        """A count that rises whenever something is compiled or traced."""
        library = imported("..jit.library", __package__).current() if self.is_native else None
        return (len(self.kernels.codes) if "kernels" in vars(self) else 0) + (
            library.compiled + library.recorded if library else 0
        )

    def launches(self, device: Any) -> bool:
        """Whether results on this device, without a gradient, come from the triton back end."""
        return self.name != "cpu" and self.choice(device, False) == "triton"

    def choice(self, device: Any, gradient: bool) -> str:
        """The back end for results on this device, which is None for NumPy arrays."""
        if device is None:
            return self._host_name
        if gradient and self.name in ("cpu", "triton"):
            raise ValueError(f"the tensor requires a gradient, which backend={self.name!r} would lose")
        if self.name == "cpu":
            raise ValueError(f"the tensor is on {device}, where backend='cpu' can't reach it")
        if self.name == "array" or (self.name == "auto" and (gradient or not _suits_triton(device))):
            return "array"
        if self._host_name != "cpu":
            return "array"  # the programs of a launch come from traces, which run natively
        return self._fall_back(reason) if (reason := imported(".triton", __package__).obstacle(device)) else "triton"

    def run_all(self, jobs: Sequence[Job | Columns], device: Any, gradient: bool, threads: int = 1) -> None:
        """The jobs don't depend on each other. Columns are for the cpu and triton back ends."""
        chosen = self.choice(device, gradient)
        if chosen == "cpu":
            imported(".cpu", __package__).run_all(jobs, threads)
        elif chosen == "triton":
            imported(".triton", __package__).run_all(jobs, device, self.kernels)
        else:
            run = imported(".array", __package__).run
            spread(lambda part: one_by_one(run, jobs, part), len(jobs), threads if device is None else 1)


class Queue:
    """Jobs that run together. Each may need those of earlier waves."""

    def __init__(self, runner: Runner, in_words: Callable[[Any], str] = str) -> None:
        self.runner, self._in_words = runner, in_words
        self._groups: dict[tuple[int, Any, bool], tuple[list[Any], list[Any]]] = defaultdict(lambda: ([], []))

    def add(self, name: Any, job: Job, device: Any, gradient: bool = False, wave: int = 0) -> None:
        """An error in the job is reported under the name, put `in_words`. `device` is the destination's."""
        jobs, names = self._groups[wave, device, gradient]
        jobs.append(job)
        names.append(name)

    def add_columns(self, names: Iterable[Any], many: Columns, device: Any) -> None:
        """There is a name for each sample."""
        jobs, listed = self._groups[0, device, False]
        jobs.append(many)
        listed += names

    def run(self, threads: int = 1) -> None:
        for key in sorted(self._groups, key=lambda key: key[0]):
            jobs, names = self._groups.pop(key)
            try:
                self.runner.run_all(jobs, *key[1:], threads)
            except ValueError as error:
                name = names[error.place if isinstance(error, JobError) else 0]
                raise ValueError(f"{self._in_words(name)}: {error}") from error
