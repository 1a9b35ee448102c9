"""Transforms that torchvision and timm have and Albumentations lacks, under their names and with their meaning."""

__all__: list[str] = []
