"""The table of all rules for Kornia, and the reasons why its other 2D augmentations have none."""

from ...fusing.rules import Rule
from . import colour, crops, filters, overlays, warps

RULES: dict[str, Rule] = {**warps.RULES, **crops.RULES, **colour.RULES, **filters.RULES, **overlays.RULES}
MOVING = frozenset([*warps.RULES, *crops.RULES])
"""These move the boxes and the keypoints too."""
MASKING = MOVING | {"RandomErasing"}
"""These change the masks too."""
UNSHARED = frozenset(["RandomChannelShuffle", "RandomGaussianNoise"])
"""Before 0.9, these draw for each sample even with `same_on_batch`."""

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
