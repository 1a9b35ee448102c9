"""`nnUNetv2_train ... -tr nnUNetTrainerWarpfoldGPU`."""

from typing import Any

from nnunetv2.training.nnUNetTrainer.nnUNetTrainer import nnUNetTrainer

from warpfold.interop.fusing import fuse
from warpfold.interop.nnunet.device_recipe import DeviceRecipe, NotOnDevice


class nnUNetTrainerWarpfoldGPU(nnUNetTrainer):  # type: ignore[misc]
    """nnU-Net's own trainer and recipe. Its workers only load and crop, and each step augments its batch on the device.

    A subclass may override `get_training_transforms` as usual. A recipe that can't run on the device runs fused in the
    workers, and the log says why.
    """

    device_recipe: DeviceRecipe | None = None
    """What augments each batch. It is None until the loaders are made, and whenever the workers augment instead."""

    def get_dataloaders(self) -> Any:
        """nnU-Net gives its workers whatever `get_training_transforms` returns, so that is replaced for this call."""
        recipe = self.get_training_transforms
        self.__dict__["get_training_transforms"] = lambda *args, **kwargs: self._for_workers(recipe(*args, **kwargs))
        try:
            return super().get_dataloaders()
        finally:
            del self.__dict__["get_training_transforms"]

    def _for_workers(self, transforms: Any) -> Any:
        """Keep the recipe for the device if it can run there, and return what the workers are left with."""
        try:
            # Without a seed, no two ranks and no two runs share their draws, however the program seeds NumPy and torch.
            self.device_recipe = DeviceRecipe(transforms)
        except NotOnDevice as refusal:
            self.device_recipe = None
            self.print_to_log_file(f"warpfold augments in the workers, since {refusal}")
            return None if transforms is None else fuse(transforms)
        self.print_to_log_file(f"warpfold augments on {self.device}, and the workers only load and crop")
        return None

    def train_step(self, batch: dict[str, Any]) -> Any:
        if self.device_recipe is not None:
            data, seg = (batch[key].to(self.device, non_blocking=True) for key in ("data", "target"))
            data, target = self.device_recipe(data, seg)
            batch = {**batch, "data": data, "target": target}
        return super().train_step(batch)
