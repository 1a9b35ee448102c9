"""`Loader`."""

import itertools
import json
import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import warpfold as wf

from tests.support import datasets
from tests.support.paths import ROOT

ARRAYS = wf.Compose([wf.RandomResizedCrop((16, 16)), wf.ColorJitter()])


@pytest.fixture
def dataset(tmp_path):
    return wf.ClassFolders(datasets.classes(tmp_path / "set", 11))


def by_index(*loaders):
    return sorted(
        (index, image.tobytes())
        for loader in loaders
        for batch in loader
        for index, image in zip(batch["index"].tolist(), batch["image"])
    )


def test_batches_are_the_same_for_any_thread_count(tmp_path):
    dataset = wf.CocoDataset(datasets.coco(tmp_path), targets=["labels", "masks", "image_id"])
    one, many = (list(wf.Loader(dataset, wf.recipes.yolo(size=64), 4, threads=threads)) for threads in (1, 5))
    assert [len(batch["bboxes"]) for batch in one] == [4, 2] and torch.equal(one[0]["image_id"], one[0]["index"])
    assert one[0].keys() == {"index", "image", "bboxes", "labels", "masks", "image_id"}
    torch.testing.assert_close(one, many, rtol=0, atol=0)


@pytest.mark.parametrize(("world", "size"), [(2, 5), (3, 2), (4, 3), (5, 2)])
def test_an_epochs_samples_are_the_same_for_any_world_size(dataset, world, size):
    ranks = [list(wf.Loader(dataset, ARRAYS, size, rank=rank, world_size=world)) for rank in range(world)]
    assert by_index(*ranks) == by_index(wf.Loader(dataset, ARRAYS, 4))
    assert len(set(map(len, ranks))) == 1 and all(
        0 < len(batch["index"]) <= size for loader in ranks for batch in loader
    )


def test_every_rank_has_every_step_whatever_the_sizes():
    items, nothing = [{"image": np.zeros((1, 1), np.uint8)}] * 7, wf.Compose([])
    for count, world, size, drop in itertools.product((1, 4, 7), (1, 3), (1, 2), (False, True)):
        loaders = [
            wf.Loader(items[:count], nothing, size, drop_last=drop, rank=rank, world_size=world)
            for rank in range(world)
        ]
        ranks = [[batch["index"].tolist() for batch in loader] for loader in loaders]
        assert {len(batches) for batches in ranks} == {len(loaders[0])}
        seen = {index for batches in ranks for batch in batches for index in batch}
        assert len(seen) == (len(loaders[0]) * size * world if drop else count)


def test_epochs_and_seeds_differ_and_labels_follow(dataset):
    loader = wf.Loader(dataset, ARRAYS, 11)
    (first,), (second,), (other,) = loader, loader, wf.Loader(dataset, ARRAYS, 11, seed=1)
    assert len({batch["index"].tobytes() for batch in (first, second, other)}) == 3
    assert not set(by_index([first])) & set(by_index([second], [other]))
    assert first["label"].tolist() == [dataset[index]["label"] for index in first["index"]]


def test_resumes_within_an_epoch_from_a_stored_state(dataset):
    loader, resumed = (wf.Loader(dataset, ARRAYS, 4) for _ in "ab")
    loader.set_epoch(3)
    next(batches := iter(loader))
    stored = json.loads((ROOT / "tests/samples/recorded/loader-1.json").read_text())
    assert loader.state_dict() == stored
    resumed.load_state_dict(stored)
    resumed.set_epoch(3)
    np.testing.assert_equal(rest := list(resumed), list(batches))
    assert [batch["index"].tolist() for batch in rest] == [[0, 3, 9, 7], [4, 8, 10]]
    np.testing.assert_equal(list(resumed), list(loader))
    with pytest.raises(ValueError, match="batch_size=4"):
        wf.Loader(dataset, ARRAYS, 5).load_state_dict(stored)


@pytest.mark.parametrize("pipeline", [wf.Resize(8, 8), wf.CornerMosaic(8), [wf.Resize(8, 8)] * 2])
def test_a_bad_file_names_itself_or_is_skipped(dataset, pipeline):
    bad = Path(dataset.path(4))
    bad.write_bytes(bad.read_bytes()[:700])
    with pytest.raises(ValueError, match=bad.name):
        list(wf.Loader(dataset, pipeline, 3))
    with pytest.warns(UserWarning, match=bad.name):
        assert sorted(np.concatenate([batch["index"] for batch in wf.Loader(dataset, pipeline, 3, errors="skip")])) == [
            0,
            1,
            2,
            3,
            *range(5, 11),
        ]


def test_reduced_decoding_has_a_switch(dataset):
    small = wf.Compose([wf.Resize(6, 6, interpolation="area")])
    reduced, full = (
        next(iter(wf.Loader(dataset, small, 1, shuffle=False, reduced=reduced)))["image"][0]
        for reduced in (True, False)
    )
    assert (full == small(image=dataset[0]["image"])["image"]).all() and (reduced != full).any()


def test_a_device_gets_every_label_as_a_tensor(tmp_path):
    (batch,) = wf.Loader(
        wf.CocoDataset(datasets.coco(tmp_path)), wf.recipes.imagenet(8), 6, device="meta", dtype="float16"
    )
    assert batch["image"].dtype == torch.float16 and all(
        tensor.is_meta for tensor in (batch["image"], *batch["bboxes"])
    )


def test_ctrl_c_ends_it(dataset):
    script = (
        "import signal, sys, warpfold as wf\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it as ignored\n"
        "while True:\n"
        "    for _ in wf.Loader(wf.ClassFolders(sys.argv[1]), wf.Blur(), 2): print(flush=True)"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script, dataset.source], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in process.communicate(timeout=60)[1]


def torchrun(*command):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]
    environment = {**os.environ, "GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}
    return subprocess.check_output([*launch, *command], env=environment, text=True, timeout=240)


def test_two_real_ranks_share_an_epoch(dataset, tmp_path):
    wf.save(ARRAYS, tmp_path / "recipe.json")
    (tmp_path / "rank.py").write_text(
        "import pickle, sys, torch.distributed as group, warpfold as wf\n"
        "group.init_process_group('gloo')\n"
        "loader = wf.Loader(wf.ClassFolders(sys.argv[1] + '/set'), wf.load(sys.argv[1] + '/recipe.json'), 2)\n"
        "with open(f'{sys.argv[1]}/{group.get_rank()}', 'wb') as file: pickle.dump(list(loader), file)\n"
        "group.destroy_process_group()"
    )
    torchrun(tmp_path / "rank.py", tmp_path)
    assert by_index(*(np.load(tmp_path / rank, allow_pickle=True) for rank in "01")) == by_index(
        wf.Loader(dataset, ARRAYS, 4)
    )


def test_the_examples_loss_falls(tmp_path):
    losses = re.findall(r"132 images, loss ([\d.]+)", torchrun(ROOT / "examples/train_ddp.py", tmp_path / "photos"))
    assert len(losses) == 4 and float(losses[-1]) < 0.6 * float(losses[0])


def test_partners_come_through_a_subclass_too(tmp_path):
    class Relabelled(wf.CocoDataset):
        def undecoded(self, index):
            item = super().undecoded(index)
            return {**item, "labels": item["labels"] + 100}

    file = datasets.coco(tmp_path)
    plain, overridden = (
        next(iter(wf.Loader(kind(file, targets=["labels"]), wf.CornerMosaic(32), 4)))
        for kind in (wf.CocoDataset, Relabelled)
    )
    np.testing.assert_array_equal(overridden["image"], plain["image"])
    np.testing.assert_array_equal(np.concatenate(overridden["labels"]), np.concatenate(plain["labels"]) + 100)
