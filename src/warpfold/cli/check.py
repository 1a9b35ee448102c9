"""`warpfold check`: compare another library's pipeline with its fused form."""

from argparse import Namespace

from ..interop.verify import check
from ..interop.verify.report import Report
from ..targets.io.files import read_image
from .addresses import pipeline_at


def run_check(args: Namespace) -> Report:
    photo = read_image(args.photo)
    if args.out and args.out.exists() and args.out.samefile(args.photo):
        raise ValueError(f"--out {args.out} is the photograph itself")
    return check(pipeline_at(args.pipeline), photo, draws=args.draws, seed=args.seed, out=args.out)
