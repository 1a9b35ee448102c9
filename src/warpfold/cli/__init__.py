"""The `warpfold` command."""

import argparse
import io
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from .. import __version__
from ..interop import nnunet
from .augment import augment
from .bench import bench
from .cache import ABOUT_CACHE, add_cache_arguments, cache
from .check import run_check
from .inspect import inspect
from .preview import preview
from .report import report
from .run import ABOUT, USAGE, run
from .sources import ANY_DATASET, READY, add_dataset_flags

_ANY_RECIPE = f"a saved pipeline, train.py:name for one in your code, or one of {', '.join(READY)}"


def _draw_count(text: str) -> int:
    if not text.isdigit() or not 1 <= int(text) <= 400:
        raise argparse.ArgumentTypeError(f"expected a number from 1 to 400, not {text!r}")
    return int(text)


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"expected a whole number above 0, not {text!r}")
    return int(text)


def _whole(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a whole number from 0, not {text!r}")
    return int(text)


def _report_draws(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= 100_000:
        raise argparse.ArgumentTypeError(f"expected a number from 1 to 100000, not {text!r}")
    return int(text)


def _shard(text: str) -> tuple[int, int]:
    index, _, count = text.partition("/")
    if not (index.isdecimal() and count.isdecimal() and int(index) < int(count)):
        raise argparse.ArgumentTypeError(f"expected i/n, with i from 0 to n - 1, not {text!r}")
    return int(index), int(count)


def _add_dataset_commands(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    inspect_parser = commands.add_parser("inspect", help="count what is repaired, skipped and refused in a dataset")
    inspect_parser.add_argument(
        "--places", type=_positive, default=3, help="how many to list of each oddity (default: 3)"
    )
    augment_parser = commands.add_parser("augment", help="write augmented copies of a dataset, with their labels")
    augment_parser.add_argument("--out", type=Path, metavar="DIR", required=True)
    augment_parser.add_argument("--copies", type=_positive, default=1, metavar="N", help="of each image (default: 1)")
    augment_parser.add_argument("--seed", type=int, default=0)
    augment_parser.add_argument(
        "--shard", type=_shard, default=(0, 1), metavar="i/n", help="do a share; i counts from 0"
    )
    augment_parser.add_argument("--overwrite", action="store_true", help="replace another run's results in --out")
    bench_parser = commands.add_parser("bench", help="measure images per second from files, and where the time goes")
    bench_parser.add_argument("--batch-size", type=_positive, default=32)
    bench_parser.add_argument("--threads", type=_positive, help="default: all usable cores")
    bench_parser.add_argument("--seconds", type=_positive, default=4, help="how long to measure (default: 4)")
    for command in (augment_parser, bench_parser):
        command.add_argument("recipe", metavar="RECIPE", help=f"a saved pipeline, or one of {', '.join(READY)}")
    for command in (inspect_parser, augment_parser, bench_parser):
        command.add_argument("dataset", type=Path, metavar="DATASET", help=ANY_DATASET)
        add_dataset_flags(command)


def _add_draw_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=int, help="overrides the recipe's seed")
    parser.add_argument("--epoch", type=_whole, default=0, help="for a recipe with DuringEpochs (default: 0)")
    parser.add_argument("--boxes-only", action="store_true", help="leave out polygons, instance masks and keypoints")


def _add_report_command(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = commands.add_parser("report", help="write an HTML page on what a recipe does to a dataset")
    parser.add_argument("recipe", metavar="RECIPE", help=_ANY_RECIPE)
    parser.add_argument("dataset", type=Path, metavar="DATASET", help=ANY_DATASET)
    parser.add_argument(
        "--out", type=Path, default=Path("report.html"), help="the page to write (default: report.html)"
    )
    parser.add_argument("--draws", type=_report_draws, default=500, help="how many to measure (default: 500)")
    _add_draw_flags(parser)
    add_dataset_flags(parser)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="warpfold", description="Image augmentation, compiled.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    preview_parser = commands.add_parser("preview", help="draw a contact sheet of augmented copies, and print the plan")
    preview_parser.add_argument("photo", type=Path, metavar="PHOTO", help="a photograph, a NIfTI scan or a dataset")
    preview_parser.add_argument(
        "--out", type=Path, default=Path("sheet.png"), help="the picture to write (default: sheet.png)"
    )
    preview_parser.add_argument(
        "--draws", type=_draw_count, help="how many copies to draw (default: 11, or 3 with --steps, or 1 with --key)"
    )
    preview_parser.add_argument("--steps", action="store_true", help="show the picture after each transform")
    preview_parser.add_argument("--key", type=_whole, help="that of the first draw; the others count up (default: 0)")
    preview_parser.add_argument("--item", type=_whole, help="the index of the one item of a dataset to draw")
    _add_draw_flags(preview_parser)
    preview_parser.add_argument("--recipe", metavar="RECIPE", help=_ANY_RECIPE)
    preview_parser.add_argument("--mask", type=Path, metavar="FILE", help="class ids to overlay; 0 stays clear")
    preview_parser.add_argument("--depth", type=Path, metavar="FILE", help="a depth map, as a picture or .npy")
    preview_parser.add_argument("--flow", type=Path, metavar="FILE", help="an optical flow, as .flo or .npy")
    for flag, names in (("--box", ("X0", "Y0", "X1", "Y1")), ("--keypoint", ("X", "Y"))):
        about = "in the photograph's pixels; repeat it for more"
        preview_parser.add_argument(
            flag, type=float, nargs=len(names), metavar=names, action="append", default=[], help=about
        )
    add_dataset_flags(preview_parser)
    _add_dataset_commands(commands)
    _add_report_command(commands)
    add_cache_arguments(commands.add_parser("cache", help=ABOUT_CACHE, description=ABOUT_CACHE))
    check_parser = commands.add_parser("check", help="compare another library's pipeline with what fuse makes of it")
    check_parser.add_argument("pipeline", metavar="module:name", help="a pipeline, or a function that returns one")
    check_parser.add_argument("photo", type=Path, metavar="PHOTO")
    check_parser.add_argument(
        "--out", type=Path, help="a picture to write, with both results of each transform side by side"
    )
    check_parser.add_argument(
        "--draws", type=int, default=200, help="how many to compare distributions on (default: 200)"
    )
    check_parser.add_argument("--seed", type=int, default=0)
    run_parser = commands.add_parser("run", usage=USAGE, help=ABOUT, description=ABOUT)
    run_parser.add_argument("program", metavar="SCRIPT", help="it and all that follows are passed on as they are")
    commands.add_parser("nnunet-path", help="print the folder of the nnU-Net trainer, for nnUNet_extTrainer")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command that the arguments name, by default those of `sys.argv`, and return its exit code."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    # What follows `run` belongs to the user's program, so argparse must not see it.
    is_program = words[:1] == ["run"] and words[1:2] not in ([], ["-h"], ["--help"])
    args = argparse.Namespace(command="run") if is_program else _parser().parse_args(words)
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")  # a pipe on Windows lacks most letters of users' names
    try:
        if args.command == "run":
            return run(words[1:])
        if args.command == "check":
            verdict = run_check(args)
            print(verdict)
            return 0 if verdict else 1
        if args.command == "inspect":
            text, is_sound = inspect(args)
            print(text)
            return 0 if is_sound else 1
        commands: dict[str, Callable[[argparse.Namespace], str]] = {
            "augment": augment,
            "bench": bench,
            "cache": cache,
            "preview": preview,
            "report": report,
            "nnunet-path": lambda _: nnunet.__path__[0],
        }
        print(commands[args.command](args))
    except KeyboardInterrupt:
        return 130
    except (OSError, ValueError, TypeError, ImportError) as error:
        print(f"warpfold: {error}", file=sys.stderr)
        return 1
    return 0
