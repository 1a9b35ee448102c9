"""Albumentations' import path for ToTensorV2."""

from .transforms.colour import ToTensorV2

__all__ = ["ToTensorV2"]
