"""The `warpfold` command."""

import argparse
import io
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .. import __version__
from ..interop import nnunet
from .augment import augment
from .bench import bench
from .check import checked
from .inspect import inspect
from .preview import preview
from .run import ABOUT, USAGE, run
from .sources import READY, add_dataset_flags


def _count(text: str) -> int:
    if not text.isdigit() or not 1 <= int(text) <= 400:
        raise argparse.ArgumentTypeError(f"expected a number from 1 to 400, not {text!r}")
    return int(text)


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"expected a whole number above 0, not {text!r}")
    return int(text)


def _shard(text: str) -> tuple[int, int]:
    own, _, all = text.partition("/")
    if not (own.isdecimal() and all.isdecimal() and int(own) < int(all)):
        raise argparse.ArgumentTypeError(f"expected i/n, with i from 0 to n - 1, not {text!r}")
    return int(own), int(all)


def _add_dataset_commands(commands: Any) -> None:
    report = commands.add_parser("inspect", help="count what is repaired, skipped and refused in a dataset")
    report.add_argument("--places", type=_positive, default=3, help="how many to list of each oddity (default: 3)")
    copies = commands.add_parser("augment", help="write augmented copies of a dataset, with their labels")
    copies.add_argument("--out", type=Path, metavar="DIR", required=True)
    copies.add_argument("--copies", type=_positive, default=1, metavar="N", help="of each image (default: 1)")
    copies.add_argument("--seed", type=int, default=0)
    copies.add_argument("--shard", type=_shard, default=(0, 1), metavar="i/n", help="do a share; i counts from 0")
    copies.add_argument("--overwrite", action="store_true", help="replace another run's results in --out")
    speed = commands.add_parser("bench", help="measure images per second from files, and where the time goes")
    speed.add_argument("--batch-size", type=_positive, default=32)
    speed.add_argument("--threads", type=_positive, help="default: all usable cores")
    speed.add_argument("--seconds", type=_positive, default=4, help="how long to measure (default: 4)")
    for command in (copies, speed):
        command.add_argument("recipe", metavar="RECIPE", help=f"a saved pipeline, or one of {', '.join(READY)}")
    for command in (report, copies, speed):
        command.add_argument(
            "dataset", type=Path, metavar="DATASET", help="COCO's .json, YOLO's data.yaml, or a folder"
        )
        add_dataset_flags(command)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="warpfold", description="Image augmentation, compiled.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    sheet = commands.add_parser("preview", help="draw a contact sheet of augmented copies, and print the plan")
    sheet.add_argument("photo", type=Path, metavar="PHOTO", help="a photograph, a NIfTI scan or a dataset")
    sheet.add_argument("--out", type=Path, default=Path("sheet.png"), help="the picture to write (default: sheet.png)")
    sheet.add_argument("--draws", type=_count, default=11, help="how many copies to draw (default: 11)")
    sheet.add_argument("--seed", type=int, help="overrides the recipe's seed")
    sheet.add_argument("--recipe", type=Path, metavar="FILE", help="a pipeline that warpfold or Albumentations saved")
    sheet.add_argument("--mask", type=Path, metavar="FILE", help="class ids to overlay; 0 stays clear")
    for flag, names in (("--box", ("X0", "Y0", "X1", "Y1")), ("--keypoint", ("X", "Y"))):
        about = "in the photograph's pixels; repeat it for more"
        sheet.add_argument(flag, type=float, nargs=len(names), metavar=names, action="append", default=[], help=about)
    add_dataset_flags(sheet)
    _add_dataset_commands(commands)
    proof = commands.add_parser("check", help="compare another library's pipeline with what fuse makes of it")
    proof.add_argument("pipeline", metavar="module:name", help="a pipeline, or a function that returns one")
    proof.add_argument("photo", type=Path, metavar="PHOTO")
    proof.add_argument("--out", type=Path, help="a picture to write, with both results of each transform side by side")
    proof.add_argument("--draws", type=int, default=200, help="how many to compare distributions on (default: 200)")
    proof.add_argument("--seed", type=int, default=0)
    program = commands.add_parser("run", usage=USAGE, help=ABOUT, description=ABOUT)
    program.add_argument("program", metavar="SCRIPT", help="it and all that follows are passed on as they are")
    commands.add_parser("nnunet-path", help="print the folder of the nnU-Net trainer, for nnUNet_extTrainer")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    is_program = words[:1] == ["run"] and words[1:2] not in ([], ["-h"], ["--help"])
    given = argparse.Namespace(command="run") if is_program else _parser().parse_args(words)
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")  # a pipe on Windows lacks most letters of users' names
    try:
        if given.command == "run":
            return run(words[1:])
        if given.command == "check":
            print(report := checked(given))
            return 0 if report else 1
        if given.command == "inspect":
            text, is_sound = inspect(given)
            print(text)
            return 0 if is_sound else 1
        commands: dict[str, Any] = {
            "augment": augment,
            "bench": bench,
            "preview": preview,
            "nnunet-path": lambda _: nnunet.__path__[0],
        }
        print(commands[given.command](given))
    except KeyboardInterrupt:
        return 130
    except (OSError, ValueError, TypeError, ImportError) as error:
        print(f"warpfold: {error}", file=sys.stderr)
        return 1
    return 0
