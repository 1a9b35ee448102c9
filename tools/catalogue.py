"""`python -m tools.catalogue` writes docs/catalogue.md, by drawing each transform of the tests' table."""

import inspect
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np

import warpfold as wf
from warpfold.plan import Options, mask_steps, plan
from warpfold.runtime import Sample
from warpfold.steps import Boundary, Branch, Call, Erase, Filter, Keep, Map, Measure, Mix, Readback, form_after, named
from warpfold.steps.matrix import axis_aligned
from warpfold.transforms.base import Transform

from tests.catalogue import Row, rows
from tests.catalogue.albumentations_x import X_VOLUME_ROWS
from tests.catalogue.dropout import MASK_ROWS
from tests.catalogue.types import TYPE_ROWS
from tests.catalogue.volumes import VOLUME_ROWS
from tests.support.pictures import photo

PAGE = Path(__file__).parent.parent / "docs" / "catalogue.md"
TITLES = {
    "albumentations_x": "From AlbumentationsX",
    "albumentations_v1": "Removed from Albumentations",
    "vision": "From torchvision",
}
ON_VOLUMES = [*VOLUME_ROWS, *X_VOLUME_ROWS]
FURTHER = {
    "With other samples, or guided by labels": ("mixing", "geometry", "vision"),
    "Volumes in space": ("volumes",),
    "Intensities of volumes": ("intensity",),
    "From SmaugLab": ("smauglab",),
    "From AlbumentationsX, for other objects or for clips": ("albumentations_x",),
}
INTRODUCTION = """# The catalogue

`python -m tools.catalogue` writes this page from the code. `help(A.Rotate)` explains a transform's arguments, and
`make docs` builds a reference with a picture of each transform.

**Changes** lists the targets that a transform may change; the others pass unharmed. "Image" includes clips and volumes,
slice by slice with one draw, and "objects" are boxes, polygons and keypoints.

**Ends a pass** says whether one ends *before* the transform if a warp came first, and *after* it if a warp follows.
Flips, crops and colour still join the pass after it. An *opaque* transform runs as a function on the host. Brackets
mean that it depends on the arguments. [What fusing promises](fusing.md) has the reasons.
"""


def _noted(survey, then, steps, *results):
    """The steps after a Readback are known only once it has run."""
    place = steps.index(survey) + 1
    steps[place:place] = made = then(*results)
    return made


def _drawn(row, key):
    data = {"image": photo(), "mask": photo()[..., 0] // 128, "bboxes": [[20, 30, 90, 100, 1]], **row.data}
    if row in ON_VOLUMES:
        data = {"volume": np.stack([photo()] * 40)}
    pipeline = wf.Compose([row.make()], wf.BboxParams("pascal_voc"))
    sample = Sample(pipeline._pipeline().settings, data)
    pipeline._pipeline().draw(key, sample, True)
    form, steps = sample.rasters[0].form, list(sample.frame.steps)
    for survey in [step for step in steps if type(step) is Readback]:
        survey.then = partial(_noted, survey, survey.then, steps)
    sample.run(None)
    return steps, form._replace(canvas=(*form.canvas, 40)) if row in ON_VOLUMES else form


def _warp(canvas):
    return named(
        [Map(axis_aligned([0.99] * len(canvas), [0.3] * len(canvas)), canvas, "linear", "nearest", "constant")], ""
    )


def _moves_objects(step):
    return type(step) is Mix or (type(step) is Map and not step.scatters) or (type(step) is Erase and step.hides)


def _traits(row):
    found = set()
    for key in range(3 if row.fixed else 12):
        steps, form = _drawn(row, key)

        def stored(chain, form=form):
            return len(plan(chain, form, Options()))

        whole = any(isinstance(step, Boundary | Branch | Keep | Measure | Filter) for step in steps)
        traits = {
            "mask": mask_steps(steps, form.encoding) or any(type(step) is Erase for step in steps),
            "objects": any(map(_moves_objects, steps)),
            "opaque": any(type(step) is Call for step in steps),
            "before": whole or stored([*_warp(form.canvas), *steps]) > stored(steps),
            "after": stored([*steps, *_warp(form_after(steps, form).canvas)]) > stored(steps),
        }
        found |= {name for name, holds in traits.items() if holds}
    return found - {"before", "after"} if "opaque" in found else found


def _line(name, its_rows):
    traits = [_traits(row) for row in its_rows if row.arguments.get("interpolation", 1) == 1]
    some, every = set.union(*traits), set.intersection(*traits)
    changes = ["volume" if its_rows[0] in ON_VOLUMES else "image", *(n for n in ("mask", "objects") if n in some)]
    ends = [word if word in every else f"({word})" for word in ("before", "after", "opaque") if word in some]
    return f"| `{name}` | {_summary(getattr(wf, name))} | {', '.join(changes)} | {', '.join(ends) or 'no'} |"


def _summary(kind):
    return " ".join(inspect.getdoc(kind).split("\n\n")[0].split()).replace("|", r"\|")


def _family(row):
    return getattr(wf, row.name).__module__.split(".")[2]


def _without_rows(listed):
    kinds = [kind for name in sorted(set(wf.__all__) - listed) if isinstance(kind := getattr(wf, name), type)]
    kinds = [kind for kind in kinds if issubclass(kind, Transform) and not issubclass(kind, wf.BaseCompose)]
    lines = []
    for title, families in FURTHER.items():
        lines += [f"## {title}\n", "| Transform | What it does |", "|---|---|"]
        members = [kind for kind in kinds if kind.__module__.split(".")[2] in families]
        lines += [*(f"| `{kind.__name__}` | {_summary(kind)} |" for kind in members), ""]
    return lines


def page():
    lines = [INTRODUCTION]
    listed = [*rows(), *MASK_ROWS, *TYPE_ROWS, *ON_VOLUMES, Row("Dithering", fixed=False)]  # its default is opaque
    everything = sorted(listed, key=lambda row: (_family(row) == "albumentations_x", _family(row), row.name))
    for family, members in groupby(everything, _family):
        lines += [
            f"## {TITLES.get(family, family.capitalize())}\n",
            "| Transform | What it does | Changes | Ends a pass |",
            "|---|---|---|---|",
        ]
        lines += [*(_line(name, list(its_rows)) for name, its_rows in groupby(members, lambda row: row.name)), ""]
    lines += _without_rows({row.name for row in everything})
    containers = [
        name for name in wf.__all__ if isinstance(kind := getattr(wf, name), type) and issubclass(kind, wf.BaseCompose)
    ]
    lines += ["## Containers and functions\n", "| Class | What it does | Ends a pass |", "|---|---|---|"]
    for name in [*sorted(set(containers) - {"BaseCompose"}), "NoOp", "Lambda"]:
        ends = "before, after" if name.startswith("Selective") else "opaque" if name == "Lambda" else "no"
        lines.append(f"| `{name}` | {_summary(getattr(wf, name))} | {ends} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
