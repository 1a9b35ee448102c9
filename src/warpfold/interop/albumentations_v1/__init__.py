"""Albumentations 1.x: its spellings, its ways of drawing, and the classes that it lost."""
