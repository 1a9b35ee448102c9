"""Boxes, keypoints, polygons and the other objects that go with an image."""
