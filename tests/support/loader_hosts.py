"""Checks of the loader with libraries that the default tests lack. tests/data/test_loader_hosts.py runs them."""

import os

import numpy as np
import pytest
import torch

import warpfold as wf

from tests.support import datasets

CROP = wf.Compose([wf.RandomResizedCrop((16, 16)), wf.ToTensorV2()])


@pytest.fixture
def folders(tmp_path):
    return wf.ClassFolders(datasets.classes(tmp_path / "set", 9))


def assert_gives_the_batches_of(folders, source, **options):
    loader = wf.Loader(source, CROP, 4, shuffle=False, **options)
    expected = wf.Loader(folders, CROP, 4, shuffle=False)
    for _ in range(2):
        for found, batch in zip(loader, expected, strict=True):
            torch.testing.assert_close({name: found[name] for name in batch}, batch, rtol=0, atol=0)


def shards(folders, folder):
    import webdataset

    with webdataset.ShardWriter(str(folder / "%d.tar"), maxcount=5, verbose=0) as writer:
        for index, label in enumerate(folders.labels):
            with open(folders.path(index), "rb") as file:
                writer.write({"__key__": f"{index:03}", "jpg": file.read(), "cls": label})
    return sorted(map(str, folder.glob("*.tar")))


def test_webdataset(folders, tmp_path):
    import webdataset

    source = webdataset.WebDataset(shards(folders, tmp_path), shardshuffle=False)
    assert_gives_the_batches_of(folders, source)
    assert_gives_the_batches_of(folders, source, cache=tmp_path / "cache")
    assert_gives_the_batches_of(folders, source.decode("pil"))
    ((images, labels),) = wf.Loader(source.shuffle(5).decode("rgb8").to_tuple("jpg", "cls"), CROP, 9)
    assert images.shape == (9, 3, 16, 16) and sorted(labels.tolist()) == list(folders.labels)


@pytest.mark.parametrize("streaming", [False, True])
def test_hugging_face_datasets(folders, tmp_path, monkeypatch, streaming):
    import datasets as hub

    # dill pickles a whole module unless it is in site-packages, which these releases are not.
    monkeypatch.setattr("dill._dill._is_builtin_module", lambda _: True)

    def load(kind, **files):
        return hub.load_dataset(kind, split="train", streaming=streaming, cache_dir=str(tmp_path / "hub"), **files)

    undecoded = hub.Image(decode=False)
    pictures = load("imagefolder", data_dir=folders.source)
    assert_gives_the_batches_of(folders, pictures)
    assert_gives_the_batches_of(folders, pictures.cast_column("image", undecoded), cache=tmp_path / "cache")
    tars = load("webdataset", data_files=shards(folders, tmp_path)).cast_column("jpg", undecoded)
    assert_gives_the_batches_of(folders, tars)
    hub.Dataset.from_list(list(tars), tars.features).to_parquet(table := str(tmp_path / "a.parquet"))
    rows = load("parquet", data_files=table)
    assert_gives_the_batches_of(folders, rows, fields={"image": "jpg", "label": "cls"})
    loader = wf.Loader(rows.shuffle(seed=0), CROP, 9)
    first, second = (batch["__key__"] for _ in range(2) for batch in loader)
    assert first != second and sorted(first) == sorted(second)


def assert_it_learns(model, loss_of):
    optimiser = torch.optim.AdamW(model.parameters(), 3e-4)
    losses = []
    for _ in range(6):
        optimiser.zero_grad()
        losses.append((loss := loss_of()).item())
        loss.backward()
        optimiser.step()
    assert np.isfinite(losses).all() and losses[-1] < losses[0]


@pytest.mark.parametrize(("task", "end"), [("detect", ""), ("segment", "-seg"), ("pose", "-pose"), ("obb", "-obb")])
def test_ultralytics(tmp_path, monkeypatch, task, end):
    monkeypatch.setenv("YOLO_CONFIG_DIR", os.fspath(tmp_path))
    from ultralytics.cfg import get_cfg
    from ultralytics.data import build_yolo_dataset
    from ultralytics.nn import tasks

    dataset = wf.YoloDataset(datasets.yolo(tmp_path / "set", task, 4))
    letterbox = wf.Compose([wf.LongestMaxSize(96), wf.PadIfNeeded(96, 96, fill=114)])
    (batch,) = wf.Loader(dataset, letterbox, 4, shuffle=False, collate_fn=wf.collate_ultralytics)
    settings = get_cfg(overrides={"task": task, "imgsz": 96})
    about = {"names": dict(enumerate("abc")), "nc": 3, "channels": 3, "kpt_shape": [3, 3], "flip_idx": [1, 0, 2]}
    theirs = build_yolo_dataset(settings, str(tmp_path / "set/images/train"), 4, about, "val")
    expected = theirs.collate_fn([theirs[index] for index in range(4)])
    layouts = [
        {name: (value.dtype, value.shape[1:]) for name, value in each.items() if torch.is_tensor(value)}
        for each in (batch, expected)
    ]
    assert layouts[0] == layouts[1]
    for name in layouts[0]:
        errors = (batch[name].float() - expected[name]).abs()
        if name == "sem_masks":
            errors *= expected["masks"] > 0
        if errors.ndim > 2 and name != "keypoints":
            assert errors.mean() < (4 if name == "img" else 0.05), f"{name}: {errors.mean()}"
        else:
            assert errors.max() < 1.5 / 96, f"{name}: {errors.max()}"
    (batch,) = wf.Loader(dataset, wf.recipes.yolo(task, 96), 4, collate_fn=wf.collate_ultralytics)
    torch.manual_seed(0)
    kind = {"detect": "Detection", "segment": "Segmentation", "pose": "Pose", "obb": "OBB"}[task]
    joints = {"data_kpt_shape": (3, 3)} if task == "pose" else {}
    model = getattr(tasks, f"{kind}Model")(f"yolo11n{end}.yaml", nc=3, verbose=False, **joints)
    model.args = settings
    losses = model({**batch, "img": batch["img"] / 255})[0]
    losses.sum().backward()
    assert losses.isfinite().all() and (losses[:3] > 0).all()


def test_detr(tmp_path):
    import transformers

    pipeline = wf.Compose([wf.HorizontalFlip(), wf.Normalize(), wf.ToTensorV2()])
    (batch,) = wf.Loader(wf.CocoDataset(datasets.coco(tmp_path)), pipeline, 6, collate_fn=wf.collate_detr)
    backbone = transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=[8] * 4, depths=[1] * 4, out_features=["stage4"]
    )
    sizes = {"d_model": 32, "encoder_layers": 1, "decoder_layers": 1, "num_queries": 5, "num_labels": 3, "dropout": 0.0}
    torch.manual_seed(0)
    model = transformers.DetrForObjectDetection(transformers.DetrConfig(backbone_config=backbone, **sizes))
    assert_it_learns(model, lambda: model(**batch).loss)
