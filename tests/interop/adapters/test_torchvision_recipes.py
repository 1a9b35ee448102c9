"""Whole torchvision pipelines that people train with, and the calls that they make."""

import pickle

import numpy as np
import pytest
import torch
from torchvision import tv_tensors
from torchvision.transforms import v2

import warpfold as wf
from benchmarks.vision_recipes import RECIPES, inputs, unused_annotations
from warpfold.interop.adapters.torchvision import injected

from tests.support.tv_samples import assert_same, image, targets


def outline(value):
    """Classes, types, axes and metadata."""
    if isinstance(value, dict):
        return {key: outline(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return type(value), [*map(outline, value)]
    return (type(value), value.dtype, value.shape, vars(value)) if isinstance(value, torch.Tensor) else value


@pytest.mark.parametrize("pillow", [True, False])
@pytest.mark.parametrize("name", RECIPES)
def test_a_recipe_is_fused_whole_and_gives_the_original_s_result(name, pillow):
    given = inputs(name, pillow)[0]
    torch.manual_seed(0)
    wf.fuse(RECIPES[name](), strict=True)(*given)
    both = injected(RECIPES[name](), 1, given, {})
    ours, theirs = both.fused(*given), both.native(*given)
    assert outline(ours) == outline(theirs)
    if len(given) > 1:
        (ours, our_labels), (theirs, their_labels) = ours, theirs
        if name[0] == "D":
            np.testing.assert_allclose(our_labels["boxes"], their_labels["boxes"], atol=0.01)
            assert torch.equal(our_labels["labels"], their_labels["labels"])
        else:
            assert (~torch.isclose(our_labels, their_labels)).float().mean() < 1e-3
    if both.exact:
        assert (ours - theirs).abs().mean() < 0.02 * (theirs.max() - theirs.min())


def test_torch_s_seed_repeats_a_run_and_a_pickle_draws_alike():
    fused, given = wf.fuse(RECIPES["C1"]()), inputs("C1")[0]

    def run(pipeline, seed):
        torch.manual_seed(seed)
        return torch.stack([pipeline(*given) for _ in range(3)])

    assert torch.equal(first := run(fused, 1), run(pickle.loads(pickle.dumps(fused)), 1))
    assert not torch.equal(first[0], first[1])
    assert not torch.equal(first, run(fused, 2))


def test_nested_inputs_come_back_in_their_structure_with_unused_keys_untouched():
    unused = unused_annotations()
    given = {"frames": [image("bytes"), image("floats")], "target": {**targets(), **unused}}
    native = v2.Compose([v2.RandomHorizontalFlip(1), v2.CenterCrop((50, 96))])
    ours = wf.fuse(native, strict=True)(given)
    assert_same(ours, native(given), levels=0)
    assert ours["target"]["segmentation"] is not unused["segmentation"]


class Halved(v2.RandomHorizontalFlip):
    def transform(self, given, params):
        return tv_tensors.wrap(given // 2, like=given)


def test_a_subclass_runs_as_itself_and_is_named():
    native = v2.Compose([v2.RandomVerticalFlip(1), Halved(1), v2.CenterCrop(40)])
    assert_same(wf.fuse(native, seed=0)(image("bytes")), native(image("bytes")), levels=0)
    assert "Halved runs natively" in wf.fuse(native).explain()
    with pytest.raises(ValueError, match="Halved"):
        wf.fuse(native, strict=True)
