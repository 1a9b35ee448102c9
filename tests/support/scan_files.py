"""Generated datasets of scans, in each layout."""

import json

import nibabel
import numpy as np

import warpfold as wf

from tests.support.scans import phantom

AFFINE = np.array([[-1.0, 0, 0, 5], [0, -1, 0, 7], [0, 0, 2, -3], [0, 0, 0, 1]])
CLASSES = "background", "liver", "kidney", "spleen"
LAYOUTS = "decathlon", "nnunet1", "nnunet2", "folders"


def case(index):
    """Two modalities and their label map."""
    volume, labels = phantom(channels=2, seed=index)
    return volume.astype(np.int16), np.roll(labels, index, 0)


def save(path, voxels, affine=AFFINE):
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(voxels, affine), path)


def write(root, layout="decathlon", count=3):
    """The Decathlon's label maps are floats, and macOS has left its files in every layout."""
    names = [f"case_{index:04d}" for index in range(count)]
    for index, name in enumerate(names):
        volume, labels = case(index)
        save(root / f"labelsTr/{name}.nii.gz", labels.astype(np.float32 if layout == "decathlon" else np.uint8))
        if layout == "decathlon":
            save(root / f"imagesTr/{name}.nii.gz", volume)
        for channel in range(2) if layout != "decathlon" else ():
            save(root / f"imagesTr/{name}_{channel:04d}.nii.gz", volume[..., channel])
        (root / f"imagesTr/._{name}.nii.gz").write_bytes(b"\0\5\26\7")
    modalities = {"0": "T1", "1": "T2"}
    if layout == "nnunet2":
        ids = {name: number for number, name in enumerate(CLASSES)}
        header = {"channel_names": modalities, "labels": ids, "file_ending": ".nii.gz"}
    else:
        entries = [{"image": f"./imagesTr/{name}.nii.gz", "label": f"./labelsTr/{name}.nii.gz"} for name in names]
        header = {"modality": modalities, "labels": dict(enumerate(CLASSES)), "training": entries, "test": []}
    if layout != "folders":
        (root / "dataset.json").write_text(json.dumps(header, indent=1), "utf-8-sig")
    return root


def start():
    return [wf.Orientation("RAS"), wf.Spacing(1.25), wf.CropForeground()]


def recipe():
    return wf.Compose([*start(), wf.RandomPatch3D((6, 6, 6), foreground=0.5), wf.Flip3D()], seed=1)
