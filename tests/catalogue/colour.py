from functools import partial

from tests.catalogue import Row
from tests.support.pictures import photo

Rgb = partial(Row, channels=(1, 3))
Stain = partial(Row, channels=(3,), stepped=True)
STILL = {"brightness": (1, 1), "contrast": (1, 1), "saturation": (1, 1), "hue": (0, 0)}
LINE = {"brightness_limit": (0.1, 0.1), "contrast_limit": (0.3, 0.3)}
STAINING = {"intensity_scale_range": (1.2, 1.2), "intensity_shift_range": (-0.1, -0.1)}
ILLUMINANTS = "blackbody", "cied"


def adaptation(name, key, arguments, **flags):
    """The reference is RGB, so other images are refused."""
    return Row(name, arguments, channels=(3,), data={key: [photo(300, 400)[90:, 130:, [2, 0, 1]].copy()]}, **flags)


ROWS = [
    *(Rgb("ColorJitter", {**STILL, name: (1.3, 1.3)}) for name in ("brightness", "contrast", "saturation")),
    Rgb("ColorJitter", {**STILL, "hue": (-0.2, -0.2)}),
    Rgb("ColorJitter", fixed=False),
    Row("RandomBrightnessContrast", LINE),
    Row("RandomBrightnessContrast", {**LINE, "brightness_by_max": False}),
    Row("RandomBrightnessContrast", {**LINE, "ensure_safe_range": True}),
    Rgb("HSVGains", fixed=False),
    Rgb("HueSaturationValue", {"hue_shift_limit": (13, 13), "sat_shift_limit": (25, 25), "val_shift_limit": (-9, -9)}),
    Rgb("HueSaturationValue", {"hue_shift_limit": (-7.6, -7.6), "sat_shift_limit": (0, 0), "val_shift_limit": (0, 0)}),
    Row("RandomGamma", {"gamma_limit": (70, 70)}),
    *(Rgb("ToGray", {"method": method}) for method in ("weighted_average", "from_lab")),
    *(Row("ToGray", {"method": method}) for method in ("desaturation", "average", "max", "pca")),
    Rgb("CLAHE", {"clip_limit": (3, 3)}, stepped=True),
    Rgb("CLAHE", {"clip_limit": (40, 40), "tile_grid_size": (1, 11)}, stepped=True),
    *(Row("Equalize", {"mode": mode}, stepped=True) for mode in ("cv", "pil")),
    *(Rgb("Equalize", {"mode": mode, "by_channels": False}, stepped=True) for mode in ("cv", "pil")),
    *(Row("AutoContrast", {"method": m, "cutoff": cut}, stepped=True) for m in ("cdf", "pil") for cut in (0, 15)),
    Row("AutoContrast", {"ignore": 200}, stepped=True),
    Row("ChannelShuffle", fixed=False),
    Row("FancyPCA", {"alpha": 2}, fixed=False),
    Row("InvertImg"),
    Row("Posterize", {"num_bits": 3}, stepped=True),
    Row("Posterize", {"num_bits": [(2, 2), (5, 5), (7, 7)]}, channels=(3,), stepped=True),
    Row("Solarize", {"threshold_range": (0.7, 0.7)}, stepped=True),
    Row("RandomToneCurve", {"scale": 0}),
    Row("RandomToneCurve", {"per_channel": True}, fixed=False),
    Rgb("RGBShift", {"r_shift_limit": (20, 20), "g_shift_limit": (-9, -9), "b_shift_limit": (0.2, 0.2)}),
    Rgb("ToSepia"),
    Rgb("ToRGB", timed=lambda side: ({}, {"image": photo(side, side)[..., 1].copy()})),
    *(Row("PlanckianJitter", {"mode": m, "temperature_limit": (6000, 6000)}, channels=(3,)) for m in ILLUMINANTS),
    Row("PlanckianJitter", {"sampling_method": "gaussian"}, fixed=False, channels=(3,)),
    Stain("HEStain", fixed=False),
    Stain("HEStain", {**STAINING, "method": "preset"}),
    Stain("HEStain", {**STAINING, "method": "preset", "preset": "dark", "augment_background": True}),
    Stain("HEStain", {**STAINING, "method": "vahadane"}),
    Stain("HEStain", {"method": "macenko"}, fixed=False),
    *(adaptation("FDA", "fda_metadata", {"beta_limit": (beta, beta)}) for beta in (0.03, 0.5)),
    adaptation("HistogramMatching", "hm_metadata", {"blend_ratio": (0.8, 0.8)}, stepped=True),
    *(
        adaptation("PixelDistributionAdaptation", "pda_metadata", {"transform_type": kind}, fixed=False)
        for kind in ("pca", "standard", "minmax")
    ),
    Row("GaussianBlur", {"sigma_limit": (1.7, 1.7)}),
    Row("GaussianBlur", {"blur_limit": (5, 5), "sigma_limit": (2, 2)}),
    Row("GaussNoise", fixed=False),
    Row("GaussNoise", {"per_channel": False, "noise_scale_factor": 0.3}, fixed=False),
    Row("GaussNoise", {"std_range": (0, 0), "mean_range": (0.1, 0.1)}),
    *(Row("CoarseDropout", {"fill": fill}, fixed=False, hides=True) for fill in (0, "random", "random_uniform")),
    Rgb("CoarseDropout", {"fill": "inpaint_telea", "fill_mask": 3}, fixed=False, hides=True),
]
