"""Pictures that steps set aside, and the places that the planner gives them, against plain NumPy."""

import numpy as np
import pytest

import warpfold as wf
from warpfold.steps import Branch, Call, Keep, Layer, Measure, Pixel, Readback, Recall, Statistic, formula, line

from tests.steps.test_steps import BOX, IMAGE, Fixed, boxed, minus
from tests.support.devices import on_device, on_host

MEAN = Statistic("mean")
DOUBLE = Pixel(line, 2.0, 0.0)


@pytest.fixture(params=["cpu", "array", pytest.param("triton", marks=pytest.mark.device)])
def run(request):
    def result(steps, image=IMAGE):
        augment = wf.Compose([Fixed(lambda: steps)], backend=request.param, value_range=None)
        if request.param == "triton":
            return on_host(augment(image=on_device(image))["image"])
        return augment(image=image)["image"]

    return result


@formula("linear", clamps=False)
def less(xp, value, amount):
    return value - amount


@pytest.mark.parametrize("seed", range(6))
def test_random_chains_of_keeps_never_overwrite_a_picture_that_is_still_read(run, seed):
    rng, image, kept, steps = np.random.default_rng(seed), IMAGE.astype(float), {}, []
    for _ in range(16):
        name, choice = f"picture {rng.integers(3)}", rng.integers(6)
        if choice == 0 or name not in kept:
            kept[name] = image
            steps.append(Keep(name))
        elif choice == 1:
            image = boxed(image)
            steps.append(BOX)
        elif choice == 2:
            image = image - boxed(boxed(kept[name]))
            steps.append(Pixel(minus, Layer(Keep(name), [BOX, BOX])))
        elif choice == 3:
            kept[name] = boxed(kept[name]) * 2
            steps.append(Branch(Recall(Layer(Keep(name))), BOX, DOUBLE, Keep(name)))
        elif choice == 4:
            image = image - image.mean() - kept[name][..., 1:2]
            steps += Measure(MEAN), Keep("unread"), Pixel(less, MEAN), Pixel(minus, Layer(Keep(name), channel=1))
        else:
            image = image - boxed(kept[name])
            steps.append(Pixel(minus, Layer(Keep(name), [BOX])))
    np.testing.assert_allclose(run(steps), image, atol=1e-4)


def test_what_a_layer_keeps_and_measures_is_its_own(run):
    kept = Keep("the same name")
    inner = [DOUBLE, kept, Measure(MEAN), BOX, Pixel(minus, Layer(kept)), Pixel(less, MEAN)]
    steps = [Measure(MEAN), kept, Pixel(minus, Layer(kept, inner)), Pixel(less, MEAN), Pixel(minus, Layer(kept))]
    layer = boxed(IMAGE * 2) - IMAGE * 2 - IMAGE.mean() * 2
    np.testing.assert_allclose(run(steps), -layer - IMAGE.mean(), atol=1e-5)


def test_a_layer_of_several_passes_leaves_the_images_pass_whole():
    steps = [DOUBLE, Pixel(minus, Layer(IMAGE, [BOX, BOX])), DOUBLE]
    plan = wf.Compose([Fixed(lambda: steps)], value_range=None).explain(image=IMAGE)
    assert "pass 2" in plan and "pass 3" not in plan


@pytest.mark.parametrize("boundary", ["call", "readback", "in a layer"])
def test_a_picture_is_kept_across_a_boundary(run, boundary):
    early, late, triple = Keep("early"), Keep("late"), Call(lambda image: image * 3)
    between = {
        "call": [triple],
        "readback": [Readback([MEAN], lambda _: [Pixel(line, 3.0, 0.0)])],
        "in a layer": [Pixel(minus, Layer(late, [Pixel(line, -2 / 3, 0.0), triple]))],
    }[boundary]
    steps = [early, DOUBLE, late, *between, Pixel(minus, Layer(early, [BOX, BOX])), Pixel(minus, Layer(late))]
    np.testing.assert_allclose(run(steps), IMAGE * 4 - boxed(boxed(IMAGE)), atol=1e-5)


def test_a_keep_that_was_never_made_is_an_error(run):
    with pytest.raises(ValueError, match="Fixed: it reads a picture, a table or counts that no earlier step has made"):
        run([Pixel(minus, Layer(Keep("absent")))])
