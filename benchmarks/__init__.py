"""Run with `make bench`. The method is in docs/benchmarks.md."""

import os

# Before any peer is imported: one thread for everyone, and no network.
os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
for _pool in ("OMP", "MKL", "OPENBLAS", "RAYON"):
    os.environ[f"{_pool}_NUM_THREADS"] = "1"
