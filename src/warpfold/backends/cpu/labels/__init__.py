"""Moving boxes and keypoints natively. A sample's *route* is a list of stages, as a pass's program is.

The stages repeat the arithmetic of `targets`, and give the same bits for boxes under affine maps. Whatever is unusual,
such as a box that deserves an error or a warp that folds the picture over, is REFUSED here and left to `targets`.
"""
