"""Targets that are read by slicing, of which only the draw's footprint is read."""

import os

import blosc2
import nibabel
import numpy as np
import pytest

import warpfold as wf

from tests.catalogue import rows
from tests.support.releases import run_with

GENERATOR = np.random.default_rng(0)
IMAGE = GENERATOR.integers(1, 256, (240, 300, 3), np.uint8)
MASK = GENERATOR.integers(1, 9, (240, 300), np.uint8)
VOLUME = GENERATOR.integers(1, 2000, (40, 56, 48), np.int16)
LABELS = GENERATOR.integers(1, 4, (40, 56, 48), np.uint8)
AFFINE = np.array([[0, -1.5, 0, 20], [1, 0, 0, -7], [0, 0, 2, 3], [0, 0, 0, 1]])
BORDERS = range(5)


class Counted:
    """Counts the values that are sliced out of an array."""

    def __init__(self, array):
        self.array, self.shape, self.dtype, self.count = array, array.shape, array.dtype, 0

    def __getitem__(self, index):
        values = self.array[index]
        self.count += values.size
        return values


def share_read(augment, key, extra=None, **arrays):
    """Check that lazy arrays give the whole arrays' results, and return the share of the first that was read."""
    lazy = {name: Counted(array) for name, array in arrays.items()}
    expected, found = (augment(**targets, **extra or {}, key=key) for targets in (arrays, lazy))
    for name in arrays:
        assert np.array_equal(found[name], expected[name]), (name, key, augment)
    first = next(iter(lazy.values()))
    return first.count / first.array.size


def test_a_crop_reads_just_its_pixels_even_after_the_pipeline_is_warm():
    augment = wf.Compose([wf.HorizontalFlip(), wf.RandomCrop(24, 30), wf.ColorJitter(p=1), wf.Rotate(p=0)])
    assert {share_read(augment, key, image=IMAGE, mask=MASK) for key in range(20)} == {0.01}
    assert "reads [5:25, 10:40] of (240, 300, 3)" in wf.Compose([wf.Crop(10, 5, 40, 25)]).explain(image=Counted(IMAGE))


@pytest.mark.parametrize(
    ("first", "most"),
    [
        (wf.Rotate(p=1), 0.05),
        (wf.GaussianBlur(p=1), 0.05),
        (wf.Perspective(p=1), 0.05),
        (wf.ElasticTransform(alpha=200, sigma=8, p=1), 0.1),
        (wf.Equalize(p=1), None),
        (wf.Lambda(lambda image, **_: image[::-1]), None),
    ],
)
def test_only_a_step_that_needs_the_whole_picture_reads_it(first, most):
    share = share_read(wf.Compose([first, wf.CenterCrop(20, 20)]), 0, image=IMAGE, mask=MASK)
    assert share < most if most else share == 1


def test_an_antialiased_perspective_reads_as_far_as_its_kernel_reaches():
    steep = wf.Perspective((0.3, 0.4), fit_output=True, interpolation=4, p=1)
    augment = wf.Compose([wf.Crop(0, 0, 200, 240), steep, wf.RandomCrop(8, 8, pad_if_needed=True)], antialias=True)
    assert max(share_read(augment, key, image=IMAGE) for key in range(300)) < 0.7


def test_a_mask_with_options_is_read_around_the_crop_for_a_filter():
    augment = wf.Compose([wf.Morphological((7, 7), p=1), wf.RandomCrop(8, 8)], additional_targets={"mask": {"fill": 3}})
    for key in range(5):
        share_read(augment, key, image=IMAGE, mask=MASK)


def chain(generator):
    def pick(options):
        return options[generator.integers(len(options))]

    def one():
        kernel, border = pick([0, 1, 2, 3, 4]), pick(BORDERS)
        style = {"interpolation": kernel, "border_mode": border, "p": 1}
        return pick(
            [
                wf.Affine(scale=(0.3, 2), rotate=(-180, 180), translate_percent=(-0.5, 0.5), **style),
                wf.Perspective((0.1, 0.3), **style),
                wf.ElasticTransform(alpha=100, sigma=4, **style),
                wf.GridDistortion(**style),
                wf.OpticalDistortion((-0.5, 0.5), **style),
                wf.Pad(int(generator.integers(1, 150)), border_mode=border),
                wf.RandomScale((-0.7, 0.5), interpolation=kernel, p=1),
                wf.RandomCropFromBorders(0.3, 0.3, 0.3, 0.3),
                wf.D4(),
                wf.GaussianBlur(p=1),
                wf.MedianBlur(p=1),
                wf.GaussNoise(p=1),
                wf.CoarseDropout(p=1),
                wf.Downscale(p=1),
                wf.Normalize(normalization="image"),
            ]
        )

    before, after = ([one() for _ in range(generator.integers(*count))] for count in ((1, 4), (0, 3)))
    return [*before, wf.RandomCrop(20, 24, pad_if_needed=True), *after]


@pytest.mark.parametrize("seeds", [range(6), pytest.param(range(6, 400), marks=pytest.mark.slow)])
def test_random_chains_give_the_whole_arrays_result(seeds):
    shares = []
    for seed in seeds:
        augment = wf.Compose(chain(np.random.default_rng(seed)), fuse=seed % 4 > 0, antialias=seed % 3 == 0)
        shares += [share_read(augment, key, image=IMAGE, mask=MASK) for key in range(2)]
    assert np.mean(np.less(shares, 0.25)) > 0.25


@pytest.mark.slow
@pytest.mark.parametrize("row", rows(), ids=lambda row: row.name)
def test_every_transform_gives_the_whole_arrays_result(row):
    image, mask = IMAGE[:121, :163].copy(), MASK[:121, :163].copy()
    if isinstance(row.make(), wf.Transform3D):
        crop, arrays = wf.RandomCrop3D((6, 6, 6), pad_if_needed=True), {"volume": VOLUME, "mask3d": LABELS}
    else:
        crop, arrays = wf.RandomCrop(12, 12, pad_if_needed=True), {"image": image, "mask": mask}
    extra = {name: value for name, value in row.data.items() if name not in arrays}
    augment = wf.Compose([row.make(), crop], wf.BboxParams("pascal_voc") if "bboxes" in extra else None)
    try:
        augment(**arrays, **extra)
    except (TypeError, ValueError) as error:
        pytest.skip(f"it needs other targets: {error}")
    for key in range(2):
        share_read(augment, key, extra, **arrays)


PATCHES = wf.Compose(
    [
        wf.ScaleIntensityRange(0, 2000, 0, 1),
        wf.Orientation("RAS"),
        wf.Spacing(1.2),
        wf.RandomPatch3D((8, 8, 8), foreground=0.5, margin=2),
        wf.Affine3D(rotate=(-30, 30), mask_interpolation="best_class", p=0.7),
        wf.HorizontalFlip(),
        wf.CenterCrop3D((8, 8, 8)),
    ]
)


def test_a_patch_reads_little_of_a_volume():
    assert max(share_read(PATCHES, key, {"affine": AFFINE}, volume=VOLUME, mask3d=LABELS) for key in range(8)) < 0.1


def test_formulas_read_a_lazy_label_map():
    augment = wf.Compose([wf.RandomCrop3D((8, 8, 8)), wf.RandomRedistributeSegGPU(p=1)])
    assert share_read(augment, 0, volume=VOLUME.astype(np.float32), mask3d=LABELS) < 0.01


def saved(path, array, affine=AFFINE):
    nibabel.save(nibabel.Nifti1Image(array, affine), path)
    return path


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz"])
def test_scans_bring_their_affine(tmp_path, suffix):
    volume, mask = saved(tmp_path / f"a{suffix}", VOLUME), saved(tmp_path / f"b{suffix}", LABELS)
    whole = {"volume": np.asfortranarray(VOLUME), "mask3d": LABELS, "affine": AFFINE}
    expected = [PATCHES(**whole, key=key) for key in range(3)]
    batch = PATCHES.batch(volume=[volume] * 3, mask3d=[mask] * 3, keys=range(3), threads=2)
    for key, wanted in enumerate(expected):
        single = PATCHES(volume=str(volume), mask3d=nibabel.load(mask), key=key)
        for name in whole:
            assert np.array_equal(single[name], wanted[name])
            assert np.array_equal(batch[name][key], wanted[name])
    canonical = nibabel.as_closest_canonical(nibabel.load(volume))
    upright = wf.Compose([wf.Orientation("RAS")])(volume=volume)
    assert np.array_equal(upright["volume"], canonical.dataobj)
    assert np.allclose(upright["affine"], canonical.affine)


def test_scaling_byte_order_and_modalities(tmp_path):
    stored = np.stack([VOLUME, VOLUME // 2], -1)
    crop = wf.Compose([wf.CenterCrop3D((4, 4, 4))])
    for array in (stored, stored[:, :, :, None]):
        scan = nibabel.Nifti1Image(array, AFFINE, nibabel.Nifti1Header(endianness=">"), dtype=np.int16)
        scan.header.set_slope_inter(0.5, -1024)
        nibabel.save(scan, tmp_path / "a.nii")
        result = crop(volume=tmp_path / "a.nii")["volume"]
        assert result.dtype == np.float32
        assert np.array_equal(result, stored[18:22, 26:30, 22:26] * 0.5 - 1024)
    assert np.array_equal(
        wf.foreground_locations(saved(tmp_path / "b.nii", LABELS))[1], wf.foreground_locations(LABELS)[1]
    )


def test_bad_scans_name_themselves(tmp_path):
    volume = saved(tmp_path / "a.nii", VOLUME)
    flip = wf.Compose([wf.HorizontalFlip(p=1)])
    mirrored = saved(tmp_path / "mirrored.nii", LABELS, AFFINE @ np.diag([-1, 1, 1, 1]))
    with pytest.raises(ValueError, match=r"mask3d \(.*mirrored.nii\) is not on the grid of volume"):
        flip(volume=volume, mask3d=mirrored)
    assert flip(volume=volume, mask3d=nibabel.load(mirrored).dataobj)["mask3d"].shape == LABELS.shape
    with pytest.raises(ValueError, match="only some samples"):
        flip.batch(volume=[VOLUME, volume])
    (tmp_path / "cut.nii").write_bytes(volume.read_bytes()[:5000])
    (tmp_path / "text.nii").write_text("no scan")
    saved(tmp_path / "flat.nii", MASK)
    for name in ("cut.nii", "text.nii", "flat.nii", "missing.nii"):
        with pytest.raises(wf.ImageFileError, match=name):
            flip(volume=tmp_path / name)


def test_floats_out_of_range_are_refused_as_in_memory():
    with pytest.raises(ValueError, match="image: its values run from"):
        wf.Compose([wf.CenterCrop(20, 20), wf.RandomGamma(p=1)])(image=Counted(IMAGE.astype(np.float32)))


def test_a_mosaic_takes_lazy_partners():
    augment = wf.Compose([wf.Mosaic(target_size=(64, 64), cell_shape=(48, 48), p=1)])
    results = [
        augment(image=wrap(IMAGE), mosaic_metadata=[{"image": wrap(IMAGE)}] * 3, key=0) for wrap in (np.array, Counted)
    ]
    assert np.array_equal(results[0]["image"], results[1]["image"])


def test_a_slide_may_be_far_larger_than_memory():
    class Slide:
        shape, dtype = (400_000, 400_000, 3), np.dtype(np.uint8)

        def __getitem__(self, index):
            y, x = np.mgrid[index]
            return np.dstack([y % 251, x % 251, x * 0]).astype(np.uint8)

    crop = wf.Crop(390_000, 380_000, 390_064, 380_032)
    result = wf.Compose([wf.VerticalFlip(p=1), crop, wf.HorizontalFlip(p=1)])(image=Slide())["image"]
    assert np.array_equal(result, Slide()[19_968:20_000, 390_000:390_064][::-1, ::-1])
    with pytest.raises(ValueError, match="over the limit of 64 GiB"):
        wf.Compose([wf.Resize(8, 8)])(image=Slide())


def stored_in(library, path, array):
    if library == "blosc2":
        return blosc2.asarray(array, urlpath=str(path))
    if library == "h5py":
        return __import__("h5py").File(path, "w").create_dataset("values", data=array, compression="gzip")
    stored = __import__("zarr").open_array(str(path), mode="w", shape=array.shape, dtype=array.dtype)
    stored[...] = array
    return stored


@pytest.mark.parametrize("library", os.environ.get("WARPFOLD_TEST_ARRAYS", "blosc2").split())
def test_real_libraries(library, tmp_path):
    tiles = wf.Compose([wf.Rotate(p=1), wf.RandomCrop(20, 20)])
    for name, array, augment in (("image", IMAGE, tiles), ("volume", VOLUME, wf.Compose([wf.RandomCrop3D((8, 8, 8))]))):
        stack = np.stack([array, array // 2, array // 3])
        one, many = (stored_in(library, tmp_path / f"{name}{each.ndim}", each) for each in (array, stack))
        assert np.array_equal(augment(**{name: one}, key=0)[name], augment(**{name: array}, key=0)[name])
        counted = Counted(many)
        for lazy, whole in (
            (many, stack),
            (counted, stack),
            ([one] * 3, [array] * 3),
            ([array, one, array], [array] * 3),
        ):
            found, expected = (augment.batch(**{name: each}, keys=range(3), threads=2)[name] for each in (lazy, whole))
            assert np.array_equal(found, expected)
        assert 0 < counted.count < stack.size / 20


@pytest.mark.slow
def test_hdf5_and_zarr(monkeypatch):
    monkeypatch.setenv("WARPFOLD_TEST_ARRAYS", "h5py zarr")
    releases = ["h5py==3.12.1", "zarr==3.1.3", "numcodecs==0.16.3", "donfig==0.8.1.post1", "crc32c==2.7.1"]
    run_with(releases, f"{__file__}::test_real_libraries")
