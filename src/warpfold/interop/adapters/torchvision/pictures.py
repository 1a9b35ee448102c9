"""An image, a video, a batch of them or a mask, with the steps that it has yet to take."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import PIL.Image
import torch
from torchvision import tv_tensors

from ....backends import Runner, allocate
from ....steps import Form, Map, Step, Steps, named
from ....steps.memory import Pixels, device_of, empty, permuted, type_of
from ....targets.arrays.rasters import form_of
from ....targets.arrays.tensors import to_tensor
from ....transforms.frame import Array
from ...fusing.pending import IMAGES, MASKS, Pending
from ...fusing.stacks import unreachable
from .pillow import MODES, PAD, UNPAD, memory_of, pixels_of

Pillow = PIL.Image.Image
_CHANNELS_LAST = 0, 2, 3, 1


def to_array(tensor: torch.Tensor) -> Array:
    """Return the tensor as a NumPy array, copying it to the host if need be."""
    plain = tensor if type(tensor) is torch.Tensor else tensor.as_subclass(torch.Tensor)
    try:
        return plain.numpy() if plain.is_cpu else plain.cpu().numpy()
    except (TypeError, RuntimeError):
        raise _refusal(tensor) from None


def _refusal(tensor: torch.Tensor) -> ValueError:
    gradient = " that requires a gradient" if tensor.requires_grad else ""
    return ValueError(f"the input is a {tensor.dtype} tensor on {tensor.device}{gradient}")


def _borrowed(tensor: torch.Tensor, runner: Runner) -> Pixels:
    """Return the tensor's pixels as the runner takes them, or raise a ValueError if torchvision must take them."""
    plain = tensor if type(tensor) is torch.Tensor else tensor.as_subclass(torch.Tensor)
    if plain.is_cpu and not runner.wants_tensors:
        return to_array(plain)
    if unreachable(runner, plain) or plain.dtype is torch.bfloat16:
        raise _refusal(plain)
    return plain


@lru_cache(maxsize=1024)
def _layout(dtype: np.dtype[Any], shape: tuple[int, ...], is_mask: bool) -> tuple[Form, tuple[int, ...]]:
    """Return the form of one item, and the shape of the axes before it. Each plane of a mask is an item."""
    dims = 2 if is_mask else 3
    try:
        if len(shape) >= dims:
            return form_of("", dtype, shape[-dims:], True, is_mask, (0.0, 1.0)), shape[:-dims]
    except (TypeError, ValueError):
        pass
    raise ValueError(f"the {'mask' if is_mask else 'image'} is {dtype} {shape}")


def _selects_inside(step: Step) -> bool:
    """Whether the step only picks pixels of its source, with no blending and no fill."""
    return type(step) is Map and step.kernel in (None, "nearest") and step.border != "constant"


def _is_crop(step: Step) -> bool:
    return type(step) is Map and step.matrix[0] == step.matrix[4] == 1 and step.is_crop


def _crops_or_flips(step: Step) -> bool:
    return type(step) is Map and not step.kernel and not step.border and not step.matrix[1]


def _as_channels(planes: Array) -> Array:
    """View (items, channels, height, width) as one picture with all those planes as its channels, last."""
    return planes.reshape(-1, *planes.shape[2:]).transpose(1, 2, 0)


class Picture(Pending):
    """An image or a mask of a sample. `source` is shaped (items, height, width, channels).

    kind: the class that torchvision would hold by now.
    given: the object that was passed, for as long as it could be returned as the result, and then None.
    lead: the shape of the axes that list the items.
    shares: whether the result may be a view of `source`.
    borrowed: whether `source` is the caller's own tensor.
    """

    is_batch = True
    copied = False
    """Whether torchvision would by now hold memory of its own, so that the result must not be a view of the input."""

    def __init__(self, given: Any, runner: Runner, notes: list[str] | None) -> None:
        self.runner = runner
        self.notes = notes
        self.load(given)

    def load(self, given: Any) -> None:
        """Start again from this tensor, PIL image or array, with no pending steps."""
        self.given = given
        self.kind = type(given)
        self.item_steps = self.kept_items = None
        self.info = given.info if isinstance(given, Pillow) else {}
        self.is_mask = self.kind is tv_tensors.Mask
        self.shares = isinstance(given, torch.Tensor)
        self.borrowed = self.shares
        if self.shares:
            array = _borrowed(given, self.runner)
        elif isinstance(given, Pillow):
            if given.mode not in MODES.values() or not all(given.size):
                raise ValueError(f"the PIL image has the mode {given.mode} and the size {given.size}")
            self.kind = Pillow
            array = pixels_of(given).transpose(2, 0, 1)
        elif given.ndim <= 3 and given.dtype.isnative:
            array = np.atleast_3d(given).transpose(2, 0, 1)
        else:
            raise ValueError(f"the array is {given.dtype} {given.shape}")
        form, self.lead = _layout(type_of(array), tuple(array.shape), self.is_mask)
        if len(self.lead) != 1 or self.is_mask:
            array = array.reshape(-1, form.channels, *form.canvas[::-1])
        self.options = MASKS if self.is_mask else IMAGES
        Pending.__init__(
            self, "mask" if self.is_mask else "image", permuted(array, _CHANNELS_LAST), form, self.runner, self.notes
        )
        if form.channels == 4 and self.kind is Pillow:
            self.channels = 3
            self.item_steps = [[UNPAD]]

    def become(self, kind: type) -> None:
        """Change the class that the result will have."""
        if kind is not self.kind:
            self.kind = kind
            self.given = None
            self.info = {}

    def detach(self) -> None:
        """Make sure that the result shares no memory with the input."""
        self.copied = True
        self.given = None

    @property
    def is_input(self) -> bool:
        """Whether torchvision would still hold the caller's own memory."""
        return not self.copied and self.kind is not Pillow and self.borrowed and all(map(_is_crop, self.steps))

    @property
    def count(self) -> int:
        return len(self.source if self.kept_items is None else self.kept_items)

    def add_each(self, steps: Sequence[Steps], by: str) -> None:
        """Give each item steps of its own, which must not change the form."""
        earlier = self.item_steps or [[]] * len(steps)
        self.item_steps = [[*old, *self.steps, *named(new, by)] for old, new in zip(earlier, steps)]
        self.steps = []
        self.given = None
        self.copied = True

    def select(self, axis: int, index: Array) -> None:
        """Keep only these indices along a leading axis. The other items are never computed."""
        places = np.arange(self.count).reshape(self.lead).take(index, axis)
        self.lead = places.shape
        places = places.ravel()
        self.given = None
        self.copied = True
        self.kept_items = (places if self.kept_items is None else np.take(self.kept_items, places)).tolist()
        self.item_steps = self.item_steps and [self.item_steps[place] for place in places]

    def settle(self) -> None:
        source = self.source
        super().settle()
        if self.source is not source:
            self.shares = True
            self.given = None
            self.copied = self.borrowed = False

    def value(self) -> Any:
        """Return the result as torchvision would. That is the input, or a view of it, where that will do."""
        if self.given is not None and not self.steps:
            return self.given
        if self.kind is Pillow:
            return self._as_pillow()
        cropped = self.shares and not self.copied and self.kept_items is None and not self.item_steps
        cropped = cropped and all(map(_is_crop, self.steps))
        array = self._view() if cropped else self.computed()
        if len(self.lead) != 1 or self.is_mask:
            array = array.reshape(self.lead + array.shape[1 + self.is_mask :])
        tensor = to_tensor(array)
        return tensor if self.kind is torch.Tensor else tensor.as_subclass(self.kind)

    def _view(self) -> Array:
        """Apply the steps, which are all crops, by slicing."""
        maps = [step for step in self.steps if type(step) is Map]
        width, height = self.canvas
        left, top = int(sum([step.matrix[2] for step in maps])), int(sum([step.matrix[5] for step in maps]))
        if self.notes is not None:
            self.notes.append(f"{self.title()}: a view, with no pass")
        return permuted(self.source[:, top : top + height, left : left + width], (0, 3, 1, 2))

    def _as_pillow(self) -> Any:
        """Compute the result as a PIL image, straight into that image's memory if Pillow lends it."""
        if device_of(self.source) is not None:
            self.settle()
            self.source = to_array(self.source)
        image = PIL.Image.new(MODES[self.channels], (self.canvas[0], self.canvas[1]), None)
        image.info = self.info.copy()
        steps = [*self.item_steps[0], *self.steps] if self.item_steps else self.steps
        memory = memory_of(image)
        if memory is None:
            self.run_now(steps, self.start, self.source[0], pixels := allocate(self.form))
            image.frombytes(pixels.data)
        elif steps and steps[0] is UNPAD and all(map(_selects_inside, steps[1:])):
            self.run_now(steps[1:], self.start, self.source[0], memory)
        else:
            self.run_now([*steps, PAD] if self.channels == 3 else steps, self.start, self.source[0], memory)
        return image

    def computed(self) -> Pixels:
        source = self.source
        start = self.start
        if (
            len(source) < 2
            or self.count < 2
            or device_of(source) is not None
            or not (self.is_mask or self._only_mirrors_planes())
        ):
            return Pending.computed(self)
        # As channels of one picture, the planes share the work of finding each pixel's source.
        result = empty((self.count, self.channels, *self.canvas[::-1]), self.encoding.dtype, None)
        planes = _as_channels((source if self.kept_items is None else source[self.kept_items]).transpose(0, 3, 1, 2))
        self.run_now(self.steps, Form(start.canvas, planes.shape[2], start.encoding), planes, _as_channels(result))
        return result

    def _only_mirrors_planes(self) -> bool:
        """Whether evenly spaced planes are only cropped and flipped, on one thread."""
        item, _, x, channel = self.source.strides
        if (
            self.item_steps
            or self.kept_items is not None
            or x != self.source.itemsize
            or item != channel * self.channels
        ):
            return False
        return all(map(_crops_or_flips, self.steps)) and torch.get_num_threads() == 1

    def title(self) -> str:
        return self.name + (f", {self.count} of them" if self.count != 1 else "")


def kind_of(frame: object) -> type:
    """Return the picture's class in torchvision. The image of a call by keywords counts as an Image."""
    return getattr(frame, "kind", tv_tensors.Image)


def is_pil(frame: object) -> bool:
    return getattr(frame, "kind", None) is Pillow
