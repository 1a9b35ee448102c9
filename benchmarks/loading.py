"""From JPEG files to batches on all cores, against torch's DataLoader with its best decoder and count of workers."""

import itertools
import json
import pickle
import tempfile
import time
from functools import partial
from pathlib import Path

import albumentations
import cv2
import numpy as np
import simplejpeg
import torch
import torchvision
from albumentations.pytorch import ToTensorV2
from PIL import Image
from torchvision.transforms import v2

import warpfold as wf
from warpfold.backends import usable_cores

from .recipes import CORE, Recipe
from .timing import mean_times, print_table, resident

BATCH, COUNT, SECONDS, TURNS = 32, 2048, 1.5, 10
DECODERS = {
    "simplejpeg": lambda path: simplejpeg.decode_jpeg(Path(path).read_bytes()),
    "OpenCV": lambda path: cv2.imread(path, cv2.IMREAD_COLOR_RGB),
    "Pillow": lambda path: Image.open(path).convert("RGB"),
    "torchvision": torchvision.io.decode_image,
}


def dataset_of(folder, size, count=COUNT, boxes=12, targets=("bboxes", "labels")):
    """Four photographs at quality 90, listed over and over."""
    samples, document = Recipe(size, [], boxes=boxes).samples(), {"images": [], "annotations": []}
    for place, sample in enumerate(samples):
        Image.fromarray(sample["image"]).save(Path(folder, f"{place}.jpg"), quality=90)
    for id, (place, sample) in zip(range(count), itertools.cycle(enumerate(samples))):
        document["images"].append({"id": id, "file_name": f"{place}.jpg", "height": size[0], "width": size[1]})
        for (x0, y0, x1, y1), label in zip(sample["bboxes"].tolist(), sample["labels"].tolist()):
            ring = [x0, y0, x1, y0, x1, y1, x0, y1]
            entry = {"image_id": id, "category_id": label, "bbox": [x0, y0, x1 - x0, y1 - y0], "segmentation": [ring]}
            document["annotations"].append(entry)
    Path(folder, "annotations.json").write_text(json.dumps(document))
    return partial(wf.CocoDataset, Path(folder, "annotations.json"), targets=targets)


class Peer(torch.utils.data.Dataset):
    """Its labels are in memory beforehand."""

    def __init__(self, dataset, decode, augment):
        self.items, self.decode, self.augment = list(map(dataset.undecoded, range(len(dataset)))), decode, augment

    def __len__(self):
        return len(self.items)

    def read(self, index):
        return {**self.items[index], "image": self.decode(self.items[index]["image"])}

    def __getitem__(self, index):
        return self.augment(self, index)


def _collated(items):
    return {
        name: (torch.utils.data.default_collate if name == "image" else list)([item[name] for item in items])
        for name in items[0]
    }


def _core(library, name):
    boxes = library.BboxParams("coco", ["labels"], min_visibility=0.1) if CORE[name].boxes else None
    last = ToTensorV2() if library is albumentations else wf.ToTensorV2()
    return library.Compose([*(getattr(library, kind)(**given) for kind, given in CORE[name].transforms), last], boxes)


def _their_core(name):
    pipeline = _core(albumentations, name)
    return lambda peer, index: pipeline(**peer.read(index))


def _their_dino():
    def view(size, scale, blur, solarize=0):
        crop = v2.RandomResizedCrop(size, scale, interpolation=v2.InterpolationMode.BICUBIC)
        colour = v2.RandomApply([v2.ColorJitter(0.4, 0.4, 0.2, 0.1)], 0.8), v2.RandomGrayscale(0.2)
        rest = v2.RandomApply([v2.GaussianBlur(9)], blur), v2.RandomSolarize(128, solarize), v2.ToImage()
        end = v2.ToDtype(torch.float32, True), v2.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
        return v2.Compose([crop, v2.RandomHorizontalFlip(), *colour, *rest, *end, v2.ToPureTensor()])

    views = [view(224, (0.32, 1), 0), view(224, (0.32, 1), 0.9, 0.2), *[view(96, (0.05, 0.32), 0.5)] * 8]
    return lambda peer, index: {"image": [view(image) for image in [peer.read(index)["image"]] for view in views]}


def _their_yolo():
    """Its mosaic is a grid of the same four pictures. It warps the whole canvas, having no warp to another size."""
    a = albumentations
    warp = a.Affine((0.5, 1.5), translate_px=(-64, 64), keep_ratio=True, fill=114, p=1)
    geometry = (
        a.Mosaic((2, 2), (1280, 1280), (640, 640), fit_mode="contain", fill=114, p=1),
        warp,
        a.CenterCrop(640, 640),
    )
    colour = (
        a.Blur(p=0.01),
        a.MedianBlur(p=0.01),
        a.ToGray(p=0.01),
        a.CLAHE(p=0.01),
        a.HueSaturationValue(3, 90, 50, p=1),
    )
    boxes = a.BboxParams("coco", ["labels"], 0, 0.1, 2, 2, max_accept_ratio=100)
    pipeline = a.Compose([*geometry, *colour, a.HorizontalFlip(), ToTensorV2()], boxes)

    def augment(peer, index):
        result = pipeline(
            **peer.read(index), mosaic_metadata=[peer.read((index + offset) % len(peer)) for offset in (1, 2, 3)]
        )
        return {name: result[name] for name in ("image", "bboxes", "labels")}

    return augment


def _rate(loader):
    """Images per second, once the workers run and what was made ahead is used up.

    Batches that are made at once arrive together, so only whole rounds count. Our loader makes two at once.
    """
    batches, at_once = itertools.chain.from_iterable(itertools.repeat(loader)), getattr(loader, "num_workers", 2)
    for _ in range(4):
        next(batches)
    count, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < SECONDS or count % at_once:
        next(batches)
        count += 1
    return count * BATCH / elapsed


def report(*names):
    cv2.setNumThreads(0)
    torch.set_num_threads(1)
    arrays, labelled, cores, rows = ("simplejpeg", "OpenCV"), ("bboxes", "labels"), usable_cores(), []
    cases = {
        "Imagenet": ((375, 500), (), _core(wf, "imagenet"), "Albumentations", _their_core("imagenet"), arrays),
        "Detr4": ((640, 640), labelled, _core(wf, "detr4"), "Albumentations", _their_core("detr4"), arrays),
        "DINOv2": ((375, 500), (), wf.recipes.dinov2(), "torchvision", _their_dino(), ("Pillow", "torchvision")),
        "YOLO": ((480, 640), labelled, wf.recipes.yolo(), "Albumentations", _their_yolo(), arrays),
    }
    for name in names or cases:
        size, targets, ours, library, theirs, decoders = cases[name]
        with tempfile.TemporaryDirectory() as folder:
            dataset = dataset_of(folder, size, targets=targets)()
            peers = {
                f"{library}, {decoder}, {workers} workers": torch.utils.data.DataLoader(
                    Peer(dataset, DECODERS[decoder], theirs), BATCH, True, num_workers=workers, collate_fn=_collated
                )
                for decoder, workers in itertools.product(decoders, (cores, cores + 1))
            }
            best, loader = max(peers, key=lambda peer: _rate(peers[peer])), wf.Loader(dataset, ours, BATCH)
            sum(1 for _ in loader)  # a rare transform compiles when it first fires
            fast, slow = np.mean([(_rate(loader), _rate(peers[best])) for _ in range(TURNS)], axis=0)
        rows.append([name, f"{fast:,.0f}", f"{slow:,.0f}", best, f"{fast / slow:.1f}x"])
    print_table(
        f"From files to batches on {cores} cores: images per second",
        ["recipe", "warpfold", "peer", "its best setting", "speed-up"],
        rows,
    )


def decoders():
    with tempfile.TemporaryDirectory() as folder:
        path = dataset_of(folder, (375, 500), 4)().path(0)
        small = wf.Compose([wf.Resize(64, 64)])
        calls = {name: [partial(decoder, path)] for name, decoder in DECODERS.items()}
        for reduced in (False, True):
            calls[f"to 64x64, reduced={reduced}"] = [
                lambda choice=reduced: small(image=wf.ImageFile(path, reduced=choice))
            ]
        times = mean_times(calls, warm_up=0.2)
    print_table("Decoding a 375x500 JPEG: microseconds", list(times), [[f"{taken:.0f}" for taken in times.values()]])


def _private():
    lines = Path("/proc/self/smaps_rollup").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("Private_Dirty")) / 1e3


def _growth_in_a_worker(dataset):
    """Megabytes that a forked worker copies or allocates while it reads the labels of every item."""

    def read_all(_):
        before = _private()
        for index in range(len(dataset)):
            dataset.undecoded(index)
        return _private() - before

    return next(iter(torch.utils.data.DataLoader([0], num_workers=1, collate_fn=read_all)))


def scaling():
    rows = []
    for count in (2_000, 20_000):
        with tempfile.TemporaryDirectory() as folder:
            opener, start = dataset_of(folder, (64, 64), count, 50, ("labels", "polygons")), time.perf_counter()
            dataset, opened = opener(), time.perf_counter() - start
            loader, times, sizes = wf.Loader(opener(targets=()), wf.recipes.imagenet(32), 256), [], []
            for _ in range(11):
                start = time.perf_counter()
                sum(1 for _ in loader)
                times.append(time.perf_counter() - start)
                sizes.append(resident("VmRSS") / 1e6)
            index = f"{opened:.1f}", f"{len(pickle.dumps(dataset)) / 1e6:.0f}", f"{_growth_in_a_worker(dataset):.1f}"
            rows.append(
                [f"{count:,}", f"{count * 50:,}", *index, f"{np.mean(times[1:]):.2f}", f"{sizes[-1] - sizes[0]:+.1f}"]
            )
    header = [
        "images",
        "annotations",
        "opening, s",
        "index, MB",
        "a worker grows, MB",
        "epoch, s",
        "ten epochs add, MB",
    ]
    print_table("Larger datasets", header, rows)
