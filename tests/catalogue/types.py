"""These change the image's type or units, so the shared checkers skip them. The benchmark times them."""

import numpy as np

from tests.catalogue import Row
from tests.support.pictures import as_type, photo

ROWS = []
TYPE_ROWS = [
    Row("FromFloat", timed=lambda side: ({}, {"image": as_type(photo(side, side), np.float32)})),
    Row("Normalize"),
    Row("ToFloat"),
    Row("ToTensorV2"),
]
