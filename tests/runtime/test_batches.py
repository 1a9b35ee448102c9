"""`Compose.batch`: sample i is the single call with key i."""

import gc
import multiprocessing
import pickle
import subprocess
import sys
import threading
import weakref

import numpy as np
import PIL.Image
import pytest
import torch
from torchvision import tv_tensors

import warpfold as wf
from warpfold.backends import spread, usable_cores
from warpfold.runtime.batch import Member

from tests.support.devices import DEVICE, on_device
from tests.support.pictures import photo, speckle

pytestmark = pytest.mark.device
COUNT = 7
BOXES = [[[5, 6, 30, 20], [22, 3, 38, 29]][: index % 3] for index in range(COUNT)]
LABELS = [["cat", "dog"][: len(boxes)] for boxes in BOXES]
ENGINES = [("cpu", 1), ("cpu", 3), ("array", 2), ("triton", 1)]


def augment(*more, **options):
    transforms = [
        wf.HorizontalFlip(),
        wf.Affine(rotate=(-20, 20), fill_mask=9, p=0.7),
        wf.RandomResizedCrop((20, 24), (0.5, 1)),
        wf.ColorJitter(),
        wf.GaussianBlur((3, 3), p=0.3),
        *more,
        wf.Normalize(),
    ]
    return wf.Compose(transforms, wf.BboxParams("pascal_voc", ["labels"]), seed=1, **options)


def pictures(ragged=False):
    images = [photo(31 + index * ragged, 40) ^ np.uint8(index) for index in range(COUNT)]
    return images, [image[..., 0] // 64 for image in images]


def tensors(engine, images, masks):
    device = "cpu" if engine == "cpu" else DEVICE
    return [on_device(image).to(device) for image in images], [on_device(mask, False).to(device) for mask in masks]


def assert_each_is_the_single_call(pipeline, data, keys, result):
    for index, key in enumerate(keys):
        alone = pipeline(**{name: column[index] for name, column in data.items()}, key=key)
        for name, expected in alone.items():
            got = result[name][index]
            if isinstance(expected, torch.Tensor):
                assert torch.equal(got, expected)
            else:
                np.testing.assert_equal(got, expected)


@pytest.mark.parametrize("ragged", [False, True])
@pytest.mark.parametrize(("engine", "threads"), ENGINES)
def test_tensors(engine, threads, ragged):
    images, masks = tensors(engine, *pictures(ragged))
    if not ragged:
        images, masks = torch.stack(images), torch.stack(masks)
    data, keys = {"image": images, "mask": masks, "bboxes": BOXES, "labels": LABELS}, [(2, i) for i in range(COUNT)]
    pipeline = augment(backend=engine)
    result = pipeline.batch(**data, keys=keys, threads=threads, note=(note := object()))
    assert result.pop("note") is note
    assert (result["image"].shape, result["mask"].shape) == ((COUNT, 3, 20, 24), (COUNT, 20, 24))
    assert result["image"].is_contiguous()
    assert_each_is_the_single_call(pipeline, data, keys, result)


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_arrays_with_and_without_tapes(threads):
    images, masks = (np.array(column * 9) for column in pictures())
    data, pipeline = {"image": images, "mask": masks}, augment(wf.Equalize(p=0.2), wf.ImageCompression(p=0.2))
    for _ in range(2):
        result = pipeline.batch(**data, keys=np.arange(len(images)), threads=threads)
        assert (type(result["image"]), result["image"].shape) == (np.ndarray, (63, 20, 24, 3))
        assert_each_is_the_single_call(pipeline, data, range(len(images)), result)


@pytest.mark.parametrize(("engine", "threads"), ENGINES)
def test_transforms_that_need_the_host(engine, threads):
    images, masks = map(torch.stack, tensors(engine, *pictures()))
    transforms = [
        wf.HorizontalFlip(),
        wf.Equalize(),
        wf.CropNonEmptyMaskIfExists(16, 16),
        wf.ImageCompression(),
        wf.Lambda(image=lambda image, **_: image // 2, p=0.5),
        wf.VerticalFlip(),
    ]
    pipeline, data = wf.Compose(transforms, sided_ids={"mask": [(1, 2)]}), {"image": images, "mask": masks}
    pipeline.backend = engine
    result = pipeline.batch(**data, keys=range(COUNT), threads=threads)
    assert_each_is_the_single_call(pipeline, data, range(COUNT), result)
    pipeline.backend = "cpu"
    expected = pipeline.batch(image=images.cpu(), mask=masks.cpu(), keys=range(COUNT))
    assert torch.equal(result["mask"].cpu(), expected["mask"])
    assert (result["image"].cpu().float() - expected["image"]).abs().mean() < 0.1


@pytest.mark.parametrize(("engine", "threads"), ENGINES)
def test_results_of_several_sizes_are_a_list(engine, threads):
    images, _ = tensors(engine, *pictures())
    pipeline, data = wf.Compose([wf.RandomScale(0.3, p=0.5)], backend=engine), {"image": torch.stack(images)}
    result = pipeline.batch(**data, keys=range(COUNT), threads=threads)
    assert type(result["image"]) is list
    assert_each_is_the_single_call(pipeline, data, range(COUNT), result)


@pytest.mark.parametrize(("engine", "threads"), ENGINES)
def test_clips_volumes_and_stacks_of_masks(engine, threads):
    device = "cpu" if engine == "cpu" else DEVICE
    stack = torch.from_numpy(speckle(3, 2, 4, 9, 10)).to(device)
    data = {"images": stack.transpose(1, 2), "volume": stack, "masks": [stack[0, 0, :count] for count in (2, 2, 2)]}
    pipeline = wf.Compose([wf.Rotate(p=1), wf.RandomCrop3D((3, 9, 10)), wf.RandomGamma(p=1)], backend=engine)
    result = pipeline.batch(**data, keys=["a", "b", "c"], threads=threads)
    assert (result["volume"].shape, type(result["masks"])) == ((3, 2, 3, 9, 10), list)
    assert_each_is_the_single_call(pipeline, data, "abc", result)


def test_what_comes_in_comes_out():
    images, _ = pictures()
    flip = wf.Compose([wf.HorizontalFlip(p=1)])
    pillows = flip.batch(image=[PIL.Image.fromarray(image) for image in images])["image"]
    assert [type(image) for image in pillows] == [PIL.Image.Image] * COUNT
    np.testing.assert_equal(np.stack(pillows), np.array(images)[:, :, ::-1])
    given = tv_tensors.Image(torch.stack(tensors("cpu", images, [])[0]))
    assert type(result := flip.batch(image=given)["image"]) is tv_tensors.Image
    delivered = wf.Compose([flip, wf.ToTensorV2()]).batch(image=images)["image"]
    assert type(delivered) is torch.Tensor
    assert torch.equal(delivered, result)
    assert flip.batch(image=np.array(images)[..., 0])["image"].shape == (COUNT, 31, 40)


def test_draws_without_keys_differ_unless_same_on_batch():
    images = np.array([photo(31, 40)] * COUNT)
    first, second = (augment().batch(image=images)["image"] for _ in range(2))
    assert (first == second).all()
    assert len({image.tobytes() for image in first}) == COUNT
    same = augment().batch(image=images, same_on_batch=True, keys=range(5, 5 + COUNT))["image"]
    assert (same == augment()(image=images[0], key=5)["image"]).all()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize(("engine", "threads"), ENGINES)
def test_short_floats_and_channels_last(engine, threads, dtype):
    images, masks = map(torch.stack, tensors(engine, *pictures()))
    pipeline, data = augment(backend=engine), {"image": images, "mask": masks, "keys": range(COUNT)}
    full = pipeline.batch(**data)
    with torch.autocast(DEVICE.type, torch.bfloat16):
        short = pipeline.batch(**data, dtype=dtype, channels_last=True, threads=threads)
        assert torch.equal(pipeline.batch(**data)["image"], full["image"])
    assert short["image"].is_contiguous(memory_format=torch.channels_last)
    assert torch.equal(short["mask"], full["mask"])
    assert (short["image"] != full["image"].to(dtype)).float().mean() < 1e-3
    torch.testing.assert_close(short["image"], full["image"].to(dtype))


@pytest.mark.parametrize("engine", ["cpu", "array", "triton"])
def test_bfloat16_comes_back_as_it_was(engine):
    images = torch.stack(tensors(engine, *pictures())[0]).bfloat16() / 255
    flip = wf.Compose([wf.VerticalFlip(p=1)], backend=engine)
    assert torch.equal(flip.batch(image=images)["image"], images.flip(-2))
    assert torch.equal(flip(image=images[0])["image"], images[0].flip(-2))
    assert flip.batch(image=images, dtype="float32")["image"].dtype == torch.float32


@pytest.mark.parametrize("engine", ["cpu", "array", "triton"])
def test_out_is_written_only_if_every_sample_fits(engine):
    images = torch.stack(tensors(engine, *pictures())[0])
    out, pipeline = torch.zeros(COUNT, 3, 20, 24, device=images.device), augment(backend=engine)
    with pytest.raises(ValueError, match="sample 6: bboxes"):
        pipeline.batch(image=images, bboxes=[*BOXES[:-1], [[9, 9, 2, 2]]], labels=[*LABELS[:-1], [1]], out=out)
    assert not out.any()
    assert pipeline.batch(image=images, out=out, keys=range(COUNT))["image"] is out
    assert torch.equal(out, pipeline.batch(image=images, keys=range(COUNT))["image"])
    with pytest.raises(ValueError, match="shares memory with image"):
        wf.Compose([], backend=engine).batch(image=images, out=images)


def test_each_sample_has_its_own_metadata_and_record():
    images, _ = pictures()
    pipeline = wf.ReplayCompose([wf.HistogramMatching(p=1), wf.Rotate()])
    data = {"image": images, "hm_metadata": [[image] for image in reversed(images)]}
    result = pipeline.batch(**data, keys=range(COUNT))
    assert len(result["replay"]) == COUNT
    assert_each_is_the_single_call(pipeline, data, range(COUNT), result)


def test_a_module():
    images, masks = map(torch.stack, tensors("cpu", *pictures()))
    module = pickle.loads(pickle.dumps(augment().as_module(dtype=torch.float16)))
    expected = augment().batch(image=images, mask=masks, dtype=torch.float16)
    assert torch.equal(torch.nn.Sequential(module)(images), expected["image"])
    assert torch.equal(augment().as_module()(image=images, mask=masks)["mask"], expected["mask"])


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"image": None}, TypeError, "image: missing"),
        ({"image": []}, ValueError, "the batch is empty"),
        ({"image": PIL.Image.new("L", (3, 3))}, TypeError, "image: expected a list"),
        ({"mask": np.zeros((3, 31, 40))}, ValueError, "mask: 3 samples, but image has 7"),
        ({"mask": [np.zeros((31, 40))] * 6 + [np.zeros((2, 2))]}, ValueError, "sample 6: mask: its size"),
        ({"mask": [np.zeros((31, 40))] * 6 + [None]}, ValueError, "sample 6: it has"),
        ({"mask": np.zeros((7, 31, 40), bool)}, ValueError, r"sample \d: mask: Affine: bool can't hold"),
        ({"keys": range(8)}, ValueError, "one for each of the 7"),
        ({"keys": 3}, TypeError, "keys"),
        ({"key": 3}, TypeError, "takes `keys`"),
        ({"threads": 0}, ValueError, "threads"),
        ({"dtype": np.uint8}, ValueError, "dtype"),
        ({"dtype": torch.bfloat16}, ValueError, "needs tensors"),
        ({"out": np.zeros((7, 20, 24, 3))}, ValueError, "the buffer is float64"),
    ],
)
def test_errors(arguments, error, message):
    with pytest.raises(error, match=message):
        augment().batch(**{"image": pictures()[0], "threads": 2, **arguments})


@pytest.mark.parametrize("affines", [[None, np.eye(4)], [np.eye(4), None]])
def test_an_affine_for_only_some_samples_is_refused(affines):
    with pytest.raises(ValueError, match="affine: it is None for some samples"):
        wf.Compose([wf.HorizontalFlip(p=1)]).batch(volume=np.zeros((2, 4, 6, 8), np.float32), affine=affines)


def test_what_a_back_end_can_t_do_is_refused():
    with pytest.raises(ValueError, match="is for float results"):
        wf.Compose([]).batch(image=pictures()[0], dtype="float16")
    with pytest.raises(TypeError, match="takes torch tensors"):
        wf.Compose([], backend="triton")(image=photo())
    with pytest.raises(ValueError, match="on meta"):
        wf.Compose([], backend="cpu")(image=torch.zeros(3, 4, 4, device="meta"))
    with pytest.raises(ValueError, match="requires a gradient"):
        wf.Compose([], backend="triton")(image=torch.zeros(3, 4, 4, requires_grad=True))


def test_users_code_stays_on_the_callers_thread():
    seen = set()
    noting = wf.Lambda(image=lambda image, **_: seen.add(threading.get_ident()) or image)
    wf.Compose([noting]).batch(image=np.zeros((200, 64, 64, 3), np.uint8), threads=4)
    assert seen == {threading.get_ident()}


@pytest.mark.parametrize("enabled", [False, True])
def test_the_garbage_collector_is_the_callers_to_switch(enabled):
    """The switch may come from another thread at any time. Here it comes during the batch."""
    seen = []

    def switch(image, **_):
        seen.append(gc.isenabled())
        (gc.enable if enabled else gc.disable)()
        return image

    try:
        wf.Compose([wf.Lambda(image=switch)]).batch(image=pictures()[0][:1])
        assert seen == [True] and gc.isenabled() == enabled
    finally:
        gc.enable()


@pytest.mark.parametrize("threads", [1, 2])
def test_a_batch_does_not_keep_each_samples_steps_until_its_end(threads, monkeypatch):
    """They would reach the collector's oldest generation, and bring on full collections."""
    alive, counts, draw = weakref.WeakSet(), [], Member.draw
    monkeypatch.setattr(
        Member, "draw", lambda member, *given: (alive.add(member), counts.append(len(alive)), draw(member, *given))
    )
    pipeline = wf.Compose([wf.ElasticTransform(p=1)])
    pipeline.batch(image=np.zeros((100, 8, 8, 3), np.uint8), threads=threads)
    assert len(counts) == 100 and max(counts) < 20


def test_the_work_is_really_shared():
    meeting, parts = threading.Barrier(3, timeout=30), []
    spread(lambda part: (parts.extend(part), meeting.wait()), 3, 3)
    assert sorted(parts) == [0, 1, 2]


def _sum_of_a_batch(_=None):
    return float(augment().batch(image=np.array(pictures()[0] * 4), keys=range(28), threads=3)["image"].sum())


@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_survive_a_fork_and_a_worker_has_one():
    expected = _sum_of_a_batch()
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(_sum_of_a_batch, range(2)).get(60) == [expected] * 2
    loader = torch.utils.data.DataLoader([0], num_workers=1, collate_fn=lambda _: usable_cores())
    assert list(loader) == [1]


def test_none_of_it_needs_torch():
    script = """import sys; sys.modules["torch"] = None
import numpy as np, warpfold as wf
images = np.ones((4, 9, 9, 3), "uint8")
augment = wf.Compose([wf.HorizontalFlip(p=1), wf.HistogramMatching(p=1)], sided_ids={"mask": [(1, 2)]})
assert (augment.batch(image=images, mask=images, hm_metadata=[[images[0]]] * 4)["mask"] == 2).all()"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_threads_share_the_frames_of_one_call():
    clip = speckle(9, 30, 40, 3)
    one, three = (augment(threads=threads)(images=clip, key=0)["images"] for threads in (1, 3))
    assert (one == three).all()
