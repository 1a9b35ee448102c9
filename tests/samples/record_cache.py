"""Writes the sample of the cache's present version: `python -m tests.samples.record_cache`."""

import shutil
import tempfile
from pathlib import Path

import warpfold as wf
from warpfold.data.cache.folder import VERSION

from tests.support import datasets

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        datasets.scene(0)[0].save(file := Path(folder, "picture.png"))
        cache = wf.Cache(Path(folder, "cache"), longest_side=64, limit="1MB")
        list(wf.Loader([{"image": file.read_bytes(), "mask": file.read_bytes()}], wf.NoOp(), 1, cache=cache))
        shutil.make_archive(str(Path(__file__).with_name(f"cache-{VERSION}")), "zip", folder)
