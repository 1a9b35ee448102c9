"""Peak memory as the system sees it, which includes what torch, OpenCV and generated code allocate. Linux only."""

import ctypes
import re
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from warpfold.backends.cpu.program import scratch


def resident(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) * 1024


def peak_bytes(call, draws=4):
    """How far some calls raise the resident size. Our scratch memory is given back first, so that it counts."""
    peaks = []
    for _ in range(draws):
        scratch.resize(1 << 18)
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
        before = resident("VmRSS")
        result = call()
        peaks.append(max(resident("VmHWM"), resident("VmRSS")) - before)
        del result
    return max(peaks)


def traced_peak(call):
    """The most that Python and NumPy hold for the call, and its result. A new thread has no scratch memory yet."""
    tracemalloc.start()
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(call).result()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak, result
