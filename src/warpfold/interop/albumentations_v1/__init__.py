"""Albumentations 1.x: the conversions of its arguments, its ways of drawing, and the classes that it lost."""
