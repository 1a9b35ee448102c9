"""Optional libraries, imported when a transform first needs them."""

from typing import Any


def opencv(purpose: str) -> Any:
    """Import and return `cv2`. If it is missing, the error says that `purpose` needs it."""
    try:
        import cv2
    except ImportError as error:
        raise ImportError(f"{purpose} needs OpenCV: install warpfold's `opencv` extra") from error
    return cv2
