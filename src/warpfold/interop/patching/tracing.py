"""Whether torch is recording the operations of a call, or has otherwise been told to see each one."""

import sys
from collections.abc import Callable
from typing import Any

_PROBES = (
    ("torch._C", "_is_tracing"),
    ("torch._C", "_are_functorch_transforms_active"),
    ("torch._C", "_len_torch_dispatch_stack"),
    ("torch._C._dynamo.eval_frame", "get_eval_frame_callback"),
)
"""Functions that detect `jit.trace`; `vmap` and `grad`; fake tensors; and code between the graphs of `compile`.

Old releases of torch lack some of them.
"""


class _Torch:
    """What `find_torch` has looked up. Without torch, `is_compiling` is `bool`, which returns False."""

    is_compiling: Callable[[], bool] = bool
    probes: tuple[Callable[[], Any], ...] = ()
    modules: Any = None


def find_torch() -> None:
    """Look up torch's probes, if it has been imported. A library that needs torch has done so by its first hook."""
    compiler = sys.modules.get("torch.compiler")
    _Torch.is_compiling = getattr(compiler, "is_compiling", bool)
    _Torch.probes = tuple(filter(None, (getattr(sys.modules.get(module), name, None) for module, name in _PROBES)))
    _Torch.modules = sys.modules.get("torch.nn.modules.module")


def is_traced() -> bool:
    """Return whether `torch.compile` or `torch.export` is reading this code. They can't follow the rest of ours."""
    return _Torch.is_compiling()


def observer() -> str | None:
    """Return why torch would miss something of a fused call, if it would."""
    for probe in _Torch.probes:
        if probe():
            return "torch traces or transforms the call"
    if getattr(sys.modules.get("torch.fx._symbolic_trace"), "_is_fx_tracing_flag", False):
        return "torch traces or transforms the call"
    if _Torch.modules and (_Torch.modules._global_forward_hooks or _Torch.modules._global_forward_pre_hooks):
        return "there are hooks on all of torch's modules"
    return None
