"""Interleaved timing, the process's size, and tables."""

import itertools
import math
import re
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path


def turn(calls, seconds, clock=time.perf_counter):
    """How many calls were made, and in what time."""
    end, start = time.perf_counter() + seconds, clock()
    for count, call in enumerate(itertools.cycle(calls), 1):
        call()
        if time.perf_counter() > end:
            return count, clock() - start


def mean_times(entrants, rounds=10, seconds=0.05, threads=1, warm_up=1.0, patience=math.inf, clock=time.perf_counter):
    """Each entrant's mean microseconds per call. They take turns, so that a slow spell of the machine hits all.

    An entrant that has had `patience` seconds in all takes no more turns. `clock` is for one thread.
    """
    for calls in entrants.values():
        turn(calls, 0)
        left = warm_up
        while left > 0:
            left -= turn(calls, left, clock)[1]
    totals = {name: [0, 0.0] for name in entrants}
    with ThreadPoolExecutor(threads) as pool:
        for _, (name, calls) in itertools.product(range(rounds), entrants.items()):
            if totals[name][1] > patience:
                continue
            turns = (
                list(pool.map(turn, [calls] * threads, [seconds] * threads))
                if threads > 1
                else [turn(calls, seconds, clock)]
            )
            totals[name][0] += sum(count for count, _ in turns)
            totals[name][1] += max(elapsed for _, elapsed in turns)
    return {name: elapsed / count * 1e6 for name, (count, elapsed) in totals.items()}


cpu_times = partial(mean_times, clock=time.process_time)
"""For work on one thread. Other processes on the machine then hardly count."""


def resident(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) * 1024


def geometric_mean(values):
    return math.prod(values) ** (1 / len(values))


def print_table(title, header, rows):
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
