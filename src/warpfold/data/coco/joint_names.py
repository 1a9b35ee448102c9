"""Which joints of a skeleton are each other's left and right, going by their names."""

import re
from collections.abc import Mapping, Sequence

Pairs = Sequence[tuple[int, int]] | Mapping[int, Sequence[tuple[int, int]]] | None
"""The indices of left and right joints: one list of pairs for all skeletons, or a list for each label."""

_SIDE = re.compile(r"(?<![a-z])[lr](?![a-z])|left|right")
_OTHER_SIDE = {"l": "r", "r": "l", "left": "right", "right": "left"}


def _sided_pairs(names: Sequence[object]) -> list[tuple[int, int]] | None:
    """Return the pairs of joints whose names differ by left and right, or by L and R. None if the names can't tell."""
    words = [re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", str(name)).lower() for name in names]
    indices = {word: index for index, word in enumerate(words)}
    mirrors = [indices.get(_SIDE.sub(lambda found: _OTHER_SIDE[found[0]], word), -1) for word in words]
    pairs = [(index, mirror) for index, mirror in enumerate(mirrors) if index < mirror]
    are_numbered = len({re.sub(r"\d", "", word) for word in words}) < len(words)
    if not words or len(indices) < len(words) or (are_numbered and not pairs):
        return None
    return pairs


def pairs_by_names(skeletons: Mapping[int, Sequence[object]]) -> Pairs:
    """Find the pairs, given the joints' names of each label that has a skeleton.

    If no name at all shows a side, the result is None, for unknown, since names may simply omit the sides.
    """
    found = {label: pairs for label, names in skeletons.items() if (pairs := _sided_pairs(names)) is not None}
    if not any(found.values()):
        return None
    first = next(iter(found.values()))
    return first if all(found.get(label) == first for label in skeletons) else found
