"""Writing a file all at once."""

import os
import shutil
from pathlib import Path


def write_whole(path: Path, content: bytes) -> None:
    """Write all of the content or nothing: a failure leaves any earlier file as it was."""
    if path.exists() and not path.is_file():
        path.write_bytes(content)  # a pipe or a device, which must not be replaced
        return
    target = Path(os.path.realpath(path))
    partial = target.with_name(f".{os.urandom(8).hex()}.part")
    try:
        with partial.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, partial)
        partial.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        if partial.exists():
            partial.unlink()
