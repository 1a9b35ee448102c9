"""Running an untranslated transform in a pipeline that is called by keywords."""

from typing import Any

import numpy as np
import PIL.Image
import torch
from torchvision import tv_tensors
from torchvision.transforms import v2

from ....transforms.frame import Drawn, Frame
from ....transforms.rng import Rng
from ...fusing.rules import Untranslated
from ...fusing.seeding import globally_seeded, torch_seeded


def _wrapped(role: str, target: Any, width: int, height: int) -> Any:
    """Wrap a target as a TVTensor. Boxes come as shares of the canvas, keypoints as pixels, and further columns are
    labels.
    """
    if isinstance(target, torch.Tensor):
        return target.as_subclass(tv_tensors.Mask if role.startswith("mask") else tv_tensors.Image)
    if role == "image":
        return v2.functional.to_image(target)
    if role in ("mask", "masks"):
        planes = np.asarray(target)
        return tv_tensors.Mask(np.moveaxis(planes, -1, -3) if planes.ndim > 2 + (role == "masks") else planes)
    if role == "bboxes":
        corners = target[:, :4] * (width, height, width, height)
        return tv_tensors.BoundingBoxes(corners, format="XYXY", canvas_size=(height, width))
    if role == "keypoints" and getattr(target, "ndim", None) == 2 and hasattr(tv_tensors, "KeyPoints"):
        return tv_tensors.KeyPoints(target[:, :2], canvas_size=(height, width))
    raise ValueError(f"can't take {role}")


def _unwrapped(role: str, result: Any, lent: Any) -> Any:
    """Undo `_wrapped`: convert a result to the form of the target that was `lent`."""
    if isinstance(result, PIL.Image.Image):
        return np.array(result)
    if not isinstance(result, torch.Tensor):
        raise ValueError(f"returned a {type(result).__name__} for the {role}")
    if role in ("bboxes", "keypoints"):
        if len(result) != len(lent):
            raise ValueError(f"changed the number of {role}, whose labels can't follow")
        if role == "bboxes":
            sides = result.canvas_size[::-1] * 2
            result = v2.functional.convert_bounding_box_format(result, new_format="XYXY") / torch.tensor(sides)
        return np.hstack([result.numpy(), lent[:, result.shape[1] :]])
    if isinstance(lent, torch.Tensor):
        return result.as_subclass(torch.Tensor)
    planes = result.numpy()
    if np.ndim(lent) == 2 + (role == "masks") and (role != "image" or len(planes) == 1):
        return planes[0] if role == "image" else planes
    return np.ascontiguousarray(np.moveaxis(planes, -3, -1))


def call_by_keywords(member: Untranslated, rng: Rng, frame: Frame) -> None:
    """Run an untranslated transform on the sample of a call by keywords.

    A v2 transform gets every target, in a dict. Anything else gets only the image, as a tensor, and must keep its size
    if there are other targets.
    """
    native = member.native
    name = member._name
    data = frame.contents.open()
    drawn = Drawn(native, rng, frame.form, frame.depth)
    takes_all = isinstance(native, v2.Transform) and type(native) is not v2.Lambda
    roles = {key: role for key, role in data.roles.items() if takes_all or role == "image"}
    try:
        given = {key: _wrapped(role, data[key], *frame.canvas) for key, role in roles.items()}
        with (globally_seeded if member.seeded else torch_seeded)(rng.seed()):
            made = (
                native(given)
                if takes_all
                else {key: native(image.as_subclass(torch.Tensor)) for key, image in given.items()}
            )
        results = {key: _unwrapped(role, made[key], data[key]) for key, role in roles.items()}
        resized = any(v2.functional.get_size(made[key]) != [*frame.canvas[::-1]] for key in roles)
        if resized and len(roles) < len(data.roles):
            raise ValueError("changed the size of the image, and the other targets can't follow")
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from error
    moved = data.commit(name, results, moves=takes_all)
    if frame.log is not None:
        frame.log.append(drawn._replace(steps=None if moved else ()))
