"""Run with `make bench`. The method is in docs/benchmarks.md."""

import os

# Before any peer is imported: one thread for everyone, and no network.
os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
for _pool in ("OMP", "MKL", "OPENBLAS", "RAYON"):
    os.environ[f"{_pool}_NUM_THREADS"] = "1"

# Where we are limited to AVX2, so are the peers that can be. Those written in Rust choose for themselves.
if os.environ.get("WARPFOLD_ISA") == "avx2":
    os.environ.update(
        OPENCV_CPU_DISABLE="AVX512-SKX,AVX512-CLX",
        OPENCV_IPP="avx2",
        ATEN_CPU_CAPABILITY="avx2",
        ONEDNN_MAX_CPU_ISA="AVX2",
        NPY_DISABLE_CPU_FEATURES="X86_V4 AVX512_ICL AVX512_SPR",
    )
    # Albumentations looks bytes up and adds pictures with these.
    import simsimd
    import stringzilla

    stringzilla.reset_capabilities(["serial", "westmere", "haswell"])
    for _name in ("skylake", "ice", "genoa", "sapphire", "turin"):
        simsimd.disable_capability(_name)
