"""Moving the image without its labels."""

from ...steps import Canvas, Keep, Layer, Map, Math, Pixel, Steps, Value, formula
from ...steps.matrix import axis_aligned


@formula("linear")
def _replace(xp: Math, value: Value, other: Value) -> Value:
    return other


def unlabelled(steps: Steps) -> Steps:
    """Take only the image through steps that end on the canvas where they began."""
    kept = Keep()
    return [kept, Pixel(_replace, Layer(kept, steps))]


def stretch(canvas: Canvas, size: Canvas, kernel: str) -> Map:
    return Map(axis_aligned([old / new for old, new in zip(canvas, size)], (0.0, 0.0)), size, kernel, None, "replicate")
