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
_LAST = 0, 2, 3, 1


def to_array(tensor: Any) -> Array:
    """On the host."""
    plain = tensor if type(tensor) is torch.Tensor else tensor.as_subclass(torch.Tensor)
    try:
        return plain.numpy() if plain.is_cpu else plain.cpu().numpy()
    except (TypeError, RuntimeError):
        raise _refusal(tensor) from None


def _refusal(tensor: Any) -> ValueError:
    gradient = " that requires a gradient" * tensor.requires_grad
    return ValueError(f"the input is a {tensor.dtype} tensor on {tensor.device}{gradient}")


def _borrowed(tensor: Any, runner: Runner) -> Pixels:
    plain = tensor if type(tensor) is torch.Tensor else tensor.as_subclass(torch.Tensor)
    if plain.is_cpu and not runner.wants_tensors:
        return to_array(plain)
    if unreachable(runner, plain) or plain.dtype is torch.bfloat16:
        raise _refusal(plain)
    return plain


@lru_cache(maxsize=1024)
def _layout(dtype: np.dtype[Any], shape: tuple[int, ...], is_mask: bool) -> tuple[Form, tuple[int, ...]]:
    """The form of one item, and the dimensions before it. Each plane of a mask is an item."""
    dims = 2 if is_mask else 3
    try:
        if len(shape) >= dims:
            return form_of("", dtype, shape[-dims:], True, is_mask, (0.0, 1.0)), shape[:-dims]
    except (TypeError, ValueError):
        pass
    raise ValueError(f"the {'mask' if is_mask else 'image'} is {dtype} {shape}")


def _selects_inside(step: Step) -> bool:
    return type(step) is Map and step.kernel in (None, "nearest") and step.border != "constant"


def _is_crop(step: Step) -> bool:
    return type(step) is Map and step.matrix[0] == step.matrix[4] == 1 and step.is_crop


def _crops_or_flips(step: Step) -> bool:
    return type(step) is Map and not step.kernel and not step.border and not step.matrix[1]


def _as_channels(planes: Array) -> Array:
    return planes.reshape(-1, *planes.shape[2:]).transpose(1, 2, 0)


class Picture(Pending):
    """`source` is shaped (items, height, width, channels), and `kind` is the class that torchvision would hold now."""

    is_batch = True
    copied = False
    """Whether torchvision would by now hold memory of its own, so that the result must not be a view of the input."""

    def __init__(self, given: Any, runner: Runner, notes: list[str] | None) -> None:
        self.runner, self.notes = runner, notes
        self.load(given)

    def load(self, given: Any) -> None:
        self.given, self.kind = given, type(given)
        self.item_steps = self.kept_items = None
        self.info = given.info if isinstance(given, Pillow) else {}
        self.is_mask, self.shares = self.kind is tv_tensors.Mask, isinstance(given, torch.Tensor)
        self.borrowed = self.shares
        if self.shares:
            array = _borrowed(given, self.runner)
        elif isinstance(given, Pillow):
            if given.mode not in MODES.values() or not all(given.size):
                raise ValueError(f"the PIL image has the mode {given.mode} and the size {given.size}")
            self.kind, array = Pillow, pixels_of(given).transpose(2, 0, 1)
        elif given.ndim <= 3 and given.dtype.isnative:
            array = np.atleast_3d(given).transpose(2, 0, 1)
        else:
            raise ValueError(f"the array is {given.dtype} {given.shape}")
        form, self.lead = _layout(type_of(array), tuple(array.shape), self.is_mask)
        if len(self.lead) != 1 or self.is_mask:
            array = array.reshape(-1, form.channels, *form.canvas[::-1])
        self.options = MASKS if self.is_mask else IMAGES
        Pending.__init__(
            self, "mask" if self.is_mask else "image", permuted(array, _LAST), form, self.runner, self.notes
        )
        if form.channels == 4 and self.kind is Pillow:
            self.channels, self.item_steps = 3, [[UNPAD]]

    def become(self, kind: type) -> None:
        if kind is not self.kind:
            self.kind, self.given, self.info = kind, None, {}

    def detach(self) -> None:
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
        """Steps of its own for each item. They keep the form."""
        earlier = self.item_steps or [[]] * len(steps)
        self.item_steps = [[*old, *self.steps, *named(new, by)] for old, new in zip(earlier, steps)]
        self.steps, self.given, self.copied = [], None, True

    def select(self, axis: int, index: Any) -> None:
        """Keep these places along a leading dimension. The other items are never computed."""
        places = np.arange(self.count).reshape(self.lead).take(index, axis)
        self.lead, places, self.given = places.shape, places.ravel(), None
        self.copied = True
        self.kept_items = (places if self.kept_items is None else np.take(self.kept_items, places)).tolist()
        self.item_steps = self.item_steps and [self.item_steps[place] for place in places]

    def settle(self) -> None:
        source = self.source
        super().settle()
        if self.source is not source:
            self.shares, self.given = True, None
            self.copied = self.borrowed = False

    def value(self) -> Any:
        """As torchvision would return it, which is the input or a view of it where that will do."""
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
        maps, (width, height) = [step for step in self.steps if type(step) is Map], self.canvas
        left, top = int(sum([step.matrix[2] for step in maps])), int(sum([step.matrix[5] for step in maps]))
        if self.notes is not None:
            self.notes.append(f"{self.title()}: a view, with no pass")
        return permuted(self.source[:, top : top + height, left : left + width], (0, 3, 1, 2))

    def _as_pillow(self) -> Any:
        if device_of(self.source) is not None:
            self.settle()
            self.source = to_array(self.source)
        image = PIL.Image.new(MODES[self.channels], (self.canvas[0], self.canvas[1]), None)
        image.info = self.info.copy()
        steps, memory = [*self.item_steps[0], *self.steps] if self.item_steps else self.steps, memory_of(image)
        if memory is None:
            self.run_now(steps, self.start, self.source[0], pixels := allocate(self.form))
            image.frombytes(pixels.data)
        elif steps and steps[0] is UNPAD and all(map(_selects_inside, steps[1:])):
            self.run_now(steps[1:], self.start, self.source[0], memory)
        else:
            self.run_now([*steps, PAD] if self.channels == 3 else steps, self.start, self.source[0], memory)
        return image

    def computed(self) -> Pixels:
        source, start = self.source, self.start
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


def kind_of(frame: Any) -> type:
    """The image of a call by keywords counts as an Image."""
    return getattr(frame, "kind", tv_tensors.Image)


def is_pil(frame: Any) -> bool:
    return getattr(frame, "kind", None) is Pillow
