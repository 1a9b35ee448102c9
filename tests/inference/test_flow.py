"""Predicted displacements are turned back with their views."""

import numpy as np
import pytest
import torch

import warpfold as wf
from warpfold.inference import Flow, Predictor, product, scales, symmetries

from tests.support.scenes import positions


def model(batch):
    """Find the displacement along which the two channels of a linear picture rise by (3, -2)."""
    pictures = batch.permute(0, 2, 3, 1).numpy() if torch.is_tensor(batch) else batch
    slopes = np.stack([pictures[:, 5, 6] - pictures[:, 5, 5], pictures[:, 6, 5] - pictures[:, 5, 5]], axis=-1) * 100
    flow = np.broadcast_to((np.linalg.inv(slopes) @ [3, -2])[:, None, None], pictures.shape).astype(np.float32)
    return torch.from_numpy(flow).permute(0, 3, 1, 2) if torch.is_tensor(batch) else flow


def test_every_view_predicts_the_same_flow():
    picture = positions(24, 32) / 100
    predict = Predictor(model, [*product(symmetries(), scales([1, 2])), wf.Rotate((9, 9), p=1)], Flow())
    np.testing.assert_allclose(predict(image=picture), np.tile([3, -2], (24, 32, 1)), atol=1e-3)
    np.testing.assert_allclose(predict(image=torch.from_numpy(picture).permute(2, 0, 1))[:, 7, 7], [3, -2], atol=1e-3)


def test_a_flow_has_a_channel_for_each_axis():
    with pytest.raises(ValueError, match="Flow: expected 2 channels"):
        Predictor(lambda batch: batch, outputs=Flow())(image=np.zeros((4, 4, 3), np.float32))
