"""Pipelines as files: our own, Albumentations' and SmaugLab's."""
