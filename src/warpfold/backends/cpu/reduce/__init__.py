"""Stages that reduce pixels to statistics, and compute tables from those."""
