"""How replay-1.json was made: `python -m tests.samples.record_replays`. Stored records must replay for good.

So a new version gets a new file, and this one is never made again.
"""

import json
import warnings
from pathlib import Path

import numpy as np

import warpfold as wf

from tests.catalogue import rows
from tests.catalogue.dropout import MASK_ROWS
from tests.catalogue.volumes import VOLUME_ROWS
from tests.support.pictures import photo, speckle

PATH = Path(__file__).with_name("replay-1.json")
ROWS = {row.name: row for row in reversed([*rows(), *MASK_ROWS, *VOLUME_ROWS])}


def targets(name):
    if ROWS[name] in VOLUME_ROWS:
        return {"volume": speckle(9, 12, 17, 3)}
    return {"image": photo(), "mask": photo()[..., 0] // 64, **ROWS[name].data}


def summary(result):
    """The shape, and means of a few scattered values, which another draw changes and another rounding hardly does."""
    picture = np.asarray(result["image" if "image" in result else "volume"])
    combs = [picture.ravel()[start :: picture.size // 48 | 1] for start in range(0, 35, 7)]
    return list(picture.shape), [round(float(comb.mean()), 1) for comb in combs]


def _recorded(name):
    """With the default arguments where they will do, since those leave the most to chance."""
    try:
        return wf.ReplayCompose([getattr(wf, name)(p=1)], seed=0)(**targets(name))
    except (TypeError, ValueError, UserWarning):
        return wf.ReplayCompose([ROWS[name].make()], seed=0)(**targets(name))


if __name__ == "__main__":
    import albumentations

    warnings.simplefilter("error", UserWarning)
    lines = []
    for name in sorted((ROWS.keys() & dir(albumentations)) - {"TextImage"}):  # its record holds a font's path
        result = _recorded(name)
        lines.append(f'"{name}":' + json.dumps([result["replay"], *summary(result)], separators=(",", ":")))
    PATH.write_text("{\n" + ",\n".join(lines) + "\n}\n")
