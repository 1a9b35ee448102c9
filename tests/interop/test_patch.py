"""`patch`: the libraries' own containers fuse themselves, and nothing else about them changes."""

import copy
import gc
import pickle
import sys
import traceback
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor

import albumentations as A
import kornia.augmentation as K
import monai.transforms as M
import numpy as np
import pytest
import torch
import torchio
from monai.data import CacheDataset, MetaTensor
from PIL import Image
from skimage import data
from torchvision import transforms as v1
from torchvision import tv_tensors
from torchvision.transforms import v2

import warpfold as wf
from warpfold.interop.fusing import stand_ins
from warpfold.interop.fusing.unpatched import unpatched
from warpfold.interop.patching import counts, summary

from tests.backends.test_process import run_script
from tests.support.releases import run_with

WARM_UP = 16
PHOTO = np.ascontiguousarray(data.chelsea()[::6, ::7])
TENSOR = torch.from_numpy(PHOTO).permute(2, 0, 1).contiguous()
BATCH = torch.stack([TENSOR, TENSOR.flip(0)]) / 255
BOXES = [[5.0, 6, 30, 28], [20, 10, 60, 44]]
VOLUME = torch.rand(1, 12, 14, 10, generator=torch.Generator().manual_seed(0))


@pytest.fixture(autouse=True)
def patched(request):
    with wf.patch() as patch, warnings.catch_warnings():
        warnings.simplefilter("error", wf.NativeWarning)
        yield patch
        # An error of ours would be hidden by the original's taking the call.
        errors = [outcome for _, outcome in counts.counts() if "raised" in outcome]
        assert not errors or request.node.name == "test_errors_are_the_owners_own"


@pytest.fixture
def translations(monkeypatch):
    """Grows by one for each translation."""
    made, translate = [], stand_ins.Fusion._translate
    monkeypatch.setattr(stand_ins.Fusion, "_translate", lambda self: (made.append(1), translate(self))[1])
    return made


def fused_calls():
    return sum(count for (_, outcome), count in counts.counts().items() if outcome == summary.FUSED)


def warm(pipeline, *args, **kwargs):
    """Bring it to its first fused call."""
    for _ in range(WARM_UP):
        pipeline(*args, **kwargs)
    before = fused_calls()
    pipeline(*args, **kwargs)
    assert fused_calls() == before + 1
    return pipeline


def close(ours, theirs, levels=1.5):
    assert ours.shape == theirs.shape and ours.dtype == theirs.dtype
    assert np.abs(np.asarray(ours, float) - np.asarray(theirs, float)).mean() <= levels


def vision():
    return v2.Compose([v2.RandomResizedCrop(24), v2.RandomHorizontalFlip(), v2.ToDtype(torch.float32, True)])


def album(**options):
    return A.Compose([A.RandomResizedCrop((24, 24)), A.HorizontalFlip(), A.Normalize()], **options)


def sequence(*more, **options):
    return K.AugmentationSequential(K.RandomAffine(20, p=1), K.RandomHorizontalFlip(), *more, **options)


def scans():
    return M.Compose([M.ScaleIntensityRanged("image", 0, 1, 0, 9), M.RandRotate90d("image", 1), M.Flipd("image", 0)])


CASES = {
    "v1": (lambda: v1.Compose([v1.RandomResizedCrop(24), v1.ToTensor()]), [Image.fromarray(PHOTO)], {}),
    "v1 apply": (lambda: v1.RandomApply([v1.Resize(24)]), [TENSOR], {}),
    "v2": (vision, [TENSOR], {}),
    "v2 choice": (lambda: v2.RandomChoice([v2.Resize(24), v2.Resize(20)]), [TENSOR], {}),
    "albumentations": (album, [], {"image": PHOTO}),
    "kornia": (sequence, [BATCH], {}),
    "kornia images": (lambda: K.ImageSequential(K.RandomRotation(20.0, p=1)), [BATCH], {}),
    "monai": (scans, [{"image": MetaTensor(VOLUME)}], {}),
    "torchio": (lambda: torchio.Compose([torchio.RandomFlip(), torchio.ZNormalization()]), [VOLUME], {}),
}


@pytest.mark.parametrize("name", CASES)
def test_a_container_fuses_itself_and_stays_its_owners(name):
    build, args, kwargs = CASES[name]
    pipeline, plain = warm(build(), *args, **kwargs), build()
    unpatched(plain, *args, **kwargs)
    assert type(pipeline) is type(plain) and vars(pipeline).keys() == vars(plain).keys()
    assert b"warpfold" not in pickle.dumps(pipeline)
    assert type(copy.deepcopy(pipeline)(*args, **kwargs)) is type(pipeline(*args, **kwargs))
    gone = weakref.ref(pipeline)
    del pipeline
    assert gone() is None


def test_unpatch_leaves_no_trace():
    def everything():
        kinds = v1.Compose, v1.RandomApply, v2.Compose, A.Compose, A.Resize, M.OneOf, torchio.Compose
        kinds += K.AugmentationSequential, K.RandomAffine, K.RandomAffine3D
        return [dict(vars(base)) for kind in kinds for base in kind.__mro__], sys.meta_path[:], gc.callbacks[:]

    wf.unpatch()
    pipeline, before = vision(), everything()
    torch.manual_seed(0)
    expected = pipeline(TENSOR)
    with wf.patch():
        with wf.patch():
            assert everything() != before
        warm(pipeline, TENSOR)
    assert everything() == before
    torch.manual_seed(0)
    assert torch.equal(pipeline(TENSOR), expected)


def test_a_wrapper_that_came_after_the_patch_stays(monkeypatch):
    wf.unpatch()
    monkeypatch.setattr(v1.Compose, "__call__", v1.Compose.__call__)
    wf.patch()
    ours = v1.Compose.__call__
    v1.Compose.__call__ = lambda self, image: ("wrapped", ours(self, image))
    wf.unpatch()
    assert v1.Compose([v1.Resize(9)])(TENSOR)[0] == "wrapped" and not counts.counts()


def test_libraries_may_be_imported_later_and_none_is_imported():
    run_script("""
import os, sys, numpy, warpfold as wf
os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
sys.modules["torch"] = None  # which Albumentations would take seconds to import
patch = wf.patch()
assert not {"torchvision", "albumentations", "kornia", "monai", "torchio"} & set(sys.modules)
import albumentations as A
assert type(A.__loader__).__name__ == type(A.__spec__.loader).__name__ == "SourceFileLoader"
if hasattr(os, "fork"):
    if not os.fork():
        os._exit(not {"llvmlite", "warpfold.interop.adapters.albumentations"} <= set(sys.modules))
    assert not os.wait()[1]
pipeline = A.Compose([A.Resize(5, 5)])
for _ in range(20):
    pipeline(image=numpy.ones((9, 9), "uint8"))
assert "Compose(Resize): 4 of 20 fused" in patch.summary(), patch.summary()
""")


def test_labels_equal_the_owners():
    steps = v2.Compose([v2.Resize((30, 40)), v2.RandomHorizontalFlip(1), v2.CenterCrop(24)])
    boxes = tv_tensors.BoundingBoxes(BOXES, format="XYXY", canvas_size=PHOTO.shape[:2])
    sample = TENSOR, {"boxes": boxes, "mask": tv_tensors.Mask(TENSOR[0] // 32)}
    ours, theirs = warm(steps, *sample)(*sample), unpatched(steps, *sample)
    close(ours[0], theirs[0])
    torch.testing.assert_close(ours[1], theirs[1])

    steps = A.Compose([A.Resize(30, 40), A.HorizontalFlip(1)], A.BboxParams("pascal_voc", ["ids"]))
    sample = {"image": PHOTO, "mask": PHOTO[..., 0] // 32, "bboxes": BOXES, "ids": ["a", "b"]}
    ours, theirs = warm(steps, **sample)(**sample), unpatched(steps, **sample)
    assert np.array_equal(ours["mask"], theirs["mask"]) and ours["ids"] == theirs["ids"]
    np.testing.assert_allclose(ours["bboxes"], theirs["bboxes"], atol=1e-3)


def test_labels_that_differ_on_purpose_are_left_to_the_owner(patched):
    steps = warm(A.Compose([A.SafeRotate(p=1)], A.BboxParams("pascal_voc")), image=PHOTO, bboxes=[])
    twin = copy.deepcopy(steps)
    assert steps(image=PHOTO, bboxes=BOXES)["bboxes"] == unpatched(twin, image=PHOTO, bboxes=BOXES)["bboxes"]
    assert fused_calls() == 1 and "its bboxes would differ" in patched.summary()


def test_later_edits_count():
    pipeline = warm(v2.Compose([v2.Resize((20, 20))]), TENSOR)
    for _ in range(64):
        pipeline(TENSOR)
    before = fused_calls()
    pipeline.transforms[0].size = [10, 12]
    assert pipeline(TENSOR).shape == (3, 10, 12) and fused_calls() == before + 1
    pipeline.transforms.append(v2.Grayscale())
    assert pipeline(TENSOR).shape == (1, 10, 12)

    pipeline = warm(scans(), {"image": VOLUME})
    pipeline.transforms = pipeline.transforms[:1]
    torch.testing.assert_close(pipeline({"image": VOLUME})["image"].as_tensor(), VOLUME * 9)


def test_nothing_to_gain_runs_as_before_until_an_edit(patched):
    pipeline = v2.Compose([v2.RandomCrop(20), v2.RandomHorizontalFlip(), v2.Lambda(lambda image: image)])
    for _ in range(40):
        pipeline(TENSOR)
    assert not fused_calls() and "nothing to gain in RandomCrop, RandomHorizontalFlip" in patched.summary()
    pipeline.transforms.append(v2.Resize(9))
    assert {pipeline(TENSOR).shape for _ in range(260)} == {(3, 9, 9)} and fused_calls()


def test_containers_that_are_built_for_each_call_are_not_translated(translations):
    kept = v2.Compose([v2.Resize(20)])
    for _ in range(40):
        v2.Compose([kept, v2.Grayscale()])(TENSOR)
    assert len(translations) == 1 and fused_calls() == 40 - WARM_UP


def test_containers_that_are_built_for_a_few_calls_stop_being_translated(translations):
    for _ in range(8):
        pipeline = vision()
        for _ in range(20):
            pipeline(TENSOR)
    assert len(translations) == 3


def test_an_edit_at_every_call_is_not_translated_each_time(translations):
    pipeline = v2.Compose([v2.Resize(9)])
    for side in range(4, 60):
        pipeline.transforms[0].size = [side, side]
        assert pipeline(TENSOR).shape == (3, side, side)
    assert len(translations) == 1


def test_a_subclass_runs_as_before_and_what_it_holds_fuses(patched):
    class Twice(v1.Compose):
        def __call__(self, image):
            return super().__call__(image), super().__call__(image)

    pipeline = Twice([vision()])
    for _ in range(10):
        first, second = pipeline(TENSOR)
    assert not torch.equal(first, second)
    assert fused_calls() == 20 - WARM_UP and "Twice(Compose): 20 as before: it is a subclass" in patched.summary()


def test_a_container_within_a_users_member_fuses(patched):
    inner = vision()
    outer = v2.Compose([v2.Resize(40), v2.Lambda(lambda image: torch.stack([inner(image), inner(image)]))])
    assert {outer(TENSOR).shape for _ in range(20)} == {(2, 3, 24, 24)}
    assert fused_calls() == 4 + 40 - WARM_UP and "4 of 20 fused, but for Lambda" in patched.summary()


class _Mine(A.Compose):
    pass


@pytest.mark.parametrize("outer", [A.ReplayCompose, _Mine, lambda *args: A.Compose(*args, save_applied_params=True)])
def test_albumentations_keeps_its_records_and_its_inner_formats(outer):
    pipeline = outer([album()], A.BboxParams("pascal_voc"))
    pipeline.set_random_seed(1)
    twin = copy.deepcopy(pipeline)
    for _ in range(20):
        ours = pipeline(image=PHOTO, bboxes=BOXES)
    for _ in range(20):
        theirs = unpatched(twin, image=PHOTO, bboxes=BOXES)
    np.testing.assert_equal(ours, theirs)
    assert not fused_calls()


def test_albumentations_params_stay_those_of_the_last_call():
    pipeline = A.Compose([A.RandomCrop(20, 20), A.ToFloat()])
    for _ in range(30):
        image = pipeline(image=PHOTO)["image"]
        left, top, right, bottom = pipeline[0].get_applied_params()["crop_coords"]
        close(image * 255, PHOTO[top:bottom, left:right].astype(np.float32), 1e-3)

    pipeline = warm(album(), image=PHOTO)
    with pytest.warns(wf.NativeWarning, match="not that of the last call"):
        stale = pipeline[0].params
    pipeline(image=PHOTO)
    assert pipeline[0].params is not stale


def test_albumentations_draws_follow_its_own_generator():
    pipeline = warm(album(seed=3), image=PHOTO)
    twin = warm(album(seed=4), image=PHOTO)
    assert not np.array_equal(pipeline(image=PHOTO)["image"], twin(image=PHOTO)["image"])
    pipeline.set_random_seed(5)
    twin.set_random_seed(5)
    np.testing.assert_equal(*([each(image=PHOTO) for _ in range(WARM_UP + 1)] for each in (pipeline, twin)))
    assert fused_calls() == 6


@pytest.mark.parametrize("earlier_calls", [0, 30])
@pytest.mark.parametrize("is_lone", [False, True])
@pytest.mark.parametrize("way", ["seed", "one seed", "state"])
def test_a_draw_that_is_repeated_for_the_mask_stays_the_same(way, is_lone, earlier_calls):
    geometry = v1.RandomCrop(20)
    for_images = v1.Compose([v1.Compose([geometry, v1.ConvertImageDtype(torch.float32)])])
    for_masks = geometry if is_lone else v1.Compose([geometry])
    for _ in range(earlier_calls):
        for_images(TENSOR)
    assert bool(fused_calls()) == bool(earlier_calls)
    for number in range(40):
        seed = number if way == "seed" else 7
        state = torch.get_rng_state() if way == "state" else torch.manual_seed(seed)
        image = for_images(TENSOR)
        torch.set_rng_state(state) if way == "state" else torch.manual_seed(seed)
        torch.testing.assert_close(image, for_masks(TENSOR) / 255)


def test_albumentations_that_are_paired_late_stay_in_step():
    for_images = warm(A.Compose([A.RandomCrop(20, 20), A.ToFloat()]), image=PHOTO)
    for_masks = A.Compose([A.RandomCrop(20, 20)])
    for seed in range(20):
        for_images.set_random_seed(seed)
        for_masks.set_random_seed(seed)
        np.testing.assert_allclose(for_images(image=PHOTO)["image"] * 255, for_masks(image=PHOTO)["image"], atol=1e-3)


def test_albumentations_with_equal_seeds_stay_in_step():
    for_images = A.Compose([A.RandomCrop(20, 20), A.ToFloat()], seed=1)
    for_masks = A.Compose([A.RandomCrop(20, 20)], seed=1)
    for _ in range(30):
        np.testing.assert_allclose(for_images(image=PHOTO)["image"] * 255, for_masks(image=PHOTO)["image"], atol=1e-3)


def test_a_seeded_program_repeats_whenever_garbage_is_collected():
    def run(collects_at):
        torch.manual_seed(0)
        pipelines = (
            v2.Compose([vision(), v2.Lambda(torch.clone)]),
            A.Compose([album(), A.Lambda()], seed=0),
        )
        images = []
        for call in range(20):
            gc.collect() if call == collects_at else None
            images += pipelines[0](TENSOR).numpy(), pipelines[1](image=PHOTO)["image"]
        return images

    np.testing.assert_equal(run(-1), run(18))
    assert fused_calls() == 16


def test_a_member_that_refers_to_its_container_is_freed():
    class Dataset:
        def __init__(self):
            self.transform = v2.Compose([self.load, v2.Resize(9)])

        def load(self, index):
            return TENSOR

    dataset = Dataset()
    warm(dataset.transform, 0)
    gone = weakref.ref(dataset)
    del dataset
    gc.collect()
    assert gone() is None


def test_stand_ins_and_check_reach_the_librarys_own_code():
    fast = wf.fuse(v2.Compose([v2.Resize(9), v2.Lambda(lambda image: inner(image))]), seed=0)
    inner, named = vision(), wf.fuse(sequence())
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", wf.NativeWarning)
        for _ in range(20):
            fast(TENSOR)
            named(BATCH, params=named.forward_parameters(BATCH.shape))
    assert wf.check(v2.Compose([v2.Resize(9)]), PHOTO, draws=30)
    assert not counts.counts()


def test_errors_are_the_owners_own():
    def frames(call, *args):
        with pytest.raises(Exception) as caught:
            call(*args)
        return caught.type, str(caught.value), [frame.name for frame in traceback.extract_tb(caught.tb)]

    pipeline, bad = v2.Compose([v2.RandomCrop(30), v2.Resize(9)]), TENSOR[:, :9]
    first = frames(pipeline, bad)
    later = frames(warm(v2.Compose(pipeline.transforms), TENSOR), bad)
    wf.unpatch()
    assert first == frames(pipeline, bad) and later[:2] == first[:2]


def test_a_users_function_that_fails_is_not_called_twice():
    def fail_at_last(image):
        calls.append(image)
        return image if len(calls) <= WARM_UP + 1 else 1 / 0

    calls = []
    pipeline = warm(v2.Compose([v2.Resize(9), fail_at_last]), TENSOR)
    with pytest.raises(ZeroDivisionError):
        pipeline(TENSOR)
    assert len(calls) == WARM_UP + 2


def test_threads_share_one_container():
    pipeline = vision()
    with ThreadPoolExecutor(4) as pool:
        images = list(pool.map(pipeline, [TENSOR] * 100))
    assert len({image.numpy().tobytes() for image in images}) > 90 and fused_calls() == 100 - WARM_UP


def test_hooks_and_gradients():
    pipeline, seen = warm(v2.Compose([v2.Resize(9)]), BATCH), []
    pipeline(given := BATCH.clone().requires_grad_()).sum().backward()
    assert given.grad.any()
    with torch.nn.modules.module.register_module_forward_hook(lambda module, *_: seen.append(type(module))):
        pipeline(BATCH)
    pipeline.transforms[0].register_forward_hook(lambda *_: seen.append("member"))
    pipeline(BATCH)
    assert seen == [v2.Resize, v2.Compose, "member"]


@pytest.mark.filterwarnings("ignore")
def test_tracing_scripting_and_vmap_see_the_original():
    pipeline = warm(v1.RandomApply(torch.nn.ModuleList([v1.Normalize([0.5], [0.25])]), p=1), BATCH)
    plain = warm(v2.Compose([v2.Normalize([0.5], [0.25])]), BATCH)
    traced = torch.jit.trace(lambda batch: plain(batch), BATCH * 0, check_trace=False)
    for function in traced, torch.jit.script(pipeline), torch.vmap(plain):
        torch.testing.assert_close(function(BATCH), BATCH * 4 - 2)
    assert fused_calls() == 2


@pytest.mark.slow
@pytest.mark.parametrize("kind", [v1.Compose, v2.Compose, lambda steps: v1.RandomApply(steps, 1), K.ImageSequential])
def test_compiling_sees_the_original(kind):
    steps = K.Normalize(0.5, 0.25) if kind is K.ImageSequential else [v2.Normalize([0.5], [0.25])]
    pipeline, compiled = warm(kind(steps), BATCH), []
    for _ in range(2):
        graphs = []
        torch.compiler.reset()
        compiled = torch.compile(pipeline, backend=lambda graph, _, graphs=graphs: graphs.append(graph) or graph)
        torch.testing.assert_close(compiled(BATCH), BATCH * 4 - 2)
        compiled.append(len(graphs))
        assert fused_calls() == 1
        wf.unpatch()
    assert compiled[0] == compiled[1] > 0


KORNIA = {
    "chain": lambda: sequence(K.ColorJitter(0.2, 0.2, p=0.7), data_keys=["input", "keypoints"]),
    "crops": lambda: K.AugmentationSequential(
        K.RandomResizedCrop((24, 30), cropping_mode="resample"), data_keys=["input", "keypoints"]
    ),
    "choice": lambda: sequence(K.RandomVerticalFlip(), random_apply=2, data_keys=["input", "keypoints"]),
    "nested": lambda: sequence(K.ImageSequential(K.RandomRotation(9.0, p=1)), data_keys=["input", "keypoints"]),
    "natives": lambda: sequence(K.RandomGaussianNoise(p=1), K.RandomPlasmaShadow(), data_keys=["input", "keypoints"]),
}


@pytest.mark.parametrize("name", KORNIA)
@pytest.mark.parametrize("reader", ["params", "matrix", "member", "inverse", "copy", "unpatched"])
def test_kornia_makes_the_same_draw_and_keeps_its_record(name, reader):
    points = torch.tensor([[[10.0, 12], [40, 30]]] * 2)
    pipeline, plain = KORNIA[name](), KORNIA[name]()
    warm(pipeline, BATCH, points)

    def read(pipeline):
        torch.manual_seed(1)
        image, moved = pipeline(BATCH, points)
        if reader == "unpatched" and pipeline is not plain:
            wf.unpatch()
        readers = {
            "params": lambda: pipeline(BATCH, points, params=pipeline._params)[1],
            "member": lambda: getattr(pipeline.get_submodule(pipeline._params[0].name), "transform_matrix", None),
            "inverse": lambda: pipeline.inverse(image, moved)[1],
            "copy": lambda: copy.deepcopy(pipeline).transform_matrix,
        }
        return image, moved, readers.get(reader, lambda: pipeline.transform_matrix)(), torch.rand(1)

    theirs, ours = unpatched(read, plain), read(pipeline)
    assert fused_calls() == 2
    close(ours[0] * 255, theirs[0] * 255, 4)  # a chain is resampled once
    torch.testing.assert_close(ours[1:], theirs[1:], atol=1e-3, rtol=0)


def test_kornia_runs_a_program_that_always_reads_its_matrix(patched):
    pipeline = warm(sequence(), BATCH)
    for _ in range(5):
        assert pipeline.transform_matrix.shape == (2, 3, 3)
        pipeline(BATCH)
    assert fused_calls() == 1 and "uses its matrices" in patched.summary()


def test_kornias_volumes():
    pipeline, batch = K.AugmentationSequential(K.RandomRotation3D(20.0, p=1)), VOLUME[None]
    warm(pipeline, batch)
    results = []
    for call in (pipeline, lambda batch: unpatched(pipeline, batch)):
        torch.manual_seed(0)
        results.append([call(batch), pipeline.transform_matrix, pipeline._params[0].data["yaw"]])
    torch.testing.assert_close(*results, atol=1e-3, rtol=0)


def test_monai_caches_and_inverts():
    def item():
        pipeline = scans().set_random_state(1)
        result = CacheDataset([{"image": MetaTensor(VOLUME)}], pipeline, progress=False, num_workers=1)[0]
        return result["image"], pipeline.inverse(result)["image"]

    wf.unpatch()
    theirs = item()
    wf.patch()
    torch.testing.assert_close(item(), theirs)
    assert fused_calls() == 2

    choice = M.OneOf([M.Spacing(2), M.Spacing(0.5)])
    assert choice.inverse(choice(MetaTensor(VOLUME[:, :9, :9, :9]))).shape == (1, 9, 9, 9) and fused_calls() == 3


def test_torchio_makes_the_same_draw_and_history():
    pipeline = torchio.Compose([torchio.RandomFlip(p=0.5), torchio.OneOf([torchio.CropOrPad(8)]), torchio.Clamp(0.2)])
    subject = torchio.Subject(image=torchio.ScalarImage(tensor=VOLUME))
    pipeline.transforms.append(torchio.ZNormalization())
    for seed in range(4):
        torch.manual_seed(seed)
        ours = pipeline(subject)
        torch.manual_seed(seed)
        theirs = unpatched(pipeline, subject)
        torch.testing.assert_close(ours.image.data, theirs.image.data, atol=1e-4, rtol=0)
        assert repr(ours.history) == repr(theirs.history)
    assert fused_calls() == 4


@pytest.mark.slow
@pytest.mark.parametrize("release", ["0.8.2", "0.10.0"])
def test_other_releases(release):
    run_with([f"kornia=={release}"], "tests/interop/test_patch.py", "-k", "kornia")
