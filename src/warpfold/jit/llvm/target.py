"""The processor that code is generated for, and LLVM's part in that."""

import ctypes
import os
import re
import sys
from functools import cache
from typing import Any

import llvmlite
import llvmlite.binding as llvm

llvm.initialize_native_target()
llvm.initialize_native_asmprinter()

# WARPFOLD_ISA limits x86 code to an older instruction set, to test and measure what other machines will run.
_LIMITS = {"avx2": ("haswell", "+avx2,+f16c,+fma"), "baseline": ("x86-64", "")}


def _processor() -> tuple[str, str]:
    try:
        host = llvm.get_host_cpu_features()
    except RuntimeError:  # on some systems LLVM knows only the processor's name
        host = llvm.FeatureMap()
    if not (limit := os.environ.get("WARPFOLD_ISA")):
        return llvm.get_host_cpu_name(), host.flatten()
    if limit not in _LIMITS or not host.get("sse2" if limit == "baseline" else limit):
        raise ValueError(f"WARPFOLD_ISA={limit!r}: expected one of {list(_LIMITS)} that this processor supports")
    return _LIMITS[limit]


NAME, _FEATURES = _processor()
TRIPLE = llvm.get_process_triple()
AVX512, VBMI, AVX2, _F16C = (
    f"+{feature}" in _FEATURES.split(",") for feature in ("avx512bw", "avx512vbmi", "avx2", "f16c")
)
CONVERTS_HALVES = _F16C or TRIPLE.startswith(("aarch64", "arm64"))
LANES = 16 if AVX512 else 8

IDENTITY = f"{llvm.llvm_version_info} {llvmlite.__version__} {TRIPLE} {NAME} {_FEATURES}"
"""All that decides the machine code for a given IR."""

_ROUNDING = "floor", "floorf", "trunc", "rint"  # before SSE4.1
C_FUNCTIONS = "memcpy", "memmove", "memset", "pow", "fmod", "exp", "log", "sin", "cos", "tan", *_ROUNDING
"""All that generated code may call, but for Apple's `bzero` and Windows' probe of a large stack frame."""


def check() -> None:
    """Raise if generated code can't run in this process. LLVM would end the process instead."""
    if sys.byteorder != "little" or sys.maxsize < 2**32:
        raise OSError("generated code needs a little-endian processor of 64 bits")
    llvm.check_jit_execution()
    # Windows may have several C libraries loaded, which round differently. Python uses this one.
    library = ctypes.CDLL("ucrtbase" if os.name == "nt" else None)
    found = [(library, name) for name in C_FUNCTIONS]
    if os.name == "nt":
        found.append((ctypes.CDLL("ntdll"), "__chkstk"))
    for owner, name in found:
        if not hasattr(owner, name):
            raise OSError(f"the C library lacks {name}")
        llvm.add_symbol(name, ctypes.cast(getattr(owner, name), ctypes.c_void_p).value)


def _target_machine() -> Any:
    return llvm.Target.from_triple(TRIPLE).create_target_machine(cpu=NAME, features=_FEATURES, opt=2, jit=True)


def optimise(source: str, machine: Any) -> Any:
    module = llvm.parse_assembly(source)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    # The code is vectorised and unrolled as written: LLVM's own attempts only add compile time.
    tuning = llvm.create_pipeline_tuning_options(speed_level=1)
    tuning.loop_vectorization = tuning.slp_vectorization = tuning.loop_unrolling = tuning.loop_interleaving = False
    builder = llvm.create_pass_builder(machine, tuning)
    builder.getModulePassManager().run(module, builder)
    return module


class Unsupported(RuntimeError):
    """This processor can't run the function."""


_compiler = cache(_target_machine)


def object_code(source: str) -> bytes:
    """The machine code of an LLVM module, as an object file."""
    if not CONVERTS_HALVES and re.search(r"\bhalf\b", source):
        # LLVM would call a helper that the process may lack, at address 0.
        raise Unsupported("this processor can't convert float16")
    return _compiler().emit_object(optimise(source, _compiler()))


class Linker:
    """Owns the memory of the code that it has loaded, which is freed with it."""

    def __init__(self) -> None:
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target_machine())

    def load(self, code: bytes, name: str) -> int:
        """The address of the function of this name in an object file."""
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._engine.finalize_object()
        return self._engine.get_function_address(name)
