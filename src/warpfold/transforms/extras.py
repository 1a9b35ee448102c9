"""Optional libraries, imported when a transform first needs them."""

from typing import Any


def opencv(purpose: str) -> Any:
    try:
        import cv2
    except ImportError as error:
        raise ImportError(f"{purpose} needs OpenCV: install warpfold's `opencv` extra") from error
    return cv2
