"""The transforms that move, hide or add things, and what they do to labels."""

import numpy as np
import pytest
import torch
from scipy import ndimage

import warpfold as wf

from tests.catalogue.albumentations_x import X_APART_ROWS, X_VOLUME_ROWS
from tests.support.pictures import bounds, photo, speckle

IDS = np.arange(60 * 80, dtype=np.float32).reshape(60, 80)
BOXES = wf.BboxParams("pascal_voc", ["labels"])
POINTS = wf.KeypointParams("xy")


def test_letter_box():
    augment = wf.Compose([wf.LetterBox((50, 40), fill=114, fill_mask=9)], BOXES)
    result = augment(
        image=np.ones((60, 80), np.uint8), mask=np.ones((60, 80), np.uint8), bboxes=[(8, 6, 80, 60)], labels=[1]
    )
    assert result["image"][:, 0].tolist() == [114] * 10 + [1] * 30 + [114] * 10 and result["mask"][0, 0] == 9
    np.testing.assert_allclose(result["bboxes"], [(4, 13, 40, 40)])


def test_a_subset_crop_keeps_enough_boxes_whole_and_has_an_allowed_shape():
    augment = wf.Compose([wf.BBoxSubsetSafeRandomCrop((0.5, 0.5), aspect_ratio_range=(0.6, 1))], BOXES)
    boxes = [(x, y, x + 8, y + 6) for x, y in ((2, 3), (20, 40), (45, 10), (70, 50))]
    whole = set()
    for key in range(40):
        result = augment(image=IDS, bboxes=boxes, labels=range(4), key=key)
        height, width = result["image"].shape
        assert 0.6 <= height / width <= 1
        whole.add(sum((x1 - x0, y1 - y0) == (8, 6) for x0, y0, x1, y1 in result["bboxes"]))
    assert min(whole) == 2


@pytest.mark.parametrize("method", ["standard", "uniform_scale"])
def test_a_resized_crop_of_a_volume_has_an_allowed_box(method):
    places = np.moveaxis(np.indices((30, 40, 50), np.float32), 0, -1)
    augment = wf.Compose([wf.RandomResizedCrop3D((4, 4, 4), (0.2, 0.5), 1.5, sampling_method=method)])
    for key in range(20):
        edges = np.ptp(augment(volume=places, key=key)["volume"], axis=(0, 1, 2)) * 4 / 3
        assert 0.19 < edges.prod() / 60_000 < 0.525 and edges.max() / edges.min() < 1.57
    too_large = wf.RandomResizedCrop3D((30, 30, 30), (0.9, 1), None, sampling_method=method)
    np.testing.assert_array_equal(too_large(volume=places)["volume"], places[:, 5:35, 10:40])


@pytest.mark.parametrize("resolution", [1, 0.5])
def test_pixel_spread_moves_pixels_and_masks_but_no_object(resolution):
    augment = wf.Compose([wf.PixelSpread(map_resolution_range=(resolution,) * 2, p=1)], BOXES, POINTS)
    labels = {"bboxes": [(1, 2, 30, 40)], "labels": [0], "keypoints": [(0, 1), (33, 44)]}
    result = augment(image=IDS, mask=IDS, key=0, **labels)
    np.testing.assert_array_equal(result["image"], result["mask"])
    moves = (np.array(np.divmod(result["image"], 80)) - np.indices(IDS.shape))[:, 2:-2, 2:-2]
    assert np.unique(moves.reshape(2, -1), axis=1).shape[1] == 25 and np.abs(moves).max() == 2
    assert (moves[..., ::2] == moves[..., 1::2]).all() == (resolution < 1)
    for name, given in labels.items():
        np.testing.assert_allclose(result[name], given)


def test_a_water_wave_moves_pixels_along_its_crests():
    places = np.moveaxis(np.indices((100, 120), np.float32), 0, -1)

    def moves(resolution):
        transform = wf.WaterRefraction((0.04, 0.04), (0.3, 0.3), (1, 1), map_resolution_range=(resolution,) * 2, p=1)
        return (wf.Compose([transform])(image=places, key=1)["image"] - places)[8:-8, 8:-8]

    down, right = np.moveaxis(moves(1), -1, 0)
    assert 2 <= np.hypot(down, right).max() <= 4
    assert np.abs(np.gradient(down, axis=0) + np.gradient(right, axis=1))[1:-1, 1:-1].max() < 0.02
    assert 1e-3 < np.abs(moves(0.4) - moves(1)).max() < 0.3


@pytest.mark.parametrize("shape", [(6, 9, 8), (7, 10, 9)])
def test_a_shuffled_volume_takes_its_keypoints_along_and_can_be_undone(shape):
    ids = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
    points = np.argwhere(ids >= 0)[:, ::-1]
    augment = wf.ReplayCompose([wf.GridShuffle3D((2, 3, 4), p=1)], keypoint_params=wf.KeypointParams("xyz"))
    result = augment(volume=ids, mask3d=ids, keypoints=points.astype(float), key=0)
    x, y, z = np.rint(result["keypoints"]).astype(int).T
    np.testing.assert_array_equal(result["volume"][z, y, x], ids.ravel())
    np.testing.assert_array_equal(result["mask3d"], result["volume"])
    assert (result["volume"] != ids).mean() > 0.3
    np.testing.assert_array_equal(wf.ReplayCompose.undo(result["replay"], volume=result["volume"])["volume"], ids)


@pytest.mark.parametrize("angle", [0, 0.5])
def test_grid_mask_hides_lines(angle):
    augment = wf.Compose([wf.GridMask((5, 5), (0.25, 0.25), (angle, angle), fill_mask=0, p=1)], keypoint_params=POINTS)
    ones, points = np.ones((100, 140), np.uint8), np.argwhere(np.ones((100, 140)))[::37, ::-1]
    result = augment(image=ones, mask=ones, keypoints=points.astype(float), key=0)
    image = result["image"]
    assert image.mean() == pytest.approx(0.75**2, abs=0.06) and (image == result["mask"]).all()
    assert np.median(np.bincount(ndimage.label(image)[0].ravel())[1:]) == pytest.approx(15**2, abs=5)
    np.testing.assert_array_equal(result["keypoints"], points[image[points[:, 1], points[:, 0]] > 0])


def test_a_grey_fill_only_takes_the_colour_out():
    black, grey = (wf.Compose([wf.GridMask(rotation_range=(1, 1), fill=fill, p=1)]) for fill in (0, "grayscale"))
    holes = black(image=photo() | 1, key=0)["image"] == 0
    expected = np.where(holes, (photo() @ [0.299, 0.587, 0.114])[..., None], photo())
    assert np.abs(grey(image=photo(), key=0)["image"] - expected).max() < 0.6


def test_guided_holes_stay_in_the_region_and_off_protected_boxes():
    region = np.zeros((60, 80), bool)
    region[10:50, :50] = True
    holes = wf.GuidedCoarseDropout("region", ["cat"], 0.5, (200, 200), (0.3, 0.3), (0.3, 0.3), p=1)
    labels = {"bboxes": [(20, 20, 30, 28), (34, 36, 40, 44)], "labels": ["cat", "dog"]}
    result = wf.Compose([holes], BOXES)(image=IDS + 1, region=region, key=0, **labels)
    expected = region.copy()
    expected[16:32, 15:35] = False
    np.testing.assert_array_equal(result["image"] == 0, expected)
    assert result["labels"] == ["cat"]
    flipped = wf.Compose([wf.HorizontalFlip(p=1), holes], additional_targets={"region": "mask"})
    np.testing.assert_array_equal(flipped(image=IDS + 1, region=region, key=0)["image"] == 0, region[:, ::-1])
    for bad, cause in ((None, "missing"), (region[1:], "shape"), (region * 2, "0 and 1")):
        with pytest.raises(ValueError, match=f"GuidedCoarseDropout: region: .*{cause}"):
            holes(image=IDS, region=bad)


@pytest.mark.parametrize(("count", "frames"), [(1, [0]), (3, [0, 2, 5]), (8, [0, 0, 1, 2, 2, 3, 4, 5])])
@pytest.mark.parametrize("kind", [np.asarray, list, lambda clip: torch.tensor(clip)])
def test_temporal_subsample(count, frames, kind):
    clip = speckle(6, 5, 7)
    augment = wf.Compose([wf.HorizontalFlip(p=1), wf.UniformTemporalSubsample(count), wf.VerticalFlip(p=1)])
    for _ in range(20):
        result = augment(images=kind(clip), masks=clip)
    for name in ("images", "masks"):
        np.testing.assert_array_equal(np.asarray(result[name]), clip[frames, ::-1, ::-1])
    assert len(augment(images=clip, masks=clip[:2])["masks"]) == 2
    with pytest.raises(ValueError, match="UniformTemporalSubsample: needs a clip"):
        augment(image=clip[0])


def test_temporal_subsample_takes_each_frames_labels_along():
    targets = {"bboxes": {"per_frame": True}, "K": "intrinsics", "flow": {"kind": "flow", "per_frame": True}}
    members = [wf.VerticalFlip(p=1), wf.UniformTemporalSubsample(2), wf.VerticalFlip(p=1)]
    augment = wf.Compose(members, wf.BboxParams("pascal_voc", ["tracks"]), additional_targets=targets)
    clip, cameras = speckle(4, 5, 7), np.arange(1, 5)[:, None, None] * np.eye(3)
    boxes = [[[frame, 0, 6, 3]] for frame in range(4)]
    result = augment(images=clip, bboxes=boxes, tracks=[[0], [1], [2], [3]], K=cameras)
    assert result["bboxes"] == boxes[::3] and result["tracks"] == [[0], [3]]
    np.testing.assert_array_equal(result["K"], cameras[::3])
    np.testing.assert_array_equal(augment(images=clip, K=cameras)["K"], cameras[::3])
    with pytest.raises(ValueError, match="UniformTemporalSubsample: the flow in flow points at frames"):
        augment(images=clip, flow=np.zeros((3, 5, 7, 2), np.float32))


def donor(**more):
    mask = np.zeros((50, 50), np.uint8)
    mask[10:30, 5:45] = 1
    mask[10:20, 5:15] = 0
    return {"image": mask * 200 + 1, "mask": mask, "semantic_mask": mask * 7, "bbox_labels": {"labels": "new"}, **more}


@pytest.mark.parametrize("fields", [["labels"], ["labels", "masks"]])
@pytest.mark.parametrize("scale", [1, 0.5])
def test_a_pasted_object_brings_all_its_labels(fields, scale):
    members = [wf.HorizontalFlip(p=1), wf.CopyAndPaste(scale_range=(scale, scale), p=1), wf.VerticalFlip(p=1)]
    augment = wf.Compose(members, wf.BboxParams("coco", fields), wf.KeypointParams("yx", ["joints"], origin="corner"))
    zeros = np.zeros((60, 80), np.uint8)
    offered = [donor(keypoints=[(20, 15)], keypoint_labels={"joints": ["knee"]})]
    labels = {"bboxes": [(0, 0, 80, 60)], "labels": ["old"], "keypoints": [], "joints": []}
    result = augment(image=zeros, mask=zeros, masks=zeros[None] + 1, copy_paste_metadata=offered, key=0, **labels)
    pasted = result["image"] > 0
    x0, y0, x1, y1 = bounds(pasted)
    assert pasted.sum() == 700 * scale**2 and (result["labels"], result["joints"]) == (["old", "new"], ["knee"])
    np.testing.assert_array_equal(result["mask"], pasted * 7)
    np.testing.assert_array_equal(result["masks"], [~pasted, pasted])
    np.testing.assert_allclose(result["bboxes"], [(0, 0, 80, 60), (x0, y0, x1 - x0, y1 - y0)])
    np.testing.assert_allclose(result["keypoints"], [(y1 - 10 * scale, x0 + 10 * scale)])
    assert not zeros.any()


@pytest.mark.parametrize(("least", "labels"), [(0.05, ["most", "new"]), (0.5, ["new"])])
def test_an_object_that_is_pasted_over_is_dropped(least, labels):
    masks = np.zeros((2, 20, 40), np.uint8)
    masks[0, 12:, 20:] = masks[1, :, :12] = 1
    masks[1, 10:] = 1
    boxes = np.array([bounds(mask) for mask in masks], float)
    augment = wf.Compose([wf.CopyAndPaste(least, p=1)], BOXES)
    result = augment(image=masks[0], masks=masks, bboxes=boxes, labels=["all", "most"], copy_paste_metadata=[donor()])
    assert result["labels"] == labels and len(result["masks"]) == len(result["bboxes"]) == len(labels)


def test_objects_are_pasted_into_a_sample_that_has_none_but_need_its_columns():
    augment, image = wf.Compose([wf.CopyAndPaste(p=1)], wf.BboxParams("yolo")), np.zeros((60, 80), np.uint8)
    offered = [{"image": image + 1, "bbox": (0.5, 0.5, 0.25, 0.5, "cat")}]
    result = augment(image=image, masks=[], bboxes=[], copy_paste_metadata=offered)
    np.testing.assert_array_equal(result["masks"], [result["image"]])
    assert list(result["bboxes"][0][2:]) == [pytest.approx(0.25), pytest.approx(0.5), "cat"]
    with pytest.raises(ValueError, match="columns"):
        augment(image=image, bboxes=[(0.5, 0.5, 0.1, 0.1)], copy_paste_metadata=offered)


def test_a_soft_paste_fades_in_and_a_small_one_is_left_out():
    zeros, offered = np.zeros((60, 80), np.uint8), [donor()]
    hard, soft = (
        wf.Compose([wf.CopyAndPaste(blend_mode=mode, blend_sigma_range=(2, 2), p=1)]) for mode in ("hard", "gaussian")
    )
    hard, soft = (augment(image=zeros, copy_paste_metadata=offered, key=0)["image"] for augment in (hard, soft))
    assert np.abs(soft - hard * ndimage.gaussian_filter(hard / 201, 2, mode="mirror")).max() < 1.5
    assert not wf.CopyAndPaste(min_paste_area=801, p=1)(image=zeros, copy_paste_metadata=offered)["image"].any()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"mask": None}, "a mask or a bbox"),
        ({"mask": IDS}, "its size"),
        ({"image": photo(50, 50)}, "3 channels"),
        ({"bbox_labels": {}}, "label field"),
    ],
)
def test_a_bad_object_is_refused(change, cause):
    with pytest.raises(ValueError, match=f"CopyAndPaste: .*{cause}"):
        wf.Compose([wf.CopyAndPaste(p=1)], BOXES)(
            image=speckle(60, 80), bboxes=[], labels=[], copy_paste_metadata=[donor(**change)]
        )


@pytest.mark.parametrize("row", X_VOLUME_ROWS + X_APART_ROWS, ids=lambda row: row.name)
def test_those_outside_the_shared_checkers_agree_on_back_ends_and_replay(row):
    name = {"CopyAndPaste": "image", "UniformTemporalSubsample": "images"}.get(row.name, "volume")
    data = {name: photo() if name == "image" else speckle(8, 10, 12, 2), **row.data}
    first, second = (wf.ReplayCompose([row.make()], backend=backend)(**data, key=0) for backend in ("cpu", "array"))
    assert np.abs(first[name].astype(int) - second[name]).max() <= 1
    np.testing.assert_array_equal(wf.ReplayCompose.replay(first["replay"], **data)[name], first[name])
    assert wf.from_dict(wf.to_dict(row.make())) == row.make()
