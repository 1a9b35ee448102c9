"""SmaugLab's calls. The tests that need SmaugLab itself run in the process that `test_against_smauglab` starts."""

import json
import pickle
from copy import deepcopy
from importlib.resources import files
from importlib.util import find_spec
from itertools import count

import numpy as np
import pytest
import torch

import warpfold as wf
from warpfold.interop.adapters.smauglab.batches import Augmenter
from warpfold.runtime.moving import Moves
from warpfold.transforms.container_base import leaves

from tests.support import smauglab_cases as cases
from tests.support.devices import DEVICE
from tests.support.owners import said_once
from tests.support.releases import run_with

needs_smauglab = pytest.mark.skipif(not find_spec("smauglab"), reason="test_against_smauglab runs it")
MIXED = {
    "RandomFlipTransformGPU": {"p": 0.25},
    "RandomCropTransformGPU": {"p": 0.1, "crop": [0.5, 0.8]},
    "RandomBrightnessGPU": {"p": 0.4, "in_seg": 1.0, "brightness_range": [1.5, 2]},
}
CLASSES = "AugTransformsGPU", "AugTransformsGPURandomOrder", "AugTransformsGPURandomOrderTA"


def batch():
    return [torch.from_numpy(np.stack([array, array[..., ::-1]])).float() for array in cases.sample()]


def shares_memory(first, second):
    return np.shares_memory(first.numpy(), second.numpy())


@pytest.mark.parametrize("same", [True, False])
@pytest.mark.parametrize("mode", ["sequential", "random_order"])
def test_untouched_inputs_are_handed_back_and_labels_are_not_copied(mode, same, monkeypatch):
    """The first draws are made in Python, and the later ones natively."""
    moved = []
    for name in ("move", "move_columns"):

        def spy(moves, raster, *rest, method=getattr(Moves, name)):  # noqa: B008
            moved.append(raster.name)
            return method(moves, raster, *rest)

        monkeypatch.setattr(Moves, name, spy)
    pipeline = wf.from_dict({"GPU": MIXED, "pipeline": {"mode": mode, "same_on_batch": same}})
    augmenter, given, outcomes = Augmenter(pipeline), batch(), set()
    for key in range(0, 80, 2):
        expected = pipeline.batch(volume=given[0], mask3d=given[1], keys=[key, key + 1]).values()
        moved.clear()
        results = augmenter(*given, pipeline._seeds([key, key + 1], False, 2), 1)
        for name, result, right, tensor in zip(("volume", "mask3d"), results, expected, given):
            assert result.equal(right)
            assert (result is tensor) == right.equal(tensor) == (name not in moved)
        outcomes.add((results[0] is given[0], results[1] is given[1]))
    assert outcomes == {(True, True), (False, True), (False, False)}


@pytest.mark.slow
def test_kernels_read_the_labels_that_they_do_not_copy():
    config = {"GPU": {"RandomBrightnessGPU": MIXED["RandomBrightnessGPU"] | {"p": 1}}}
    ours, reference = wf.from_dict(config), wf.from_dict(config)
    ours.backend = "triton"
    augmenter, given = Augmenter(ours), [tensor[..., 6:10, 8:12, 2:10].contiguous() for tensor in batch()]
    on_device = [tensor.to(DEVICE) for tensor in given]
    for seeds in ([seed, seed + 100] for seed in range(1, 13)):
        volumes, labels = augmenter(*on_device, seeds, 1)
        torch.testing.assert_close(volumes.cpu(), Augmenter(reference)(*given, seeds, 1)[0])
        assert labels is on_device[1] and not volumes.equal(on_device[0])


def test_a_module_takes_smauglabs_call_and_hands_back_no_input():
    x, seg = batch()
    module = wf.from_dict({"GPU": {"RandomFlipTransformGPU": {"flip_axis": [1]}}}).as_module()
    flipped, labels = module(x, seg)
    assert flipped.equal(x.flip(3)) and labels.equal(seg.flip(3)) and module(x).equal(flipped)
    for result, given in zip(wf.from_dict({"GPU": {"RandomGammaGPU": {"p": 0}}}).as_module()(x, seg), (x, seg)):
        assert result.equal(given) and not shares_memory(result, given)
    images, masks = wf.Compose([wf.HorizontalFlip(p=1)]).as_module()(x[:, :, 8], seg[:, 0, 8])
    assert images.equal(x[:, :, 8].flip(-1)) and masks.equal(seg[:, 0, 8].flip(-1))


def test_the_cpu_section_takes_nnunets_call():
    section = wf.from_dict({"CPU": {"MirrorTransform": {}, "GammaTransform": {}}})
    image, segmentation = batch()[0][0], batch()[1][0].short()
    for pipeline in (section, pickle.loads(pickle.dumps(section)), wf.from_dict(section.to_dict())):
        result = pipeline(image=image, segmentation=segmentation, name="case", key=3)
        expected = section(volume=image, mask3d=segmentation, key=3)
        assert list(result) == ["image", "segmentation", "name"] and not result["image"].equal(image)
        assert result["image"].equal(expected["volume"]) and result["segmentation"].equal(expected["mask3d"])
    assert section(image=image, segmentation=None)["segmentation"] is None
    with pytest.raises(ValueError, match="regression_target"):
        section(image=image, regression_target=image)


def test_a_bucket_of_single_samples_shares_no_draw():
    members = {"RandomBrightnessGPU": {"same_on_batch": True}}
    for same in (True, False):
        module = wf.from_dict({"GPU": members, "pipeline": {"mode": "random_order", "same_on_batch": same}}).as_module()
        assert torch.equal(*module(torch.ones(2, 1, 4, 4, 4))) == same


def assert_translated_as(fused, loaded):
    """A live member spells out two defaults that a config leaves open."""
    for leaf in leaves(loaded):
        for name, default in (("apply_to_channel", [0]), ("targets", ["a", "b", "c"])):
            if getattr(leaf, name, default) is None:
                setattr(leaf, name, default)
    assert fused._fusion.engine().transform.to_dict() == loaded.to_dict()


@pytest.fixture
def made(tmp_path):
    """Makes one of SmaugLab's pipelines. Each config has a path of its own, since SmaugLab remembers them by that."""
    from smauglab.transforms.gpu import transforms, transforms_list

    numbers = count()

    def make(section, kind=CLASSES[0], **pipeline):
        (path := tmp_path / f"{next(numbers)}.json").write_text(json.dumps({"GPU": section, "pipeline": pipeline}))
        return getattr(transforms if kind == CLASSES[0] else transforms_list, kind)(str(path))

    return make


@needs_smauglab
@pytest.mark.parametrize("kind", CLASSES)
@pytest.mark.parametrize("name", ["gpu", "hybrid", "paper-synthseg", "one-sequence-to-segment-them-all"])
def test_its_configs_translate_as_they_load(made, name, kind):
    section = json.loads((files("smauglab") / "configs" / f"transform_params_{name}.json").read_text())["GPU"]
    mode = ("sequential", "random_order", "random_order_ta")[CLASSES.index(kind)]
    fused = wf.fuse(native := made(section, kind), strict=True)
    assert isinstance(fused, type(native)) and isinstance(fused, torch.nn.Module) and fused[0] is native[0]
    loaded = wf.from_dict({"GPU": section, "pipeline": {"mode": mode}})
    assert_translated_as(fused, loaded)


@needs_smauglab
@pytest.mark.parametrize("case", cases.RANDOM)
def test_every_random_transform_is_translated(made, case, tmp_path):
    cases.write_bank(bank := tmp_path / "bank.npz")
    config = cases.config(case, cases.RANDOM[case], bank)
    native = made(config["GPU"])
    native(*batch())  # what a call leaves behind is no edit
    assert_translated_as(wf.fuse(native, strict=True), wf.from_dict(config))


@needs_smauglab
@pytest.mark.parametrize("case", cases.FIXED)
def test_fixed_draws_give_smauglabs_results(made, case):
    native = made(cases.config(case, cases.FIXED[case])["GPU"])
    given = batch()
    ours, theirs = wf.fuse(native, strict=True)(*given), native(*given)
    assert type(ours) is type(theirs) and (ours[1] is given[1]) == (theirs[1] is given[1])
    assert (ours[0] - theirs[0]).abs().mean() < 1e-3 * theirs[0].std()
    assert (ours[1] != theirs[1]).float().mean() < 1e-3


@needs_smauglab
@pytest.mark.parametrize("p", [0, 1])
@pytest.mark.parametrize("kind", CLASSES[:2])
@pytest.mark.parametrize("same", [True, False])
def test_types_and_shared_memory_are_smauglabs(made, same, kind, p):
    native = made({"RandomInverseGPU": {"p": p}, "RandomFlipTransformGPU": {"p": 0}}, kind, same_on_batch=same)
    fused, (x, seg) = wf.fuse(native, strict=True), batch()
    for given in (
        (x, seg),
        (x, seg.short()),
        (x.half(), seg),
        (x.double(), seg.bool()),
        (x, seg.repeat(1, 3, 1, 1, 1)),
    ):
        for ours, theirs, tensor in zip(fused(*given), native(*given), given):
            torch.testing.assert_close(ours, theirs)
            assert shares_memory(ours, tensor) == shares_memory(theirs, tensor)


def chances(pipeline, draws=400):
    """How often a sample changes, how often both or neither do, and how often they come out equal."""
    ones = torch.ones(2, 1, 3, 3, 3)
    first, second = torch.stack([pipeline(ones, ones)[0][:, 0, 0, 0, 0] for _ in range(draws)]).T
    return [float(flags.float().mean()) for flags in (first != 1, (first != 1) == (second != 1), first == second)]


@needs_smauglab
@pytest.mark.parametrize("kind", CLASSES)
@pytest.mark.parametrize(("same", "member_same"), [(True, False), (False, True), (False, False)])
def test_samples_share_what_they_share_in_smauglab(made, kind, same, member_same):
    torch.manual_seed(0)
    member = {"RandomBrightnessGPU": {"p": 0.6, "p_batch": 0.7, "same_on_batch": member_same}}
    native = made(member, kind, same_on_batch=same, random_choose={"ge_probability": 0.7})
    np.testing.assert_allclose(chances(wf.fuse(native, strict=True)), chances(native), atol=0.11)


@needs_smauglab
def test_edits_count_as_they_do_in_smauglab(made):
    torch.manual_seed(0)
    native = made({"RandomBrightnessGPU": {"p": 0.2}, "RandomFlipTransformGPU": {"p": 0}})
    fused, (x, seg) = wf.fuse(native, strict=True), batch()
    fused[1].p = 0.9  # Kornia goes on drawing from the distribution that it made of 0.2
    assert chances(fused)[0] < 0.3 and chances(native)[0] < 0.3
    native[1].p = 1
    native[1].brightness_range = (2, 2)
    assert fused(x, seg)[0].equal(x * 2)
    del fused[1]
    assert fused.eval().to("cpu")(x, seg)[0] is x


@needs_smauglab
def test_what_is_not_understood_runs_natively_and_is_named(made):
    section = {"RandomLowResTransformGPU": {}, "RandomInverseGPU": {}}
    edits = {
        "_param_generator of its RandomLowResTransformGPU": lambda pipeline: setattr(
            pipeline[1]._param_generator, "one_dim", 1
        ),
        "extra of its RandomInverseGPU": lambda pipeline: setattr(pipeline[0], "extra", 1),
        "hooks": lambda pipeline: pipeline[0].register_forward_hook(lambda *_: None),
        "_keepdim": lambda pipeline: setattr(pipeline, "keepdim", True),
        "member Mine": lambda pipeline: pipeline.append(type("Mine", (type(pipeline[0]),), {})()),
    }
    for reason, edit in edits.items():
        fused = wf.fuse(native := made(section))
        edit(native)
        with said_once(reason):
            torch.manual_seed(0)
            ours = fused(*batch())
        torch.manual_seed(0)
        assert ours[0].equal(native(*batch())[0])
    fused, (x, seg) = wf.fuse(made({"RandomInverseGPU": {}})), batch()
    with said_once("gradient"):
        torch.testing.assert_close(fused(x.clone().requires_grad_(), seg), fused(x, seg))
    with said_once("params"):
        fused(x, seg, params=fused.forward_parameters(x.shape))
    with pytest.raises(ValueError, match="n_channels"):
        wf.fuse(made({"RandomSynthSegGPU": {"n_channels": 2}}), strict=True)


@needs_smauglab
@pytest.mark.filterwarnings("ignore::warpfold.NativeWarning")
def test_smauglab_runs_while_it_records_its_applications(made):
    from smauglab.transforms.gpu.base import record_applications

    fused = wf.fuse(made({"RandomInverseGPU": {}}))
    fused(*batch())
    with record_applications(fused) as log:
        fused(*batch())
    assert [entry["transform"] for entry in log] == ["RandomInverseGPU"]
    assert fused.explain() == "nothing runs natively"


@needs_smauglab
def test_draws_follow_torchs_seed_or_the_given_one(made):
    def drawn(pipeline, seed):
        torch.manual_seed(seed)
        assert "pass 1" in pipeline.explain(*batch())
        return torch.stack([pipeline(*batch())[0] for _ in range(12)])

    fused = wf.fuse(native := made({"RandomGammaGPU": {}}), strict=True)
    first = drawn(fused, 0)
    assert not first[0].equal(first[1]) and not first.equal(drawn(fused, 1))
    for pipeline in (fused, deepcopy(fused), pickle.loads(pickle.dumps(fused))):
        assert drawn(pipeline, 0).equal(first)
    assert drawn(wf.fuse(native, seed=5), 0).equal(drawn(wf.fuse(native, seed=5), 1))


@needs_smauglab
@pytest.mark.parametrize("kind", CLASSES[:2])
def test_check_covers_it(made, kind, monkeypatch):
    native = made({**MIXED, "RandomGammaGPU": {"p": 0.5}, "RandomGaussianNoiseGPU": {"p": 0.5}}, kind)
    report = wf.check(native, tuple(batch()), draws=40)
    assert report and len(report.transforms) == 5 and not any(verdict.native for verdict in report.verdicts), report
    monkeypatch.setattr(wf.RandomGammaGPU, "_curve", lambda *_: [])
    assert not wf.check(made({"RandomGammaGPU": {"gamma_range": [2, 3]}}, kind), tuple(batch()), draws=30)


@pytest.mark.slow
def test_against_smauglab():
    """Tracebacks are off, since they would print SmaugLab's source, which is under the GPL."""
    run_with(["smauglab==2.0.0", "kornia==0.8.3"], __file__, "--tb=no")
