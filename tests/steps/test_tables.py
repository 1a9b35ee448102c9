"""Counts, and tables that are computed where the image is, against NumPy and SciPy."""

import numpy as np
import pytest
from scipy import ndimage

import warpfold as wf
from warpfold.backends.triton import schedule
from warpfold.steps import (
    Bins,
    Branch,
    Computed,
    Dense,
    Histogram,
    Keep,
    Layer,
    Measure,
    Pixel,
    Statistic,
    Table,
    Tabulate,
    formula,
    volumetric,
)
from warpfold.transforms.intensity.statistics import GREATEST, LEAST, measures
from warpfold.transforms.rng import Rng
from warpfold.transforms.smauglab import labels, quantiles, regions

from tests.steps.test_steps import Fixed
from tests.support.devices import on_device, on_host
from tests.support.scans import phantom

SHAPE = 12, 13, 70
VOLUME = np.random.default_rng(0).random((*SHAPE, 1), np.float32)


@pytest.fixture(params=["cpu", "array", pytest.param("triton", marks=pytest.mark.device)])
def run(request):
    def result(steps, volume=VOLUME):
        augment = wf.Compose([Fixed(lambda: volumetric(steps))], backend=request.param)
        if request.param == "triton":
            return on_host(augment(volume=on_device(volume))["volume"])
        return augment(volume=volume)["volume"]

    return result


@formula("stepped", mixes=True, clamps=False, positional=True, replaces=True)
def listed(xp, _, table, sides):
    x, y, z = map(xp.floor, xp.position)
    return table[(z * sides[0] + y) * sides[1] + x]


def entries(run, steps, table, volume=VOLUME):
    """Return the table's entries after the steps."""
    result = run([*steps, Pixel(listed, table, volume.shape[1:3], channels=1)], volume)
    return result.ravel()[: table.rows * table.columns].reshape(table.rows, table.columns)


def rows_at(xp, bins, places):
    return [bins[places[xp.index] * 3.0 + float(column)] for column in range(3)]


def test_a_function_loops_and_reads_every_kind_of_parameter(run):
    def function(xp, weights, mean, pair, count):
        total, found = xp.variable(0.0), xp.variable(mean)
        for number in xp.times(count):
            total.value = total.value + number * xp.index
        for number in xp.nonzero(lambda number: weights[number], 700.0):
            found.value = found.value + weights[number] * xp.minimum(xp.index, number)
        return [total.value * pair[0] + pair[1], found.value]

    weights, table, mean = np.zeros(800), Computed("any", 301, 2), Statistic("mean")
    weights[[3, 255, 256, 699, 700]] = 1, 2, -1, 0.5, 100
    steps = [Measure(mean), Tabulate(table, function, Table(weights), mean, (2.0, 1.0), 5.0)]
    index = np.arange(301)
    expected = index * 20 + 1, VOLUME.mean() + np.minimum(index[:, None], np.arange(700)) @ weights[:700]
    np.testing.assert_allclose(entries(run, steps, table), np.transpose(expected), rtol=1e-6)


@pytest.mark.parametrize("kind", ["sum", "max"])
def test_bins_of_every_kind(run, kind):
    volume = np.concatenate([np.floor(VOLUME * 12) - 1, VOLUME[::-1], VOLUME[:, ::-1]], -1)
    volume[:5, ..., 0] = 3
    bins, table = Bins(10, kind), Computed("rows", 10, 3)
    found = entries(run, [Measure(bins), Tabulate(table, rows_at, bins, Table(range(10)))], table, volume)
    members = [volume[volume[..., 0] == place, 1:] for place in range(10)]
    np.testing.assert_allclose(found, [[len(member), *getattr(member, kind)(axis=0)] for member in members], rtol=1e-5)


@formula("stepped", mixes=True, clamps=False, aside=True)
def powers(xp, channels, rows):
    return [rows[0], channels[0], channels[0] * channels[0]]


@pytest.mark.parametrize(("reach", "least", "apart"), [(2, 0, 7), (4, -1, 1), (1, -2, 1), (0, 500, 1), (1, 0, 2000)])
def test_rings_of_many_labels_are_scipys(run, reach, least, apart):
    ids = np.random.default_rng(0).permutation(48).reshape(3, 4, 4) % 30
    ids, volume = ndimage.zoom(ids * apart + least, np.divide(SHAPE, ids.shape), order=0), VOLUME.copy()
    volume[3, 3, 17:19] = np.nan
    layer = Layer(ids[..., None], encoding=wf.steps.Encoding.raw(ids.dtype))
    present, bins, rows = np.unique(ids), labels.bins_for(layer), Layer(labels.ROW_OF_VOXEL)
    table = Computed("rows", len(present), 3)
    steps = [labels.numbered(layer), Pixel(powers, rows, channels=3), Measure(bins, around=rows, reach=reach)]
    found = entries(run, [*steps, Tabulate(table, rows_at, bins, Table(present + labels.ZERO_ROW))], table, volume)
    cube, values = np.ones((2 * reach + 1,) * 3), volume[..., 0]
    rings = [ndimage.binary_dilation(ids == id, cube) & (ids != id) & ~np.isnan(values) for id in present]
    np.testing.assert_allclose(found, [[(values[ring] ** n).sum() for n in range(3)] for ring in rings], rtol=1e-4)


@pytest.mark.parametrize("shares", [(0.0, 1.0), (0.013, 0.5), (0.37, 0.999)])
def test_quantiles_are_numpys(run, shares):
    volume = VOLUME**3 * 100 - 20
    found = entries(run, quantiles.finding_quantiles(shares), quantiles.QUANTILES, volume)
    np.testing.assert_allclose(found.ravel(), np.quantile(volume, shares), atol=100 / 65536 * 1.01)


def test_a_histogram_and_statistics_in_two_levels(run, monkeypatch):
    """The volume has several blocks, even in Triton's interpreter."""
    monkeypatch.setattr(schedule, "_LEAST_STRIPED_PIXELS", 1)
    volume, table = np.random.default_rng(0).random((20, 20, 130, 1), np.float32), Computed("all", 256, 5)
    statistics = [Statistic(kind, tag="striped") for kind in ("mean", "std", "min", "max")]
    steps = [
        *measures(*statistics),
        Measure(Histogram()),
        Tabulate(table, lambda xp, *given: list(given), Histogram(), *statistics),
    ]
    found = entries(run, steps, table, volume)
    np.testing.assert_allclose(found[:, 0], np.bincount((volume * 255 + 0.5).astype(int).ravel()), atol=1)
    np.testing.assert_allclose(found[0, 1:], [volume.mean(), volume.std(), volume.min(), volume.max()], rtol=1e-5)


def test_a_filter_takes_its_weights_from_a_table(run):
    weights = Computed("weights", 3 * 5 * 7)
    steps = [Tabulate(weights, lambda xp: xp.index * 0.01 - 0.4), Dense.computed(weights, (7, 5, 3))]
    expected = ndimage.correlate(VOLUME[..., 0], np.arange(105).reshape(3, 5, 7) * 0.01 - 0.4, mode="mirror")
    np.testing.assert_allclose(run(steps)[..., 0], expected, atol=1e-4)


def split(run, volume, clusters, cells=()):
    """Each voxel's share of the range, and its region."""
    found = regions.Regions(Rng(3), volume.shape[2::-1], 40_000, 0.01)
    found.cluster([clusters], 40_000, 0)
    for count in cells:
        found.divide([count], 0)
    return np.moveaxis(run([*measures(LEAST, GREATEST), *found.remapped((1, 1))[:-1]], volume), -1, 0)


@pytest.mark.parametrize("clusters", [2, 5])
def test_clusters_are_those_of_lloyds_algorithm(run, clusters):
    shares, found = split(run, phantom((16, 19, 22))[0], clusters)
    lit = shares[shares > 0.01]
    centres = np.linspace(lit.min(), lit.max(), clusters)
    for _ in range(10):
        nearest = abs(lit[:, None] - centres).argmin(axis=1)
        centres = np.array([lit[nearest == k].mean() if k in nearest else centres[k] for k in range(clusters)])
    assert not found[shares <= 0.01].any()
    assert (found[shares > 0.01] == abs(lit[:, None] - centres).argmin(axis=1) + 1).mean() > 0.99


def test_cells_are_convex_parts_of_their_clusters(run):
    volume = np.indices((14, 15, 16), np.float32)[2][..., None] + 1
    volume[0, 0, 0] = 0
    (_, clusters), (_, cells) = (split(run, volume, 2, counts) for counts in ((), (4,)))
    np.testing.assert_array_equal(np.ceil(cells / 4), clusters)
    assert len(np.unique(cells)) == 9
    for cell in range(1, 9):
        members = np.argwhere(cells == cell)
        middles = members[:, None] + members[::7]
        middles = middles[(middles % 2 == 0).all(axis=-1)] // 2
        assert (cells[tuple(middles.T)] == cell).all()


def test_a_branch_leaves_the_image_as_it_was(run):
    greatest, table = Statistic("max"), Computed("greatest", 1)
    branch = Branch(Pixel(wf.steps.line, 3.0, 0.0), Measure(greatest), Keep("unread"))
    np.testing.assert_array_equal(run([branch]), VOLUME)
    assert entries(run, [branch, Tabulate(table, lambda xp, value: value, greatest)], table) == VOLUME.max() * 3
