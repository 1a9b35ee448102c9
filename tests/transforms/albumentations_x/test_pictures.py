"""The transforms that change values, against arithmetic, SciPy, Pillow and NumPy's FFT."""

import numpy as np
import pytest
from PIL import Image, ImageFilter, ImageOps
from scipy import ndimage

import warpfold as wf
from warpfold.transforms.albumentations_x import scanning

from tests.support.pictures import distance, photo, speckle

PHOTO = photo(41, 54)
SHARES = PHOTO / 255
VOLUME = speckle(6, 9, 12, 2, dtype=np.float32)


def run(transform, image=PHOTO, key=0, **options):
    return wf.Compose([transform], **options)(image=image, key=key)["image"]


def on_volume(transform, volume=VOLUME, key=0):
    labels = speckle(*volume.shape[:3])
    result = wf.Compose([transform])(volume=volume, mask3d=labels, key=key)
    np.testing.assert_array_equal(result["mask3d"], labels)
    return result["volume"]


def flat(value, *shape):
    return np.full(shape, value, np.float32)


def assert_levels(result, shares):
    assert np.abs(result - np.clip(shares, 0, 1) * 255).max() < 0.6


def test_channel_swap():
    np.testing.assert_array_equal(run(wf.ChannelSwap((1, 2, 0), p=1)), PHOTO[..., [1, 2, 0]])


@pytest.mark.parametrize("mid", [None, (10, 200, 30)])
def test_colorize_is_pillows(mid):
    black, white = (0, 20, 90), (250, 240, 100)
    transform = wf.Colorize((black, black), (white, white), mid and (mid, mid), (100, 100), p=1)
    expected = ImageOps.colorize(Image.fromarray(PHOTO[..., 0]), black, white, mid, midpoint=100)
    assert np.abs(run(transform, PHOTO[..., 0]) - np.asarray(expected, int)).max() <= 1
    with pytest.warns(UserWarning, match="one channel"):
        np.testing.assert_array_equal(run(transform), PHOTO)


def test_exposure_matching_gives_each_frame_its_gain():
    frames = np.float32([SHARES * 0.2, SHARES * 0.6, SHARES * 0])
    result = wf.ExposureMatching((0.3, 0.3), p=1)(images=frames)["images"]
    np.testing.assert_allclose(result.mean((1, 2, 3)), [0.3, 0.3, 0], atol=1e-4)
    np.testing.assert_allclose(
        run(wf.ExposureMatching(gain_range=(0, 1.5), p=1), frames[0]), frames[0] * 1.5, atol=1e-6
    )


def test_photometric_distort():
    bright = run(wf.PhotoMetricDistort((0.5, 0.5), (1, 1), (0, 0), (0, 0), distort_p=1, p=1))
    assert np.abs(bright - (PHOTO @ [0.299, 0.587, 0.114])[..., None] / 2).max() < 1.1
    np.testing.assert_array_equal(run(wf.PhotoMetricDistort(distort_p=0, p=1)), PHOTO)


@pytest.mark.parametrize("mode", ["linear", "diagonal", "radial"])
def test_fog(mode):
    y, x = np.indices(PHOTO.shape[:2])
    depths = {
        "linear": 1 - y / 40,
        "diagonal": 1 - y / 80 - x / 106,
        "radial": np.hypot(x - 27, y - 20.5) / np.hypot(27, 20.5),
    }
    clear = np.exp(-2 * depths[mode])[..., None]
    colour = np.array([200, 100, 50])
    assert_levels(run(wf.AtmosphericFog((2, 2), colour, mode, p=1)), SHARES * clear + colour / 255 * (1 - clear))


def test_vignetting():
    y, x = np.indices(PHOTO.shape[:2])
    squares = (x / 54 - 0.3) ** 2 + (y / 41 - 0.3) ** 2
    expected = SHARES * (1 - 0.8 * squares / squares.max())[..., None]
    assert_levels(run(wf.Vignetting((0.8, 0.8), (0.3, 0.3), p=1)), expected)


def test_a_flares_ghosts_lie_towards_the_centre_and_its_rays_around_the_light():
    dark, region = flat(0, 200, 300), (0.2, 0.25, 0.2, 0.25)
    ghosts = run(wf.LensFlare(region, (3, 3), (0.5, 0.5), (0, 0), p=1), dark)
    assert ndimage.label(ghosts > 0.1)[1] == 3
    np.testing.assert_allclose(ghosts[[75, 100, 125], [105, 150, 195]], [0.425, 0.35, 0.275], atol=0.01)
    rays = run(wf.LensFlare(region, (0, 0), (0.5, 0.5), (3, 3), (0, 0), p=1), dark)
    y, x = np.indices(dark.shape)
    assert ndimage.label((rays > 0.05) & (np.hypot(x - 60, y - 50) > 10), np.ones((3, 3)))[1] == 6


@pytest.mark.parametrize(("size", "std", "likeness"), [(1, 1, 0), (3, 19 / 27, 0.87)])
def test_film_grain(size, std, likeness):
    transform = wf.FilmGrain((0.1, 0.1), (size, size), p=1)
    grain = (run(transform, flat(0.6, 120, 150, 3)) - 0.6) / (0.1 * 0.4)
    assert np.ptp(grain, axis=2).max() < 1e-4 and grain.std() == pytest.approx(std, abs=0.04)
    assert np.corrcoef(grain[1:].ravel(), grain[:-1].ravel())[0, 1] == pytest.approx(likeness, abs=0.04)
    grain = on_volume(transform, flat(0.6, 30, 30, 30))
    assert np.corrcoef(grain[1:].ravel(), grain[:-1].ravel())[0, 1] == pytest.approx(likeness, abs=0.06)


@pytest.mark.parametrize("per_channel", [False, True])
def test_rician_noise_on_black_is_rayleighs(per_channel):
    noise = on_volume(wf.RicianNoise((0.1, 0.1), per_channel, p=1), flat(0, 20, 30, 30, 2))
    np.testing.assert_allclose([noise.mean(), noise.std()], [0.1253, 0.0655], atol=0.002)
    assert (noise[..., 0] == noise[..., 1]).all() != per_channel and (noise[0] != noise[1]).any()


@pytest.mark.parametrize(
    ("mode", "alpha", "name"), [("edge", 1, "EDGE_ENHANCE"), ("edge", 2, "EDGE_ENHANCE_MORE"), ("detail", 1, "DETAIL")]
)
def test_enhance_is_pillows(mode, alpha, name):
    expected = np.asarray(Image.fromarray(PHOTO).filter(getattr(ImageFilter, name)), int)
    assert np.abs(run(wf.Enhance(mode, (alpha, alpha), p=1)) - expected)[1:-1, 1:-1].max() <= 1


@pytest.fixture(params=["compiled", "python"])
def either_scan(request, monkeypatch):
    if request.param == "python":
        monkeypatch.setattr(scanning, "obstacle", lambda: "no LLVM")


def test_mode_filter(either_scan):
    image = speckle(11, 14, 2) // 64 * 85
    expected = ndimage.generic_filter(
        image, lambda cells: np.bincount(cells.astype(int)).argmax(), (5, 5, 1), mode="mirror"
    )
    np.testing.assert_array_equal(run(wf.ModeFilter((5, 5), p=1), image), expected)


@pytest.mark.parametrize(
    ("border", "mode"), [("reflect_101", "mirror"), ("constant", "constant"), ("replicate", "nearest")]
)
@pytest.mark.parametrize("per_channel", [False, True])
def test_stochastic_convolution_applies_the_kernel_that_an_impulse_shows(border, mode, per_channel):
    transform = wf.StochasticConvolution((5, 5), (0.5, 0.5), per_channel, border, p=1)
    impulse = flat(0, 15, 15, 3)
    impulse[7, 7] = 1
    kernels = run(transform, impulse, value_range=None)[5:10, 5:10]
    assert (kernels - impulse[5:10, 5:10]).std() == pytest.approx(0.1, abs=0.035)
    assert (kernels[..., 0] == kernels[..., 1]).all() != per_channel
    planes = [ndimage.convolve(SHARES[..., channel], kernels[..., channel], mode=mode) for channel in range(3)]
    assert_levels(run(transform), np.dstack(planes))


def test_halftone_dots_have_their_cells_colour_and_grow_with_it():
    image = np.kron([[0.31, 0.61, 0.91]], np.tile([[0.9, 1.1]], (20, 10))).astype(np.float32) * 0.99
    cells = run(wf.Halftone((20, 20), (0, 0), p=1), image).reshape(20, 3, 20)
    np.testing.assert_allclose(cells[10, :, 10], np.multiply([0.31, 0.61, 0.91], 0.99), atol=1e-4)
    np.testing.assert_allclose(np.sqrt(cells.sum((0, 2)) / cells[10, :, 10] / np.pi), [3.4, 6.4, 9.4], atol=0.1)
    np.testing.assert_array_equal(run(wf.Halftone(blend_range=(1, 1), p=1)), PHOTO)


def test_ordered_dithering_has_bayers_thresholds():
    ramp = np.repeat(np.arange(16, dtype=np.float32) + 0.5, 16).reshape(-1, 4) / 16
    unlit = 1 - run(wf.Dithering("ordered", p=1), ramp).reshape(16, 4, 4)
    np.testing.assert_array_equal(unlit.sum(0), [[0, 8, 2, 10], [12, 4, 14, 6], [3, 11, 1, 9], [15, 7, 13, 5]])


@pytest.mark.parametrize("method", ["random", "ordered", "error_diffusion"])
@pytest.mark.parametrize("mode", ["grayscale", "per_channel"])
def test_dithering_keeps_the_mean(method, mode):
    image = np.full((64, 64, 3), (40, 100, 220), np.uint8)
    result = run(wf.Dithering(method, 4, mode, bayer_matrix_size=8, noise_range=(-1 / 6, 1 / 6), p=1), image)
    assert set(np.unique(result)) <= {0, 85, 170, 255}
    np.testing.assert_allclose(result.mean((0, 1)), 95.7 if mode == "grayscale" else image[0, 0], atol=2)


def test_error_diffusion_is_floyd_and_steinbergs(either_scan):
    # By hand: 100 is 0 and passes 43.75 on, so 143.75 is 255 and passes -48.7 on. Below are then 110 and 129.
    grey = np.full((2, 3), 100, np.uint8)
    np.testing.assert_array_equal(run(wf.Dithering(p=1), grey), [[0, 255, 0], [0, 255, 0]])
    grey = np.uint8([[0, 0, 0, 0], [100, 100, 0, 0]])
    np.testing.assert_array_equal(run(wf.Dithering(serpentine=True, p=1), grey)[1], [255, 0, 0, 0])


def test_the_weights_of_each_diffusion_add_up():
    for name, (divisor, *rows) in scanning.DIFFUSIONS.items():
        assert np.sum(rows) == (6 if name == "atkinson" else divisor)


def test_gibbs_ringing_cuts_the_spectrum():
    def expected(pixels):
        for axis, size in enumerate(pixels.shape[:-1]):
            kept = np.abs(np.fft.fftfreq(size, 1 / size).round()) <= int(0.6 * size / 2)
            pixels = np.fft.ifft(np.fft.fft(pixels.swapaxes(axis, -1)) * kept).real.swapaxes(axis, -1)
        return pixels

    transform = wf.GibbsRinging((0.6, 0.6), p=1)
    assert_levels(run(transform), expected(SHARES))
    np.testing.assert_allclose(on_volume(transform), expected(VOLUME), atol=1e-5)


@pytest.mark.parametrize("per_channel", [False, True])
def test_a_spike_adds_one_frequency_and_its_mirror(per_channel):
    volume = VOLUME * np.float32([0.5, 1])
    added = on_volume(wf.KSpaceSpikeNoise((1, 1), (0.2, 0.2), per_channel, p=1), volume) - volume
    spectrum = np.fft.fftn(added, axes=(0, 1, 2)).reshape(-1, 2)
    peaks = volume.sum((0, 1, 2))
    assert np.abs(spectrum.imag).max() < 0.01 and ((spectrum.real > 0.01).sum(0) == 2).all()
    np.testing.assert_allclose(spectrum.real.max(0), 0.2 * (peaks if per_channel else peaks.max()), rtol=1e-3)


def test_ghosting_weakens_a_comb():
    comb = np.array([1, 1, 1, 0.6, 1, 1, 0.6, 1, 1])[:, None, None]
    expected = np.abs(np.fft.ifft(np.fft.fft(VOLUME, axis=1) * comb, axis=1))
    np.testing.assert_allclose(on_volume(wf.GhostingArtifact((3, 3), (0.4, 0.4), 1, p=1)), expected, atol=1e-5)


def test_motion_joins_two_spectra():
    result = on_volume(wf.MotionArtifact((1, 1), (0, 0), (1 / 3, 1 / 3), p=1))
    moved = ndimage.shift(VOLUME, (2, 3, 4, 0), order=0)
    rest, after = (np.fft.fftshift(np.fft.fft(volume, axis=2), 2) for volume in (VOLUME, moved))
    joins = [np.concatenate([rest[:, :, :cut], after[:, :, cut:]], 2) for cut in range(1, 12)]
    assert min(np.abs(np.abs(np.fft.ifft(join, axis=2)) - result).max() for join in joins) < 1e-4


def test_anisotropy_averages_and_enlarges():
    thick = VOLUME.reshape(6, 9, 4, 3, 2).mean(3)
    expected = ndimage.zoom(thick, (1, 1, 3, 1), order=1, mode="nearest", grid_mode=True)
    np.testing.assert_allclose(on_volume(wf.Anisotropy3D((2,), (1, 1), (3, 3), p=1)), expected, atol=1e-5)


@pytest.mark.parametrize("kind", ["text", "rectangle", "arrow", "line", "callout"])
def test_a_mark_has_its_colour_and_leaves_the_rest(kind):
    transform = wf.AnnotationArtifacts((kind,), (1,), (1, 1), color_palette=[(9, 200)], p=1)
    for key in range(4):
        result = run(transform, np.full((90, 120, 3), 77, np.uint8), key).reshape(-1, 3)
        assert np.unique(result, axis=0).tolist() == [[9, 200, 200], [77, 77, 77]] and (result == 77).mean() > 0.7


def test_a_dashed_line_has_its_length_and_its_gaps():
    styles = {"line_styles": ("dashed",), "line_style_probabilities": (1,), "thickness_range": (1, 1)}
    transform = wf.AnnotationArtifacts(("line",), (1,), (1, 1), line_length_ratio_range=(0.5, 0.5), **styles, p=1)
    marked = run(transform, flat(0.5, 100, 100)) != 0.5
    assert ndimage.label(marked)[1] == 4 and sorted(np.ptp(np.nonzero(marked), axis=1)) == [0, 50]


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("ChannelSwap", {"channel_order": (0, 0, 1)}, "once"),
        ("Colorize", {"black_range": ((9, 0, 0), (0, 9, 9))}, "reversed"),
        ("Anisotropy3D", {"axes": (0,), "num_axes_range": (1, 2)}, "more than"),
        ("AnnotationArtifacts", {"element_types": ("text",)}, "a weight for each"),
        ("AnnotationArtifacts", {"color_palette_probabilities": (1,)}, "color_palette"),
        ("GridMask", {"fill": "grayscale", "fill_mask": 0}, "fill_mask"),
    ],
)
def test_bad_arguments_are_refused(name, arguments, cause):
    with pytest.raises(ValueError, match=f"{name}.*{cause}"):
        getattr(wf, name)(**arguments)


def test_pointwise_ones_share_a_pass_with_a_warp():
    names = "AtmosphericFog", "Vignetting", "LensFlare", "RicianNoise", "ChannelSwap"
    members = [wf.LetterBox((48, 48)), *(getattr(wf, name)(p=1) for name in names), wf.Normalize()]
    assert "pass 2" not in wf.Compose(members).explain(image=PHOTO)
    assert distance(run(wf.Vignetting((0, 0), p=1)), PHOTO) == 0
