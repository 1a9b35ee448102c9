"""Writing an operation. Its record in a program is a head, and then its parameters, 8 bytes each.

The head holds the operation's code and, in its upper half, the record's length in words.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import cache
from hashlib import blake2b
from typing import NamedTuple

from ....jit import Record
from ....jit.library import current
from ....steps import Value
from .source import BIT, F32, F64, I32, I64, U32, Source, Traced, Variable

UPLOADED, SCRATCH = 1 << 50, 1 << 51
"""Addresses from here on count from the start of the batch's upload, or of the job's scratch memory.

So programs can be written before either is allocated. No device's own addresses are so high.
"""

FAMILIES = FILTERS, PIXELS, COUNTS, TABLES = range(4)
"""Each has a kernel of its own, so that one's registers don't limit how many blocks of another run at once.

Filters read neighbourhoods. Pixels are sampled, coloured and stored, and give statistics. Counts are histograms and
bins. Tables are made from what was measured.
"""
FAMILY_NAMES = "filters", "pixels", "counts", "tables"

_READERS = {F32: ("singles", 2, "f"), F64: ("doubles", 1, "d"), I64: ("longs", 1, "q"), I32: ("ints", 2, "q")}
"""For each kind: the kernel's pointer to the record, how many of them make a word, and the word's layout."""


class Operation(NamedTuple):
    """One variant of an operation, as lines of Triton source."""

    code: int
    """A hash of the source, so that the same operations make the same kernel in any process, and Triton caches it."""
    family: int
    name: str
    lines: tuple[str, ...]
    registers: tuple[tuple[str, str], ...]
    """The names and kinds of what it shares with other operations."""

    def __hash__(self) -> int:
        return self.code


class Code(Source):
    """The builder of an operation. It notes the layout of the parameters that it declares, and its registers."""

    def __init__(self) -> None:
        super().__init__()
        self.layout = "q"
        self.tail_layout = ""
        self.registers: dict[str, str] = {}
        self.live = Traced(self, "live", BIT, True)
        """Lanes past the edges of the canvas repeat pixels of it, and are not live."""
        self.block = Traced(self, "block", U32, False)
        """The block's number in the job's round."""
        self.first = Traced(self, "first", I32, False)
        """The first of the channels that this block works on."""
        self.accumulators = Traced(self, "accumulators", I64, False)
        """The address of the job's accumulators, which start as zeros."""

    def cell(self, dims: int) -> list[Traced]:
        """Return the indices of the output pixel. A picture's rows need no division into slices."""
        return [Traced(self, axis, I32, True) for axis in (("x", "row") if dims == 2 else "xyz")]

    def _word(self, index: int, kind: str, further: Traced | None = None) -> Traced:
        """Load word `index + further` of the record.

        The constant is added last, so that words share a pointer. Otherwise each one's offset is kept in a register.
        """
        pointer, scale, _ = _READERS[kind]
        pointer += "" if further is None else f" + {(further * scale).name}"
        return self.let(f"tl.load({pointer} + {index * scale})", kind, False)

    def parameter(self, kind: str = I64) -> Traced:
        """Declare the next parameter, and return its value."""
        if kind == U32:
            return self.parameter(I32).view(U32)
        self.layout += _READERS[kind][2]
        return self._word(len(self.layout) - 1, kind)

    def parameters(self, count: int, kind: str = I64) -> list[Traced]:
        return [self.parameter(kind) for _ in range(count)]

    def tail(self, start: Traced, index: int = 0, kind: str = F32) -> Traced:
        """Load word `start + index` of those that follow the parameters, which must all be declared by now."""
        self.tail_layout = _READERS[kind][2]
        return self._word(index + len(self.layout), kind, start)

    def address(self) -> Traced:
        """Declare an address, and resolve it if it counts from UPLOADED or SCRATCH."""
        given = self.parameter()
        upload = Traced(self, "upload", I64, False)
        scratch = Traced(self, "scratch", I64, False)
        return self.where(given >= SCRATCH, scratch, self.where(given >= UPLOADED, upload, 0)) + (given & UPLOADED - 1)

    def register(self, name: str, kind: str = F32) -> Variable:
        """Return a variable that keeps its value from one operation to the next."""
        self.registers[name] = kind
        return Variable(self, name, kind, True)

    def channels(self, count: int) -> list[Traced]:
        return [self.register(f"c{channel}").value for channel in range(count)]

    def put(self, values: Sequence[Value]) -> None:
        """Set the registers of the channels, which `channels` reads."""
        for channel, value in enumerate(values):
            self.register(f"c{channel}").value = value


_by_code: dict[int, Operation] = {}


def operation_of(code: int) -> Operation:
    """Return the operation that has this code in a program."""
    return _by_code[code]


def operation_count() -> int:
    return len(_by_code)


class Packer:
    """Makes the records of one variant of an operation, from their words."""

    def __init__(self, family: int, write: Callable[..., None], variant: tuple[Hashable, ...]) -> None:
        write(code := Code(), *variant)
        lines = tuple(code.lines())
        number = int.from_bytes(blake2b("\n".join(lines).encode(), digest_size=4).digest(), "little") >> 1 or 1
        made = Operation(number, family, write.__name__.strip("_"), lines, tuple(code.registers.items()))
        while _by_code.setdefault(made.code, made).lines != lines:
            made = made._replace(code=made.code + 1)
        self.code = made.code
        self._layout = code.layout
        self._tail = code.tail_layout
        self._name = (write, *variant)

    def __call__(self, *words: float) -> Record:
        # A trace from the disk finds the head only once this process has written the operation.
        length = len(words) + 1
        library = current()
        head = library.define(library.name((length, *self._name)), self.code | length << 32)
        return self._layout + self._tail * (length - len(self._layout)), (head, *words)


def operation(family: int) -> Callable[[Callable[..., None]], Callable[..., Packer]]:
    """Turn `write(code, *variant)` into a function from the variant to its Packer, which traces each variant once."""
    return lambda write: cache(lambda *variant: Packer(family, write, variant))
