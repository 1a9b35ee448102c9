"""Back ends take an array through steps. Arrays cross this boundary channels last, with any strides."""

from functools import cache

from .driver import Backend, allocate

__all__ = ["Backend", "allocate", "backend"]


@cache
def backend(name: str) -> Backend:
    # Imported on demand, so that importing warpfold doesn't load LLVM.
    if name == "array":
        from . import array

        return array.run
    from . import cpu

    return cpu.run
