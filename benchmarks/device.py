"""Timing calls on a GPU, and the share of each kernel in them."""

import statistics
import time

import torch
from torch.autograd import DeviceType
from torch.profiler import profile

from .timing import print_table

PROFILED = 50


def name_of(device):
    return torch.cuda.get_device_name() if device == "cuda" else device


def finished(device, call, *arguments):
    result = call(*arguments)
    if device == "cuda":
        torch.cuda.synchronize()
    return result


def host_time(device, call):
    """Microseconds until the call returns, with the device idle at its start."""
    times = []
    for _ in range(PROFILED):
        start = time.perf_counter()
        times.append(finished(device, lambda: (call(), time.perf_counter()))[1] - start)
    return statistics.mean(times) * 1e6


def print_profile(title, device, calls):
    """`calls` are by name. Copies and fills count as kernels."""
    rows = []
    for name, call in calls.items():
        with profile() as recorded:
            for _ in range(PROFILED):
                finished(device, call)
        kernels = [event for event in recorded.key_averages() if event.device_type == DeviceType.CUDA]
        for kernel in sorted(kernels, key=lambda kernel: -kernel.device_time_total)[:8]:
            times = kernel.device_time_total / PROFILED, kernel.device_time_total / kernel.count
            rows.append([name, kernel.key[:48], f"{kernel.count / PROFILED:.1f}", *(f"{taken:.0f}" for taken in times)])
    print_table(title, ["recipe", "kernel", "launches per batch", "µs per batch", "µs per launch"], rows)
