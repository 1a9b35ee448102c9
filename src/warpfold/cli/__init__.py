"""The `warpfold` command."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from .. import __version__
from .preview import preview


def _count(text: str) -> int:
    if not text.isdigit() or not 1 <= int(text) <= 400:
        raise argparse.ArgumentTypeError(f"expected a number from 1 to 400, not {text!r}")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="warpfold", description="Image augmentation, compiled.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    sheet = commands.add_parser("preview", help="draw a contact sheet of augmented copies, and print the plan")
    sheet.add_argument("photo", type=Path, metavar="PHOTO")
    sheet.add_argument("--out", type=Path, default=Path("sheet.png"), help="the picture to write (default: sheet.png)")
    sheet.add_argument("--draws", type=_count, default=11, help="how many copies to draw (default: 11)")
    sheet.add_argument("--seed", type=int, default=0)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    given = _parser().parse_args(arguments)
    try:
        print(preview(given.photo, given.out, given.draws, given.seed))
    except (OSError, ValueError) as error:
        print(f"warpfold: {error}", file=sys.stderr)
        return 1
    return 0
