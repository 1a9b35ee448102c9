"""Packing the parameters of a table function, which is the same in every back end that generates code."""

from collections.abc import Iterable

from ..plan import Tabulation
from ..steps import Bins, Histogram, Statistic
from ..steps.parameters import ArrayParameter

TableKinds = tuple[tuple[type, int], ...]
"""Each parameter's type, and its length if it is a tuple."""


def table_parameters(tabulation: Tabulation, slots: Iterable[int], counts_at: int) -> tuple[TableKinds, list[float]]:
    """Return the kinds of a table function's parameters, and the words that end its record.

    `slots` say where its statistics lie, and `counts_at` where the plan's Histograms and Bins start. A slot that no
    parameter takes is that of the table's last row, and becomes the last word.
    """
    statistics = iter(slots)
    counts = iter(tabulation.accumulators)
    kinds: list[tuple[type, int]] = []
    words: list[float] = []
    for parameter in tabulation.step.parameters:
        kind = type(parameter)
        if kind is Statistic:
            words.append(next(statistics))
        elif kind in (Histogram, Bins):
            offset, cells = next(counts)
            words += counts_at + offset, cells
        elif isinstance(parameter, ArrayParameter):
            kind = ArrayParameter
            words += parameter.numbers
        elif kind is tuple:
            words += parameter
        else:
            kind = float
            words.append(parameter)
        kinds.append((kind, len(parameter) if kind is tuple else 0))
    return tuple(kinds), [*words, *statistics]
