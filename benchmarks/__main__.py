"""`python -m benchmarks [section ...]`, or `python -m benchmarks section Row ...` for some rows of a long table."""

import importlib
import sys

from warpfold.jit.llvm import target

# Imported on demand: loading every peer takes longer than many a section.
SECTIONS = {
    "jobs": ("jobs", "forked"),
    "spawned": ("jobs", "spawned"),
    "workers": ("jobs", "workers"),
    "long": ("jobs", "steady"),
    "core": ("core", "report"),
    "general": ("core", "report_general"),
    "cores": ("core", "report_all_cores"),
    "container": ("costs", "container"),
    "start": ("costs", "start_up_and_memory"),
    "antialias": ("costs", "antialiasing"),
    "growth": ("growth", "report"),
    "leaks": ("growth", "leaks"),
    "sharpness": ("sharpness", "report"),
    "catalogue": ("catalogue", "report"),
    "torchvision": ("vision", "report"),
    "timm": ("timm_jobs", "report"),
    "monai": ("monai_jobs", "report"),
    "nnunet": ("nnunet_jobs", "report"),
    "patched": ("patched", "report"),
    "chains": ("chains", "report"),
    "threads": ("batches", "threads"),
    "host": ("batches", "host_time"),
    "flow": ("flow", "report"),
    "volumes": ("volumes", "report"),
    "patches": ("volumes", "patches"),
    "loading": ("loading", "report"),
    "cache": ("caching", "report"),
    "scans": ("scan_cache", "report"),
    "decoders": ("loading", "decoders"),
    "scaling": ("loading", "scaling"),
    "profile": ("profile", "report"),
    "gpu": ("gpu", "report"),
    "smauglab": ("smauglab", "report"),
    "smauglab-host": ("smauglab", "report_host"),
    "smauglab-gpu": ("smauglab", "report_gpu"),
}
ON_REQUEST = "profile", "patched", "gpu", "smauglab", "smauglab-host", "smauglab-gpu"

sections = [word for word in sys.argv[1:] if not word[0].isupper()]
rows = [word for word in sys.argv[1:] if word[0].isupper()]
if unknown := set(sections) - set(SECTIONS):
    sys.exit(f"no section {', '.join(unknown)}: choose from {', '.join(SECTIONS)}")
print(f"Processor: {target.NAME}, {target.LANES} lanes")
for name in sections or [name for name in SECTIONS if name not in ON_REQUEST]:
    module, function = SECTIONS[name]
    getattr(importlib.import_module(f"benchmarks.{module}"), function)(*rows)
