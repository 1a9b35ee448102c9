"""One line of a YOLO label file: a class, then a box, a polygon, four corners, or a box and its joints."""

import re
from collections.abc import Sequence

from ..coco.entries import Note
from ..report import REPAIRED, DatasetError, Refusal, shown
from ..table import Row, bounding_box, floats
from .config import MOST_CLASSES, YoloConfig

_DECIMAL_COMMA = re.compile(r"[-+]?\d*(,\d+)?([eE][-+]?\d+)?")
_BOX = 4
"""How many numbers a box has."""
_CORNERS = 8
"""How many numbers an oriented box has."""


def words_in(line: str, note: Note) -> list[str]:
    """Split a line into its values, whether spaces, commas or semicolons part them. Decimal commas become points."""
    line = line.partition("#")[0]
    if "," not in line and ";" not in line:
        return line.split()
    words = line.replace(";", " ").split()
    if "," in line and len(words) > _BOX and all(map(_DECIMAL_COMMA.fullmatch, words[1:])):
        note(REPAIRED, "decimal commas")
        return [word.replace(",", ".") for word in words]
    cells = re.split("[,;]", line.strip().rstrip(",; \t"))
    if not any(cells):
        return []
    if any(len(cell.split()) != 1 for cell in cells):
        raise Refusal("a row that is separated in several ways, or has an empty cell", shown(line))
    note(REPAIRED, "a row separated by commas or semicolons")
    return [cell.strip() for cell in cells]


class RowReader:
    """Reads rows, and learns the task from them if nothing declares it."""

    def __init__(self, config: YoloConfig, task: str | None) -> None:
        self._config = config
        self.task = task
        if task == "pose" and not config.joints:
            raise config.error("kpt_shape", "missing, and the task 'pose' needs it")
        classes = config.classes or ()
        self._count = len(classes) or MOST_CLASSES
        self._numbers = {name: label for label, name in enumerate(classes)} if len(set(classes)) == len(classes) else {}
        self._has_polygons = False
        self._ambiguous: str | None = None
        """Where the first row stands that may be either a polygon or an oriented box."""

    def settled_task(self) -> str:
        """Return the task, once all rows have been read. Raise if it is neither declared nor shown by them."""
        if self.task or self._has_polygons:
            return self.task or "segment"
        if self._ambiguous:
            raise DatasetError(
                f"{self._ambiguous}: nine numbers may be a polygon or an oriented box; declare the task as 'segment' "
                "or 'obb', with task=, --task, or `task:` in data.yaml"
            )
        return "detect"

    def row(self, words: Sequence[str], image: int, file: str, line: int, note: Note) -> Row:
        label = self._label(words[0], note)
        numbers = floats(words[1:], "a row")
        count = len(numbers)
        joints = self._config.joints * self._config.numbers_per_joint
        if joints and count == _BOX + joints and self.task in ("pose", "detect"):
            return Row(image, label, line, _corners(numbers[:_BOX]), joints=self._joints(numbers[_BOX:]))
        if count == _BOX:
            x0, y0, x1, y1 = corners = _corners(numbers)
            if self.task in ("pose", "obb"):
                note(REPAIRED, f"a plain box among the rows of the task {self.task!r}")
            rings = [(x0, y0, x1, y0, x1, y1, x0, y1)] if self.task == "obb" else []
            return Row(image, label, line, corners, rings)
        if not joints and _has_visibilities(numbers):
            raise Refusal("a row with joints, but no kpt_shape in data.yaml", f"it seems to have {(count - _BOX) // 3}")
        if self.task == "pose" or (self.task == "obb" and count != _CORNERS) or count % 2 or count < 6:
            expected = {"pose": f"{1 + _BOX + joints}", "obb": "9"}.get(
                self.task or "", "5, or a polygon's 7, 9, 11..."
            )
            raise Refusal("a row of the wrong length", f"it has {count + 1} numbers; expected {expected}")
        _check_fractions(numbers)
        if count != _CORNERS:
            self._has_polygons = True
        elif not self._ambiguous:
            self._ambiguous = f"{file}, line {line}"
        return Row(
            image, label, line, bounding_box(numbers[::2], numbers[1::2]), [] if self.task == "detect" else [numbers]
        )

    def _label(self, word: str, note: Note) -> int:
        try:
            number = float(word)
        except ValueError:
            if word not in self._numbers:
                raise Refusal("a class that is not a number", shown(word)) from None
            note(REPAIRED, "a class given by its name")
            return self._numbers[word]
        if not (0 <= number < self._count and number.is_integer()):
            raise Refusal("a class that is not among the names", f"{shown(word)}; expected 0 to {self._count - 1}")
        return int(number)

    def _joints(self, numbers: Sequence[float]) -> list[float]:
        """Return the x, y and visibility of each joint, with zeros for one that is not labelled.

        Without a column for visibility, a joint at (0, 0) or at a negative position counts as not labelled.
        """
        step = self._config.numbers_per_joint
        xs, ys = numbers[::step], numbers[1::step]
        seen = numbers[2::3] if step == 3 else [2.0 * (x >= 0 and y >= 0 and x + y > 0) for x, y in zip(xs, ys)]
        _check_fractions([value for x, y, visible in zip(xs, ys, seen) if visible > 0 for value in (x, y)])
        return [value for joint in zip(xs, ys, seen) for value in (joint if joint[2] > 0 else (0.0, 0.0, 0.0))]


def _has_visibilities(numbers: Sequence[float]) -> bool:
    """Return whether the numbers after a box look like joints: every third is 0, 1 or 2, and one of those is 2.

    No polygon has a 2, which would lie a whole side beyond the image.
    """
    flags = set(numbers[_BOX + 2 :: 3])
    return (len(numbers) - _BOX) % 3 == 0 and 2 in flags and flags <= {0, 1, 2}


def _check_fractions(numbers: Sequence[float]) -> None:
    """Refuse numbers that must be pixels. Labels may stick out of the image, but not by its whole side."""
    if numbers and (min(numbers) < -1 or max(numbers) > 2):
        raise Refusal("pixels, where YOLO has shares of the image from 0 to 1", f"{max(numbers, key=abs):g}")


def _corners(box: Sequence[float]) -> tuple[float, float, float, float]:
    _check_fractions(box)
    x, y, width, height = box
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2
