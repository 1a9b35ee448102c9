"""Objects for each frame of a clip, and boxes in a volume."""

import numpy as np
import pytest

import warpfold as wf

from tests.support.pictures import bounds, speckle

CLIP = speckle(3, 40, 60, 3)
BOXES = [np.array([[5.0, 5, 15, 15], [30, 10, 50, 30]]), np.array([[34.0, 12, 54, 32]]), np.empty((0, 4))]
TRACKS = [[7, 8], [8], []]
POINTS = [[[10, 10], [40, 20]], [[44, 22]], []]
PER_FRAME = {"bboxes": {"per_frame": True}, "keypoints": {"per_frame": True}}


def masks_of(boxes):
    masks = np.zeros((len(boxes), 40, 60), np.uint8)
    for mask, (left, top, right, bottom) in zip(masks, boxes.astype(int)):
        mask[top:bottom, left:right] = 1
    return masks


LABELS = {"bboxes": BOXES, "tracks": TRACKS, "masks": list(map(masks_of, BOXES)), "keypoints": POINTS}


def pipeline(transforms, targets=PER_FRAME):
    formats = wf.BboxParams("pascal_voc", ["tracks", "masks"]), wf.KeypointParams("xy")
    return wf.ReplayCompose(transforms, *formats, additional_targets=targets)


def test_each_frame_keeps_its_own_objects_and_their_tracks():
    augment = pipeline([wf.Crop(20, 0, 60, 40), wf.HorizontalFlip(p=1)])
    out = augment(images=CLIP, **LABELS)
    assert out["tracks"] == [[8], [8], []] and out["keypoints"] == [[[19, 20]], [[15, 22]], []]
    assert [boxes.tolist() for boxes in out["bboxes"]] == [[[10, 10, 30, 30]], [[6, 12, 26, 32]], []]
    assert [[bounds(mask).tolist() for mask in masks] for masks in out["masks"]] == [b.tolist() for b in out["bboxes"]]
    batch = augment.batch(images=[CLIP] * 2, **{name: [value] * 2 for name, value in LABELS.items()})
    assert batch["tracks"] == [out["tracks"]] * 2
    plain = wf.Compose(augment.transforms, augment.bbox_params, augment.keypoint_params, PER_FRAME)
    assert next(iter(wf.Loader([{"images": CLIP, **LABELS}] * 2, plain, batch_size=2)))["tracks"] == batch["tracks"]
    back = wf.ReplayCompose.undo(out["replay"], bboxes=out["bboxes"], tracks=out["tracks"])
    np.testing.assert_array_equal(back["bboxes"][1], BOXES[1])


def test_a_frame_of_a_clip_gets_what_a_lone_image_would():
    transforms = [wf.Affine(rotate=30, translate_px=12, p=1), wf.RandomCrop(30, 40), wf.CoarseDropout(p=1)]
    out = pipeline(transforms)(images=CLIP, **LABELS, key=2)
    for frame in range(3):
        alone = pipeline(transforms, None)(image=CLIP[frame], **{name: LABELS[name][frame] for name in LABELS}, key=2)
        for name in LABELS:
            np.testing.assert_array_equal(out[name][frame], alone[name])


def test_a_safe_crop_keeps_whole_tracks():
    for key in range(5):
        out = pipeline([wf.BBoxSafeRandomCrop(p=1)])(images=CLIP, **LABELS, key=key)
        assert [mask.sum() for masks in out["masks"] for mask in masks] == [100, 400, 400]


def test_a_clip_has_a_flow_for_each_pair_of_frames():
    flows = speckle(2, 40, 60, 2).astype(np.float32)
    targets = {"flows": {"kind": "flow", "per_frame": True}}
    out = wf.Compose([wf.Transpose(p=1)], additional_targets=targets)(images=CLIP, flows=flows)
    np.testing.assert_array_equal(out["flows"], flows.swapaxes(1, 2)[..., ::-1])


class Mirror(wf.DualTransform):
    def apply(self, img, **params):
        return img[:, ::-1]


@pytest.mark.parametrize(
    ("targets", "data", "message"),
    [
        (PER_FRAME, {"image": CLIP[0]}, "bboxes: per_frame needs a clip"),
        (PER_FRAME, {"images": CLIP[:2]}, "bboxes: expected an entry for each of the clip's 2 frames"),
        (PER_FRAME, {"images": CLIP, "tracks": [[7, 8], [], []]}, "frame 1: tracks: 0 labels for 1 rows"),
        ({"bboxes": {"per_frame": True}}, {"images": CLIP}, "keypoints: bboxes is per_frame, so all"),
        (PER_FRAME, {"images": CLIP}, "Mirror: an opaque function can't carry"),
    ],
)
def test_bad_clips_are_refused(targets, data, message):
    with pytest.raises(ValueError, match=message):
        pipeline([Mirror(p=1)], targets)(**{**LABELS, **data})


def in_volume(transforms, boxes, params=None, **data):
    mask = np.zeros((30, 40, 50), np.uint8)
    for number, (x0, y0, z0, x1, y1, z1, *_) in enumerate(boxes, 1):
        mask[z0:z1, y0:y1, x0:x1] = number
    augment = wf.Compose(transforms, params, additional_targets={"boxes": "bboxes3d"})
    return augment(mask3d=mask, boxes=boxes, key=1, **data)


def around(mask):
    places = np.argwhere(mask)[:, ::-1]
    return [*places.min(axis=0), *places.max(axis=0) + 1]


def test_volume_boxes_are_exact_under_crops_flips_and_turns():
    transforms = [wf.CenterCrop3D((16, 20, 30)), wf.CubicSymmetry(p=1), wf.Pad3D(2), wf.HorizontalFlip(p=1)]
    out = in_volume(transforms, [[3, 5, 4, 20, 18, 12, 1], [25, 20, 10, 33, 26, 15, 2], [0, 0, 0, 10, 9, 3, 3]])
    assert out["boxes"] == [[*around(out["mask3d"] == number), number] for number in (1, 2)]


@pytest.mark.parametrize("transform", [wf.Affine3D(rotate=(20, 30), p=1), wf.ElasticTransform3D(p=1)])
def test_volume_boxes_enclose_their_masks(transform):
    out = in_volume([transform, wf.CenterCrop3D((24, 30, 30))], [[5, 12, 8, 28, 27, 20]])
    np.testing.assert_allclose(out["boxes"], [around(out["mask3d"])], atol=1.6)


def test_volume_boxes_are_batched_and_undone():
    augment = wf.ReplayCompose([wf.Pad3D(2), wf.CubicSymmetry(p=1)], additional_targets={"boxes": "bboxes3d"})
    volume, boxes = np.zeros((8, 9, 10), np.uint8), np.float32([[1, 2, 3, 4, 6, 8]])
    out = augment(volume=volume, boxes=boxes, key=1)
    np.testing.assert_array_equal(augment.batch(volume=[volume], boxes=[boxes], keys=[1])["boxes"][0], out["boxes"])
    np.testing.assert_array_equal(wf.ReplayCompose.undo(out["replay"], boxes=out["boxes"])["boxes"], boxes)


def test_volume_boxes_take_label_fields_and_a_least_visibility():
    boxes = [[0, 10, 10, 20, 20, 20], [4, 20, 10, 14, 30, 20]]  # a half and 40% are left
    params = wf.BboxParams("pascal_voc", ["labels"], min_visibility=0.5)
    out = in_volume([wf.CenterCrop3D((30, 40, 30))], boxes, params, labels=["liver", "cyst"])
    assert out["labels"] == ["liver"] and out["boxes"] == [[0, 10, 10, 10, 20, 20]]
    assert in_volume([wf.Flip3D(p=1)], [])["boxes"] == []
    with pytest.raises(ValueError, match=r"boxes: row 0, .* holds nothing of the 30x40x50 volume"):
        in_volume([], [[9, 9, 9, 4, 4, 4]])
