"""A pipeline as a torch module."""

from typing import Any

import torch


class BatchModule(torch.nn.Module):  # type: ignore[misc]
    """Called with a batch of images it returns theirs, and with targets by name a dict, as `Compose.batch` does."""

    def __init__(self, pipeline: Any, options: dict[str, Any]) -> None:
        super().__init__()
        self.pipeline, self.options = pipeline, options

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def forward(self, image: Any = None, /, **data: Any) -> Any:
        if image is None:
            return self.pipeline.batch(**{**self.options, **data})
        if targets := data.keys() - {"keys", "out"}:
            raise TypeError(f"with {', '.join(targets)}, pass the images by name too, as in module(image=images, ...)")
        return self.pipeline.batch(image=image, **self.options, **data)["image"]

    def extra_repr(self) -> str:
        return repr(self.pipeline)
