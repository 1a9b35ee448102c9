"""Decoded pixels on disk, in memory-mapped files that processes share."""
