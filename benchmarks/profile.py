"""Where the core recipes' time goes, by Linux's `perf`, which is told the stages' addresses."""

import os
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from unittest import mock

from warpfold.backends.cpu import machine

from .entrants import OURS
from .recipes import CORE
from .timing import mean_times, print_table

PARTS = {
    "sampling": "warp resize tabulate pick",
    "colour": "colour tally load translate",
    "filters": "combine fetch extend",
    "borders": "paint",
    "storing": "store",
    "tapes": "_replay _draw",
}


def _shares(calls, stages):
    """Of the samples that fall in each part."""
    starts, names = sorted(stages), Path(f"/tmp/perf-{os.getpid()}.map")
    sizes = [min(end - start, 1 << 15) for start, end in zip(starts, [*starts[1:], 1 << 64])]
    names.write_text("".join(f"{start:x} {size:x} stage:{stages[start]}\n" for start, size in zip(starts, sizes)))
    with tempfile.NamedTemporaryFile() as data:
        record = ["perf", "record", "-q", "-e", "cpu-clock", "-o", data.name, "-p", str(os.getpid()), "sleep", "2"]
        with subprocess.Popen(record) as recording:
            while recording.poll() is None:
                mean_times({"": calls}, rounds=1, warm_up=0)
        symbols = subprocess.check_output(["perf", "script", "-i", data.name, "-F", "ip,sym"], text=True).splitlines()
    names.unlink()
    parts = (
        next(
            (part for part, words in PARTS.items() if any(f"stage:{own}" in line for own in words.split())), "the rest"
        )
        for line in symbols
    )
    return {part: count / len(symbols) for part, count in Counter(parts).items()}


def report():
    """It must run first, since a stage that was compiled earlier has no name."""
    stages, compile_function, rows, columns = {}, machine.compile_function, [], [*PARTS, "the rest"]

    def noting(source, name):
        stages[address := compile_function(source, name)] = name
        return address

    with mock.patch.object(machine, "compile_function", noting):
        for name, recipe in CORE.items():
            calls = OURS["channels last"](recipe, recipe.samples())
            mean_times({name: calls}, rounds=1, warm_up=4)
            shares = _shares(calls, stages)
            rows.append([name, *(f"{shares.get(part, 0):.0%}" for part in columns)])
    print_table("Where the time goes", ["recipe", *columns], rows)
