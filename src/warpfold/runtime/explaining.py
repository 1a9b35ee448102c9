"""Describing the plan of one target, for `explain()`."""

from ..plan import describe, mask_steps
from ..steps import Call, Readback, expanded
from ..steps.nesting import nested_steps
from ..targets import Raster
from ..targets.io.lazy_arrays import LazyArray
from ..transforms.frame import Frame
from .moving import has_gradient, passes, remaining
from .settings import Settings


def described(settings: Settings, raster: Raster, frame: Frame, reason: str = "") -> list[str]:
    """Return the lines that describe the raster's passes. `reason` is why the last ends, if more will follow."""
    steps = expanded(remaining(raster, frame))
    lines = describe(passes(settings, raster, steps), reason)
    if isinstance(raster.file, LazyArray) and raster.file.box:
        box = ", ".join(f"{start}:{end}" for start, end in raster.file.box)
        lines.insert(0, f"reads [{box}] of {raster.file.shape}")
    if raster.device is not None:
        backend = settings.runner.choice(raster.device, has_gradient(raster))
        trips = [
            step.by
            for step in (mask_steps(steps, raster.form.encoding) if raster.is_mask else steps)
            if any(isinstance(nested, Call | Readback) for nested in nested_steps(step))
        ]
        each = "a whole batch" if backend == "triton" else "each sample"
        lines += [f"runs on {raster.device}, by the {backend} back end"]
        lines += [f"{name} costs one round trip to the host for {each}" for name in trips]
    return [f"{raster.name}:", *(f"  {line}" for line in lines)]
