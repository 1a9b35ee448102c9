"""How replay-smauglab-N.json was made: `python -m tests.samples.record_smauglab_replays`, with a release that wrote
records of version N. It has the transforms that draw other numbers in each version."""

import json
from pathlib import Path

import numpy as np

import warpfold as wf

from tests.support.smauglab_cases import sample

CASES = {
    "palette": lambda: wf.RandomPaletteGPU(),
    "synthesis": lambda: wf.PaletteSynthesisGPU(refinement_partitioners=[{"type": "voronoi"}] * 2),
    "redistribution": lambda: wf.RandomRedistributeSegGPU(in_seg=0),
    "confined": lambda: wf.RandomRedistributeSegGPU(in_seg=1, retain_stats=False),
    "one-hot": lambda: wf.RandomRedistributeSegGPU(in_seg=0.5),
    "convolution": lambda: wf.RandomRandConvGPU(kernel_sizes=[3, 5], same_on_batch=True),
    "clamp": lambda: wf.RandomClampGPU(max_clamp_amount=0.3),
    "equalisation": lambda: wf.RandomHistogramEqualizationGPU(mix_prob=0.5, retain_stats=True),
    "affine": lambda: wf.RandomAffineGPU(p=1),
}


def targets(case):
    volume, labels = (np.moveaxis(array, 0, -1) for array in sample())
    return {"volume": volume, "mask3d": (labels == np.arange(4)).astype(np.uint8) if case == "one-hot" else labels}


def summary(result):
    return [round(float(value), 3) for value in result["volume"].ravel()[::149]]


if __name__ == "__main__":
    lines = []
    for case, make in CASES.items():
        result = wf.ReplayCompose([make()], seed=1)(**targets(case))
        lines.append(f'"{case}":' + json.dumps([result["replay"], summary(result)], separators=(",", ":")))
    path = Path(__file__).with_name(f"replay-smauglab-{result['replay']['__warpfold_replay__']}.json")
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")
