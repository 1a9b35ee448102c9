"""Results reuse the memory of earlier ones, but only once nothing can see it."""

import numpy as np
import pytest
import torch

import warpfold as wf
from warpfold.steps import recycling

from tests.support.pictures import speckle

FLIP, IMAGE = wf.Compose([wf.HorizontalFlip(p=1)]), speckle(200, 200, 3)
HOLDERS = {
    "itself": lambda array: array,
    "a view of a view": lambda array: array[None][0].view(),
    "a tensor": torch.from_numpy,
    "a buffer": memoryview,
    "DLPack": np.from_dlpack,
}


@pytest.mark.parametrize("holder", HOLDERS)
def test_a_result_keeps_its_values_while_anything_holds_it(holder):
    held = HOLDERS[holder](FLIP(image=IMAGE)["image"])
    for _ in range(3):
        FLIP(image=np.zeros_like(IMAGE))
    np.testing.assert_array_equal(np.asarray(held), IMAGE[:, ::-1])


def test_the_next_batch_lies_where_the_last_one_did():
    def addresses():
        return {result.ctypes.data for result in [FLIP(image=IMAGE)["image"] for _ in range(8)]}

    recycling.release()
    assert addresses() == addresses() and len(addresses()) == 8


def test_what_is_kept_is_bounded(monkeypatch):
    monkeypatch.setattr(recycling, "MOST_BYTES", 1 << 20)
    recycling.release()
    for side in range(150, 400, 9):
        [FLIP(image=np.zeros((side, side, 3), np.uint8)) for _ in range(20)]
    assert 0 < sum(size * len(blocks) for size, blocks in recycling._free.items()) <= 1 << 20


def test_results_of_many_sizes_share_a_few_blocks():
    recycling.release()
    for side in np.random.default_rng(0).integers(150, 600, 200):
        FLIP(image=np.zeros((side, side, 3), np.uint8))
    assert 0 < sum(map(len, recycling._free.values())) < 16
