"""Albumentations' import path for the transforms that make tensors."""

from .transforms.colour import ToTensorV2
from .transforms.volumes import ToTensor3D

__all__ = ["ToTensor3D", "ToTensorV2"]
