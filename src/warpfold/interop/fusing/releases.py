"""Which releases of a library are translated, and how the user learns that something runs natively."""

import hashlib
import multiprocessing.util
import re
import warnings
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ...jit.fingerprints import depends_on
from .libraries import OWNERS
from .settings import library_of
from .unpatched import thread

_REMEMBERED = 1024
_said: set[str] = set()
"""The warnings that this process has already seen, so that a repeated one costs no access to a file."""


class NativeWarning(UserWarning):
    """Part of a fused pipeline is run by its own library. The result is right, but that part is no faster."""


@dataclass(frozen=True)
class Releases:
    """The releases whose source an adapter's rules were compared with: from `first` to `last`, both included.

    A bound covers every release that starts with it, so a `last` of "1.6" covers 1.6.2, and one of "1.6.1" does not.
    """

    library: str
    installed: str
    first: str
    last: str

    def __post_init__(self) -> None:
        depends_on("warpfold.interop.adapters", self.library, self.installed)

    @cached_property
    def number(self) -> tuple[int, ...]:
        """The installed release, for a rule that differs between releases: `RELEASES.number >= (0, 9)`."""
        return _number(self.installed)

    @property
    def refusal(self) -> str | None:
        """The reason why everything must run natively, or None if the installed release is among these."""
        last = _number(self.last)
        if _number(self.first) <= self.number and self.number[: len(last)] <= last:
            return None
        known = self.first if self.first == self.last else f"{self.first} to {self.last}"
        return f"the translations are of {self.library} {known}, not {self.installed}"


def _number(version: str) -> tuple[int, ...]:
    """Parse the leading numbers of a version: (0, 21, 0) for "0.21.0+cu124"."""
    leading = re.match(r"\d+(\.\d+)*", version)
    return tuple(map(int, leading[0].split("."))) if leading else ()


def announce(native: object, reason: str, strict: bool = False) -> None:
    """Warn that `native` is run by its own library, once in a program and its workers. If `strict`, refuse instead.

    `fuse` announces each `Untranslated`. An adapter announces what only a call's input sends to the library.
    """
    line = f"{type(native).__name__} runs natively: {reason}"
    if strict:
        raise ValueError(f"with strict=True, nothing may run natively, but for this input {line}")
    if thread.natives is not None:
        thread.natives.append((native, reason))
    elif not _is_users(native) and _is_new(line):
        warnings.warn(f"{line}. Its result is right, but no faster.", NativeWarning, stacklevel=3)


def _is_users(native: object) -> bool:
    """Whether the object is the user's own function or class, which nobody expects to be translated."""
    kind = type(native)
    return "Lambda" in kind.__name__ or (library_of(kind) not in OWNERS and kind.__name__ != "Sequential")


def _is_new(line: str) -> bool:
    """Whether no process of this program has given the warning yet. An empty file in a shared folder records each."""
    if line in _said:
        return False
    if len(_said) < _REMEMBERED:
        _said.add(line)
    # A reason may quote a sample's shape, and is the same reason for the next shape.
    digest = hashlib.sha256(re.sub(r"\d+", "0", line).encode()).hexdigest()
    try:
        Path(multiprocessing.util.get_temp_dir(), f"warpfold-{digest}").touch(exist_ok=False)
    except OSError as error:
        return not isinstance(error, FileExistsError)
    return True


def share_with_workers() -> None:
    """Make the folder that records what was announced. Later workers inherit it, and it is deleted at exit."""
    with suppress(OSError):
        multiprocessing.util.get_temp_dir()
