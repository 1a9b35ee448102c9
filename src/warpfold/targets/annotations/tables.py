"""Objects are rows of a table: coordinates, any further columns, and label fields. One selection filters them all."""

from collections.abc import Collection, Mapping, Sequence, Set
from typing import Annotated, Any

import numpy as np

from ...arguments import optional, sequence
from ..aliases import Given
from ..arrays.tensors import is_tensor, to_array, to_tensor
from ..geometry.routes import Flags
from .box_formats import Floats, Indices
from .empty import Empty
from .rows import Rows
from .sides import Pairs, swapped_labels


def _field_name(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"expected the name of a key, not {value!r}")
    return value


LabelFields = Annotated[Sequence[str] | None, optional(lambda names: list(sequence(_field_name)(names)))]


class Table:
    """Rows whose first `width` columns are numbers, as a sequence, an array or a tensor."""

    def __init__(self, name: str, given: Given, width: int, finite: bool = True) -> None:
        self.name = name
        self.given = given
        self.width = width
        self._rows = to_array(name, given) if is_tensor(given) else given
        self._is_array = isinstance(self._rows, np.ndarray)
        self.numbers = self._read()
        if finite and np.count_nonzero(np.isfinite(self.numbers)) < self.numbers.size:
            self.refuse(~np.isfinite(self.numbers).all(axis=1), "holds NaN or infinity")

    def __len__(self) -> int:
        return len(self.numbers)

    def _read(self) -> Floats:
        try:
            if not len(self._rows):
                return np.empty((0, self.width))
            rows = self._rows[:, : self.width] if self._is_array else [row[: self.width] for row in self._rows]
            numbers = np.array(rows, np.float64)
            if numbers.shape[1:] != (self.width,):
                raise ValueError(f"their shape is {numbers.shape}")
        except (TypeError, ValueError, IndexError, KeyError) as error:
            raise ValueError(f"{self.name}: expected rows of at least {self.width} numbers: {error}") from None
        return numbers

    def refuse(self, bad: Flags | np.bool_, cause: str) -> None:
        """Raise a ValueError that shows the first `bad` row, if there is one."""
        if bad.any():
            row = int(bad.argmax())
            raise ValueError(f"{self.name}: row {row}, {np.asarray(self._rows[row]).tolist()}, {cause}")

    def first_further(self, sources: Indices) -> list[Any] | None:
        """Return these rows' values in the first column after the coordinates, or None if there is none."""
        if len(self) and len(self._rows[0]) > self.width:
            return [self._rows[row][self.width] for row in sources.tolist()]
        return None

    def hand_back(self, numbers: Floats, sources: Indices) -> Given:
        """Return the new coordinates in the caller's container, each with the further columns of its source row."""
        rows = self._rows
        width = self.width
        if not self._is_array:
            listed = [[*new, *rows[row][width:]] for new, row in zip(numbers.tolist(), sources.tolist())]
            return listed or Empty(row=(len(rows[0]) if len(rows) else width,))
        further = rows.ndim == 2 and rows.shape[1] > width
        # Integer coordinates become floats: float32, unless further columns may hold ids that it would round.
        as_float = np.float64 if further else np.float32
        dtype = rows.dtype if rows.dtype.kind in "fO" else as_float
        table = (np.hstack((numbers, rows[sources, width:])) if further else numbers).astype(dtype, order="C")
        return table if rows is self.given else to_tensor(table)


class Labels:
    """The label fields of one table."""

    def __init__(self, data: Mapping[str, Any], fields: Sequence[str], name: str, sided: Mapping[str, Pairs]) -> None:
        self.fields = {}
        self._sided = sided
        count = len(data[name])
        for field in fields:
            if field not in data:
                raise ValueError(f"{name}: the label field {field!r} was not passed")
            self.fields[field] = labels = data[field]
            if type(labels) is not list and not _is_column(labels):
                raise TypeError(f"{field}: expected a label for each row of {name}, not {labels!r}")
            if len(labels) != count:
                raise ValueError(f"{field}: {len(labels)} labels for {count} rows of {name}")

    def select(self, rows: Rows) -> dict[str, Any]:
        """Return each field's labels for these rows, with sided ids swapped in the mirrored ones."""
        selected = {field: _select(labels, rows.sources) for field, labels in self.fields.items()}
        for field, pairs in self._sided.items():
            if field in selected:
                selected[field] = swapped_labels(field, selected[field], pairs, rows.mirrored())
        return selected


def _is_column(labels: Given) -> bool:
    if hasattr(labels, "shape"):
        return bool(labels.shape)
    return isinstance(labels, Collection) and not isinstance(labels, str | Set | Mapping)


def _select(labels: Given, sources: Indices) -> Given:
    if isinstance(labels, np.ndarray) or is_tensor(labels):
        return labels[sources]
    labels = labels if isinstance(labels, Sequence) else list(labels)
    selected = [labels[row] for row in sources.tolist()]
    return tuple(selected) if isinstance(labels, tuple) else selected
