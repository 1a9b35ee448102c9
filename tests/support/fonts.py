"""Pillow's built-in font as a file, so that no test depends on the system's."""

from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import ImageFont

_FOLDER = TemporaryDirectory()
FONT = str(Path(_FOLDER.name, "built-in.ttf"))
Path(FONT).write_bytes(ImageFont.load_default(10).font_bytes)
