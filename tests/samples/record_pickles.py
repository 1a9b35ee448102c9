"""Pickle a used pipeline for each transform, with its next result: `python -m tests.samples.record_pickles FILE`."""

import copy
import gzip
import pickle
import sys
from pathlib import Path

import warpfold as wf

from tests.samples.record_replays import ROWS, summary, targets

if __name__ == "__main__":
    stored = {}
    for name in sorted(ROWS.keys() - {"TextImage"}):  # it holds a font's path
        pipeline = wf.Compose([wf.OneOf([ROWS[name].make()], p=1)], wf.BboxParams("coco"), seed=1, antialias=True)
        pipeline(**targets(name))
        stored[name] = pipeline, summary(copy.deepcopy(pipeline)(**targets(name)))
    Path(sys.argv[1]).write_bytes(gzip.compress(pickle.dumps(stored, 4), mtime=0))
