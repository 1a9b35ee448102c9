"""Padding a batch's pictures to one size, at the bottom and the right."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...compose import Compose
from ...targets import STACKS
from ...targets.aliases import Given
from ...targets.annotations.box_formats import FORMATS
from ...targets.arrays.tensors import is_tensor

Size = tuple[int, int]
"""(height, width)."""


def size_of(image: Given) -> Size:
    """Return the size of a tensor, whose channels come first, or of an array or a PIL image."""
    height, width = image.shape[-2:] if is_tensor(image) else np.shape(image)[:2]
    return height, width


def common_size(sizes: Sequence[Size], multiple: int = 1) -> Size:
    """Return the smallest size that holds all of these, and whose sides are multiples of `multiple`."""
    height, width = (-(-max(sides) // multiple) * multiple for sides in zip(*sizes))
    return height, width


def validity(sizes: Sequence[Size], size: Size) -> np.ndarray:
    """Return a bool for each pixel of each padded picture, which is False in the padding."""
    valid = np.zeros((len(sizes), *size), bool)
    for plane, (height, width) in zip(valid, sizes):
        plane[:height, :width] = True
    return valid


def stacked(pictures: Given, sizes: Sequence[Size], size: Size, first_axis: int = 0) -> Given:
    """Return the pictures as one stack, padded with zeros from their `sizes` to `size`.

    Their height and width are the first two neighbouring axes from `first_axis` on that have those lengths.
    """
    if not isinstance(pictures, list) and sizes[0] == size:
        return pictures
    pictures = [picture if is_tensor(picture) else np.asarray(picture) for picture in pictures]
    first = pictures[0]
    axis = next((at for at in range(first_axis, first.ndim) if tuple(first.shape[at : at + 2]) == sizes[0]), None)
    if axis is None:
        raise ValueError(f"its shape is {tuple(first.shape)}, but the image's size is {sizes[0]}")
    shape = len(pictures), *first.shape[:axis], *size, *first.shape[axis + 2 :]
    whole = first.new_zeros(shape) if is_tensor(first) else np.zeros(shape, first.dtype)
    for target, picture, (height, width) in zip(whole, pictures, sizes):
        window = target[(*[slice(None)] * axis, slice(height), slice(width))]
        if (window.shape, window.dtype) != (picture.shape, picture.dtype):
            raise ValueError("the samples differ in their type or their channels")
        window[...] = picture
    return whole


def padded(results: dict[str, Any], pipeline: Compose, multiple: int, channels_last: bool) -> dict[str, Any]:
    """Return a pipeline's results for a batch with their pictures padded to one size, and with the key "valid"."""
    if results.get("image") is None:
        raise ValueError("pad: it needs items with an image")
    sizes = list(map(size_of, results["image"]))
    size = common_size(sizes, multiple)
    shares = [(width / size[1], height / size[0]) for height, width in sizes]
    boxes = pipeline.bbox_params
    done = {**results, "valid": validity(sizes, size)}
    for name, role in pipeline._roles().items():
        if (column := results.get(name)) is None:
            continue
        try:
            if role == "image":
                done[name] = _stacked_images(column, sizes, size, channels_last)
            elif role == "mask":
                done[name] = stacked(column, sizes, size)
            elif role == "masks":
                done[name] = [_padded_masks(masks, given, size) for masks, given in zip(column, sizes)]
            elif role in STACKS:
                raise ValueError("only images and their masks can be padded")
            elif role == "bboxes" and boxes and FORMATS[boxes.format][0]:
                done[name] = [_scaled(rows, share * 2) for rows, share in zip(column, shares)]
            elif role == "obboxes" and boxes and boxes.obb_format == "yolo":
                done[name] = [_scaled(rows, share * 4) for rows, share in zip(column, shares)]
        except ValueError as error:
            raise ValueError(f"pad: {name}: {error}") from None
    return done


def _stacked_images(images: Given, sizes: Sequence[Size], size: Size, channels_last: bool) -> Given:
    first = images[0]
    if not is_tensor(first):
        return stacked(images, sizes, size)
    if channels_last and first.ndim == 3 and set(sizes) != {size}:
        return stacked([image.permute(1, 2, 0) for image in images], sizes, size).permute(0, 3, 1, 2)
    return stacked(images, sizes, size, first.ndim - 2)


def _padded_masks(masks: Given, given: Size, size: Size) -> Given:
    """Pad one sample's instance masks, which are a list or a stack."""
    if isinstance(masks, list | tuple):
        return [stacked([mask], [given], size)[0] for mask in masks]
    return stacked([masks], [given], size, 1)[0]


def _scaled(rows: Given, factors: tuple[float, ...]) -> Given:
    """Multiply the first columns of a table, whose others may hold labels."""
    count = len(factors)
    if isinstance(rows, list | tuple):
        return [[*(value * factor for value, factor in zip(row, factors)), *row[count:]] for row in rows]
    if len(rows):
        rows = rows.clone() if is_tensor(rows) else rows.copy()
        rows[:, :count] *= rows.new_tensor(factors) if is_tensor(rows) else np.array(factors)
    return rows
