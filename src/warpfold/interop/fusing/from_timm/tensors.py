"""Conversions of a PIL image, and the erasing that follows them."""

import math
from typing import Any

import numpy as np
import torch

from ....steps import Step, Steps
from ....transforms.frame import Frame
from ....transforms.rng import Rng
from ....transforms.vision import geometry_ops as ops
from ..from_torchvision import conversions
from ..from_torchvision.pictures import Pillow, is_pil
from ..from_torchvision.port import Port
from ..from_torchvision.scene import Scene
from ..rules import Params
from ..scans import Settings
from .draws import TORCH


def _only_pillow(scene: Scene) -> None:
    if not all(map(is_pil, scene.images)):
        raise ValueError("it takes a PIL image")


def _cast(native: Any, params: Params, frame: Frame) -> Steps:
    return [*conversions.deliver(native, params, frame), *conversions.converted(frame, native.dtype, False, "ToTensor")]


_CAST = conversions.becoming(torch.Tensor, Pillow, steps=_cast)


def _to_tensor(port: Port, native: Any, params: Params, scene: Scene) -> None:
    _only_pillow(scene)
    _CAST.act(port, native, params, scene)


def _to_numpy(port: Port, native: Any, params: Params, scene: Scene) -> None:
    _only_pillow(scene)
    scene.images[0].become(torch.Tensor)
    scene.value = scene.close().numpy()


def _channels_first(native: Any, params: Params, frame: Frame) -> Steps:
    raise ValueError("the arrays of a list have their channels last; leave it out, or use MaybePILToTensor")


def _draw_holes(native: Any, rng: Rng, frame: Frame) -> Params:
    """Each hole is a box and its fill, or the seed of its noise. The holes share the drawn area."""
    if rng.random() > native.probability:
        return {"holes": []}
    (columns, rows), holes, colours = frame.canvas, [], rng.child(TORCH)
    count = (
        native.min_count if native.min_count == native.max_count else rng.integer(native.min_count, native.max_count)
    )
    for _ in range(count):
        for _ in range(10):
            area = rng.uniform(native.min_area, native.max_area) * (columns * rows) / count
            aspect = math.exp(rng.uniform(*native.log_aspect_ratio))
            height, width = round(math.sqrt(area * aspect)), round(math.sqrt(area / aspect))
            if height < rows and width < columns:
                top, left = rng.integer(0, rows - height), rng.integer(0, columns - width)
                fill = tuple([colours.normal() for _ in range(frame.channels)]) if native.rand_color else 0.0
                holes.append(((left, top, width, height), colours.seed() if native.per_pixel else fill))
                break
    return {"holes": holes}


def _erase(native: Any, params: Params, frame: Frame) -> Steps:
    if frame.encoding.integer or getattr(frame, "lead", ()):
        raise ValueError("it is translated for one image of floats")
    steps: list[Step] = []
    for box, fill in params["holes"]:
        steps += (ops.erase_with_noise if native.per_pixel else ops.erase)(frame, *box, fill)
    return steps


RULES = {
    "MaybeToTensor": conversions.becoming(torch.Tensor, Pillow, np.ndarray, steps=conversions.deliver_floats),
    "MaybePILToTensor": conversions.becoming(torch.Tensor, Pillow),
    "ToTensor": Port(_cast, refusal=Settings(dtype=conversions.TYPES.__contains__).refusal, act=_to_tensor, views=True),
    "ToNumpy": Port(_channels_first, act=_to_numpy),
    "RandomErasing": Port(
        _erase,
        _draw_holes,
        Settings(
            "probability min_area max_area log_aspect_ratio min_count max_count num_splits mode rand_color per_pixel",
            device=lambda device: str(device) == "cpu",
        ).refusal,
    ),
}
