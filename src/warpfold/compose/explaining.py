"""One target's plan in words."""

from typing import TYPE_CHECKING

from ..plan import describe, mask_steps
from ..steps import Call, Survey
from ..targets import Raster
from ..transforms.frame import Frame
from .moving import has_gradient, passes, remaining

if TYPE_CHECKING:
    from .compose import Compose


def described(pipeline: "Compose", raster: Raster, frame: Frame, reason: str = "") -> list[str]:
    """`reason` is why the last pass ends, if the output is not complete."""
    steps = remaining(raster, frame)
    planned = passes(pipeline, raster, steps)
    planned[-1].reason = reason or planned[-1].reason
    lines = describe(planned)
    if raster.device is not None:
        engine = pipeline._runner.choice(raster.device, has_gradient(raster))
        trips = [
            step.by
            for step in (mask_steps(steps, raster.form.encoding) if raster.is_mask else steps)
            if isinstance(step, Call | Survey)
        ]
        trips += ["swapping sided ids after a mirror"] * (raster.name in (pipeline.sided_ids or ()))
        each = "a whole batch" if engine == "triton" else "each sample"
        lines += [f"runs on {raster.device}, by the {engine} back end"]
        lines += [f"{name} costs one round trip to the host for {each}" for name in trips]
    return [f"{raster.name}:", *(f"  {line}" for line in lines)]
