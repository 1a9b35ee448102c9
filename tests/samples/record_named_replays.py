"""How replay-3.json was made: `python -m tests.samples.record_named_replays`. It is never made again."""

import json

import warpfold as wf

from tests.samples.record_replays import PATH, summary, targets

NAMES = (
    "Affine",
    "CoarseDropout",
    "ColorJitter",
    "GaussNoise",
    "PlasmaShadow",
    "RandomRain",
    "Rotate",
    "ThinPlateSpline",
)

if __name__ == "__main__":
    lines = []
    for name in NAMES:
        arguments = {"rotate": (-30, 30), "scale": (0.8, 1.2)} if name == "Affine" else {}
        result = wf.ReplayCompose([getattr(wf, name)(**arguments, p=1)], seed=0)(**targets(name))
        lines.append(f'"{name}":' + json.dumps([result["replay"], *summary(result)], separators=(",", ":")))
    PATH.with_name("replay-3.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
