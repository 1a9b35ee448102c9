"""Train a small 3D segmentation network on patches of CT scans: `python train_3d.py DIR [EPOCHS]`.

DIR is a dataset of the Medical Segmentation Decathlon or of nnU-Net. If it doesn't exist, it is filled with phantoms.
The scans are reoriented and resampled once, into the folder DIR-cache.
"""

import json
import sys
from pathlib import Path

import nibabel
import numpy as np
import torch
from torch import nn

import warpfold as wf

PATCH = 24, 24, 24
PREPARE = [wf.ScaleIntensityRange(-175, 250, clip=True), wf.Orientation("RAS"), wf.Spacing(2.0), wf.CropForeground()]
AUGMENT = [
    wf.RandomPatch3D(PATCH, foreground=0.5, margin=4),
    wf.Affine3D(scale=(0.8, 1.25), rotate=(-20, 20), p=0.5),
    wf.CenterCrop3D(PATCH),
    wf.Flip3D(["L"]),
]


def write_phantoms(root: Path, count: int = 10) -> None:
    """Write the Decathlon's layout. Each phantom is a noisy ball of tissue in air, with a brighter ball inside."""
    generator = np.random.default_rng(0)
    spacing = np.array([1.5, 1.5, 3])
    positions = np.moveaxis(np.indices((64, 64, 32)), 0, -1) * spacing - 48
    entries = [{"image": f"imagesTr/{index}.nii.gz", "label": f"labelsTr/{index}.nii.gz"} for index in range(count)]
    for entry in entries:
        organ = np.linalg.norm(positions - generator.uniform(-12, 12, 3), axis=-1) < 16
        body = np.linalg.norm(positions, axis=-1) < 42
        scan = np.where(body, generator.normal(organ * 150, 30), -1000)
        for name, voxels in (("image", scan.astype(np.int16)), ("label", organ.astype(np.uint8))):
            (root / entry[name]).parent.mkdir(parents=True, exist_ok=True)
            nibabel.save(nibabel.Nifti1Image(voxels, np.diag([*spacing * (-1, -1, 1), 1])), root / entry[name])
    description = {"modality": {"0": "CT"}, "labels": {"0": "background", "1": "organ"}, "training": entries}
    (root / "dataset.json").write_text(json.dumps(description))


def dice(model: nn.Module, loader: wf.Loader) -> float:
    """Return the Dice score of all the foreground, over the loader's patches."""
    overlap = total = 0
    with torch.no_grad():
        for batch in loader:
            found = model(batch["volume"]).argmax(1, keepdim=True)
            overlap += int(((found == batch["mask3d"]) & (found > 0)).sum())
            total += int((found > 0).sum() + (batch["mask3d"] > 0).sum())
    return 2 * overlap / max(total, 1)


def main(root: Path, epochs: int = 12) -> None:
    if not root.exists():
        write_phantoms(root)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    cache = f"{root.resolve()}-cache"
    training = wf.ScanDataset(root, fold=0, cache=cache)
    validation = wf.ScanDataset(root, split="val", fold=0, cache=cache)
    augment = wf.Compose([*PREPARE, *AUGMENT, wf.ToTensor3D()])
    crop = wf.Compose([*PREPARE, wf.RandomPatch3D(PATCH, foreground=1), wf.ToTensor3D()])
    loader = wf.Loader(training, augment, batch_size=2, patches=2, device=device)
    held_out = wf.Loader(validation, crop, batch_size=2, patches=2, device=device)

    torch.manual_seed(0)
    layers = [nn.Conv3d(training.channels, 8, 3, padding=1), nn.BatchNorm3d(8), nn.ReLU()]
    model = nn.Sequential(*layers, nn.Conv3d(8, len(training.classes), 1)).to(device)
    optimiser = torch.optim.Adam(model.parameters(), 0.05)
    for epoch in range(epochs):
        model.train()
        losses = []
        for batch in loader:
            loss = nn.functional.cross_entropy(model(batch["volume"]), batch["mask3d"][:, 0].long())
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            losses.append(loss.item())
        held_out.set_epoch(0)  # the same patches each time
        print(f"epoch {epoch}: loss {np.mean(losses):.3f}, validation Dice {dice(model.eval(), held_out):.2f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
