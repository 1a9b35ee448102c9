"""Record what SmaugLab 2.0.0 makes of the cases.

It needs kornia below 0.9. Run `python -m tests.samples.record_smauglab`.
"""

import json
import tempfile
from pathlib import Path

import numpy as np
import torch
from smauglab.transforms.gpu.transforms import AugTransformsGPU

from tests.support.smauglab_cases import DRAWS, FIXED, RANDOM, config, features, sample, write_bank


def results(plain, count, folder):
    path = folder / f"{len(list(folder.iterdir()))}.json"  # SmaugLab caches configs by their path
    path.write_text(json.dumps(plain))
    augment = AugTransformsGPU(str(path))
    for _ in range(count):
        yield [tensor[0].numpy() for tensor in augment(*(torch.tensor(array)[None] for array in sample()))]


if __name__ == "__main__":
    torch.manual_seed(0)
    np.random.seed(0)
    with tempfile.TemporaryDirectory() as name:
        write_bank(bank := Path(name) / "bank.npz")
        recorded = {}
        for case, arguments in FIXED.items():
            ((volume, labels),) = results(config(case, arguments), 1, Path(name))
            recorded[f"fixed {case}"] = np.concatenate([volume, labels])[:, ::3, ::2, ::3]
        for case, arguments in RANDOM.items():
            draws = results(config(case, arguments, bank), DRAWS, Path(name))
            recorded[f"random {case}"] = np.float32([features(*draw) for draw in draws])
    np.savez_compressed(Path(__file__).parent / "recorded" / "smauglab.npz", **recorded)
