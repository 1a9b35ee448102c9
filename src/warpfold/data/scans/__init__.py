"""Datasets of NIfTI scans."""
