"""The helper functions that Albumentations' users import, as docs/functional.md lists them."""

from . import boxes, colour, geometry, keypoints, utilities

HELPERS = {
    name: getattr(module, name) for module in (boxes, colour, geometry, keypoints, utilities) for name in module.__all__
}
"""Each helper by its name. `import_paths` offers them at Albumentations' paths."""
