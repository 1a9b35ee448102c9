"""Compile kernels without a GPU: a JSON list of [source, capability] in, and what the assembler says of each out.

It is a program of its own, since Triton can't compile in a process that was started for its interpreter.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from warpfold.backends.triton.kernel import OPTIONS, load

SIGNATURE = {"words": "*i64", "scratches": "*i64", "all_accumulators": "*i64", "table": "i64"}


def compiled(source, capability):
    start = time.process_time() + sum(os.times()[2:4])
    ptx = triton.compile(ASTSource(load(source), SIGNATURE), GPUTarget("cuda", capability, 32), OPTIONS).asm["ptx"]
    seconds = time.process_time() + sum(os.times()[2:4]) - start
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.ptx").write_text(ptx)
        target = re.search(r"\.target (\w+)", ptx)[1]
        command = [triton.knobs.nvidia.ptxas.path, "-v", f"--gpu-name={target}", "kernel.ptx", "-o", "kernel.cubin"]
        report = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stderr
    return {
        "seconds": seconds,
        "registers": int(re.search(r"Used (\d+) registers", report)[1]),
        "spilled": int(re.search(r"(\d+) bytes spill stores", report)[1]),
        "divisions": sorted(set(re.findall(r"\b(?:div|rcp|sqrt)\.\S*f32", ptx))),
    }


if __name__ == "__main__":
    json.dump([compiled(*job) for job in json.load(sys.stdin)], sys.stdout)
