"""Choosing a back end by where the pixels are, and handing it many jobs at once."""

import sys
import warnings
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cache
from typing import Any, Literal

from ..jit.loading import imported
from ..steps.lazy import lazy
from ..steps.memory import Device
from .columns import Columns
from .driver import Backend, Job, JobError, one_by_one
from .native import obstacle
from .threads import spread

BackendName = Literal["auto", "cpu", "triton", "array"]
_JobsAndNames = tuple[list[Job | Columns], list[Any]]


@cache
def _suits_triton(device: Device) -> bool:
    return device.type == "cuda" and sys.modules["torch"].cuda.get_device_capability(device) >= (7, 5)


@cache
def _warn_once(reason: str) -> None:
    warnings.warn(
        f"warpfold can't run generated code here, so it uses backend='array', which is far slower: {reason}",
        RuntimeWarning,
        stacklevel=1,
    )


class Runner:
    """Chooses and holds a pipeline's back ends.

    Each is imported on first use, so that importing warpfold loads neither LLVM nor torch. `wants_tensors` says that a
    tensor on the host stays a tensor, and is not viewed as a NumPy array.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self.wants_tensors = name in ("triton", "array")
        self.declared: set[Hashable] = set()
        """The kinds of call whose operations have been declared to `kernels`."""

    @lazy
    def kernels(self) -> Any:
        """The triton back end's `Kernels` for this pipeline."""
        return imported(".triton", __package__).Kernels()

    @lazy
    def _host_name(self) -> str:
        """The back end for NumPy arrays."""
        if self.name == "array":
            return "array"
        return self._fall_back(reason) if (reason := obstacle()) else "cpu"

    def _fall_back(self, reason: str) -> str:
        """Return the back end to use where generated code can't run. Raise an error unless the choice was "auto"."""
        if self.name != "auto":
            raise RuntimeError(f"backend={self.name!r} needs generated code, which can't run here: {reason}")
        _warn_once(reason)
        return "array"

    @lazy
    def run(self) -> Backend:
        """The function that runs one job on NumPy arrays."""
        return imported(f".{self._host_name}", __package__).run

    @lazy
    def is_native(self) -> bool:
        """Whether drawing and planning run natively, by traces."""
        return self._host_name == "cpu"

    def made(self) -> int:
        """Return a count that rises whenever something is compiled or traced."""
        count = len(self.kernels.codes) if "kernels" in vars(self) else 0
        if self.is_native:
            library = imported("..jit.library", __package__).current()
            count += library.compiled + library.recorded
        return count

    def launches(self, device: Device) -> bool:
        """Whether results on this device, without a gradient, come from the triton back end."""
        return self.name != "cpu" and self.choice(device, False) == "triton"

    def choice(self, device: Device, gradient: bool) -> str:
        """Return the name of the back end for results on this device, which is None for NumPy arrays."""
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

    def run_all(self, jobs: Sequence[Job | Columns], device: Device, gradient: bool, threads: int = 1) -> None:
        """Run jobs that don't depend on each other. Only the cpu and triton back ends gain from Columns."""
        chosen = self.choice(device, gradient)
        if chosen == "cpu":
            imported(".cpu", __package__).run_all(jobs, threads)
        elif chosen == "triton":
            imported(".triton", __package__).run_all(jobs, device, self.kernels)
        else:
            run = imported(".array", __package__).run
            spread(lambda part: one_by_one(run, jobs, part), len(jobs), threads if device is None else 1)


class Queue:
    """Collects jobs and runs them together, one *wave* after another. A job may need the results of earlier waves."""

    def __init__(self, runner: Runner, describe: Callable[[Any], str] = str) -> None:
        self.runner = runner
        self._describe = describe
        self._groups: dict[tuple[int, Device, bool], _JobsAndNames] = defaultdict(lambda: ([], []))
        """The jobs and their names, by wave, device and whether they need a gradient."""

    def add(self, name: Any, job: Job, device: Device, gradient: bool = False, wave: int = 0) -> None:
        """Add a job whose destination is on `device`. The message of an error in it starts with `describe(name)`."""
        jobs, names = self._groups[wave, device, gradient]
        jobs.append(job)
        names.append(name)

    def add_columns(self, names: Iterable[Any], many: Columns, device: Device) -> None:
        """Add the jobs of many samples to the first wave, with a name for each sample."""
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
                raise ValueError(f"{self._describe(name)}: {error}") from error
