__version__: 1.3.1
transform:
  __class_fullname__: Compose
  additional_targets: {}
  bbox_params: null
  is_check_shapes: true
  keypoint_params: null
  p: 1.0
  transforms:
  - __class_fullname__: OneOf
    p: 0.5
    transforms:
    - __class_fullname__: GaussNoise
      always_apply: false
      mean: 0
      p: 0.5
      per_channel: true
      var_limit:
      - 10.0
      - 50.0
    - __class_fullname__: Cutout
      always_apply: false
      max_h_size: 8
      max_w_size: 8
      num_holes: 8
      p: 0.5
  - __class_fullname__: ShiftScaleRotate
    always_apply: false
    border_mode: 4
    interpolation: 1
    mask_value: null
    p: 0.5
    rotate_limit:
    - -10
    - 10
    rotate_method: largest_box
    scale_limit:
    - -0.19999999999999996
    - 0.19999999999999996
    shift_limit_x:
    - -0.1
    - 0.1
    shift_limit_y:
    - -0.1
    - 0.1
    value: null
  - __class_fullname__: Normalize
    always_apply: false
    max_pixel_value: 255.0
    mean:
    - 0.485
    - 0.456
    - 0.406
    p: 1.0
    std:
    - 0.229
    - 0.224
    - 0.225
