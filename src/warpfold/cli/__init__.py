"""The `warpfold` command."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from .. import __version__
from ..interop import nnunet
from .check import checked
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
    sheet.add_argument("photo", type=Path, metavar="PHOTO", help="a photograph, or a NIfTI scan")
    sheet.add_argument("--out", type=Path, default=Path("sheet.png"), help="the picture to write (default: sheet.png)")
    sheet.add_argument("--draws", type=_count, default=11, help="how many copies to draw (default: 11)")
    sheet.add_argument("--seed", type=int, help="overrides the recipe's seed")
    sheet.add_argument("--recipe", type=Path, metavar="FILE", help="a pipeline that warpfold or Albumentations saved")
    sheet.add_argument("--mask", type=Path, metavar="FILE", help="class ids to overlay; 0 stays clear")
    for flag, names in (("--box", ("X0", "Y0", "X1", "Y1")), ("--keypoint", ("X", "Y"))):
        about = "in the photograph's pixels; repeat it for more"
        sheet.add_argument(flag, type=float, nargs=len(names), metavar=names, action="append", default=[], help=about)
    proof = commands.add_parser("check", help="compare another library's pipeline with what fuse makes of it")
    proof.add_argument("pipeline", metavar="module:name", help="a pipeline, or a function that returns one")
    proof.add_argument("photo", type=Path, metavar="PHOTO")
    proof.add_argument("--out", type=Path, help="a picture to write, with both results of each transform side by side")
    proof.add_argument("--draws", type=int, default=200, help="how many to compare distributions on (default: 200)")
    proof.add_argument("--seed", type=int, default=0)
    commands.add_parser("nnunet-path", help="print the folder of the nnU-Net trainer, for nnUNet_extTrainer")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    given = _parser().parse_args(arguments)
    try:
        if given.command == "check":
            print(report := checked(given))
            return 0 if report else 1
        print(nnunet.__path__[0] if given.command == "nnunet-path" else preview(given))
    except (OSError, ValueError, TypeError, ImportError) as error:
        print(f"warpfold: {error}", file=sys.stderr)
        return 1
    return 0
