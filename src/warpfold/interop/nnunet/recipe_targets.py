"""From finished label maps to what nnU-Net's losses take, on the labels' device and without waiting for it."""

from collections.abc import Sequence

import torch


def without_outside(labels: torch.Tensor) -> torch.Tensor:
    """Turn the label -1, which marks what lies outside the scan, into background, in place. No other is negative."""
    return labels.clamp_min_(0)


class Regions:
    """Turns one channel of a batch of labels into a channel of booleans for each region. -1 counts as background."""

    def __init__(self, regions: Sequence[Sequence[int]], channel: int) -> None:
        self._channel = channel
        self._unnamed = max((label for region in regions for label in region), default=0) + 1
        """The column of the table for all the labels above those that the regions name."""
        self._table = torch.tensor([[label in region for label in range(self._unnamed + 1)] for region in regions])
        self._on_devices: dict[torch.device, torch.Tensor] = {}

    def __call__(self, labels: torch.Tensor) -> torch.Tensor:
        if labels.device not in self._on_devices:
            self._on_devices[labels.device] = self._table.to(labels.device, non_blocking=True)
        table = self._on_devices[labels.device].expand(len(labels), -1, -1)
        columns = labels[:, self._channel].clamp(0, self._unnamed).long().reshape(len(labels), 1, -1)
        return table.gather(2, columns.expand(-1, table.shape[1], -1)).unflatten(2, labels.shape[2:])
