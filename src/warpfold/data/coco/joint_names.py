"""Which joints of a skeleton are each other's left and right, going by their names."""

import re
from collections.abc import Mapping, Sequence

Pairs = Sequence[tuple[int, int]] | Mapping[int, Sequence[tuple[int, int]]] | None
"""For all skeletons, or by label."""

_SIDE = re.compile(r"(?<![a-z])[lr](?![a-z])|left|right")
_OTHER_SIDE = {"l": "r", "r": "l", "left": "right", "right": "left"}


def _sided_pairs(names: Sequence[object]) -> list[tuple[int, int]] | None:
    """The joints whose names differ by left and right, or by L and R. None if the names can't tell."""
    words = [re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", str(name)).lower() for name in names]
    places = {word: place for place, word in enumerate(words)}
    twins = [places.get(_SIDE.sub(lambda found: _OTHER_SIDE[found[0]], word), -1) for word in words]
    pairs = [(place, twin) for place, twin in enumerate(twins) if place < twin]
    are_numbered = len({re.sub(r"\d", "", word) for word in words}) < len(words)
    if not words or len(places) < len(words) or (are_numbered and not pairs):
        return None
    return pairs


def pairs_by_names(skeletons: Mapping[int, Sequence[object]]) -> Pairs:
    """From the joints' names of each label that has a skeleton. Unless some names show sides, none are trusted to."""
    found = {label: pairs for label, names in skeletons.items() if (pairs := _sided_pairs(names)) is not None}
    if not any(found.values()):
        return None
    first = next(iter(found.values()))
    return first if all(found.get(label) == first for label in skeletons) else found
