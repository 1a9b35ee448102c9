"""Rules for rotations, affine and perspective maps, and elastic fields."""

from functools import partial

import numpy as np
import torch

from ....steps import Filter, Map, Math, Pixel, Steps, Value, blank, formula
from ....steps.matrix import IDENTITY
from ....steps.noise import uniform
from ....transforms.distortion.displacement import Grid, displacement
from ....transforms.filters.blur import gaussian
from ....transforms.frame import Frame
from ....transforms.rng import Rng
from ....transforms.vision import geometry_ops as ops
from ...fusing.rules import Config, Params, Rule
from ...fusing.settings import Check
from .appliers import fills, warping
from .pictures import is_pil
from .releases import SWAPS_ELASTIC_SIDES


def _rotate(settings: Config, params: Params, frame: Frame) -> Steps:
    how = settings.interpolation, settings.expand, settings.center
    return ops.rotate(frame, params["angle"], *how, *fills(settings, frame), is_pil(frame))


def _draw_affine(settings: Config, rng: Rng, frame: Frame) -> Params:
    shift = 0, 0
    shear = settings.shear or (0.0, 0.0)
    if settings.translate is not None:
        x, y = (share * side for share, side in zip(settings.translate, frame.canvas))
        shift = round(rng.uniform(-x, x)), round(rng.uniform(-y, y))
    return {
        "angle": rng.uniform(*settings.degrees),
        "translate": shift,
        "scale": rng.uniform(*settings.scale) if settings.scale else 1.0,
        "shear": (rng.uniform(*shear[:2]), rng.uniform(*shear[2:]) if len(shear) == 4 else 0.0),
    }


def _affine(settings: Config, params: Params, frame: Frame) -> Steps:
    drawn = params["angle"], params["translate"], params["scale"], params["shear"]
    return ops.affine(frame, *drawn, settings.interpolation, *fills(settings, frame), settings.center)


def _draw_perspective(settings: Config, rng: Rng, frame: Frame) -> Params:
    width, height = frame.canvas
    across, down = int(settings.distortion_scale * (width // 2)), int(settings.distortion_scale * (height // 2))
    corners = [(0, 0), (width - 1, 0), (width - 1, height - 1), (0, height - 1)]
    inwards = [(abs(x - rng.integer(0, across)), abs(y - rng.integer(0, down))) for x, y in corners]
    return {"coefficients": list(ops.perspective_matrix(corners, inwards)[:8])}


def _perspective(settings: Config, params: Params, frame: Frame) -> Steps:
    return ops.warp((*params["coefficients"], 1.0), frame.canvas, settings.interpolation, *fills(settings, frame))


@formula("noise", clamps=False)
def _white_noise(xp: Math, _: Value, reach: Value) -> Value:
    return (uniform(xp, xp.position) * 2.0 - 1.0) * reach


def _draw_elastic(settings: Config, rng: Rng, frame: Frame) -> Params:
    """Draw a field of displacements in torch's units, in which the canvas spans 2."""
    canvas = frame.canvas
    fields = []
    for side, alpha, axis_sigma in zip(canvas[::-1] if SWAPS_ELASTIC_SIDES else canvas, settings.alpha, settings.sigma):
        radius = int(8 * axis_sigma + 1) // 2
        if radius >= min(canvas):
            raise ValueError(f"a sigma of {axis_sigma} is too wide for the image")
        blur = [Filter([gaussian(sigma, radius) for sigma in settings.sigma])] if radius > 0 else []
        fields.append(frame.compute(blank(canvas), [Pixel(_white_noise, alpha / side, seed=rng.seed()), *blur]))
    return {"displacement": torch.from_numpy(np.stack(fields).transpose(3, 1, 2, 0))}


def _elastic(settings: Config, params: Params, frame: Frame) -> Steps:
    field = params["displacement"].numpy()[0]
    width, height = frame.canvas
    grid = Grid(frame.canvas, (1.0, 1.0), (0.5, 0.5))
    bend = displacement(field[..., 0] * (width / 2), field[..., 1] * (height / 2), grid)
    kernel = "nearest" if settings.interpolation == "nearest" else "linear"
    return [Map(IDENTITY[2], frame.canvas, kernel, "nearest", "constant", *fills(settings, frame), warp=bend)]


def _elastic_refusal(settings: Config) -> str | None:
    if settings.interpolation not in ("nearest", "bilinear"):
        return f"its interpolation={settings.interpolation!r} is not translated"
    return "only one of its sigmas is positive" if min(settings.sigma) <= 0 < max(settings.sigma) else None


RULES = {
    # With `expand`, torchvision puts labels against the new canvas's corner, but the picture at its centre.
    "RandomRotation": Rule(
        _rotate,
        draw=lambda settings, rng, _: {"angle": rng.uniform(*settings.degrees)},
        applier=partial(warping, labels_follow=lambda settings, *_: not settings.expand),
    ),
    "RandomAffine": Rule(_affine, draw=_draw_affine, applier=warping),
    "RandomPerspective": Rule(_perspective, draw=_draw_perspective, applier=warping),
    "ElasticTransform": Rule(
        _elastic, Check(_elastic_refusal), draw=_draw_elastic, applier=partial(warping, labels_follow=lambda *_: False)
    ),
}
