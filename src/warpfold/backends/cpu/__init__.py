"""The `cpu` back end: explicit vector code for the host, and one native call for each sample.

Every formula, sampler and writer compiles once into a *stage*, a native function that loops over a *span* of one output
row. The span's pixels wait between stages in the *tile*, as planar floats in the first-level cache. A sample's
*program* is a list of *records*, each a stage and its parameters. A draw changes the list, never the code.

A stage *declares* its parameters by reading them from its record, one after another. The Python that packs the record
must give them in the same order. Names that start with `add_` are such Python: they add records to a program.

`dispatch` is the way in. `schedule` chooses the stages of each pass, `stage` shows how one is written, and `running`
holds the native loop that calls them.
"""

from .dispatch import run, run_all

__all__ = ["run", "run_all"]
