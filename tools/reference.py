"""`python -m tools.reference FOLDER` writes a MkDocs project: the manual, and a page for each family of transforms.

The pages say what `help()` says. Their pictures come from `tools.illustrations`.
"""

import inspect
import re
import shutil
import sys
from pathlib import Path

import yaml

import warpfold as wf
from warpfold.arguments.manual import arguments_of, description_of

from .illustrations import illustration

ROOT = Path(__file__).parent.parent
FAMILIES = {
    "Pipelines and containers": ("compose", "targets", "containers", "selective", "regional", "functions"),
    "Geometry": ("geometry",),
    "Distortion": ("distortion",),
    "Colour": ("colour",),
    "Filters": ("filters",),
    "Noise": ("noise",),
    "Dropout": ("dropout",),
    "Weather": ("weather",),
    "Mixing samples": ("mixing",),
    "From torchvision": ("vision",),
    "From AlbumentationsX": ("albumentations_x",),
    "Volumes in space": ("volumes",),
    "Intensities of volumes": ("intensity",),
    "From SmaugLab": ("smauglab",),
    "From Albumentations 1": ("interop",),
}
"""The title of each page, and the packages whose classes it holds."""
STYLE = ".md-grid { max-width: 80rem; }\n.md-typeset td:first-child code { white-space: nowrap; }\n"
"""The page is wide enough for the examples' lines, and no argument's name is broken."""


def package_of(kind):
    _, top, inner, *_ = kind.__module__.split(".")
    return inner if top == "transforms" else top


def documented_classes():
    exported = [getattr(wf, name) for name in sorted(wf.__all__)]
    dataclasses = [kind for kind in exported if isinstance(kind, type) and "__dataclass_fields__" in vars(kind)]
    return [*dataclasses, wf.Lambda]


def _escaped(text):
    """Formulas outside backticks keep their asterisks."""
    parts = text.split("`")
    parts[::2] = [re.sub(r"([*|])", r"\\\1", part) for part in parts[::2]]
    return "`".join(parts)


def _row(argument):
    default = getattr(argument.default, "__name__", repr(argument.default))
    shown = "required" if argument.default is inspect.Parameter.empty else f"`{default}`"
    accepts = f"<br><small>{_escaped(argument.accepts)}</small>" if argument.accepts else ""
    return f"| `{argument.name}` | {shown} | {_escaped(argument.meaning)}{accepts} |"


def section(kind, pictures):
    """The class's part of its page. Its picture, if it has one, is written into the folder `pictures`."""
    name = kind.__name__
    lines = [f"## {name}", "", _escaped(description_of(kind)), ""]
    if shown := illustration(kind):
        picture, call = shown
        picture.save(pictures / f"{name}.webp", quality=92)
        lines += [f"![The input, and three results of {name}]({pictures.name}/{name}.webp)", ""]
        lines += [f"<small>The input, and three draws of `{call}`.</small>", ""]
    return [*lines, "| Argument | Default | Meaning |", "|---|---|---|", *map(_row, arguments_of(kind)), ""]


def _copy_manual(pages):
    """The README is the first page, and its table of pages gives the order of the others."""
    shutil.copytree(ROOT / "docs", pages)
    shutil.copytree(ROOT / "examples", pages / "examples")
    (pages / "CHANGELOG.md").write_text((ROOT / "CHANGELOG.md").read_text().replace("(docs/", "("))
    readme = re.sub(r'(?<=[("])docs/', "", (ROOT / "README.md").read_text())
    (pages / "index.md").write_text(readme)
    for page in pages.glob("*.md"):
        page.write_text(page.read_text().replace("](../", "]("))
    listed = re.findall(r"\]\(([\w-]+\.md)\)", readme[readme.index("| Page |") :])
    return [*dict.fromkeys([*listed, *sorted(page.name for page in (ROOT / "docs").glob("*.md"))])]


def write(folder):
    pages = folder / "pages"
    shutil.rmtree(pages, ignore_errors=True)
    manual = _copy_manual(pages)
    pictures = pages / "reference" / "pictures"
    pictures.mkdir(parents=True)
    reference = []
    for title, packages in FAMILIES.items():
        kinds = [kind for kind in documented_classes() if package_of(kind) in packages]
        lines = [f"# {title}", "", *(line for kind in kinds for line in section(kind, pictures))]
        reference.append(f"reference/{title.lower().replace(' ', '-')}.md")
        (pages / reference[-1]).write_text("\n".join(lines))
    (pages / "style.css").write_text(STYLE)
    settings = {
        "site_name": "warpfold",
        "docs_dir": pages.name,
        "use_directory_urls": False,
        "theme": {"name": "material", "font": False, "features": ["navigation.tabs"]},
        "plugins": ["search", "offline"],
        "extra_css": ["style.css"],
        "markdown_extensions": ["pymdownx.superfences"],
        "validation": {"anchors": "warn"},
        "nav": [{"Manual": ["index.md", *manual]}, {"Reference": reference}],
    }
    (folder / "mkdocs.yml").write_text(yaml.safe_dump(settings))


if __name__ == "__main__":
    write(Path(sys.argv[1]))
