"""Every row, and why Kornia's other 2D augmentations have none."""

from . import colour, crops, filters, overlays, warps
from .rows import Row

RULES: dict[str, Row] = {**warps.RULES, **crops.RULES, **colour.RULES, **filters.RULES, **overlays.RULES}

REASONS = {
    name: reason
    for reason, names in {
        "it mixes the samples of a batch": "RandomMixUpV2 RandomCutMixV2 RandomMosaic RandomTransplantation PatchMix",
        "it moves patches of the picture": "RandomJigsaw PatchSequential",
        "its policy's operations have learnable strengths": "AutoAugment RandAugment TrivialAugment",
        "its warp is not a matrix": "RandomElasticTransform RandomFisheye RandomThinPlateSpline RandomGridDistortion",
        "it paints a pattern of Kornia's own making": (
            "RandomRain RandomPlasmaBrightness RandomPlasmaContrast RandomPlasmaShadow"
        ),
        "its tiles and curves are not those of our CLAHE": "RandomClahe",
        "it uses Kornia's differentiable codec": "RandomJPEG",
        "it runs a diffusion model": "RandomDissolving",
    }.items()
    for name in names.split()
}
