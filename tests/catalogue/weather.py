from functools import partial

from tests.catalogue import Row

Random = partial(Row, fixed=False)
Coloured = partial(Row, fixed=False, channels=(1, 3))
LIGHT = {"intensity_range": (0.2, 0.2), "effect_type": "brighten"}


def at_full_size(side):
    """As much work as Albumentations does, which ignores `plasma_size`."""
    return {"plasma_size": side}


ROWS = [
    *(Row("Illumination", {**LIGHT, "angle_range": (angle, angle)}) for angle in (20, 135, 180, 250)),
    Row("Illumination", {**LIGHT, "effect_type": "darken", "angle_range": (110, 110)}),
    Row("Illumination", {**LIGHT, "mode": "gaussian", "center_range": (0.3, 0.3), "sigma_range": (0.2, 0.2)}),
    Random("Illumination", {"mode": "corner"}),
    Random("PlasmaBrightnessContrast", timed=at_full_size),
    Random("PlasmaShadow", timed=at_full_size),
    Random("PlasmaShadow", {"plasma_size": 40, "roughness": 0.5}),
    Random("RandomFog"),
    Row("RandomFog", {"alpha_coef": 0}),
    Coloured("RandomGravel", {"number_of_patches": 20}),
    Coloured("RandomRain"),
    Coloured("RandomRain", {"drop_width": 3, "blur_value": 2, "rain_type": "heavy", "drop_length": 200}),
    Random("RandomShadow"),
    Row("RandomSnow", {"snow_point_range": (0.2, 0.2)}, channels=(1, 3)),
    Coloured("RandomSnow", {"method": "texture"}, stepped=True),
    Coloured("RandomSunFlare", {"src_radius": 60, "src_color": (255, 230, 140)}),
    Coloured("RandomSunFlare", {"src_radius": 30, "method": "physics_based"}),
    Coloured("Spatter", stepped=True),
    Coloured("Spatter", {"mode": "mud"}),
]
