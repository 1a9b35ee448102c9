"""Albumentations' import path for ToTensorV2."""

from .transforms.normalize import ToTensorV2

__all__ = ["ToTensorV2"]
