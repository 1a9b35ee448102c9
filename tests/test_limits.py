"""Hostile files and sizes get a quick, clear refusal. Each test runs under a cap on memory and time."""

import io
import struct
import sys
import zlib

import numpy as np
import pytest

import warpfold as wf

from tests.support.pictures import speckle

if sys.platform != "linux":
    pytest.skip("needs Linux's resource limits", allow_module_level=True)

from tests.support import fuzzing

IMAGE = speckle(40, 50, 3)


@pytest.mark.parametrize(
    ("kind", "count"), {"config": 400, "replay": 200, "coco": 250, "rle": 100, "yolo": 250}.items()
)
def test_damaged_files_are_read_or_refused(kind, count, tmp_path):
    assert list(fuzzing.faults(kind, range(count), tmp_path)) == []


def test_the_caps_hold(monkeypatch):
    monkeypatch.setattr(fuzzing, "SECONDS", 0.05)
    with pytest.raises(MemoryError), fuzzing.capped():
        np.empty(fuzzing.BYTES * 2, np.uint8)
    with pytest.raises(TimeoutError), fuzzing.capped():
        all(iter(lambda: True, False))


def png_of(width, height):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT" + zlib.compress(bytes(999))) + chunk(b"IEND")


def run(*transforms, **options):
    return wf.Compose(transforms, **options)(image=IMAGE)


def nested(depth):
    return '{"__warpfold__": 1, "transform": ' + '{"__class_fullname__": "Compose", "transforms": [' * depth


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
HUGE = wf.Resize(10**6, 10**6)
REFUSALS = {
    "side": (lambda: wf.Resize(2**23 + 1, 5), "Resize: height: must be at least 1 and at most 8388608"),
    "grown side": (lambda: run(wf.Pad(2**23), wf.CenterCrop(9, 9)), "Pad: a side of the canvas"),
    "output": (lambda: run(wf.Blur(p=1), HUGE), "Resize: .* 2,794 GiB, over the limit of 64 GiB"),
    "tensor": (lambda: run(HUGE, wf.ToTensorV2()), "Resize: .* over the limit of 64 GiB"),
    "batch": (lambda: wf.Compose([HUGE]).batch(image=IMAGE[None]), "over the limit of 64 GiB"),
    "between passes": (lambda: run(HUGE, wf.Blur(p=1), wf.Resize(9, 9)), "between its passes .* over the limit"),
    "before a survey": (lambda: run(HUGE, wf.Equalize(p=1), wf.Resize(9, 9)), "over the limit of 64 GiB"),
    "shift": (lambda: run(wf.Affine(translate_px=1e30, p=1)), "beyond 64 bits"),
    "decoded": (lambda: wf.Compose([])(image=png_of(50_000, 50_000)), "exceeds limit|over the limit"),
    "separable kernel": (lambda: wf.Blur((3, 8193)), "Blur: blur_limit: must be at most 8191"),
    "dense kernel": (lambda: wf.MedianBlur((3, 257)), "MedianBlur: blur_limit: must be at most 255"),
    "antialiasing": (
        lambda: run(wf.Affine(scale=0.01, rotate=9, border_mode="wrap", p=1), antialias=True),
        "Affine: its border repeats the picture over 1,000 times",
    ),
    "repeats": (
        lambda: wf.SomeOf([wf.SomeOf([wf.NoOp()], 200, replace=True)], 200, replace=True),
        "SomeOf: .* over 10,000 transforms",
    ),
    "nesting": (lambda: wf.load(io.StringIO(nested(100_000))), "nested over 100 deep"),
    "YAML nesting": (lambda: wf.load(io.StringIO("- " * 100_000)), "nested over 100 deep"),
    "aliases": (lambda: wf.load(io.StringIO(LAUGHS)), "line 1[0-9]: its aliases repeat over 100,000 values"),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_past_a_limit_comes_a_refusal(name):
    attempt, message = REFUSALS[name]
    with fuzzing.capped(), pytest.raises(ValueError, match=message):
        attempt()


def test_a_huge_canvas_that_is_cropped_costs_nothing():
    with fuzzing.capped():
        centre = run(wf.Resize(40 * 20_001, 50 * 20_001, "nearest"), wf.CenterCrop(2, 2))["image"]
    np.testing.assert_array_equal(centre, IMAGE[19:21, 24:26])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"canvas": [90, 9]}, "looks outside the picture"),
        ({"matrix": [1, 0]}, "matrix"),
        ({"canvas": [0, 9]}, "canvas"),
    ],
)
def test_a_damaged_record_reads_nothing_outside_the_image(change, message):
    record = wf.ReplayCompose([wf.RandomCrop(9, 9)])(image=IMAGE)["replay"]
    record["draws"][0]["steps"][0].update(change)
    with pytest.raises(ValueError, match=message):
        wf.ReplayCompose.replay(record, image=IMAGE)
