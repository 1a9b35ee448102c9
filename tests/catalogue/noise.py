from functools import partial

from tests.catalogue import Row

Random = partial(Row, fixed=False)
SHIFTS = {"ranges": [(0.1, 0.1), (-0.2, -0.2), (0.05, 0.05)]}

ROWS = [
    Row("AdditiveNoise", {"noise_params": SHIFTS}, channels=(1, 3)),
    Row("AdditiveNoise", {"noise_type": "laplace", "noise_params": {"mean_range": (0.1, 0.1), "scale_range": (0, 0)}}),
    Random("AdditiveNoise", {"noise_type": "beta"}),
    Random("AdditiveNoise", {"noise_type": "beta", "spatial_mode": "per_pixel"}),
    Random("AdditiveNoise", {"noise_type": "laplace", "spatial_mode": "shared"}),
    Random("AdditiveNoise", {"noise_type": "gaussian", "spatial_mode": "per_pixel", "approximation": 0.3}),
    Row("MultiplicativeNoise", {"multiplier": (1.2, 1.2)}),
    Random("MultiplicativeNoise", {"per_channel": True}),
    Random("MultiplicativeNoise", {"elementwise": True}),
    Random("ISONoise", channels=(1, 3), stepped=True),
    Random("SaltAndPepper"),
    Row("SaltAndPepper", {"amount": (1, 1), "salt_vs_pepper": (1, 1)}),
    Random("ShotNoise", stepped=True),
    Row("ShotNoise", {"scale_range": (1e-6, 1e-6)}),
]
