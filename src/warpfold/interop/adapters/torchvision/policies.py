"""The automatic policies, through our transforms of the same names."""

from dataclasses import replace
from typing import Any

from torchvision import tv_tensors

from ....steps import Steps
from ....transforms.frame import Frame
from ....transforms.rng import Rng
from ....transforms.vision import AugMix, AutoAugment, RandAugment, TrivialAugmentWide
from ...fusing.rules import Config, Params, Rule
from .acts import alike, fills, our_draw, recolour, recolour_each
from .pictures import is_pil
from .scene import Scene


def _steps(settings: Config, params: Params, frame: Frame) -> Steps:
    """Ours has one fill, and theirs one for each class of image."""
    key, filled = fills(settings, frame), settings.__dict__.setdefault("filled", {})
    if key not in filled:
        mask = {} if type(settings.ours) is AugMix else {"fill_mask": key[1]}
        filled[key] = replace(settings.ours, fill=key[0], **mask)
    return filled[key].steps(params, frame, is_pil(frame))


def _check_alone(scene: Scene) -> None:
    if len(scene.images) != 1 or scene.label_maps or scene.shapes:
        raise ValueError("it takes one image, and no labels that move")


def _act(rule: Rule, settings: Config, params: Params, scene: Scene) -> None:
    _check_alone(scene)
    recolour(rule, settings, params, scene)


def _draw_mixture(settings: Config, rng: Rng, frame: Frame) -> Params:
    """The samples of a batch share the chains, and each has its own `weights`."""
    samples = 1
    if isinstance(frame, Scene):
        _check_alone(frame)
        (image,) = frame.images
        samples = image.lead[0] if len(image.lead) > (image.kind is tv_tensors.Video) else 1
    draws = [our_draw(settings, rng, frame) for _ in range(max(samples, 1))]
    return {"chains": draws[0]["chains"], "weights": [draw["weights"] for draw in draws]}


def _mixture(settings: Config, params: Params, frame: Frame) -> Steps:
    weights = params["weights"]
    sample = params.get("item", 0) * len(weights) // getattr(frame, "count", 1)
    return _steps(settings, {"chains": params["chains"], "weights": weights[sample]}, frame)


def _policy(kind: Any, *names: str) -> Rule:
    return Rule(_steps, draw=our_draw, act=_act, read=alike(kind, "interpolation", *names))


RULES = {
    "RandAugment": _policy(RandAugment, "num_ops", "magnitude", "num_magnitude_bins"),
    "TrivialAugmentWide": _policy(TrivialAugmentWide, "num_magnitude_bins"),
    "AutoAugment": _policy(AutoAugment, "policy"),
    "AugMix": replace(
        _policy(AugMix, "severity", "mixture_width", "chain_depth", "alpha", "all_ops"),
        apply=_mixture,
        draw=_draw_mixture,
        act=recolour_each,
    ),
}
