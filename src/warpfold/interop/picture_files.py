"""Writing a picture."""

import io
from pathlib import Path

from PIL import Image

from .files import write_whole


def write_picture(picture: Image.Image, path: Path) -> None:
    """Write the picture in the format that its extension names. A failure leaves any earlier file as it was."""
    kind = Image.registered_extensions().get(path.suffix.lower())
    if kind not in Image.SAVE:
        raise ValueError(f"can't write {path}: name it .png or .jpg")
    encoded = io.BytesIO()
    picture.save(encoded, kind)
    try:
        write_whole(path, encoded.getvalue())
    except OSError as error:
        raise OSError(f"can't write {path}: {error.strerror}") from error
