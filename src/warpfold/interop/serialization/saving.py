"""Whole pipelines as versioned data, and as files."""

import io
import json
import os
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import IO, Any

from ...arguments import deferred, from_plain, suggestion, to_plain
from ...arguments.plain import CLASS
from ...arguments.rebuild import ParseError, check_depth
from ...transforms.base import Transform
from ..files import write_whole
from .albumentations_files import from_albumentations

FORMAT = 1
"""The version of our saved files. Raise it when a file's meaning changes, and keep reading every earlier version."""

_EXTENSIONS = {".json": "json", ".yaml": "yaml", ".yml": "yaml"}

File = str | os.PathLike[str] | IO[str] | IO[bytes]


def to_dict(transform: Transform, on_not_implemented_error: str = "raise") -> dict[str, Any]:
    """Return a pipeline as data that JSON can hold. `from_dict` builds it again.

    Args:
        transform: The pipeline, or a single transform.
        on_not_implemented_error: What to do about an argument that can't be saved. "raise" raises NotImplementedError.
            "warn" warns and marks the argument, and the result then won't load.
    """
    if on_not_implemented_error not in ("raise", "warn"):
        raise ValueError(f"on_not_implemented_error: expected 'raise' or 'warn', not {on_not_implemented_error!r}")
    if not isinstance(transform, Transform):
        raise TypeError(f"expected a warpfold transform to save, not {transform!r}")
    return {"__warpfold__": FORMAT, "transform": to_plain(transform, on_not_implemented_error == "raise")}


def _smauglab() -> ModuleType:
    """Import the reader of SmaugLab's configs, which brings their transforms with it, on first use."""
    return deferred.imported(".smauglab", __package__)


def from_dict(transform_dict: Mapping[str, Any], nonserializable: Mapping[str, Any] | None = None) -> Any:
    """Build a pipeline from plain data.

    Args:
        transform_dict: What `to_dict` returned, here or in Albumentations, or the content of a SmaugLab config.
        nonserializable: The Lambdas and functions that the data only names, by those names.
    """
    if not isinstance(transform_dict, Mapping):
        found = "nothing" if transform_dict is None else f"a {type(transform_dict).__name__}"
        raise ParseError(f"expected a mapping with the key 'transform', but found {found}")
    if "transform" not in transform_dict and _smauglab().is_config(transform_dict):
        return _smauglab().pipeline_of(transform_dict)
    lines = getattr(transform_dict, "lines", {})
    version = transform_dict.get("__warpfold__", FORMAT)
    if version not in range(1, FORMAT + 1):
        advice = "; upgrade warpfold" if isinstance(version, int | float) and version > FORMAT else ""
        message = f"it has format version {version!r}, and this warpfold reads versions up to {FORMAT}{advice}"
        raise ParseError(message, lines.get("__warpfold__"))
    if "transform" not in transform_dict:
        hint = suggestion("transform", map(str, transform_dict)).replace("did you mean", "it has")
        raise ParseError(f"the key 'transform' is missing{hint.removesuffix('?')}")
    plain = transform_dict["transform"]
    if not isinstance(plain, Mapping) or CLASS not in plain:
        raise ParseError(f"'transform' must hold a mapping with the key {CLASS!r}", lines.get("transform"))
    check_depth(plain)
    if "__warpfold__" in transform_dict:
        transform = from_plain(plain, nonserializable)
    else:
        transform = from_albumentations(plain, transform_dict.get("__version__"), nonserializable)
    if not isinstance(transform, Transform):
        raise ParseError(f"it holds a {type(transform).__name__}, not a transform", lines.get("transform"))
    return transform


def _file_name(file: object, method: str) -> str:
    """Return a file's name for messages. Raise unless it is a path, or an open file with this method."""
    if not isinstance(file, str | os.PathLike) and not hasattr(file, method):
        raise TypeError(f"expected a path or an open file, not a {type(file).__name__}")
    name = file if isinstance(file, str | os.PathLike) else getattr(file, "name", None)
    return os.fspath(name) if isinstance(name, str | os.PathLike) else "the file"


def _syntax(name: str, data_format: str | None, otherwise: str) -> ModuleType:
    """Return the module that parses and dumps the format. PyYAML is imported only if it is needed."""
    if data_format not in (None, "json", "yaml"):
        raise ValueError(f"data_format: expected 'json' or 'yaml', not {data_format!r}")
    chosen = data_format or _EXTENSIONS.get(Path(name).suffix.lower(), otherwise)
    return deferred.imported(f".{chosen}_text", __package__)


def save(
    transform: Transform,
    filepath_or_buffer: File,
    data_format: str | None = None,
    on_not_implemented_error: str = "raise",
) -> None:
    """Write a pipeline to a file, which `load` reads.

    Args:
        transform: The pipeline, or a single transform.
        filepath_or_buffer: A path, or a file that is open for text or bytes. If writing to a path fails, any earlier
            file stays as it was.
        data_format: "json" or "yaml". By default it follows the extension, and else is JSON.
        on_not_implemented_error: What to do about an argument that can't be saved. "raise" raises NotImplementedError.
            "warn" warns and marks the argument, and the file then won't load.
    """
    file: Any = filepath_or_buffer
    plain = to_dict(transform, on_not_implemented_error)
    text = _syntax(_file_name(file, "write"), data_format, "json").dump(plain).rstrip("\n") + "\n"
    if isinstance(file, str | os.PathLike):
        write_whole(Path(file), text.encode())
    else:
        is_binary = isinstance(file, io.RawIOBase | io.BufferedIOBase) or "b" in str(getattr(file, "mode", ""))
        file.write(text.encode() if is_binary else text)


def load(
    filepath_or_buffer: File,
    data_format: str | None = None,
    nonserializable: Mapping[str, Any] | None = None,
    *,
    section: str | None = None,
) -> Any:
    """Read a pipeline that warpfold or Albumentations saved, or a SmaugLab config. Nothing in it is run or imported.

    Args:
        filepath_or_buffer: A path, or a file that is open for text or bytes.
        data_format: "json" or "yaml". By default it follows the extension, and else the content.
        nonserializable: The Lambdas and functions that the file only names, by those names.
        section: The section of a SmaugLab config to read, "GPU" or "CPU". By default it is "GPU", if there is one.
    """
    file: Any = filepath_or_buffer
    name = _file_name(file, "read")
    content = Path(file).read_bytes() if isinstance(file, str | os.PathLike) else file.read()
    try:
        text = content if isinstance(content, str) else content.decode(json.detect_encoding(content))
        text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        if not text.strip():
            raise ValueError("it is empty")
        syntax = _syntax(name, data_format, "json" if text.lstrip().startswith("{") else "yaml")
        plain = syntax.parse(text)
        if section is not None and not _smauglab().is_config(plain):
            raise ValueError("only a SmaugLab config has sections")
        return _smauglab().pipeline_of(plain, section) if section else from_dict(plain, nonserializable)
    except UnicodeDecodeError as error:
        bad_line = error.object.count(b"\n", 0, error.start) + 1
        raise ValueError(f"{name}: line {bad_line} is not {error.encoding.upper()} text") from None
    except ValueError as error:
        line = getattr(error, "line", None)
        raise ValueError(f"{name}{f', line {line}' if line else ''}: {error}") from None
