"""The `triton` back end: one launch takes every sample of a batch through one pass.

Each sampler, formula and writer is traced once into an *operation*, a piece of Triton source. A kernel is a loop that
runs a list of operations on a block of pixels, which wait in registers. A draw changes the list, never the code.
A pipeline has a kernel for each family of operations, with all those that its transforms can need.

`launch` is the way in. `schedule` turns a job's passes into *rounds*, `programs` does that for a whole batch, and
`rounds` sorts them into launches. `kernels/` has the operations, and `kernel` joins them into a kernel's source.
"""

from .declaring import Kernels
from .launch import run_all
from .probe import obstacle

__all__ = ["Kernels", "obstacle", "run_all"]
