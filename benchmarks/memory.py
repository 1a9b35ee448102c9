"""Peak memory as the system sees it, which includes what torch, OpenCV and generated code allocate. Linux only."""

import ctypes
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from warpfold.jit.workspace import workspaces
from warpfold.steps import recycling

from .timing import resident


def peak_bytes(call, draws=4):
    """How far some calls raise the resident size. Our scratch memory is given back first, so that it counts."""
    peaks = []
    for _ in range(draws):
        workspaces.current.resize_scratch(1 << 18)
        recycling.release()
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
        before = resident("VmRSS")
        result = call()
        peaks.append(max(resident("VmHWM"), resident("VmRSS")) - before)
        del result
    return max(peaks)


def traced_peak(call):
    """The most that Python and NumPy hold for the call, and its result. A new thread has no scratch memory yet."""
    recycling.release()
    tracemalloc.start()
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(call).result()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak, result
