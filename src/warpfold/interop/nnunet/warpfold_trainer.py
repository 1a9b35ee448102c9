"""`nnUNetv2_train ... -tr nnUNetTrainerWarpfold`."""

from typing import Any

from nnunetv2.training.nnUNetTrainer.nnUNetTrainer import nnUNetTrainer

from warpfold.interop.fusing import fuse


class nnUNetTrainerWarpfold(nnUNetTrainer):  # type: ignore[misc]
    """nnU-Net's own trainer and recipe, with the augmentation fused."""

    @staticmethod
    def get_training_transforms(*args: Any, **kwargs: Any) -> Any:
        return fuse(nnUNetTrainer.get_training_transforms(*args, **kwargs))
