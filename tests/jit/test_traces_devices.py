"""Batches on a device that draw natively give exactly what those that draw in Python give."""

import pytest
import torch

import warpfold as wf
from warpfold.runtime import batch, pipeline

from tests.jit.test_traces import IMAGE, eager  # noqa: F401
from tests.support.devices import counted, on_device

pytestmark = pytest.mark.device


def test_native_draws_on_a_device_take_any_sizes_and_name_the_sample_at_fault():
    transforms = [wf.Affine(scale=0.5, border_mode="reflect", p=1), wf.Resize(6, 7)]
    augment = wf.Compose(transforms, antialias=True, backend="triton")
    images = [on_device(IMAGE[: 9 + key, key:20]) for key in range(5)]
    for _ in range(3):
        result = augment.batch(image=images, mask=[image[0] for image in images], keys=range(5))
    for key, image in enumerate(images):
        for name, expected in augment(image=image, mask=image[0], key=key).items():
            assert torch.equal(result[name][key], expected)
    seldom = wf.Compose([wf.Resize(6, 7), wf.Rotate(fill_mask=300, p=0.3)], backend="triton")
    plain = [key for key in range(20) if "Rotate" not in seldom.explain(image=images[0], key=key)]
    keys = [*plain[:2], min(set(range(20)) - set(plain)), *plain[2:4]]
    for _ in range(3):
        with pytest.raises(ValueError, match=r"sample 2: mask: Rotate: .*300"):
            seldom.batch(image=images, mask=[image[0] for image in images], keys=keys)


@pytest.mark.parametrize(
    ("last", "dtype"), [(wf.Normalize(), None), (wf.Normalize(), "float16"), (wf.RandomScale(0.3, p=0.3), None)]
)
def test_batches_on_a_device_draw_natively_and_keep_their_one_launch(last, dtype, monkeypatch):
    transforms, drawn, draw = [wf.Rotate(p=1), wf.CenterCrop(9, 12), last], [], batch.Member.draw
    augment = wf.Compose(transforms, wf.BboxParams("coco", ["ids"]), backend="triton", seed=0)
    images = on_device(IMAGE[:14, :15])[None].repeat(8, 1, 1, 1)
    data = {"image": images, "mask": list(images[:, 0]), "bboxes": [[(2, 3, 8, 7)]] * 8, "ids": [[5]] * 8}
    with monkeypatch.context() as cold:
        cold.setattr(pipeline, "_WARM", 100)
        expected = augment.batch(**data, keys=range(8), dtype=dtype)
    monkeypatch.setattr(batch.Member, "draw", lambda *given: (drawn.append(0), draw(*given)))
    for _ in range(3):
        drawn.clear()
        with counted() as counts:
            results = augment.batch(**data, keys=range(8), dtype=dtype)
        for name in data:
            torch.testing.assert_close(results[name], expected[name], rtol=0, atol=0)
    assert counts == {"copy_": 1, "launch": 1}
    assert not drawn or type(last) is wf.RandomScale
