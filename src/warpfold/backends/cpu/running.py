"""The native functions that plan jobs by their traces, and run the programs."""

import ctypes

import numpy as np

from ...jit import INPUT, OUTPUT
from ...jit.interpreter import Machine
from ...jit.llvm.builder import Function
from ...jit.llvm.values import F64, I8, I32, I64, POINTER, Traced
from ...jit.workspace import RESULTS, SCRATCH
from ...plan import PHASES

TOO_LARGE = 4
"""A status beside the interpreter's own. It says that the scratch memory must grow to the address in RESULTS."""

_DATA, _AXES, _SHAPE, _STRIDES = (object.__basicsize__ + 8 * field for field in range(4))
"""Where NumPy's C interface has an array's fields. Reading them in Python would take as long as a small pass."""


def obstacle() -> str | None:
    """Return why generated code can't read this NumPy's arrays, or None if their fields lie where it expects."""
    probe = np.empty((3, 5, 7), np.uint16)

    def words(address: int, count: int = 1) -> list[int]:
        return list((ctypes.c_int64 * count).from_address(address))

    known = words(id(probe) + _DATA) == [probe.ctypes.data] and ctypes.c_int.from_address(id(probe) + _AXES).value == 3
    if not known or [words(words(id(probe) + field)[0], 3) for field in (_SHAPE, _STRIDES)] != [[3, 5, 7], [70, 14, 2]]:
        return "generated code can't read this NumPy's arrays"
    return None


def address_in(array: Traced) -> Traced:
    """Return the address of an array's first element, given the address of its Python object."""
    return (array + _DATA).load(POINTER)


def run_list(code: Function, start: Traced, tile: Traced, *arguments: Traced | int) -> Traced:
    """Run records up to the end of their list, and return what follows it."""
    record = code.variable(start)
    with code.loop(lambda: record.value.load(I64) != 0):
        record.value = code.call(record.value.load(I64), record.value + 8, tile, *arguments)
    return record.value + 8


def _drive(code: Function, program: Traced, workspace: Traced) -> None:
    """Run a program's passes, or return TOO_LARGE if the scratch memory is too small for it."""
    (workspace + RESULTS).store(top := (program + 8).load(I64))
    code.return_if(top > (workspace + SCRATCH + 8).load(I64), TOO_LARGE)
    tile = program.load(POINTER)

    def run(start: Traced, *arguments: Traced | int) -> Traced:
        return run_list(code, start, tile, *arguments)

    cursor = code.variable(program + 16)
    with code.loop(lambda: cursor.value.load(I64) != 0):
        width, height, depth, span, band = ((cursor.value + 8 * field).load(I64) for field in range(5))
        rows = run(cursor.value + 40, 0, 0, 0, 0)
        for z in code.range(0, depth):
            for top in code.range(0, height, band):
                spans = run(rows, 0, top, z, width)
                for x in code.range(0, width, span):
                    for y in code.range(top, code.minimum(top + band, height)):
                        cursor.value = run(spans, x, y, z, code.minimum(span, width - x))
        cursor.value = run(cursor.value, 0, 0, 0, 0)


def run_program(code: Function) -> None:
    """`run_program(program, workspace)` runs a program that was planned in Python, and returns a status."""
    _drive(code, *code.arguments[:2])


def _push_job(code: Function, machine: Machine, job: Traced, size: Traced) -> None:
    """Write a job's items to the interpreter's input: its Begin, its steps and its Finish.

    The numbers of the Begin are the source's canvas, and then those that `schedule.start` takes apart.
    """
    source, destination = ((job + at).load(POINTER) for at in (0, 8))
    axes = (source + _AXES).load(I32).to(I64)
    cursor = code.variable(machine.grown(INPUT, (axes * 4 + 3) * 8))

    def put(number: Traced) -> None:
        cursor.value.store(number.to(F64))
        cursor.value = cursor.value + 8

    for axis in code.range(2, axes + 1):
        put(((source + _SHAPE).load(POINTER) + (axes - axis) * 8).load(I64))
    put((machine.workspace + SCRATCH).load(I64))
    for array in (source, destination):
        put((array + _DATA).load(I64))
        for axis in code.range(0, axes):
            put(((array + _STRIDES).load(POINTER) + axis * 8).load(I64))
    for axis in code.range(0, axes):
        put(((destination + _SHAPE).load(POINTER) + axis * 8).load(I64))
    cursor.value.store((job + 32).load(I64))
    machine.append(INPUT, job + 48, size - 48)
    machine.grown(INPUT, 8).store((job + 40).load(I64))


def run_job(code: Function) -> None:
    """`run_job(job, workspace, size, dry)` returns a status. If `dry`, it only plans.

    A job is the objects of the source and the destination, the library's table, the fingerprints of the first state,
    the Begin and the Finish, and then the steps' words.
    """
    job, workspace, size, dry, *_ = code.arguments
    machine = Machine(code, (job + 16).load(POINTER), workspace)
    machine.reset()
    _push_job(code, machine, job, size)
    status = machine.run((job + 24).load(I64), PHASES + 1)
    code.return_if((status | dry) != 0, status)
    _drive(code, machine.bounds(OUTPUT)[0], workspace)


def run_jobs(code: Function) -> None:
    """`run_jobs(jobs, workspace, progress, count, run_job, sizes)` runs jobs, given their addresses and sizes.

    Several threads may call it with the same lists, since each claims its next job by adding to the first word of
    `progress`. After that word comes a byte for each job, which is set if the job ran to its end.
    """
    jobs, workspace, progress, count, function, sizes = code.arguments
    progress = progress.as_pointer()
    sizes = sizes.as_pointer()
    taken = code.variable(0)

    def takes_one() -> Traced:
        taken.value = count.derive(code.builder.atomic_rmw("add", progress.raw, I64(1), "monotonic"))
        return taken.value < count

    with code.loop(takes_one):
        index = taken.value
        job = (jobs + index * 8).load(POINTER)
        size = (sizes + index * 8).load(I64)
        with code.when(size > 0):
            status = code.call(function, job, workspace, size)
            (progress + 8 + index).store((status == count.like(0).as_pointer()).to(I8, signed=False))
