"""The `cpu` back end: explicit vector code for the host, and one native call for each sample.

Every formula, sampler and writer compiles once into a *stage*, which loops over a span of one output row. The span's
pixels wait between stages in the *tile*, as planar floats in the first-level cache. A sample's program is a list
of (stage, parameters): a draw changes the list, never the code.
"""

from .dispatch import run, run_all

__all__ = ["run", "run_all"]
