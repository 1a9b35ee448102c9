"""nnU-Net's 2D, DA5, region and cascade recipes, fused, against batchgeneratorsv2's own transforms."""

import numpy as np
import pytest
import torch
from batchgeneratorsv2.transforms.intensity.brightness import BrightnessAdditiveTransform as Additive
from batchgeneratorsv2.transforms.local.brightness_gradient import BrightnessGradientAdditiveTransform as Gradient
from batchgeneratorsv2.transforms.local.local_gamma import LocalGammaTransform
from batchgeneratorsv2.transforms.nnunet import random_binary_operator as operators
from batchgeneratorsv2.transforms.nnunet.remove_connected_components import (
    RemoveRandomConnectedComponentFromOneHotEncodingTransform as RemoveComponent,
)
from batchgeneratorsv2.transforms.nnunet.seg_to_onehot import MoveSegAsOneHotToDataTransform as OneHot
from batchgeneratorsv2.transforms.noise.blank_rectangle import BlankRectangleTransform
from batchgeneratorsv2.transforms.noise.gaussian_blur import GaussianBlurTransform
from batchgeneratorsv2.transforms.noise.median_filter import MedianFilterTransform
from batchgeneratorsv2.transforms.noise.sharpen import SharpeningTransform
from batchgeneratorsv2.transforms.spatial.low_resolution import SimulateLowResolutionTransform as LowResolution
from batchgeneratorsv2.transforms.spatial.mirroring import MirrorTransform
from batchgeneratorsv2.transforms.spatial.rot90 import Rot90Transform
from batchgeneratorsv2.transforms.spatial.transpose import TransposeAxesTransform
from batchgeneratorsv2.transforms.utils.compose import ComposeTransforms
from batchgeneratorsv2.transforms.utils.deep_supervision_downsampling import DownsampleSegForDSTransform
from batchgeneratorsv2.transforms.utils.nnunet_masking import MaskImageTransform
from batchgeneratorsv2.transforms.utils.pseudo2d import Convert3DTo2DTransform
from batchgeneratorsv2.transforms.utils.seg_to_regions import ConvertSegmentationToRegionsTransform as Regions
from nnunetv2.training.nnUNetTrainer.nnUNetTrainer import nnUNetTrainer
from nnunetv2.training.nnUNetTrainer.variants.data_augmentation.nnUNetTrainerDA5 import nnUNetTrainerDA5
from scipy.stats import ks_2samp

import warpfold as wf
from warpfold.interop.fusing.libraries import library

from tests.interop.adapters.test_batchgenerators import NNUNETS, RELEASES, in_plane, spatial
from tests.support.owners import assert_same, said_once, seed_globally
from tests.support.scans import phantom, planar

pytestmark = pytest.mark.filterwarnings("ignore::warpfold.NativeWarning")
each_dims = pytest.mark.parametrize("dims", [2, 3])
Morphology = operators.ApplyRandomBinaryOperatorTransform


@pytest.fixture(autouse=True)
def one_thread():
    """As in nnU-Net's workers. On such small tensors, torch's threads would mostly wait for each other."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


def sample(dims):
    """The last two axes are equally long. The second labels are a cascade's, with specks and on the faces."""
    volume, labels = phantom((14, 20, 20), channels=2)
    specks = np.random.default_rng(0).integers(-60, 4, labels.shape).clip(0)
    both = np.stack([np.where(volume[..., 0] > 0, labels, -1), np.roll(labels, 7, -1)]).astype(np.int16)
    both[1] = np.where(specks, specks, both[1])
    image, both = planar(volume) / 50 + torch.linspace(-1, 1, 20) ** 3, torch.tensor(both)
    return {"image": image[:, 6], "segmentation": both[:, 6]} if dims == 2 else {"image": image, "segmentation": both}


def injected_results(native, given, seed):
    both = library("batchgeneratorsv2").injected(native, seed, (), given)
    assert "natively" not in both.fused.explain(**given)
    return both.fused(**given), both.native(**given)


def cascade(*members):
    return ComposeTransforms([OneHot(1, [1, 2, 3]), *members])


def width(shape, axis):
    return np.random.uniform(2, shape[axis])


def strength(image, kernel):
    return np.random.uniform(-3, 3)


TRANSLATED = {
    "mirror": lambda dims: MirrorTransform((0, 1)),
    "blur": lambda dims: GaussianBlurTransform((0.5, 1.5), p_per_channel=0.7),
    "low resolution": lambda dims: LowResolution((0.4, 0.9), False, False, None),
    "low resolution on some axes": lambda dims: LowResolution((0.4, 0.9), False, True, (0,)),
    "quarter turns": lambda dims: Rot90Transform((1, 3), (0, 1, 2, 3), set(range(dims))),
    "transpose": lambda dims: TransposeAxesTransform({dims - 2, dims - 1}),
    "shift": lambda dims: Additive(0.2, 0.5, False, 0.7),
    "shared shift": lambda dims: Additive(0.2, 0.5, True, 0.7),
    "sharpen": lambda dims: SharpeningTransform((0.1, 1), 0.3, 0.7, 0.5),
    "rectangles": lambda dims: BlankRectangleTransform([[4, 12]] * dims, torch.mean, (2, 5), False, 0.7),
    "squares": lambda dims: BlankRectangleTransform([[2, 9]] * dims, (3, 4), 2, True),
    "gradient": lambda dims: Gradient(width, (-0.5, 1.5), strength, False, False, False, 0.7),
    "centred gradient": lambda dims: Gradient((3, 9), (0, 1), (2, 3), True, True, True, 0.7),
    "gradient far outside": lambda dims: Gradient(1, (3, 4), 2, False),
    "local gamma": lambda dims: LocalGammaTransform(width, (-0.5, 1.5), lambda: np.random.uniform(0.1, 4), False, 0.7),
    "shared local gamma": lambda dims: LocalGammaTransform((3, 9), (0, 1), (1.5, 3)),
    "regions": lambda dims: ComposeTransforms(
        [MaskImageTransform([1]), Regions([(1, 2, -1), 2, (3,)]), DownsampleSegForDSTransform([1, 0.5, [0.3] * dims])]
    ),
    "regions of a later channel": lambda dims: Regions([(1, 3), 0], -1),
    "one-hot": lambda dims: ComposeTransforms([OneHot(-1, [3, 1]), OneHot(0, [-1], False), OneHot(0, [2, 1])]),
    "components": lambda dims: cascade(RemoveComponent([-3, -2, -1], 0.5, 0.02, 0.8)),
}


@each_dims
@pytest.mark.parametrize("name", TRANSLATED)
def test_the_same_draw_gives_the_librarys_result(name, dims):
    for seed in range(4):
        assert_same(*injected_results(TRANSLATED[name](dims), sample(dims), seed))


@pytest.mark.parametrize("options", [NNUNETS, {}, {"mode_seg": "nearest", "p_rotation": 0, **NNUNETS}])
def test_a_picture_is_resampled_as_the_library_does(options):
    for seed in range(3):
        assert_same(*injected_results(spatial((18, 23), **options), sample(2), seed), strays=0.005)


@each_dims
def test_medians_of_odd_and_even_sizes_are_exact(dims):
    for size in range(1, 8):
        assert_same(*injected_results(MedianFilterTransform(size, 0, 0.8), sample(dims), size), tolerance=0)


@each_dims
@pytest.mark.parametrize("operation", ["dilation", "erosion", "closing", "opening"])
def test_morphology_is_exact_for_balls_of_odd_and_even_sizes(operation, dims):
    for seed, radius in enumerate([1.7, 2.3] if "ing" in operation else [1, 1.3, 2.6]):
        native = cascade(Morphology([-3, -2, -1], [getattr(operators, f"binary_{operation}_torch")], radius, 0.8))
        assert_same(*injected_results(native, sample(dims), seed), tolerance=0)


@pytest.mark.skipif(RELEASES.number < (0, 3, 6), reason="earlier releases paint their borders")
@pytest.mark.parametrize("kind", ["3D", "in plane", "2D", "elastic"])
@pytest.mark.parametrize("border", [NNUNETS, {}])
def test_the_padding_label_votes_near_the_faces(kind, border):
    """Every voxel has a label of its own choosing, so the border often outweighs each of them."""
    shape = (7, 8) if kind == "2D" else (6, 7, 8)
    labels = torch.tensor(np.random.default_rng(0).integers(1, 9, (1, *shape)), dtype=torch.int16)
    elastic = {"p_elastic_deform": kind == "elastic", "elastic_deform_magnitude": (1, 2)}
    native = spatial((12, 20, 24)[kind in ("2D", "in plane") :], scaling=(0.4, 0.5), **border, **elastic)
    native = in_plane(native) if kind == "in plane" else native
    for seed in range(2):
        assert_same(*injected_results(native, {"image": labels.float(), "segmentation": labels}, seed), strays=0.001)


def recipe(trainer, patch, in_plane=False, **options):
    scales = [[1] * len(patch), [0.5] * len(patch)]
    return trainer.get_training_transforms(patch, (-0.5, 0.5), scales, tuple(range(len(patch))), in_plane, **options)


EVERYTHING = {
    "use_mask_for_norm": [False, True],
    "is_cascaded": True,
    "foreground_labels": [1, 2, 3],
    "regions": [(1, 2), 2],
    "ignore_label": 3,
}
RECIPES = {
    "2D": lambda: recipe(nnUNetTrainer, (16, 12), **EVERYTHING),
    "DA5 2D": lambda: recipe(nnUNetTrainerDA5, (16, 16)),
    "DA5": lambda: recipe(nnUNetTrainerDA5, (12, 12, 12), **EVERYTHING),
    "DA5 in plane": lambda: recipe(nnUNetTrainerDA5, (14, 16, 16), True),
}


@pytest.mark.parametrize(
    "name", ["2D", "DA5", *(pytest.param(name, marks=pytest.mark.slow) for name in list(RECIPES)[1::2])]
)
def test_a_whole_recipe_is_translated_follows_its_seed_and_leaves_its_input(name):
    dims, native = 3 - ("2D" in name), RECIPES[name]()
    given, first, again = sample(dims), *(wf.fuse(native, strict=True, seed=1) for _ in range(2))
    expected = native(**sample(dims))
    for _ in range(30):
        assert_same(result := first(**given), again(**given), tolerance=0)
        assert_same(result, expected, strays=1)
    assert_same(given, sample(dims), tolerance=0)


@pytest.mark.slow
@pytest.mark.parametrize("name", RECIPES)
def test_check_finds_a_whole_recipe_alike(name):
    rng = np.random.default_rng(0)
    photo = np.kron(rng.integers(0, 255, (8, 8, 3)), np.ones((8, 8, 1))).astype(np.uint8)
    report = wf.check(RECIPES[name](), photo, draws=60)
    assert report and "natively" not in str(report), str(report)


OWN_DRAWS = {
    "shift": Additive(0.2, 0.5, False, 0.7),
    "shared shift": Additive(0.2, 0.5, True, 0.7),
    "blur": GaussianBlurTransform((0.5, 1.5), p_per_channel=0.7),
    "morphology": cascade(Morphology([-3, -2, -1], strel_size=(1.1, 1.2), p_per_label=0.5)),
    "components": cascade(RemoveComponent([-3, -2, -1], 0.5, 0.2, 0.5)),
}


@pytest.mark.parametrize("name", OWN_DRAWS)
def test_its_own_draws_are_distributed_as_the_librarys(name):
    def moments(pipeline):
        images = torch.stack(
            [pipeline(**{key: tensor.clone() for key, tensor in given.items()})["image"] for _ in range(200)]
        )
        return (images**2).mean(dim=(2, 3)).numpy().round(3).T

    seed_globally(0)
    given, native = sample(2), OWN_DRAWS[name]
    for ours, theirs in zip(moments(wf.fuse(native, strict=True)), moments(native)):
        assert ks_2samp(ours, theirs, method="asymp").pvalue > 0.001


def test_a_picture_that_is_only_moved_is_left_to_the_library():
    given, light = sample(2), [MirrorTransform((0, 1)), Additive(1, 1)]
    fused = wf.fuse(ComposeTransforms(light))
    assert "nothing to gain" in fused.explain(**given) and "nothing to gain" not in fused.explain(**sample(3))
    assert "natively" not in wf.fuse(ComposeTransforms([*light, GaussianBlurTransform()])).explain(**given)
    assert float(fused(**given)["image"].mean()) == pytest.approx(float(given["image"].mean()) + 1)
    assert_same(given, sample(2), tolerance=0)


def peak(image, kernel):
    return float(image.max() / kernel.max())


NATIVE = {
    "max_strength": Gradient((3, 9), (0, 1), peak),
    "any_of_these": cascade(Morphology([-1], [lambda mask, ball: ~mask], 1)),
    "strel_size": cascade(Morphology([-1], strel_size=0.6)),
    "can't hold its all_labels": OneHot(1, [1.5]),
    "no volume of three axes": Convert3DTo2DTransform(),
    "an image of 2 axes lacks": cascade(MirrorTransform((2,))),
}


@pytest.mark.parametrize("reason", NATIVE)
def test_what_is_not_understood_runs_natively(reason):
    results = []
    with said_once(reason):
        for pipeline in (wf.fuse(NATIVE[reason]), NATIVE[reason]):
            seed_globally(1)
            results.append(pipeline(**sample(2)))
    assert_same(*results, tolerance=0)
