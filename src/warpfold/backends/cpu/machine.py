"""The processor that code is generated for, and LLVM's part in that."""

import os
from typing import Any

import llvmlite.binding as llvm

llvm.initialize_native_target()
llvm.initialize_native_asmprinter()

# WARPFOLD_ISA limits x86 code to an older instruction set, to test and measure what other machines will run.
_LIMITS = {"avx2": ("haswell", "+avx2,+f16c,+fma"), "baseline": ("x86-64", "")}


def _processor() -> tuple[str, str]:
    limit = os.environ.get("WARPFOLD_ISA")
    if not limit:
        return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    host = llvm.get_host_cpu_features()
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

_engines: list[Any] = []  # they own the machine code


def _target_machine() -> Any:
    return llvm.Target.from_triple(TRIPLE).create_target_machine(cpu=NAME, features=_FEATURES, opt=2, jit=True)


def optimise(source: str) -> Any:
    module = llvm.parse_assembly(source)
    machine = _target_machine()
    module.triple, module.data_layout = TRIPLE, str(machine.target_data)
    module.verify()
    # The code is vectorised and unrolled as written: LLVM's own attempts only add compile time.
    tuning = llvm.create_pipeline_tuning_options(speed_level=1)
    tuning.loop_vectorization = tuning.slp_vectorization = tuning.loop_unrolling = tuning.loop_interleaving = False
    builder = llvm.create_pass_builder(machine, tuning)
    builder.getModulePassManager().run(module, builder)
    return module


def compile_function(source: str, name: str) -> int:
    """The address of a function in this LLVM module, valid for the life of the process and of its forks."""
    engine = llvm.create_mcjit_compiler(optimise(source), _target_machine())
    engine.finalize_object()
    _engines.append(engine)
    return engine.get_function_address(name)
