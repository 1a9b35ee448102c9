"""Cutting convex polygons with half-planes. Only the few objects that cross an edge come here."""

from collections.abc import Iterable, Sequence

from .routes import HalfPlane

Polygon = Sequence[Sequence[float]]


def cut(polygon: Polygon, planes: Iterable[HalfPlane]) -> Polygon:
    """The part inside all the half-planes (Sutherland and Hodgman)."""
    for a, b, c in planes:
        if not polygon:
            break
        kept: list[Sequence[float]] = []
        x0, y0 = polygon[-1]
        before = a * x0 + b * y0 + c
        for x, y in polygon:
            here = a * x + b * y + c
            if (here < 0) != (before < 0):
                t = before / (before - here)
                kept.append((x0 + t * (x - x0), y0 + t * (y - y0)))
            if here >= 0:
                kept.append((x, y))
            x0, y0, before = x, y, here
        polygon = kept
    return polygon


def subtract(pieces: Iterable[Polygon], hole: Sequence[HalfPlane]) -> list[Polygon]:
    """The convex pieces that remain around a hole."""
    remaining = []
    for piece in pieces:
        for plane in hole:
            outside = cut(piece, [[-m for m in plane]])
            if area(outside) > 1e-9:
                remaining.append(outside)
            piece = cut(piece, [plane])
    return remaining


def area(polygon: Polygon) -> float:
    if not polygon:
        return 0.0
    twice = 0.0
    x0, y0 = polygon[-1]
    for x, y in polygon:
        twice += (x0 - x) * (y0 + y)
        x0, y0 = x, y
    return abs(twice) / 2
