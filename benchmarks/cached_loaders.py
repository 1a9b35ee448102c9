"""One entrant of `caching`. It times an epoch for each line that it reads.

Each function returns one that makes an epoch's batches of images.
"""

import os
import resource
import sys
import time
from pathlib import Path

BATCH, THREADS = 32, len(os.sched_getaffinity(0))
MEAN, STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)


def imagenet(folder, cache=None, longest_side=None):
    import warpfold as wf

    cache = cache and wf.Cache(folder / f"cache-{longest_side}", longest_side=longest_side and int(longest_side))
    loader = wf.Loader(wf.ClassFolders(folder / "images", classes=["train"]), wf.recipes.imagenet(), BATCH, cache=cache)
    return lambda: (batch["image"] for batch in loader)


def yolo(folder, cache=None):
    import warpfold as wf

    dataset = wf.YoloDataset(folder / "data.yaml", cache=cache and folder / cache)
    loader = wf.Loader(dataset, wf.recipes.yolo(), BATCH, collate_fn=wf.collate_ultralytics)
    return lambda: (batch["img"] for batch in loader)


def turboloader(folder, side=None):
    import turboloader

    source = str(folder / "images.tar")
    options = {"batch_size": BATCH, "image_size": 224, "shuffle": True, "train_aug": True}
    if side:
        turboloader.preprocess_to_tbl(source, table := str(folder / f"{side}.tbl"), int(side), num_workers=THREADS)
        loader = turboloader.TblRawImageLoader(table, hflip_prob=0.5, **options)
    else:
        options.update(num_workers=THREADS, output_format="pytorch", transform=turboloader.ImageNetNormalize())
        loader = turboloader.DataLoader(source, **options)
    epochs = iter(range(1000))

    def epoch():
        loader.set_epoch(next(epochs))
        return (images for images, _ in loader)

    return epoch


def dali(folder):
    from nvidia.dali import fn, pipeline_def, types

    @pipeline_def(batch_size=BATCH, num_threads=THREADS, device_id=None)
    def recipe():
        files, labels = fn.readers.file(file_root=str(folder / "images"), random_shuffle=True, name="files")
        crops = fn.decoders.image_random_crop(files, random_area=(0.08, 1), random_aspect_ratio=(3 / 4, 4 / 3))
        small = fn.resize(crops, size=(224, 224), antialias=False)
        flips = fn.random.coin_flip()
        return fn.crop_mirror_normalize(small, dtype=types.FLOAT, mean=MEAN, std=STD, mirror=flips), labels

    pipeline = recipe()
    pipeline.build()
    return lambda: (pipeline.run()[0].as_tensor() for _ in range(pipeline.epoch_size("files") // BATCH))


def ultralytics(folder, cache=False):
    """Its dataset is read in this process, which spares it the cost of sending batches from workers."""
    import torch
    from ultralytics.cfg import get_cfg
    from ultralytics.data import build_yolo_dataset

    torch.set_num_threads(1)
    about = {"names": {label: str(label) for label in range(80)}, "nc": 80, "channels": 3}
    dataset = build_yolo_dataset(get_cfg(overrides={"cache": cache}), str(folder / "images/train"), BATCH, about)
    if cache and dataset.cache != cache:
        raise RuntimeError("it found too little memory for its cache")
    loader = torch.utils.data.DataLoader(dataset, BATCH, True, collate_fn=dataset.collate_fn)
    return lambda: (batch["img"] for batch in loader)


def _spent():
    return time.process_time(), time.perf_counter(), resource.getrusage(resource.RUSAGE_SELF).ru_majflt


def main(folder, entrant, *arguments):
    epoch = globals()[entrant](Path(folder), *arguments)
    print("\nanswer: ready", flush=True)
    for _ in sys.stdin:
        before = _spent()
        shapes = [tuple(images.shape() if callable(images.shape) else images.shape) for images in epoch()]
        spent = [end - start for start, end in zip(before, _spent())]
        assert set(shapes) in ({(BATCH, 3, 224, 224)}, {(BATCH, 3, 640, 640)}), shapes
        print("\nanswer:", len(shapes) * BATCH, *spent, flush=True)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except Exception as error:
        print("\nanswer: failed", type(error).__name__, *str(error).split()[:60], flush=True)
