from functools import partial

from . import Row

Rgb = partial(Row, channels=(1, 3))
STILL = {"brightness": (1, 1), "contrast": (1, 1), "saturation": (1, 1), "hue": (0, 0)}
LINE = {"brightness_limit": (0.1, 0.1), "contrast_limit": (0.3, 0.3)}

ROWS = [
    *(Rgb("ColorJitter", {**STILL, name: (1.3, 1.3)}) for name in ("brightness", "contrast", "saturation")),
    Rgb("ColorJitter", {**STILL, "hue": (-0.2, -0.2)}),
    Rgb("ColorJitter", fixed=False),
    Row("RandomBrightnessContrast", LINE),
    Row("RandomBrightnessContrast", {**LINE, "brightness_by_max": False}),
    Row("RandomBrightnessContrast", {**LINE, "ensure_safe_range": True}),
    Rgb("HueSaturationValue", {"hue_shift_limit": (13, 13), "sat_shift_limit": (25, 25), "val_shift_limit": (-9, -9)}),
    Rgb("HueSaturationValue", {"hue_shift_limit": (-7.6, -7.6), "sat_shift_limit": (0, 0), "val_shift_limit": (0, 0)}),
    Row("RandomGamma", {"gamma_limit": (70, 70)}),
    *(Rgb("ToGray", {"method": method}) for method in ("weighted_average", "from_lab")),
    *(Row("ToGray", {"method": method}) for method in ("desaturation", "average", "max", "pca")),
    Rgb("CLAHE", {"clip_limit": (3, 3)}, stepped=True),
    Rgb("CLAHE", {"clip_limit": (40, 40), "tile_grid_size": (1, 11)}, stepped=True),
    Row("GaussianBlur", {"sigma_limit": (1.7, 1.7)}),
    Row("GaussianBlur", {"blur_limit": (5, 5), "sigma_limit": (2, 2)}),
    Row("GaussNoise", fixed=False),
    Row("GaussNoise", {"per_channel": False, "noise_scale_factor": 0.3}, fixed=False),
    Row("GaussNoise", {"std_range": (0, 0), "mean_range": (0.1, 0.1)}),
    *(Row("CoarseDropout", {"fill": fill}, fixed=False, hides=True) for fill in (0, "random", "random_uniform")),
    Rgb("CoarseDropout", {"fill": "inpaint_telea", "fill_mask": 3}, fixed=False, hides=True),
]
