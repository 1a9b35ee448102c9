"""Train a small classifier from JPEG files, on any number of ranks: `torchrun --nproc-per-node 2 train_ddp.py DIR`.

DIR has a folder for each class. If it doesn't exist, it is filled with crops of scikit-image's photographs.
"""

import os
import sys
from pathlib import Path

import torch
from PIL import Image
from skimage import data
from torch import distributed, nn

import warpfold as wf

EPOCHS = 4


def write_photographs(root: Path) -> None:
    crop = wf.Compose([wf.RandomResizedCrop((96, 96), scale=(0.4, 1))])
    for name in ("astronaut", "chelsea", "coffee", "rocket"):
        (root / name).mkdir(parents=True)
        photo = getattr(data, name)()
        for index in range(33):
            Image.fromarray(crop(image=photo, key=index)["image"]).save(root / name / f"{index}.jpg")


def main(root: Path) -> None:
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"])) if torch.cuda.is_available() else torch.device("cpu")
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    if distributed.get_rank() == 0 and not root.exists():
        write_photographs(root)
    distributed.barrier()

    dataset = wf.ClassFolders(root)
    loader = wf.Loader(dataset, wf.recipes.imagenet(32), batch_size=8, device=device)
    torch.manual_seed(0)
    layers = (
        nn.Conv2d(3, 16, 3, 2),
        nn.ReLU(),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(16, len(dataset.classes)),
    )
    model = nn.parallel.DistributedDataParallel(nn.Sequential(*layers).to(device))
    optimiser = torch.optim.Adam(model.parameters(), 0.02)
    for epoch in range(EPOCHS):
        totals = torch.zeros(2, device=device)
        for batch in loader:
            loss = nn.functional.cross_entropy(model(batch["image"]), batch["label"])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            totals += torch.stack([loss.detach(), loss.new_ones(())]) * len(batch["label"])
        distributed.all_reduce(totals)
        if distributed.get_rank() == 0:
            print(f"epoch {epoch}: {totals[1]:.0f} images, loss {totals[0] / totals[1]:.3f}")
    distributed.destroy_process_group()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
