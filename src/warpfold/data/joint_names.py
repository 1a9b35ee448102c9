"""Which joints of a skeleton are each other's left and right, going by their names."""

import re
from collections.abc import Mapping, Sequence

Pairs = Sequence[tuple[int, int]] | None

_SIDE = re.compile(r"(?<![a-z])[lr](?![a-z])|left|right")
_OTHER_SIDE = {"l": "r", "r": "l", "left": "right", "right": "left"}


def _sided_pairs(names: Sequence[object]) -> Pairs:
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
    """From the joints' names of each label that has a skeleton. None unless they all show the same sides."""
    found = list(map(_sided_pairs, skeletons.values()))
    return found[0] if any(found) and all(pairs == found[0] for pairs in found) else None
