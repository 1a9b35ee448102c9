"""The `triton` back end: one launch takes every sample of a batch through one pass.

Each sampler, formula and writer is traced once into an *operation*, a piece of Triton source. The kernel is a loop
that runs a list of operations on a block of pixels, which wait in registers. A draw changes the list, never the code.
"""

from .launch import run_all
from .probe import obstacle

__all__ = ["obstacle", "run_all"]
