"""Transforms inside the real Hydra, OmegaConf, jsonargparse, Lightning and Ultralytics."""

import importlib.util
from copy import deepcopy

import numpy as np
import pytest

import warpfold as wf

from tests.catalogue import rows
from tests.support.pictures import photo
from tests.support.releases import run_with

pytestmark = pytest.mark.slow

HOSTS = [
    "antlr4-python3-runtime==4.9.3",
    "docstring-parser==0.18.0",
    "hydra-core==1.3.8",
    "jsonargparse==4.55.0",
    "lightning-utilities==0.15.3",
    "lightning==2.6.6",
    "psutil==7.2.2",
    "torchmetrics==1.9.0",
    "typeshed-client==2.15.0",
    "ultralytics==8.4.190",
]
hosted = pytest.mark.skipif(not importlib.util.find_spec("hydra"), reason="test_in_the_real_hosts runs it")

IMAGE = photo()
PIPELINE = wf.Compose(
    [wf.RandomCrop(20, 30), wf.OneOf([wf.Affine(scale={"x": (1, 2)}), wf.Rotate(30, border_mode=4)]), wf.Normalize()],
    wf.BboxParams("coco", label_fields=["labels"]),
    additional_targets={"second": "image"},
    seed=1,
)


def described(name, arguments):
    return {"_target_": f"warpfold.{name}", **arguments}


def config(node):
    """PIPELINE as a tree, of which `node(name, arguments)` makes each object."""
    choices = [node("Affine", {"scale": {"x": [1, 2]}}), node("Rotate", {"limit": 30, "border_mode": 4})]
    members = [node("RandomCrop", {"height": 20, "width": 30}), node("OneOf", {"transforms": choices})]
    arguments = {
        "transforms": [*members, node("Normalize", {})],
        "bbox_params": node("BboxParams", {"format": "coco", "label_fields": ["labels"]}),
        "additional_targets": {"second": "image"},
        "seed": 1,
    }
    return node("Compose", arguments)


def assert_is_the_pipeline(found):
    assert found == PIPELINE
    np.testing.assert_array_equal(found(image=IMAGE, key=0)["image"], PIPELINE(image=IMAGE, key=0)["image"])


@pytest.mark.parametrize("omegaconf", ["2.3.0", "2.4.0"])
def test_in_the_real_hosts(omegaconf):
    # Ultralytics' source must not be shown in a traceback, since its licence is the AGPL.
    run_with([*HOSTS, f"omegaconf=={omegaconf}"], __file__, "-m", "slow", "-k", "not real_hosts", "--tb=line")


@hosted
@pytest.mark.parametrize("options", [{}, {"_convert_": "all"}, {"_convert_": "object"}])
def test_hydra_instantiates_a_pipeline(options):
    from hydra.utils import instantiate
    from omegaconf import OmegaConf

    built = instantiate(OmegaConf.create({"train": config(described)}), **options)
    assert_is_the_pipeline(built["train"])


@hosted
def test_hydra_passes_objects_on_and_instantiates_lists():
    from hydra.utils import instantiate

    members = instantiate([described("RandomCrop", {"height": 20, "width": 30})])
    assert wf.Compose(members) == wf.Compose([wf.RandomCrop(20, 30)])
    assert_is_the_pipeline(instantiate({"_target_": "builtins.dict"}, augment=PIPELINE)["augment"])


@hosted
def test_every_argument_may_be_a_config():
    from omegaconf import OmegaConf

    for row in rows():
        expected = row.make()
        saved = {name: value for name, value in expected.to_dict()["transform"].items() if name[0] != "_"}
        if "'__" not in str(saved):
            assert type(expected)(**OmegaConf.create(saved)) == expected, row.name
    settings = OmegaConf.create({"most": 50, "noise": {"var_limit": [10, "${most}"]}, "boxes": {"format": "coco"}})
    assert wf.GaussNoise(**settings.noise) == wf.GaussNoise(var_limit=(10, 50))
    assert wf.Compose([], settings.boxes).bbox_params == wf.BboxParams("coco")


@hosted
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("hint", [wf.Compose, wf.BaseCompose, wf.BasicTransform | wf.BaseCompose | None])
def test_jsonargparse_builds_and_dumps_a_pipeline(hint):
    from jsonargparse import ArgumentParser

    parser = ArgumentParser(exit_on_error=False)
    parser.add_argument("--augment", type=hint)
    tree = config(lambda name, arguments: {"class_path": f"warpfold.{name}", "init_args": arguments})
    parsed = parser.parse_string(parser.dump(parser.parse_object({"augment": tree})))
    assert_is_the_pipeline(parser.instantiate(parsed).augment)


@hosted
def test_jsonargparse_takes_arguments_on_the_command_line():
    from jsonargparse import ArgumentParser

    parser = ArgumentParser(exit_on_error=False)
    parser.add_argument("--turn", type=wf.DualTransform)
    parsed = parser.parse_args(
        ["--turn=warpfold.Rotate", "--turn.limit=[1, 2.5]", "--turn.border_mode=4", "--turn.p=1"]
    )
    assert parser.instantiate(parsed).turn == wf.Rotate((1, 2.5), border_mode="reflect_101", p=1)


@hosted
def test_jsonargparse_knows_every_transform():
    from jsonargparse import ArgumentParser

    parser = ArgumentParser(exit_on_error=False)
    parser.add_argument("--transform", type=wf.BasicTransform)
    for row in rows():
        expected = row.make()
        saved = expected.to_dict()["transform"]
        given = {name: saved[name] for name in (*row.arguments, "p") if name in saved}
        if "'__" not in str(given) and row.arguments.keys() <= saved.keys():
            parsed = parser.parse_object({"transform": {"class_path": f"warpfold.{row.name}", "init_args": given}})
            assert (
                parser.instantiate(parser.parse_string(parser.dump(parsed, skip_unset=False))).transform == expected
            ), row.name


@hosted
@pytest.mark.filterwarnings("ignore")
def test_lightning_saves_and_restores_a_pipeline_among_its_hyperparameters(tmp_path):
    import lightning
    import torch

    class Model(lightning.LightningModule):
        def __init__(self, augment):
            super().__init__()
            self.save_hyperparameters()
            self.layer = torch.nn.Linear(1, 1)

        def training_step(self, batch):
            self.log("loss", loss := self.layer(batch).sum())
            return loss

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    trainer = lightning.Trainer(default_root_dir=tmp_path, max_epochs=1, accelerator="cpu")
    trainer.fit(Model(deepcopy(PIPELINE)), torch.utils.data.DataLoader(torch.ones(2, 1)))
    assert "RandomCrop" in next(tmp_path.rglob("hparams.yaml")).read_text()
    restored = Model.load_from_checkpoint(next(tmp_path.rglob("*.ckpt")), weights_only=False)
    assert_is_the_pipeline(restored.hparams.augment)


@hosted
@pytest.mark.parametrize("name", ["InvertImg", "VerticalFlip", "OneOf"])
def test_ultralytics_applies_ours_as_it_applies_those_of_albumentations(name, tmp_path, monkeypatch):
    monkeypatch.setenv("YOLO_CONFIG_DIR", str(tmp_path))
    monkeypatch.setenv("YOLO_OFFLINE", "true")
    monkeypatch.setenv("YOLO_AUTOINSTALL", "false")
    import albumentations as A
    from PIL import Image
    from ultralytics.cfg import get_cfg
    from ultralytics.data import build_yolo_dataset

    for folder in ("images", "labels"):
        (tmp_path / folder).mkdir()
    Image.fromarray(IMAGE[:64, :64]).save(tmp_path / "images/0.png")
    (tmp_path / "labels/0.txt").write_text("1 0.3 0.2 0.2 0.2\n")

    def sample(library):
        members = []
        if library:
            is_choice = name == "OneOf"
            members = [library.OneOf([library.VerticalFlip()], p=1) if is_choice else getattr(library, name)(p=1)]
        unused = dict.fromkeys(["mosaic", "translate", "scale", "fliplr", "hsv_h", "hsv_s", "hsv_v"], 0.0)
        settings = get_cfg(overrides={"imgsz": 64, "augmentations": members, **unused})
        names = {"names": {0: "a", 1: "b"}, "nc": 2, "channels": 3}
        found = build_yolo_dataset(settings, str(tmp_path / "images"), 1, names)[0]
        return {key: found[key].numpy() for key in ("img", "bboxes", "cls")}

    ours, theirs = sample(wf), sample(A)
    assert (ours["img"] != sample(None)["img"]).any()
    for key in theirs:
        np.testing.assert_allclose(ours[key], theirs[key], atol=1e-5, err_msg=key)
