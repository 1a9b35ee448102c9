"""A pytest plugin that runs the code for AVX-512 on a processor with AVX2: `pytest -p tests.support.wide_vectors`.

Each stage is written for 16 lanes, and compiled for Zen 4 to show that it can be. To run it, LLVM splits its vectors,
and functions stand in for the instructions that it names.
"""

import re
from unittest import mock

import llvmlite.binding as llvm
from llvmlite import ir

_real = llvm.get_host_cpu_features()
_wide = llvm.FeatureMap({**_real, **dict.fromkeys(["avx512f", "avx512bw", "avx512dq", "avx512vl", "avx512vbmi"], True)})
with mock.patch.object(llvm, "get_host_cpu_features", lambda: _wide):
    from warpfold.jit.llvm import target
    from warpfold.jit.llvm.values import F32, I8, I16, I32, Traced, join, pack, vector

_BY_HALVES = {
    "pmaddw.d.512": ("avx2.pmadd.wd", I32, [I16, I16]),
    "pmulhu.w.512": ("avx2.pmulhu.w", I16, [I16, I16]),
    "pmul.hr.sw.512": ("avx2.pmul.hr.sw", I16, [I16, I16]),
    "pshuf.b.512": ("avx2.pshuf.b", I8, [I8, I8]),
    "packusdw.512": ("avx2.packusdw", I16, [I32, I32]),
    "packuswb.512": ("avx2.packuswb", I8, [I16, I16]),
    "mask.cvttps2dq.512": ("avx.cvtt.ps2dq.256", I32, [F32]),
}
_PERMUTATIONS = {"vpermi2var.ps.512": [F32, I32, F32], "vpermi2var.qi.512": [I8, I8, I8], "permvar.qi.512": [I8, I8]}


def _whole(kind):
    return vector(kind, 512 // getattr(kind, "width", 32))


def _stand_in(name):
    if name in _PERMUTATIONS:
        result = _PERMUTATIONS[name][0]
        kinds = _PERMUTATIONS[name]
    else:
        narrow, result, kinds = _BY_HALVES[name]
    unused = [_whole(I32), I16, I32] if name.startswith("mask.") else []
    function = ir.Function(ir.Module(), ir.FunctionType(_whole(result), [*map(_whole, kinds), *unused]), f"like.{name}")
    builder = ir.IRBuilder(function.append_basic_block())
    given = [Traced(builder, argument) for argument in function.args[: len(kinds)]]
    if name in _PERMUTATIONS:
        table = join(given[::2])
        indices = given[1] & table.lanes - 1
        value = pack([table.derive(builder.extract_element(table.raw, indices[n].raw)) for n in range(indices.lanes)])
    else:
        halves = (
            [operand.shuffle(range(at * operand.lanes // 2, (at + 1) * operand.lanes // 2)) for operand in given]
            for at in (0, 1)
        )
        kind = vector(result, _whole(result).count // 2)
        value = join([first.call(f"llvm.x86.{narrow}", kind, *others) for first, *others in halves])
    builder.ret(value.raw)
    return llvm.parse_assembly(str(function.module))


def _compile(source, object_code=target.object_code):
    zen = llvm.Target.from_triple(target.TRIPLE).create_target_machine("znver4")
    assert zen.emit_object(target.optimise(source, zen))
    module = llvm.parse_assembly(source.replace("llvm.x86.avx512.", "like."))
    for instruction in set(re.findall(r'llvm\.x86\.avx512\.([^"]+)', source)):
        module.link_in(_stand_in(instruction))
    return object_code(str(module))


target._FEATURES, target.object_code = _real.flatten(), _compile
assert target.LANES == 16 and target.VBMI
