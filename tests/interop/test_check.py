"""`check` and `warpfold check`: they pass right translations, and catch wrong ones."""

import random
from dataclasses import replace

import albumentations as A
import kornia.augmentation as K
import numpy as np
import pytest
import torch
from PIL import Image
from torchvision import transforms as v1
from torchvision.transforms import v2

import warpfold as wf
from warpfold.cli import main
from warpfold.interop.adapters import albumentations as albumentations_adapter
from warpfold.interop.adapters import kornia as kornia_adapter
from warpfold.interop.adapters import torchvision as torchvision_adapter
from warpfold.interop.adapters.albumentations import labels as albumentations_labels
from warpfold.interop.adapters.kornia import nodes
from warpfold.interop.adapters.torchvision import translation as torchvision_translation
from warpfold.interop.verify import trials

from tests.support.pictures import photo

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

PHOTO = photo(60, 81)


@pytest.fixture(autouse=True)
def brief_timing(monkeypatch):
    monkeypatch.setattr(trials, "_SECONDS", 1e-4)


def check(native, sample=PHOTO, draws=30, **options):
    return wf.check(native, sample, draws=draws, **options)


def labelled(*transforms):
    return A.Compose(list(transforms), A.BboxParams("pascal_voc", ["labels"]), A.KeypointParams("xy"))


def failures(report):
    """For each transform that fails, the columns that say so."""
    columns = "picture", "labels", "distribution"
    found = {one.name: {name for name in columns if not getattr(one, name)} for one in report.verdicts if not one}
    assert bool(report) == (not found) and all(name in str(report).splitlines()[-1] for name in found)
    return found


CHAINS = {
    "albumentations": lambda: labelled(A.Rotate(p=1), A.HorizontalFlip(), A.Rotate(p=1), A.Normalize()),
    "kornia": lambda: K.AugmentationSequential(K.RandomRotation(30, p=1), K.RandomGamma(), K.RandomShear(9, p=1)),
    "torchvision": lambda: v2.Compose(
        [v2.RandomRotation(30, "bilinear"), v2.RandomChoice([v2.RandomInvert()]), v2.RandomRotation(9, "bilinear")]
    ),
}


@pytest.mark.parametrize("library", CHAINS)
def test_each_transform_is_the_same_and_the_chain_is_sharper(library, tmp_path):
    report = check(CHAINS[library](), out=tmp_path / "sheet.png")
    assert report, report
    assert {(one.word, one.labels.summary) for one in report.transforms} == {("same", "equal")}
    assert (report.chain.word, report.chain.picture.summary) == ("as intended", "sharper")
    sheet = np.array(Image.open(tmp_path / "sheet.png"))
    original, fused, _ = np.hsplit(np.vsplit(sheet, len(report.verdicts))[0][18:78], 3)
    assert original.std() > 30 and np.abs(original - fused.astype(int)).mean() < 1


def test_tighter_boxes_are_intended():
    report = check(labelled(A.Rotate((20, 20), p=1), A.Rotate((-20, -20), p=1)))
    assert report and "intended: bboxes are tighter" in str(report)


def rewrite(monkeypatch, library, name, **parts):
    """Each part gets the right one as its first argument."""
    rule = library.RULES[name]
    wrong = {key: lambda *args, key=key: parts[key](getattr(rule, key), *args) for key in parts}
    monkeypatch.setitem(library.RULES, name, replace(rule, **wrong))


ROTATIONS = {
    "kornia": (kornia_adapter, "degrees", lambda: K.AugmentationSequential(K.RandomRotation(40, p=1))),
    "torchvision": (torchvision_adapter, "angle", lambda: v2.RandomRotation(40)),
}


@pytest.mark.parametrize("name", ROTATIONS)
def test_it_catches_a_turn_the_wrong_way_that_no_distribution_shows(name, monkeypatch):
    library, angle, native = ROTATIONS[name]
    rewrite(monkeypatch, library, "RandomRotation", apply=lambda right, s, p, f: right(s, {**p, angle: -p[angle]}, f))
    assert failures(check(native())) == {"RandomRotation": {"picture", "labels"}}


@pytest.mark.parametrize("name", ROTATIONS)
def test_it_catches_a_narrow_range_that_no_fixed_draw_shows(name, monkeypatch):
    library, angle, native = ROTATIONS[name]
    rewrite(monkeypatch, library, "RandomRotation", draw=lambda right, *args: {angle: right(*args)[angle] / 3})
    assert failures(check(native(), draws=100)) == {"RandomRotation": {"distribution"}}


def test_it_catches_one_draw_for_a_batch_that_should_have_several(monkeypatch):
    right = nodes.Augmentation.draws
    monkeypatch.setattr(nodes.Augmentation, "draws", lambda s, rng, f, n: s.injected_params or right(s, rng, f, 1) * n)
    assert failures(check(K.RandomBrightness((0.5, 1.5)))) == {"RandomBrightness": {"distribution"}}


def test_it_catches_a_wrong_order_that_no_transform_alone_shows(monkeypatch):
    right = torchvision_translation._container
    monkeypatch.setattr(torchvision_translation, "_container", lambda native, inside: right(native, inside[::-1]))
    native = v2.Compose([v2.RandomInvert(1), v2.ColorJitter((0.5, 0.6))])
    assert failures(check(native)) == {"whole chain": {"distribution"}}


@pytest.mark.parametrize(
    ("native", "wrong", "columns"),
    [
        (A.HorizontalFlip(p=1), wf.VerticalFlip, {"picture", "labels", "distribution"}),
        (A.InvertImg(p=0.9), lambda p: wf.InvertImg(p=1 if p == 1 else 0.1), {"distribution"}),
        (A.RandomGamma((60, 60), p=1), lambda **_: wf.RandomGamma((63, 63), p=1), {"picture", "distribution"}),
        (A.GaussNoise(p=1), lambda **_: wf.GaussNoise((0.02, 0.05), p=1), {"distribution"}),
        (A.ToFloat(), lambda **_: wf.NoOp(), {"picture", "distribution"}),
        (A.NoOp(), lambda **_: wf.Crop(0, 0, 999, 999), {"picture"}),
    ],
    ids=["axis", "chance", "formula", "noise", "type", "error"],
)
def test_it_catches_wrong_translations_of_albumentations(native, wrong, columns, monkeypatch):
    monkeypatch.setitem(albumentations_adapter.RULES, name := type(native).__name__, wrong)
    assert list(failures(check(labelled(native), draws=50)).values()) == [columns], name


def test_it_catches_keypoints_that_are_half_a_pixel_off(monkeypatch):
    right = albumentations_labels._on_indices
    monkeypatch.setattr(albumentations_labels, "_on_indices", lambda *args: (right(*args)[0], 0.5))
    report = check(labelled(A.Resize(120, 162)))
    assert "labels" in failures(report)["Resize"] and "keypoints are up to 0.5 apart" in str(report)


def test_what_runs_natively_is_not_said_to_agree():
    report = check(v1.Compose([v1.ToTensor(), v1.Lambda(torch.neg), v1.CenterCrop(30)]))
    assert report and [one.word for one in report.verdicts] == ["same", "native", "same", "same"]
    report = check(A.Compose([A.HorizontalFlip(), A.VerticalFlip()]), {"image": PHOTO.astype(np.int32)})
    assert {one.word for one in report.verdicts} == {"native"} and "Nothing is fused" in str(report)


def test_a_sample_of_ones_own_and_a_list():
    image = torch.rand(3, 5, 20, 30)
    native = K.AugmentationSequential(K.RandomVerticalFlip(), K.RandomInvert(), data_keys=["input", "mask"])
    report = check(native, (image, image[:, :1] > 0.5))
    assert [(one.word, one.labels.summary) for one in report.verdicts] == [("same", "equal")] * 3
    report = check([A.HorizontalFlip(), [v2.RandomInvert(), wf.ToGray()], K.RandomVerticalFlip(), np.negative])
    assert [one.word for one in report.verdicts] == ["same", "same", "same", "native"]


def test_it_is_repeatable_and_disturbs_nothing():
    def states():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist(), repr(native)

    native = v2.ColorJitter(0.4, 0.4)
    before, first = states(), check(native)
    assert states() == before
    assert first.transforms[0].findings == check(native).transforms[0].findings


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((wf.HorizontalFlip(), PHOTO), TypeError, "expected a pipeline of"),
        ((A.RandomCrop(99, 99), PHOTO), ValueError, "the original refuses the sample"),
        ((A.NoOp(), PHOTO, 5), ValueError, "draws"),
        (([A.NoOp()], {"image": PHOTO}), TypeError, "RGB uint8"),
    ],
)
def test_errors(arguments, error, message):
    with pytest.raises(error, match=message):
        check(*arguments)


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Image.fromarray(PHOTO).save("photo.png")
    source = "import albumentations as A\naugment = A.Compose([A.HorizontalFlip()])\ndef build(): return augment\n"
    (tmp_path / "their_training.py").write_text(source)
    (tmp_path / "broken.py").write_text("1 / 0")
    return lambda *words: (main(["check", *words, "--draws", "30"]), "".join(capsys.readouterr()))


def test_the_command(command, monkeypatch):
    for address in ("their_training:augment", "their_training.py:build"):
        status, printed = command(address, "photo.png", "--out", "sheet.png")
        assert status == 0 and printed.splitlines()[1].split()[:2] == ["HorizontalFlip", "same"]
    assert Image.open("sheet.png").width == 768
    monkeypatch.setitem(albumentations_adapter.RULES, "HorizontalFlip", wf.VerticalFlip)
    status, printed = command("their_training:augment", "photo.png")
    assert status == 1 and "DIFFERS" in printed


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("their_training photo.png", "expected module:name"),
        ("their_training:augmnet photo.png", "'augment'"),
        ("their_training:A photo.png", "expected a pipeline of"),
        ("broken.py:augment photo.png", "can't load broken.py: ZeroDivisionError"),
        ("their_training:augment absent.png", "absent.png"),
        ("their_training:augment photo.png --out photo.png", "the photograph itself"),
        ("their_training:augment photo.png --out sheet.txt", "can't write sheet.txt"),
    ],
)
def test_the_command_names_the_cause(command, words, cause):
    status, printed = command(*words.split())
    assert status == 1 and cause in printed
