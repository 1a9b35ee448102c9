"""Rules for timm's conversions of a PIL image, and for the erasing that follows them."""

import math

import numpy as np
import torch

from ....steps import Step, Steps
from ....transforms.frame import Frame
from ....transforms.rng import Rng
from ....transforms.vision import geometry_ops as ops
from ...fusing.libraries import Foreign
from ...fusing.rules import Params, Rule
from ...fusing.settings import Settings
from ..torchvision import conversions
from ..torchvision.appliers import converting
from ..torchvision.pictures import Pillow, is_pil
from ..torchvision.sample import Sample
from .draws import TORCH


def _only_pillow(sample: Sample) -> None:
    if not all(map(is_pil, sample.images)):
        raise ValueError("it takes a PIL image")


def _cast(native: Foreign, params: Params, frame: Frame) -> Steps:
    return [*conversions.deliver(native, params, frame), *conversions.converted(frame, native.dtype, False, "ToTensor")]


def _to_tensor(rule: Rule, native: Foreign, params: Params, sample: Sample) -> None:
    _only_pillow(sample)
    converting(rule, native, params, sample)
    sample.images[0].become(torch.Tensor)


def _to_numpy(rule: Rule, native: Foreign, params: Params, sample: Sample) -> None:
    _only_pillow(sample)
    sample.images[0].become(torch.Tensor)
    sample.value = sample.close().numpy()


def _channels_first(native: Foreign, params: Params, frame: Frame) -> Steps:
    raise ValueError("the arrays of a list have their channels last; leave it out, or use MaybePILToTensor")


def _draw_holes(native: Foreign, rng: Rng, frame: Frame) -> Params:
    """Draw the holes, which share the drawn area. Each is a box with its fill, or with the seed of its noise."""
    if rng.random() > native.probability:
        return {"holes": []}
    columns, rows = frame.canvas
    holes = []
    colours = rng.child(TORCH)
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


def _erase(native: Foreign, params: Params, frame: Frame) -> Steps:
    if frame.encoding.integer or len(getattr(frame, "lead", ())) > 0:
        raise ValueError("it is translated for one image of floats")
    erase = ops.erase_with_noise if native.per_pixel else ops.erase
    steps: list[Step] = []
    for (left, top, width, height), fill in params["holes"]:
        steps += erase(frame, left, top, width, height, fill)
    return steps


RULES = {
    "MaybeToTensor": conversions.becoming(torch.Tensor, Pillow, np.ndarray, steps=conversions.deliver_floats),
    "MaybePILToTensor": conversions.becoming(torch.Tensor, Pillow),
    "ToTensor": Rule(_cast, Settings(dtype=conversions.TYPES.__contains__), applier=_to_tensor),
    "ToNumpy": Rule(_channels_first, applier=_to_numpy),
    "RandomErasing": Rule(
        _erase,
        Settings(
            "probability min_area max_area log_aspect_ratio min_count max_count num_splits mode rand_color per_pixel",
            device=lambda device: str(device) == "cpu",
        ),
        draw=_draw_holes,
    ),
}
