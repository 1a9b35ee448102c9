"""Generated scans with labels."""

from functools import cache

import numpy as np
from scipy import ndimage


@cache
def phantom(shape=(14, 17, 21), channels=1, seed=0):
    """A bright body with three organs and some texture, channels last and within 0..255, and its label map."""
    rng = np.random.default_rng(seed)
    grid = np.stack(np.meshgrid(*(np.linspace(-1, 1, side, dtype=np.float32) for side in shape), indexing="ij"), -1)
    labels = np.zeros(shape, np.int16)
    for label, centre in enumerate([(-0.3, -0.3, 0), (0.1, 0.1, 0.1), (0.3, -0.1, -0.4)], 1):
        labels[np.linalg.norm(grid - np.float32(centre), axis=-1) < 0.42] = label
    tissue = np.where(labels, rng.uniform(90, 200, (channels, 4))[:, labels], 60)
    texture = ndimage.gaussian_filter(rng.normal(0, 60, tissue.shape), (0, 1, 1, 1))
    volume = np.clip(tissue + texture, 0, 255) * (np.linalg.norm(grid, axis=-1) < 1.05)
    return np.moveaxis(volume, 0, -1).astype(np.float32, order="C"), labels


def planar(volume):
    """A fresh tensor, channels first."""
    import torch

    return torch.tensor(np.moveaxis(volume, -1, 0).copy())
