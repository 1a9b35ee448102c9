"""Many random numbers that are the same in every release of NumPy, for noise that is too large to be recorded.

NumPy promises a bit generator's stream, but not what its Generator makes of it. The numbers here are those that the
Generator of NumPy 2 makes, which older replay records rely on.
"""

import numpy as np
from numpy.typing import NDArray


class Bits:
    """A stream of random numbers from one of NumPy's bit generators."""

    def __init__(self, source: "np.random.BitGenerator") -> None:
        self._source = source
        self._spare: NDArray[np.uint32] = np.empty(0, np.uint32)

    def _words(self, count: int) -> NDArray[np.uint32]:
        """The next words of 32 bits. The stream has 64 at a time, whose lower half comes first."""
        fresh = self._source.random_raw((count - len(self._spare) + 1) // 2).astype("<u8", copy=False).view("<u4")
        words = np.concatenate([self._spare, fresh])
        self._spare = words[count:]
        return words[:count]

    def singles(self, count: int) -> NDArray[np.float32]:
        """Draw uniformly from [0, 1), as float32."""
        words = self._words(count)
        words >>= 8
        values = words.view(np.int32).astype(np.float32)
        values *= 2.0**-24
        return values

    def doubles(self, count: int) -> NDArray[np.float64]:
        """Draw uniformly from [0, 1), as float64."""
        return (self._source.random_raw(count) >> 11) * 2.0**-53

    def below(self, limit: int, count: int) -> NDArray[np.int64]:
        """Draw integers from 0 to `limit - 1` by Lemire's method, which skips the few words that would bias them."""
        kept = np.empty(0, np.int64)
        while len(kept) < count:
            scaled = self._words(count - len(kept)).astype(np.int64) * limit
            kept = np.concatenate([kept, scaled[scaled % 2**32 >= 2**32 % limit] >> 32])
        return kept
