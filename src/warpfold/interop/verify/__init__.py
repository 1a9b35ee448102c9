"""Proof that a fused pipeline does what its original does."""

from .entry import check

__all__ = ["check"]
