from tests.catalogue import Row

# The first draws of a policy are an accident, so test_vision_policies.py takes labels through each operation.
POLICY = {"fixed": False, "channels": (1, 3), "hides": True, "stepped": True}

ROWS = [
    Row("RandAugment", {"num_ops": 6}, **POLICY),
    Row("RandAugment", {"num_ops": 3, "pool": "timm_increasing", "interpolation": "bicubic"}, **POLICY),
    Row("TrivialAugmentWide", **POLICY),
    Row("AutoAugment", **POLICY),
    Row("AugMix", fixed=False, channels=(1, 3), stepped=True),
    Row("RandomPhotometricDistort", fixed=False, channels=(1, 3), stepped=True),
    Row("RandomErasing", fixed=False),
    Row("SanitizeBoundingBoxes", fixed=False),
    Row("RandomZoomOut", {"fill": 9, "side_range": (1.2, 2)}, fixed=False, moves=True),
    Row("ScaleJitter", {"target_size": (150, 140), "scale_range": (0.7, 1.0)}, fixed=False, moves=True),
]
