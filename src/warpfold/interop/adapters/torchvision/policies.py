"""Rules for the automatic policies, which use our transforms of the same names."""

from collections.abc import Callable
from dataclasses import replace

from torchvision import tv_tensors

from ....steps import Steps
from ....transforms.frame import Frame
from ....transforms.rng import Rng
from ....transforms.vision import AugMix, AutoAugment, RandAugment, TrivialAugmentWide
from ...fusing.rules import Config, Params, Rule
from .appliers import alike, fills, our_draw, recolour, recolour_each
from .pictures import is_pil
from .sample import Sample


def _steps(settings: Config, params: Params, frame: Frame) -> Steps:
    """Return our policy's steps. torchvision has a fill for each class, so we keep a policy for each fill."""
    key = fills(settings, frame)
    filled = settings.__dict__.setdefault("filled", {})
    if key not in filled:
        mask = {} if type(settings.ours) is AugMix else {"fill_mask": key[1]}
        filled[key] = replace(settings.ours, fill=key[0], **mask)
    return filled[key].steps(params, frame, is_pil(frame))


def _check_alone(sample: Sample) -> None:
    if len(sample.images) != 1 or sample.label_maps or sample.shapes:
        raise ValueError("it takes one image, and no labels that move")


def _apply_alone(rule: Rule, settings: Config, params: Params, sample: Sample) -> None:
    _check_alone(sample)
    recolour(rule, settings, params, sample)


def _draw_mixture(settings: Config, rng: Rng, frame: Frame) -> Params:
    """Draw for AugMix. The samples of a batch share the chains, and each has its own `weights`."""
    samples = 1
    if isinstance(frame, Sample):
        _check_alone(frame)
        (image,) = frame.images
        samples = image.lead[0] if len(image.lead) > (image.kind is tv_tensors.Video) else 1
    draws = [our_draw(settings, rng, frame) for _ in range(max(samples, 1))]
    return {"chains": draws[0]["chains"], "weights": [draw["weights"] for draw in draws]}


def _mixture(settings: Config, params: Params, frame: Frame) -> Steps:
    weights = params["weights"]
    index = params.get("item", 0) * len(weights) // getattr(frame, "count", 1)
    return _steps(settings, {"chains": params["chains"], "weights": weights[index]}, frame)


def _policy(kind: Callable[..., object], *names: str) -> Rule:
    return Rule(_steps, draw=our_draw, applier=_apply_alone, read=alike(kind, "interpolation", *names))


RULES = {
    "RandAugment": _policy(RandAugment, "num_ops", "magnitude", "num_magnitude_bins"),
    "TrivialAugmentWide": _policy(TrivialAugmentWide, "num_magnitude_bins"),
    "AutoAugment": _policy(AutoAugment, "policy"),
    "AugMix": replace(
        _policy(AugMix, "severity", "mixture_width", "chain_depth", "alpha", "all_ops"),
        apply=_mixture,
        draw=_draw_mixture,
        applier=recolour_each,
    ),
}
