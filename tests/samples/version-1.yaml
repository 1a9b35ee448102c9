__warpfold__: 1
transform:
  __class_fullname__: Compose
  transforms:
  - __class_fullname__: PadIfNeeded
    min_height: 150
    min_width: 200
    pad_height_divisor: null
    pad_width_divisor: null
    position: top_left
    border_mode: constant
    fill: [1, 2, 3]
    fill_mask: 0
    p: 1.0
  - __class_fullname__: OneOf
    transforms:
    - __class_fullname__: Affine
      scale:
        x: [0.5, 2]
        y: [1.0, 1.0]
      translate_percent: null
      translate_px:
        x: [0, 0]
        y: [3, 3]
      rotate: [0.0, 0.0]
      shear:
        x: [0.0, 0.0]
        y: [0.0, 0.0]
      interpolation: linear
      mask_interpolation: nearest
      fit_output: false
      keep_ratio: false
      rotate_method: largest_box
      balanced_scale: false
      border_mode: constant
      fill: 0
      fill_mask: 0
      p: 0.5
    - __class_fullname__: Sequential
      transforms:
      - __class_fullname__: GaussNoise
        std_range: [0.2, 0.44]
        mean_range: [0.0, 0.0]
        per_channel: true
        noise_scale_factor: 1
        p: 0.5
      p: 0.5
    p: 0.9
  - __class_fullname__: Normalize
    mean: 0.5
    std: [0.1, 0.2, 1.0e-05]
    max_pixel_value: 255.0
    normalization: standard
    p: 1.0
  bbox_params:
    __class_fullname__: BboxParams
    format: coco
    label_fields: ["\xE9tiquette", '1e3', 'no']
    min_area: 0.0
    min_visibility: 0.25
    min_width: 0.0
    min_height: 0.0
    check_each_transform: true
    clip: false
    filter_invalid_bboxes: false
    max_accept_ratio: null
    obb_format: cxcywha
  keypoint_params:
    __class_fullname__: KeypointParams
    format: xy
    label_fields: null
    remove_invisible: true
    angle_in_degrees: true
    check_each_transform: true
    origin: center
    pairs: [[0, 1]]
  additional_targets:
    depth: mask
  p: 1.0
  is_check_shapes: true
  strict: false
  mask_interpolation: null
  seed: 1180591620717411303425
  save_applied_params: false
  fuse: true
  backend: auto
  antialias: true
  threads: 1
  value_range: null
  sided_ids: null
