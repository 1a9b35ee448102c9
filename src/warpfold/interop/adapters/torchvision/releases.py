"""The releases of torchvision that are translated, and where they differ."""

import torchvision

from ...fusing.releases import Releases

RELEASES = Releases("torchvision", torchvision.__version__, "0.21", "0.29")

HAS_CLAMPING_MODES = RELEASES.number >= (0, 23)
"""Earlier releases always clamp boxes, and have no keypoints."""
CLAMPS_KEYPOINTS = RELEASES.number < (0, 24)
ADDS_NOISE_TO_BYTES = RELEASES.number >= (0, 24)
SWAPS_ELASTIC_SIDES = RELEASES.number < (0, 26)
"""ElasticTransform divides the shift along x by the height, and the shift along y by the width."""
RESIZES_MASKS_EXACTLY = RELEASES.number >= (0, 28)
"""A resize with "nearest-exact" uses that for masks too."""
