"""A pipeline as a torch module."""

from typing import Any

import torch


class BatchModule(torch.nn.Module):  # type: ignore[misc]
    """Called with a batch of images it returns theirs, and with targets by name a dict, as `Compose.batch` does.

    Called with images and masks it returns both. A batch of five axes holds volumes, as in `x, seg = module(x, seg)`.
    """

    def __init__(self, pipeline: Any, options: dict[str, Any]) -> None:
        super().__init__()
        self.pipeline, self.options = pipeline, options

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def forward(self, image: Any = None, mask: Any = None, /, **data: Any) -> Any:
        if image is None and mask is None:
            return self.pipeline.batch(**{**self.options, **data})
        if targets := data.keys() - {"keys", "out"}:
            raise TypeError(f"with {', '.join(targets)}, pass the images by name too, as in module(image=images, ...)")
        first, second = ("volume", "mask3d") if getattr(image, "ndim", None) == 5 else ("image", "mask")
        if mask is None:
            return self.pipeline.batch(**{first: image}, **self.options, **data)[first]
        results = self.pipeline.batch(**{first: image, second: mask}, **self.options, **data)
        return results[first], results[second]

    def extra_repr(self) -> str:
        return repr(self.pipeline)
