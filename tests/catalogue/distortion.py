from functools import partial

import cv2

from tests.catalogue import Row

Move = partial(Row, moves=True)
MESH = {"num_grid_xy": (3, 2), "magnitude": 5}

ROWS = [
    Move("ElasticTransform", {"alpha": 300, "sigma": 20}, fixed=False),
    Move("ElasticTransform", {"alpha": 30, "sigma": 6, "noise_distribution": "uniform"}, fixed=False),
    Move("ElasticTransform", {"alpha": 20, "approximate": True, "same_dxdy": True}, fixed=False),
    Move("GridDistortion", {"num_steps": 3, "distort_limit": (0.2, 0.2)}),
    Move("GridDistortion", {"distort_limit": (-0.2, -0.2), "normalized": False, "interpolation": cv2.INTER_CUBIC}),
    Move("GridDistortion", {"distort_limit": (0.3, 0.3), "normalized": False, "border_mode": cv2.BORDER_REFLECT_101}),
    Move("OpticalDistortion", {"distort_limit": (0.4, 0.4), "fill": (70, 70, 70)}),
    Move("OpticalDistortion", {"distort_limit": (-0.2, -0.2), "mode": "fisheye"}),
    # Mild, since a sharp bend pulls the centroid of a wide marker off its centre. test_distortion.py has strong ones.
    Move("PiecewiseAffine", {"nb_rows": 2, "nb_cols": 2}, fixed=False),
    Move("ThinPlateSpline", {"scale_range": (0.02, 0.04)}, fixed=False),
    Move("ThinPlateSpline", {"num_control_points": 2}, fixed=False),
    Move("GridElasticDeform", MESH, fixed=False, timed={"num_grid_xy": (4, 4), "magnitude": 10}),
]
