"""Names for the types that can't be spelt out, because users choose them or their library is imported late."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
"""A NumPy array of any type."""
Tensor = Any
"""A torch tensor."""
Device = Any
"""A `torch.device`. Where pixels may also be NumPy arrays, None stands for those."""
PillowImage = Any
"""A `PIL.Image.Image`, with the attributes of its format's subclass."""
Given = Any
"""A value as a user passes it or gets it back: an array, a tensor, a PIL image, a file, or a container of such."""
