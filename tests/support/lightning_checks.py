"""A `Loader` under Lightning's Trainer. It is a program, since Lightning is installed in a folder of its own."""

import itertools
import json
import sys
from pathlib import Path

import lightning
import numpy as np
import torch
from lightning.pytorch.callbacks import ModelCheckpoint

import warpfold as wf

EPOCHS, STEPS = 3, 4
QUIET = {"accelerator": "cpu", "logger": False, "enable_progress_bar": False, "enable_model_summary": False}


def new_loader(**options):
    items = [{"image": np.full((2, 2), 100, np.uint8)}] * (STEPS * 4)
    return wf.Loader(items, wf.Compose([wf.GaussNoise(p=1), wf.ToTensorV2()]), 4, **options)


def summary(batch):
    return [batch["index"].tolist(), batch["image"].flatten().tolist()]


def epochs(limit=None, **options):
    """The batches of a plain loop."""
    loader = new_loader(**options)
    return [summary(batch) for _ in range(EPOCHS) for batch in list(loader)[:limit]]


class Recorder(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(()))
        self.seen = []

    def training_step(self, batch):
        self.seen.append(summary(batch))
        return self.weight**2

    def validation_step(self, batch):
        pass

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)

    def on_train_end(self):
        Path(f"rank-{self.global_rank}.json").write_text(json.dumps(self.seen))


def fit(limit, validates, callbacks=(), checkpoint=None):
    """The batches that it trains on. With validation, the Trainer begins with its sanity check."""
    options = {"limit_train_batches": limit, "callbacks": list(callbacks), "enable_checkpointing": bool(callbacks)}
    model, trainer = Recorder(), lightning.Trainer(max_epochs=EPOCHS, **options, **QUIET)
    trainer.fit(model, new_loader(), new_loader(shuffle=False) if validates else None, ckpt_path=checkpoint)
    return model.seen


def resuming():
    """From the end of each epoch and from each step, a run goes on as if it had never stopped."""
    for limit, validates, every in itertools.product((None, 1, 3), (False, True), ("epochs", "train_steps")):
        folder, expected = Path(f"{limit}-{validates}-{every}"), epochs(limit)
        saving = ModelCheckpoint(folder, save_top_k=-1, **{f"every_n_{every}": 1})
        assert fit(limit, validates, [saving]) == expected, folder
        checkpoints = sorted(folder.iterdir())
        assert len(checkpoints) == (EPOCHS if every == "epochs" else len(expected))
        for checkpoint in checkpoints:
            done = int(checkpoint.stem.partition("step=")[2])
            assert fit(limit, validates, checkpoint=checkpoint) == expected[done:], checkpoint


def ranks():
    """The loader is made before the Trainer has set up the process group."""
    next(iter(loader := new_loader()))
    lightning.Trainer(max_epochs=EPOCHS, devices=2, strategy="ddp_spawn", **QUIET).fit(Recorder(), loader)
    for rank in range(2):
        assert json.loads(Path(f"rank-{rank}.json").read_text()) == epochs(rank=rank, world_size=2)


if __name__ == "__main__":
    {"resuming": resuming, "ranks": ranks}[sys.argv[1]]()
