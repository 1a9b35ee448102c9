"""`warpfold preview`: a contact sheet of augmented copies of a photograph, a scan or a dataset's items."""

from argparse import Namespace
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple, Protocol

import numpy as np
from PIL import Image

from ..compose import Compose
from ..data import ScanDataset
from ..interop.picture_files import write_picture
from ..targets.io.files import ImageFileError
from ..transforms.container_base import leaves
from ..transforms.volumes import Orientation, Resize3D, Spacing
from .captions import Captioned, steps_sheet
from .fields import FieldPainter, read_field
from .overlays import overlaid
from .pictures import contact_sheet, read_mask, read_photo
from .recipes import photo_recipe, recipe_for, scan_recipe, viewable
from .scans import is_scan, planes, read_scan
from .sources import fitted, is_dataset, is_dataset_of_scans, open_dataset, recipe_file, seeded_views
from .units import picture_in
from .watcher import Watcher, history_of
from .watching import HISTORY, STOP_AFTER, Applied, global_generators_keyed, places_in, watched

_MOST_STEPS = 600
"""How many pictures a sheet of steps may have."""
_FIELDS = "depth", "flow"
_UNDONE = "Normalize", "ToFloat", "ToTensorV2", "ToTensor3D"


class _Shown(NamedTuple):
    pictures: list[np.ndarray]
    """A photograph followed by its depth and its flow, if it has any, or the three planes of a scan."""
    applied: Sequence[Applied] = ()


class _Subject(Protocol):
    """What a preview augments."""

    name: str

    def original(self, key: int) -> list[np.ndarray]: ...
    def draw(self, key: int, stop_after: int | None = None) -> _Shown: ...
    def title(self, key: int) -> str: ...
    def explain(self, key: int) -> str: ...


class _File:
    """A photograph or a scan, as the keyword arguments of a call."""

    def __init__(self, args: Namespace, default: Compose, targets: dict[str, Any]) -> None:
        self._views = seeded_views(args.recipe, args.seed, default)
        for view in self._views:
            if missing := {kind: kind for kind in _FIELDS if kind in targets and kind not in view._roles()}:
                view.add_targets(missing)
        self._plain = [recipe_for(view, {"keypoints": [], **targets}) for view in self._views]
        self._watched = list(map(watched, self._plain, self._views))
        self._targets = targets
        self._epoch = args.epoch

    def _result(self, key: int, stop_after: int | None) -> dict[str, Any]:
        pipeline = self._watched[key % len(self._views)]
        with global_generators_keyed(pipeline, key):
            return pipeline(**{**self._targets, STOP_AFTER: stop_after}, key=key, epoch=self._epoch)

    def title(self, key: int) -> str:
        return f"key {key}"

    def explain(self, key: int) -> str:
        pipeline = self._plain[key % len(self._views)]
        pictures = {name: value for name, value in self._targets.items() if len(value)}
        with global_generators_keyed(pipeline, key):
            return pipeline.explain(**pictures, key=key, epoch=self._epoch)


class _Photo(_File):
    name = "photograph"

    def __init__(self, args: Namespace) -> None:
        targets: dict[str, Any] = {
            "image": read_photo(args.photo),
            "bboxes": [(*box, index) for index, box in enumerate(args.box)],
            "keypoints": [(*point, index) for index, point in enumerate(args.keypoint)],
        }
        if args.mask:
            targets["mask"] = read_mask(args.mask)
        fields: dict[str, Any] = {kind: read_field(path, kind) for kind in _FIELDS if (path := getattr(args, kind))}
        Compose([], additional_targets={kind: kind for kind in fields})(image=targets["image"], **fields)  # checks them
        self._painters = {kind: FieldPainter(kind, field) for kind, field in fields.items()}
        super().__init__(args, photo_recipe(), {**targets, **fields})

    def _fields(self, targets: dict[str, Any]) -> list[np.ndarray]:
        return [painter.picture(targets[kind]) for kind, painter in self._painters.items()]

    def original(self, key: int) -> list[np.ndarray]:
        return [overlaid(self._targets["image"], self._targets), *self._fields(self._targets)]

    def draw(self, key: int, stop_after: int | None = None) -> _Shown:
        result = self._result(key, stop_after)
        return _Shown([overlaid(viewable(picture_in(result)), result), *self._fields(result)], result[HISTORY].applied)


class _Scan(_File):
    name = "scan"

    def __init__(self, args: Namespace) -> None:
        if args.box or args.keypoint:
            raise ValueError("--box and --keypoint are for photographs, not for scans")
        super().__init__(args, scan_recipe(), read_scan(args.photo, args.mask))

    def original(self, key: int) -> list[np.ndarray]:
        return planes(self._targets)

    def draw(self, key: int, stop_after: int | None = None) -> _Shown:
        result = self._result(key, stop_after)
        applied = result[HISTORY].applied
        # A draw's own affine would undo its flips and scales, so it is shown on the grid that the recipe asks for.
        members = dict(places_in(self._views[key % len(self._views)]))
        fired = [leaf for step in applied for leaf in leaves(members[step.place])]
        grids = [leaf for leaf in fired if isinstance(leaf, Orientation | Spacing | Resize3D)]
        affine = Compose(grids)(**self._targets, key=key)["affine"]
        return _Shown(planes({**result, "affine": affine}), applied)


def _indices(args: Namespace, keys: range, count: int, is_readable: Callable[[int], bool]) -> dict[int, int]:
    """Return each key's item: the one that --item names, or else one of the first."""
    if args.box or args.keypoint or args.mask:
        raise ValueError("--box, --keypoint and --mask are for photographs; a dataset brings its own labels")
    if args.item is not None and args.item >= count:
        raise ValueError(f"--item {args.item}: the dataset's items run from 0 to {count - 1}")
    readable = (index for index in range(count) if not args.skip_bad or is_readable(index))
    if not (chosen := list(islice(readable, len(keys))) if args.item is None else [args.item]):
        raise ValueError(f"{args.photo}: nothing in it can be read")
    return {key: chosen[number % len(chosen)] for number, key in enumerate(keys)}


class _Scans(_Scan):
    """The items of a dataset of scans, of which one at a time is in memory."""

    def __init__(self, args: Namespace, keys: range) -> None:
        self._dataset = open_dataset(args.photo, args)
        assert isinstance(self._dataset, ScanDataset)
        self._read = lru_cache(maxsize=1)(self._dataset.__getitem__)
        self._indices = _indices(args, keys, len(self._dataset), self._is_readable)
        self.name = "first item" if args.item is None else "item"
        _File.__init__(self, args, scan_recipe(), self._read(self._indices[keys[0]]))

    def _is_readable(self, index: int) -> bool:
        try:
            self._read(index)
        except ImageFileError:
            return False
        return True

    def original(self, key: int) -> list[np.ndarray]:
        return planes(self._read(self._indices[key]))

    def draw(self, key: int, stop_after: int | None = None) -> _Shown:
        self._targets = self._read(self._indices[key])
        return super().draw(key, stop_after)

    def title(self, key: int) -> str:
        return f"item {self._indices[key]}, key {key}"

    def explain(self, key: int) -> str:
        self._targets = self._read(self._indices[key])
        return super().explain(key)


class _Items:
    """The item that --item names, or else one of the first items for each draw."""

    def __init__(self, args: Namespace, keys: range) -> None:
        pipelines = seeded_views(args.recipe, args.seed, photo_recipe())
        items = fitted(open_dataset(args.photo, args), pipelines)
        if args.out.exists() and any(args.out.samefile(items.path(index)) for index in range(len(items))):
            raise ValueError(f"--out {args.out} is an image of the dataset")
        mode = args.mode if args.recipe else items.mode  # the default recipe can't take further bands
        self._watcher = Watcher(items, pipelines, mode, args.skip_bad, args.epoch)
        self._unchanged = self._watcher.with_recipe(Compose([]))
        self._indices = _indices(args, keys, len(items), self._watcher.is_readable)
        self.name = "first item" if args.item is None else "item"

    def original(self, key: int) -> list[np.ndarray]:
        return [self._unchanged.cell(self._unchanged.watch(self._indices[key], key))]

    def draw(self, key: int, stop_after: int | None = None) -> _Shown:
        draw = self._watcher.watch(self._indices[key], key, stop_after)
        return _Shown([self._watcher.cell(draw)], history_of(draw).applied)

    def title(self, key: int) -> str:
        return f"item {self._indices[key]}, key {key}"

    def explain(self, key: int) -> str:
        return self._watcher.explain(self._indices[key], key, key)


def _subject(args: Namespace, keys: range) -> _Subject:
    if (args.depth or args.flow) and (is_dataset(args.photo) or is_scan(args.photo)):
        raise ValueError("--depth and --flow are for photographs")
    if is_dataset(args.photo):
        return (_Scans if is_dataset_of_scans(args.photo) else _Items)(args, keys)
    kind = _Scan if is_scan(args.photo) else _Photo
    for name in ("images", "masks", "split", "task", "mode", "skip_bad", "boxes_only", "item"):
        if getattr(args, name) is not None and getattr(args, name) is not False:
            raise ValueError(f"--{name.replace('_', '-')} is for datasets, not for a {kind.name}")
    return kind(args)


def _captioned(pictures: list[np.ndarray], title: str, details: str) -> list[Captioned]:
    return [Captioned(pictures[0], title, details), *map(Captioned, pictures[1:])]


def _step_by_step(subject: _Subject, keys: range) -> tuple[Image.Image, str]:
    """Return a sheet with each draw's input and its picture after each applied transform, and the captions as text.

    Each picture is the result of the draw if it ended there, so the last one is exactly the pipeline's.
    """
    histories = {key: subject.draw(key).applied for key in keys}
    if (count := sum(len(applied) + 1 for applied in histories.values())) > _MOST_STEPS:
        raise ValueError(
            f"--steps would draw {count:,} pictures, and its limit is {_MOST_STEPS}; ask for fewer --draws"
        )
    draws = []
    lines = []
    for key, applied in histories.items():
        cells = _captioned(subject.original(key), "Input", subject.title(key))
        lines.append(f"{subject.title(key).capitalize()}:{'' if applied else ' no transform was applied'}")
        for number, step in enumerate(applied, 1):
            size = " to {1}x{0}".format(*step.after.canvas) if step.after.canvas != step.before.canvas else ""
            title = f"{number}. {step.name}{size}"
            cells += _captioned(
                subject.draw(key, number).pictures,
                title,
                "undone for this picture" if step.name in _UNDONE else step.caption,
            )
            lines.append(f"  {title}: {step.caption}".removesuffix(": "))
        draws.append(cells)
    return steps_sheet(draws), "\n".join(lines)


def _results(subject: _Subject, keys: range) -> tuple[Image.Image, str]:
    """Return a sheet with the first input and each draw's result, and the plan of the first draw."""
    original = subject.original(keys[0])
    cells = [picture for key in keys for picture in subject.draw(key).pictures]
    columns = None if len(original) == 1 else len(original) * (1 if len(keys) < 4 else 2)
    return contact_sheet([*original, *cells], columns), f"The plan of the first draw:\n{subject.explain(keys[0])}"


def preview(args: Namespace) -> str:
    """Write the sheet, with the original first, and return what to print."""
    inputs = {"photograph": args.photo, "mask": args.mask, "depth": args.depth, "flow": args.flow}
    for name, path in {**inputs, "recipe": recipe_file(args.recipe)}.items():
        if path and args.out.exists() and args.out.samefile(path):
            raise ValueError(f"--out {args.out} is the {name} itself")
    count = args.draws or (1 if args.key is not None else 3 if args.steps else 11)
    keys = range(args.key or 0, (args.key or 0) + count)
    subject = _subject(args, keys)
    sheet, text = (_step_by_step if args.steps else _results)(subject, keys)
    write_picture(sheet, args.out)
    draws = f"{count} draw{'s' * (count > 1)}"
    what = f"the steps of {draws}" if args.steps else f"the {subject.name} and {draws}"
    return f"{text}\nWrote {what} to {args.out}"
