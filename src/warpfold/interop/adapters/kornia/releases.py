"""The releases of Kornia that are translated. Even its patch releases change results, so the last one is exact."""

import kornia

from ...fusing.releases import Releases

RELEASES = Releases("Kornia", kornia.__version__, "0.8.2", "0.10.0")

BEFORE_0_8_3 = RELEASES.number < (0, 8, 3)
BEFORE_0_9 = RELEASES.number < (0, 9)
BEFORE_0_9_1 = RELEASES.number < (0, 9, 1)
BEFORE_0_10 = RELEASES.number < (0, 10)
