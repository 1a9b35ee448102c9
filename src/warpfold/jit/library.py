"""The machine code and the traces that this process has loaded, in one table that native code reads."""

import ctypes
import sys
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from ..steps.parameters import address_of
from . import traces
from .cache import DiskCache, folder_of_cache, source_digest
from .fingerprints import fingerprint_of, is_lasting
from .interpreter import SLOTS, interpret
from .llvm import target
from .llvm.builder import Function
from .locking import compiling
from .phases import OUTPUT, Item, Lists, Phase, evaluate, transitions
from .traces import Link
from .tracing_policy import TracingPolicy
from .workspace import FULL, MISSED, SLACK, workspaces

MOST_VARIANTS = 256
"""The most traces for one state and one kind of item. What fits none of them stays in Python."""
_MOST_DECLINES = 24
"""Once this many of an item's traces decline, and they are at least half of all, a last one declines all the rest."""
MOST_FUNCTIONS, MOST_TRACE_BYTES = 1024, 1 << 25
"""Past either limit, or with its table half full, a library is replaced. It is freed when no call uses it."""

_SOURCE = source_digest()
_UNNAMED = "unnamed_function"


class Library:
    """A hash table from fingerprints to the addresses of functions and traces, and the memory that they lie in.

    Only a thread that holds `compiling` changes it. Native code may read it meanwhile, so it only ever grows.
    """

    def __init__(self) -> None:
        environment = f"{_SOURCE!r} {target.IDENTITY} {sys.version} {np.__version__}"
        self._disk = DiskCache(folder_of_cache() if _SOURCE else None, environment.encode())
        self._linker = target.Linker()
        self._table = np.zeros(SLOTS * 2 + 1, np.int64)
        self.address = address_of(self._table)
        self._values: dict[int, int] = {}
        """The table's contents, for Python to read."""
        self._formats: dict[int, str] = {}
        """The `format` of each function's parameters, by its fingerprint."""
        self._traces: dict[int, dict[bytes, np.ndarray]] = {}
        """For each key, its traces in the order in which they are tried, each with the copy that native code reads."""
        self._trace_bytes = 0
        self._policy = TracingPolicy()
        self._names: dict[Hashable, int] = {}
        self.derived: dict[Hashable, Any] = {}
        """A cache for objects that are valid only with this library, such as entry points."""
        self.compiled = self.recorded = 0
        """How many functions and traces it has made itself, and not found on disk."""
        self._table[-1] = self.function(interpret)[0].value

    @property
    def is_full(self) -> bool:
        crowded = len(self._values) > SLOTS // 2 or len(self._names) > SLOTS
        return crowded or len(self._formats) > MOST_FUNCTIONS or self._trace_bytes > MOST_TRACE_BYTES

    def name(self, structure: Hashable) -> int:
        """Return the structure's fingerprint."""
        return self._names.get(structure) or self._names.setdefault(structure, fingerprint_of(structure))

    def define(self, fingerprint: int, value: int) -> Link:
        """Put a value, which must not be 0, into the table for traces to look up."""
        if fingerprint not in self._values and len(self._values) < SLOTS - 1:
            slot = fingerprint >> 49 & SLOTS - 1
            while self._table[slot * 2]:
                slot = (slot + 1) % SLOTS
            self._values[fingerprint] = self._table[slot * 2 + 1] = value
            self._table[slot * 2] = fingerprint  # last, since a reader that finds the key trusts the value
        return Link(fingerprint, value)

    def function(
        self, write: Callable[..., None], variant: tuple[Hashable, ...] = (), kind: type[Function] = Function
    ) -> tuple[Link, str]:
        """Return the address and the `format` of the code that `write(kind(...), *variant)` describes.

        On first use, the code is loaded from disk or compiled.
        """
        fingerprint = self.name((write, *variant))
        if fingerprint not in self._formats:
            with compiling:
                if fingerprint not in self._formats and not self._load_function(fingerprint):
                    self._compile(fingerprint, write, variant, kind)
        return Link(fingerprint, self._values[fingerprint]), self._formats[fingerprint]

    def _compile(
        self, fingerprint: int, write: Callable[..., None], variant: tuple[Hashable, ...], kind: type[Function]
    ) -> None:
        code = kind(_UNNAMED)
        write(code, *variant)
        source = code.source()
        # A user's formula has no lasting name, so the code that it writes is its name.
        key = fingerprint if is_lasting(fingerprint) else fingerprint_of((source, code.format))
        if key not in self._formats and not self._load_function(key):
            name = f"{write.__name__}_{key % 2**64:016x}"
            payload = f"{name} {code.format} ".encode() + target.object_code(source.replace(_UNNAMED, name))
            self.compiled += 1
            self._disk.write(key, payload)
            self._link(key, payload)
        self.define(fingerprint, self._values[key])
        self._formats[fingerprint] = self._formats[key]

    def _load_function(self, fingerprint: int) -> bool:
        """Load a function from disk, and return whether it was there."""
        payload = self._disk.read(fingerprint) if is_lasting(fingerprint) else None
        if payload:
            self._link(fingerprint, payload)
        return bool(payload)

    def _link(self, fingerprint: int, payload: bytes) -> None:
        """Make a payload executable. It holds the function's name, its format and its object code."""
        name, layout, code = payload.split(b" ", 2)
        self.define(fingerprint, self._linker.load(code, name.decode()))
        self._formats[fingerprint] = layout.decode()

    def entry(self, write: Callable[[Function], None], *arguments: type, holds_gil: bool = False) -> Callable[..., int]:
        """Return a generated function for Python to call, with arguments of these ctypes. It keeps its code alive."""
        if not (function := self.derived.get(write)):
            signature = (ctypes.PYFUNCTYPE if holds_gil else ctypes.CFUNCTYPE)(ctypes.c_int64, *arguments)
            function = signature(self.function(write)[0].value)
            function.owners = self._linker, self._table, self._traces  # type: ignore[attr-defined]
            self.derived[write] = function
        return function

    def _add_trace(self, key: int, trace: bytes) -> bool:
        """Chain a trace after the key's others. Return False if it is known already, or the key has too many."""
        known = self._traces.setdefault(key, {})
        if trace in known or len(known) >= MOST_VARIANTS:
            return False
        memory = np.frombuffer(bytearray(trace + bytes(SLACK)), np.int64)
        last = next(reversed(known.values()), None)
        known[trace] = memory
        self._trace_bytes += 2 * len(trace)
        if last is None:
            self.define(key, address_of(memory))
        else:
            last[0] = address_of(memory)
        return True

    def _load_traces(self, key: int) -> bool:
        """Load the key's traces from disk, and return whether any of them was new."""
        if len(self._traces.get(key, ())) >= MOST_VARIANTS:
            return False
        return sum(self._add_trace(key, trace) for trace in traces.split(self._disk.read(key) or b"")) > 0

    def _record(self, key: int, state: Phase, item: Item, strict: bool) -> None:
        """Record a trace of the state taking the item. It also goes to disk if all of its fingerprints are lasting."""
        if len(known := self._traces.get(key, {})) >= MOST_VARIANTS:
            return
        declines = sum(map(traces.declines, known))
        gives_up = strict and (len(known) == MOST_VARIANTS - 1 or declines >= max(_MOST_DECLINES, len(known) / 2))
        named: list[int] = []

        def name(structure: Hashable) -> int:
            named.append(self.name(structure))
            return named[-1]

        trace = traces.declining(state, item) if gives_up else traces.record(state, item, name, strict)
        self.recorded += 1
        if trace and self._add_trace(key, trace) and all(map(is_lasting, named)) and is_lasting(key):
            self._disk.write(key, b"".join(self._traces[key]))

    def complete(
        self,
        attempt: Callable[[], int],
        start: Callable[[], tuple[Phase, Sequence[Item], int]],
        strict: bool = False,
    ) -> int | list[Item]:
        """Repeat an `attempt` that runs the interpreter, and supply the traces and code that it lacks.

        `start()` gives the same state, items and number of phases as Python objects. It is called only if a trace is
        not on disk either. The phases are then run in Python up to the item that missed, which is recorded.

        Return the status of the last attempt. If no trace could or should be recorded, return the phases' output as
        Python objects instead. For `strict`, see `traces.record`.
        """
        lists = Lists()
        in_python = None
        taken = -1  # the index of the last item that was recorded
        with compiling:
            while (status := attempt()) in (MISSED, FULL):
                if status == FULL:
                    workspaces.grow()
                    continue
                count, key, link = workspaces.current.last_miss()
                if (link and link not in self._values and self._load_function(link)) or self._load_traces(key):
                    continue
                if not in_python:
                    first, items, phases = start()
                    if not self._policy.allows(items):
                        return evaluate(first, items, phases)
                    in_python = transitions(first, items, phases, lists)
                if count <= taken:  # it missed again, so recording has not helped
                    for _ in in_python:
                        pass
                    return lists.contents[OUTPUT]
                for _ in range(count - taken):
                    state, item = next(in_python)
                taken = count
                self._record(key, state, item, strict)
        return status


def pointers_to(blocks: Sequence[bytes | None]) -> "ctypes.Array[ctypes.c_char_p]":
    """Return a C array of the blocks' addresses, which keeps the blocks alive."""
    pointers = (ctypes.c_char_p * len(blocks))()
    pointers[:] = [*blocks]  # quicker than passing them to the constructor
    return pointers


class _Current:
    library: Library | None = None


def current() -> Library:
    """Return the library that new calls use."""
    if (library := _Current.library) is None:
        with compiling:
            library = _Current.library = _Current.library or Library()
    return library


def renew() -> None:
    """Start a new library if the present one is full. The caller must not be in the middle of building a program."""
    with compiling:
        if _Current.library and _Current.library.is_full:
            _Current.library = None
