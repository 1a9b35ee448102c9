"""The `triton` back end: one launch takes every sample of a batch through one pass.

Each sampler, formula and writer is traced once into an *operation*, a piece of Triton source. A kernel is a loop that
runs a list of operations on a block of pixels, which wait in registers. A draw changes the list, never the code.
A pipeline has a kernel for each family of operations, with all those that its transforms can need.
"""

from .declaring import Kernels
from .launch import run_all
from .probe import obstacle

__all__ = ["Kernels", "obstacle", "run_all"]
