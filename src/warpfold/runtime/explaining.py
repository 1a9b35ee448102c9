"""One target's plan in words."""

from ..plan import describe, mask_steps
from ..steps import Call, Readback, expanded
from ..steps.nesting import nested_steps
from ..targets import Raster
from ..transforms.frame import Frame
from .moving import has_gradient, passes, remaining
from .settings import Settings


def described(pipeline: Settings, raster: Raster, frame: Frame, reason: str = "") -> list[str]:
    """`reason` is why the last pass ends, if the output is not complete."""
    steps = expanded(remaining(raster, frame))
    lines = describe(passes(pipeline, raster, steps), reason)
    if raster.device is not None:
        engine = pipeline.runner.choice(raster.device, has_gradient(raster))
        trips = [
            step.by
            for step in (mask_steps(steps, raster.form.encoding) if raster.is_mask else steps)
            if any(isinstance(own, Call | Readback) for own in nested_steps(step))
        ]
        each = "a whole batch" if engine == "triton" else "each sample"
        lines += [f"runs on {raster.device}, by the {engine} back end"]
        lines += [f"{name} costs one round trip to the host for {each}" for name in trips]
    return [f"{raster.name}:", *(f"  {line}" for line in lines)]
