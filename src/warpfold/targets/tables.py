"""Objects are rows of a table: coordinates, any further columns, and label fields. One selection filters them all."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from ..arguments import optional, sequence
from .tensors import is_tensor, to_array, to_tensor


def _field_name(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError(f"expected the name of a key, not {value!r}")
    return value


LabelFields = Annotated[Sequence[str] | None, optional(lambda names: list(sequence(_field_name)(names)))]


class Table:
    """Rows whose first `width` columns are numbers, as a sequence, an array or a tensor."""

    def __init__(self, name: str, data: Mapping[str, Any], width: int, label_fields: Sequence[str] | None) -> None:
        self.name, self.given, self.width = name, data[name], width
        self._rows = to_array(name, self.given) if is_tensor(self.given) else self.given
        self._is_array = isinstance(self._rows, np.ndarray)
        self.numbers = self._read()
        self._labels = {field: self._label_field(data, field) for field in label_fields or ()}

    def _read(self) -> NDArray[np.float64]:
        try:
            if not len(self._rows):
                return np.empty((0, self.width))
            rows = self._rows[:, : self.width] if self._is_array else [row[: self.width] for row in self._rows]
            numbers = np.array(rows, np.float64)
            if numbers.shape[1:] != (self.width,):
                raise ValueError(f"their shape is {numbers.shape}")
        except (TypeError, ValueError, IndexError, KeyError) as error:
            raise ValueError(f"{self.name}: expected rows of at least {self.width} numbers: {error}") from None
        self.refuse(~np.isfinite(numbers).all(axis=1), "holds NaN or infinity")
        return numbers

    def _label_field(self, data: Mapping[str, Any], field: str) -> Any:
        if field not in data:
            raise ValueError(f"{self.name}: the label field {field!r} was not passed")
        labels = data[field]
        if isinstance(labels, str) or not (isinstance(labels, Sequence) or getattr(labels, "shape", None)):
            raise TypeError(f"{field}: expected a label for each row of {self.name}, not {labels!r}")
        if len(labels) != len(self.numbers):
            raise ValueError(f"{field}: {len(labels)} labels for {len(self.numbers)} rows of {self.name}")
        return labels

    def refuse(self, bad: NDArray[np.bool_] | np.bool_, cause: str) -> None:
        if bad.any():
            row = int(bad.argmax())
            raise ValueError(f"{self.name}: row {row}, {np.asarray(self._rows[row]).tolist()}, {cause}")

    def hand_back(self, numbers: NDArray[np.float64], sources: NDArray[np.intp]) -> dict[str, Any]:
        """The new coordinates, each with the further columns and the labels of the row that it came from."""
        result = {field: _select(labels, sources) for field, labels in self._labels.items()}
        rows = self._rows
        if not self._is_array:
            result[self.name] = [
                [*new, *rows[row][self.width :]] for new, row in zip(numbers.tolist(), sources.tolist())
            ]
            return result
        further = rows.ndim == 2 and rows.shape[1] > self.width
        # Integer coordinates become floats: float32, unless further columns may hold ids that it would round.
        dtype = rows.dtype if rows.dtype.kind in "fO" else np.float64 if further else np.float32
        table = (np.hstack((numbers, rows[sources, self.width :])) if further else numbers).astype(dtype, order="C")
        result[self.name] = table if rows is self.given else to_tensor(table)
        return result


def _select(labels: Any, sources: NDArray[np.intp]) -> Any:
    if isinstance(labels, np.ndarray) or is_tensor(labels):
        return labels[sources]
    labels = labels if isinstance(labels, Sequence) else list(labels)
    selected = [labels[row] for row in sources.tolist()]
    return tuple(selected) if isinstance(labels, tuple) else selected
