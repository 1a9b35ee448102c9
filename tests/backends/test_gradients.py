"""The array back end on torch: gradients, and devices that have no float64."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import warpfold as wf

from tests.support.devices import DEVICE, on_device
from tests.support.pictures import smooth

pytestmark = pytest.mark.device
SMOOTH = [
    wf.Affine(rotate=(10, 30), scale=0.8, p=1),
    wf.Perspective(p=1),
    wf.Resize(7, 15, "cubic"),
    wf.ElasticTransform(alpha=5, sigma=3, p=1),
    wf.Pad(3, border_mode="reflect"),
    wf.ColorJitter(0.1, 0.2, 0.2, 0.05, p=1),
    wf.RandomGamma(p=1),
    wf.GaussianBlur(sigma_limit=(1, 1), p=1),
    wf.Sharpen(p=1),
    wf.UnsharpMask(threshold=0, p=1),
    wf.GaussNoise((0.01, 0.02), p=1),
    wf.CoarseDropout(p=1),
    wf.Normalize(normalization="image_per_channel"),
]


def images():
    return torch.stack([on_device(smooth(10, 13)), on_device(smooth(20, 26)[::2, ::2])]) / 400 + 0.1


@pytest.mark.parametrize(
    "transforms", [*([one] for one in SMOOTH), SMOOTH[:8]], ids=lambda transforms: type(transforms[-1]).__name__
)
def test_gradients_match_differences(transforms):
    pipeline, given, generator = wf.Compose(transforms), images().requires_grad_(), torch.Generator().manual_seed(0)

    def run(batch):
        return pipeline.batch(image=batch, keys=[3, 4])["image"]

    result = run(given)
    weights = torch.rand(result.shape, generator=generator).to(DEVICE)
    (gradient,) = torch.autograd.grad((result * weights).sum(), given)
    for _ in range(3):
        step = (torch.rand(given.shape, generator=generator).to(DEVICE) - 0.3) * 2e-3
        change = ((run(given.detach() + step) - run(given.detach() - step)).double() * weights).sum() / 2
        assert (gradient * step).sum().item() == pytest.approx(change.item(), rel=0.02, abs=1e-4)


def test_gradients_are_finite_at_black_and_reach_clips_and_volumes():
    for name, crop in (("images", wf.RandomCrop(8, 8)), ("volume", wf.RandomCrop3D((2, 8, 8)))):
        pipeline = wf.Compose([crop, SMOOTH[0], wf.RandomGamma((40, 50), p=1), SMOOTH[5]])
        given = (images() - 0.4).clamp(0).repeat(2, 1, 1, 1)[:3].requires_grad_()
        pipeline(**{name: given}, key=0)[name].sum().backward()
        assert given.grad.isfinite().all()
        assert given.grad.any()


@pytest.mark.parametrize(
    "opaque", [wf.ImageCompression(p=1), wf.Lambda(image=lambda image, **_: image)], ids=["codec", "lambda"]
)
def test_an_opaque_function_refuses_a_gradient(opaque):
    with pytest.raises(ValueError, match="no gradient passes"):
        wf.Compose([opaque])(image=images()[0].requires_grad_())
    with torch.no_grad():
        assert not wf.Compose([opaque])(image=images()[0].requires_grad_())["image"].requires_grad


class _NoDoubles(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        assert not (isinstance(result, torch.Tensor) and result.is_meta and result.dtype == torch.float64), function
        return result


def test_a_device_without_float64_or_values():
    """Meta tensors also fail wherever a tensor of the host is mixed in, or a value is read back."""
    given = torch.empty(2, 3, 10, 13, dtype=torch.uint8, device="meta")
    with _NoDoubles():
        result = wf.Compose([wf.MedianBlur(3, p=1), wf.RandomToneCurve(p=1), *SMOOTH]).batch(
            image=given, mask=given[:, 0]
        )
    assert (result["image"].shape, result["image"].device.type, result["mask"].dtype) == (
        (2, 3, 13, 21),
        "meta",
        torch.uint8,
    )
