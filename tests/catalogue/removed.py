"""The classes of Albumentations 1.x that 2.0.8 lacks."""

from tests.catalogue import Row
from tests.support.pictures import photo

ROWS = [
    Row("Cutout", {"max_h_size": 20, "max_w_size": 30}, fixed=False),
    Row("Flip", fixed=False, moves=True),
    Row("IAAAdditiveGaussianNoise", fixed=False),
    Row("IAAAffine", {"rotate": 20, "shear": 5, "scale": 1.2, "mode": "constant"}, fixed=False, moves=True),
    Row("IAACropAndPad", {"px": 6}, fixed=False, moves=True),
    Row("IAAEmboss", fixed=False),
    Row("IAAFliplr", fixed=False, moves=True),
    Row("IAAFlipud", fixed=False, moves=True),
    Row("IAAPerspective", fixed=False, moves=True),
    Row("IAAPiecewiseAffine", {"scale": (0.01, 0.02)}, fixed=False, moves=True),
    Row("IAASharpen", fixed=False),
    Row("IAASuperpixels", {"p_replace": 0.5}, fixed=False, stepped=True),
    Row("JpegCompression", {"quality_lower": 40}, fixed=False, stepped=True),
    Row("RandomBrightness", fixed=False),
    Row("RandomContrast", fixed=False),
    Row("TemplateTransform", {"templates": photo()[::-1, :, 0]}, fixed=False),
]
