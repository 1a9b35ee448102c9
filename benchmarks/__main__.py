"""`python -m benchmarks [section ...]`."""

import sys

from warpfold.backends.cpu import machine

from . import core, costs, sharpness

SECTIONS = {
    "core": core.report,
    "cores": core.report_all_cores,
    "container": costs.container,
    "start": costs.start_up_and_memory,
    "antialias": costs.antialiasing,
    "sharpness": sharpness.report,
}

if unknown := set(sys.argv[1:]) - set(SECTIONS):
    sys.exit(f"no section {', '.join(unknown)}: choose from {', '.join(SECTIONS)}")
print(f"Processor: {machine.NAME}, {machine.LANES} lanes")
for name in sys.argv[1:] or SECTIONS:
    SECTIONS[name]()
