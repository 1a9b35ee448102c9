"""nnU-Net plans, preprocesses and trains on a generated dataset, with each of our trainers selected as the docs say."""

import json
import os
import subprocess
import sys

import nibabel
import numpy as np
import pytest

from tests.support.scans import phantom

TRAIN = """
import json, sys, torch
from nnunetv2.run.run_training import get_trainer_from_args

if __name__ == "__main__":
    trainer = get_trainer_from_args("1", sys.argv[2], "all", sys.argv[1], device=torch.device("cpu"))
    trainer.on_train_start()
    trainer.on_train_epoch_start()
    batches = [next(trainer.dataloader_train) for _ in range(24)]
    losses = [float(trainer.train_step(batch)["loss"]) for batch in batches]
    transforms = type(trainer.dataloader_train.generator.transforms).__module__
    different = len({batch["data"].numpy().tobytes() for batch in batches})
    validation = next(trainer.dataloader_val)
    trainer.validation_step(validation)
    outcome = {"losses": losses, "transforms": transforms, "different": different, "log": open(trainer.log_file).read()}
    outcome["patch"] = trainer.configuration_manager.patch_size
    outcome["loaded"], outcome["validated"] = (batch["data"].shape[2:] for batch in (batches[0], validation))
    json.dump(outcome, open("outcome.json", "w"))
    trainer.on_train_end()
"""


@pytest.fixture(scope="module")
def train(tmp_path_factory):
    tmp_path = tmp_path_factory.mktemp("nnunet")
    dataset = tmp_path / "raw" / "Dataset001_Phantoms"
    for folder in ("imagesTr", "labelsTr"):
        (dataset / folder).mkdir(parents=True)
    for case in range(5):
        volume, labels = phantom((32, 32, 32), seed=case)
        nibabel.save(nibabel.Nifti1Image(volume[..., 0], np.eye(4)), dataset / "imagesTr" / f"case{case}_0000.nii.gz")
        nibabel.save(nibabel.Nifti1Image(labels, np.eye(4)), dataset / "labelsTr" / f"case{case}.nii.gz")
    about = {"channel_names": {"0": "MR"}, "labels": {"background": 0, "a": 1, "b": 2, "c": 3}}
    (dataset / "dataset.json").write_text(json.dumps({**about, "numTraining": 5, "file_ending": ".nii.gz"}))
    (tmp_path / "train.py").write_text(TRAIN)
    folder = subprocess.check_output([sys.executable, "-m", "warpfold", "nnunet-path"], text=True).strip()
    places = {f"nnUNet_{name}": str(tmp_path / name) for name in ("raw", "preprocessed", "results")}
    environment = {**os.environ, **places, "nnUNet_extTrainer": folder, "nnUNet_n_proc_DA": "2"}
    plan = os.path.join(os.path.dirname(sys.executable), "nnUNetv2_plan_and_preprocess")

    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=900)
        assert not done.returncode, done.stderr[-3000:]

    def trained(trainer, configuration):
        run(sys.executable, "train.py", trainer, configuration)
        outcome = json.loads((tmp_path / "outcome.json").read_text())
        assert np.mean(outcome["losses"][-4:]) < np.mean(outcome["losses"][:4]) - 0.2
        assert outcome["different"] > 20 and outcome["validated"] == outcome["patch"]
        return outcome

    run(plan, "-d", "1", "-c", "3d_fullres", "2d", "-np", "1", "-npfp", "1")
    return trained


@pytest.mark.slow
def test_trains_with_fused_workers(train):
    outcome = train("nnUNetTrainerWarpfold", "3d_fullres")
    assert outcome["transforms"].startswith("warpfold.") and outcome["loaded"] == outcome["patch"]


@pytest.mark.slow
@pytest.mark.parametrize("configuration", ["3d_fullres", "2d"])
def test_trains_with_workers_that_only_load_and_crop(train, configuration):
    outcome = train("nnUNetTrainerWarpfoldGPU", configuration)
    assert outcome["transforms"] == "builtins" and np.greater(outcome["loaded"], outcome["patch"]).all()
    assert "warpfold augments on cpu" in outcome["log"]
