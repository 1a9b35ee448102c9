"""Stages that change each pixel by itself: formulas, lookup tables and fills."""
