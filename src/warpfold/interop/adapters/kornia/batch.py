"""Running a batch through translated augmentations. Each sample has its own draw, and is written into one output."""

from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np
import torch

from ....backends import Runner
from ....steps import Encoding, Form, Map, Step, Steps
from ....steps.matrix import invert, multiply, translation
from ....steps.memory import Pixels, permuted, transferred, type_of
from ....targets.arrays.rasters import form_of
from ....targets.arrays.tensors import to_tensor
from ....transforms.rng import Rng
from ...fusing.libraries import Foreign
from ...fusing.pending import MASKS, Pending
from ...fusing.rules import Config, Params
from .calls import Keys, is_boxes, is_points
from .nodes import Augmentation
from .releases import BEFORE_0_9
from .table import MASKING, MOVING

_TO_POSITIONS = translation((0.5, 0.5))
_TO_INDICES = translation((-0.5, -0.5))


def _batched(pixels: Pixels) -> Pixels:
    """Add leading axes until the array is (samples, channels, height, width)."""
    return pixels if pixels.ndim == 4 else pixels[(None,) * (4 - pixels.ndim)]


def frame_of(pixels: Pixels, runner: Runner | None = None) -> Any:
    """Wrap a batch in the Pending that rules read as their frame. It has no value range: Kornia's formulas clamp."""
    form = form_of("image", type_of(pixels), tuple(pixels.shape[-3:]), True, False, None)
    return _pending("image", _batched(pixels), form, runner)


def _pending(name: str, pixels: Pixels, form: Form, runner: Any) -> Pending:
    batch = Pending(name, permuted(pixels, (0, 2, 3, 1)), form, runner, None)
    batch.is_batch = True
    return batch


class Batch:
    """A call's targets, and the steps that each sample has yet to take."""

    def __init__(self, values: Sequence[Any], keys: Keys, runner: Runner) -> None:
        self.values = values
        self.keys = keys
        self.runner = runner
        self.image = values[keys.index("input")]
        self.frame = frame_of(self._borrowed(self.image), runner)
        self.count = len(self.frame.source)
        self.keepdim = True
        self.moves = self.has_members = False
        self.steps: list[list[Step]] = [[] for _ in range(self.count)]
        self.frame.item_steps = self.steps
        self.mask_steps: list[list[Step]] = [[] for _ in range(self.count)] if "mask" in keys else []
        # Before 0.9, Kornia samples a picture up to half a pixel away from where it puts boxes and keypoints.
        apart = BEFORE_0_9 and any(is_boxes(key) or is_points(key) for key in keys)
        self.object_steps: list[list[Step]] = [[] for _ in range(self.count)] if apart else self.steps

    def add(self, leaf: Augmentation, rng: Rng) -> None:
        """Draw an augmentation for each sample, and add its steps."""
        self.keepdim &= leaf.keepdim
        self.has_members = True
        try:
            self._draw(leaf, rng)
        except (ValueError, OverflowError) as error:
            raise ValueError(f"{leaf._name}: {error}") from error

    def _borrowed(self, tensor: torch.Tensor) -> Pixels:
        """Return the tensor as the runner takes it: as a NumPy view, unless the runner works on tensors."""
        return tensor.numpy() if tensor.is_cpu and not self.runner.wants_tensors else tensor

    def _draw(self, leaf: Augmentation, rng: Rng) -> None:
        frame = self.frame
        draws = leaf.draws(rng, frame, self.count)
        last = self._extend(self.steps, leaf, leaf.settings, draws)
        if self.mask_steps and leaf._name in MASKING:
            self._extend(self.mask_steps, leaf, leaf.mask_settings, draws)
        if leaf._name in MOVING:
            self.moves = True
            if self.object_steps is not self.steps:
                self._extend(self.object_steps, leaf, leaf.object_settings, draws)
            if type(last) is Map and last.canvas != frame.canvas:
                if None in draws:
                    raise ValueError("it changes the size, so it must apply to all the samples of a batch or to none")
                frame.canvas = last.canvas

    def _extend(
        self, programs: list[list[Step]], leaf: Augmentation, settings: Config, draws: Sequence[Params | None]
    ) -> Step | None:
        """Append the steps of each sample's draw to that sample's program. Return the last step that was added."""
        steps_of = leaf._rule.apply
        frame = self.frame
        name = leaf._name
        step = None
        for program, params in zip(programs, draws):
            if params is not None:
                for step in steps_of(settings, params, frame):
                    step.by = name
                    program.append(step)
        return step

    def _images(self, image: torch.Tensor) -> torch.Tensor:
        """Compute the result for one of the call's images."""
        images = self.frame
        if image is not self.image:
            images = copy(images)
            images.notes = None
            images.source = permuted(_batched(self._borrowed(image)), (0, 2, 3, 1))
        result = images.computed()
        return to_tensor(result[(0,) * (4 - image.ndim)] if self.keepdim else result)

    def _masks(self, mask: torch.Tensor, programs: list[list[Step]]) -> torch.Tensor:
        """Compute the result for one of the call's masks.

        A mask of three axes lists samples if it has one entry or one for each sample, and otherwise channels. A single
        mask serves all the samples.
        """
        count = len(programs)
        by_sample = mask.ndim == 2 or (mask.ndim == 3 and len(mask) in (1, count))
        stack = _batched(mask[..., None, :, :] if by_sample else mask)
        if not mask.is_floating_point() and any(map(_computes_labels, programs)):
            stack = stack.double()
        pixels = self._borrowed(stack if len(stack) == count else stack.expand(count, -1, -1, -1))
        form = Form(self.frame.start.canvas, pixels.shape[1], Encoding.of(type_of(pixels), None))
        masks = _pending("mask", pixels, form, self.runner)
        masks.options = MASKS
        masks.item_steps = programs
        masks.canvas = self.frame.canvas
        result = to_tensor(masks.computed()).to(mask.dtype)
        if not self.keepdim:
            return result
        if count == 1:
            return result[(0,) * (4 - mask.ndim)]
        return result[:, 0] if by_sample else result

    def _matrices(self, like: Foreign) -> torch.Tensor:
        """Return each sample's matrix from old pixel indices to new ones, on the device of `like`."""
        matrices = []
        for steps in self.object_steps:
            matrix = _TO_INDICES
            for step in steps:
                if type(step) is Map:
                    matrix = multiply(matrix, step.matrix)
            matrices.append(invert(multiply(matrix, _TO_POSITIONS)))
        dtype = torch.promote_types(like.dtype, torch.float32)
        stack = torch.from_numpy(np.array(matrices).reshape(-1, 3, 3)).to(dtype)
        return stack if like.device.type == "cpu" else transferred([stack], like.device)[0]

    def _applied(self, value: Any, key: str) -> Any:
        """Compute the result for one argument of the call, whose kind is `key`."""
        if key == "input":
            return self._images(value)
        if key == "mask":
            if type(value) is list:
                return [self._masks(mask, [steps]) for mask, steps in zip(value, self.mask_steps)]
            return self._masks(value, self.mask_steps)
        if is_boxes(key):
            return value.transform_boxes(self._matrices(value)) if self.moves else value.clone()
        if is_points(key):
            return value.transform_keypoints(self._matrices(value)) if self.moves else value.clone()
        return value

    def results(self, notes: list[str] | None) -> list[Any]:
        """Compute the result for each argument of the call."""
        self.frame.notes = notes
        return list(map(self._applied, self.values, self.keys))


def _computes_labels(steps: Steps) -> bool:
    """Whether values may arise that a mask's own type can't hold. Kornia computes in floats, and casts back."""
    return any(type(step) is Map and (step.fill_mask or step.mask_kernel not in (None, "nearest")) for step in steps)
